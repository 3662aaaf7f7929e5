"""The inputs of the daily page and the status page. Every `datetime` carries a time zone."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import msgspec
import pandas as pd
from msgspec import Struct

from pipeline.timeseries.panel import Panel

# In order of decreasing severity.
AlertKind = Literal["failed", "degraded", "drift", "unfamiliar", "repair", "note"]


class Alert(Struct, frozen=True):
    """A warning about the input data or the model, as a complete sentence."""

    kind: AlertKind
    message: str
    series: tuple[str, ...] = ()  # empty if it applies to the whole run


class SimilarDay(Struct, frozen=True, kw_only=True):
    """A past day whose calendar and weather resemble the forecast day's."""

    date: dt.date
    mean_load: float
    peak: float
    mean_temperature: float | None = None
    holiday: str = ""


class Explanation(Struct, frozen=True, kw_only=True):
    """The difference between one forecast day's mean load and a comparable day's, by cause.

    `comparable_load + sum(contributions.values())` is the mean of the day's forecast.
    """

    series: str
    date: dt.date
    comparable_date: dt.date
    comparable_load: float
    contributions: dict[str, float]  # keys: weather, calendar, recent_load
    similar_days: tuple[SimilarDay, ...] = ()  # most similar first


@dataclass(frozen=True, kw_only=True)
class DailyForecast:
    """The content of the daily page. Times in the tables are UTC."""

    # `series`, `issued`, `time`, `forecast` and the quantile columns, with one issue time for
    # each series; optionally `adjusted`, and the `temperature` that the model was given.
    steps: pd.DataFrame
    days: pd.DataFrame  # the columns of daily.csv
    panel: Panel  # the input data as known at the cut-off, with any scenario applied
    model_id: str
    created: dt.datetime
    # `series`, `issued`, `time` and `forecast` of the preceding issue. Its steps need not overlap.
    previous: pd.DataFrame | None = None
    explanations: Sequence[Explanation] = ()
    alerts: Sequence[Alert] = ()
    total: str | None = None  # the series that the others sum to
    aggregates: Sequence[str] = ()  # all summed series, including `total`
    threshold: float | None = None
    scenario: Mapping[str, float] = field(default_factory=dict)  # covariate: offset
    is_dry_run: bool = False
    adjustment_reasons: Sequence[str] = ()


class Accuracy(Struct, frozen=True, kw_only=True):
    """Scores over a set of steps. `error` is in `RunStatus.measure`; coverage is in percent."""

    error: float | None
    coverage80: float | None
    steps: int


class DayStatus(Struct, frozen=True, kw_only=True):
    """The outcome for one local delivery date."""

    date: dt.date
    state: Literal["issued", "degraded", "missed"]
    error: float | None = None  # in `RunStatus.measure`; None until the actuals arrive
    detail: str = ""  # for a degraded day, the input that was missing


class SeriesStatus(Struct, frozen=True, kw_only=True):
    """Live and backtest accuracy of one series."""

    name: str
    live: Accuracy
    backtest: Accuracy
    has_drifted: bool = False


class AdjustmentScore(Struct, frozen=True, kw_only=True):
    """One user adjustment and the unadjusted forecast, scored on the steps that it changed."""

    date: dt.date
    series: str
    reason: str
    steps: int
    adjusted_error: float | None  # in `RunStatus.measure`; None until the actuals arrive
    unadjusted_error: float | None


class InputFreshness(Struct, frozen=True, kw_only=True):
    """The end of the newest value of one input, such as load or temperature."""

    name: str
    latest: dt.datetime | None
    is_stale: bool = False


class ModelVersion(Struct, frozen=True, kw_only=True):
    """One set of weights of a run."""

    model_id: str
    source: str  # the command that produced it: train or update
    trained_until: dt.datetime | None
    is_active: bool = False


class RunStatus(Struct, frozen=True, kw_only=True):
    """The content of the status page and of `status.json`."""

    name: str  # the subject of the page: the only series, the total, or the run directory
    created: dt.datetime
    timezone: str  # in which the page shows times
    unit: str
    measure: str  # mape, wape or mae
    # With a hierarchy these three and `days` score the total; otherwise all series together.
    live: Accuracy  # all live forecasts
    recent: Accuracy  # those of the last `recent_days` days
    backtest: Accuracy
    recent_days: int
    days: tuple[DayStatus, ...] = ()  # in date order
    series: tuple[SeriesStatus, ...] = ()
    alerts: tuple[Alert, ...] = ()
    adjustments: tuple[AdjustmentScore, ...] = ()
    # On all adjusted steps together; None without adjustments.
    adjusted: Accuracy | None = None
    unadjusted: Accuracy | None = None
    freshness: tuple[InputFreshness, ...] = ()
    versions: tuple[ModelVersion, ...] = ()  # oldest first
    weather_attribution: dict[str, str] = msgspec.field(default_factory=dict)  # link text: URL
