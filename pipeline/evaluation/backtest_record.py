"""The results of a backtest, ready to be scored and reported."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from pipeline.evaluation.summary_schema import Weather as Weather
from pipeline.timeseries.arrays import FloatArray
from pipeline.timeseries.panel import Panel
from pipeline.timeseries.task import Task


@dataclass(frozen=True)
class Evaluation:
    """One model's backtest beside its baselines, on the same steps.

    `steps` has a row for each delivered step, sorted by series, issue time and time:

    - `series`, `issued` and `time` (both UTC), `forecast`, and QUANTILE_COLUMNS
    - `actual`: the file's own value, NaN where it has none
    - `fault`: whether that value was rejected as a fault; such steps are counted, not scored
    - one column of point forecasts for each of `baselines`
    - the columns of `WEATHER_VARIANTS`, when `weather` is "observed"

    `reference` may have blanks. With many issue times a day, so do `pretrained` and the variants.
    """

    name: str
    panel: Panel
    task: Task
    steps: pd.DataFrame
    baselines: tuple[str, ...]  # of: last_week, persistence, boosting, pretrained, reference
    weather: Weather
    start: dt.date  # the test period, in inclusive local dates
    end: dt.date
    validation_day_count: int  # days before the test period that initialized the calibration
    # JSON values: `settings`, `command`, `versions`, `fingerprint`, `seed`, `members`, `blend`,
    # `training_steps`, `parameters` (of all members), `refit`, `seconds` ({"fit", "backtest"}).
    run: Mapping[str, Any]
    learning_curves: pd.DataFrame  # member, step, train_loss, held_out_loss; may be empty
    # The rise in mean absolute error, in percent, when a group of inputs comes from other days.
    feature_importance: Mapping[str, float] = field(default_factory=dict)
    # Any key may be absent. `hours_back` [position], oldest first, labels `states`
    # [position, unit], `gradient` [position] and `attention` [horizon hour, position].
    network_internals: Mapping[str, FloatArray] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    total: str | None = None  # the series that the others sum to
    aggregates: tuple[str, ...] = ()  # every series that is a sum of others
    # The columns of daily.csv, with `actual_peak` and `actual_energy` (NaN on an incomplete day).
    daily: pd.DataFrame | None = None
    threshold: float | None = None  # of `daily["exceedance_probability"]`
