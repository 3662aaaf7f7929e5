"""The pretrained network's sizes, inputs and outputs. They hold tensors or NumPy arrays."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from torch import Tensor

QUANTILE_LEVELS = (0.025, 0.1, 0.5, 0.9, 0.975)
MEDIAN_INDEX = 2
# Values of `WindowBatch.weather_quality`.
OBSERVED_WEATHER, FORECAST_WEATHER, PERSISTED_WEATHER = range(3)


@dataclass(frozen=True)
class NetworkConfig:
    """The layer sizes."""

    basis_width: int  # the hidden layer from which the regressions take their features
    feature_count: int  # columns of a regression, without the covariates
    day_width: int  # the BiLSTM over days
    hour_width: int  # the decoder
    hour_state_size: int  # each direction of the BiLSTM over hours


class WindowBatch[Array = Tensor](NamedTuple):
    """Hourly windows on the day axis of `layout`. NaN marks an unknown value."""

    # [batch, CONTEXT_DAYS, hour], of magnitude about 1. Omitting unknown first days saves time.
    load: Array
    temperature: Array  # [batch, day, hour] in °C, up to the last target day
    covariates: Array  # [batch, covariate, day, hour], in any unit
    day_features: Array  # [batch, day, DAY_FEATURE_COUNT]
    holiday_keys: Array  # [batch, day]
    target_days: Array  # [batch, target]: days after the cut-off day, in ascending order
    weather_quality: Array  # [batch]: what the weather after the cut-off is


class EncodedDays[Array = Tensor](NamedTuple):
    """All that the decoder reads. Loads are scaled by `center` and `scale`."""

    hour_features: Array  # [batch, target, hour, HOUR_FEATURE_COUNT]
    context: Array  # [batch, target, context_size]
    candidates: Array  # [batch, target, hour, CANDIDATE_COUNT]: the regressions come last
    candidate_mask: Array  # the same shape
    corrections: Array  # [batch, target, hour, CORRECTION_COUNT]: residuals that may recur
    lead_hours: Array  # [batch, target, hour]: 1 for the hour after the last reading
    residual_scale: Array  # [batch, 1, 1], like the fields below
    daily_change: Array
    center: Array
    scale: Array


class DayIdentifiers[Array = Tensor](NamedTuple):
    """What the adapter looks up. Index 0 stands for no holiday, or an unseen one or series."""

    holidays: Array  # [batch, target, offset]
    series: Array  # [batch, target]
    calendar: Array  # [batch, target, feature]: weekday, day off and season
