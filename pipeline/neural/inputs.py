"""The tensors that a network reads, and the sizes that it is built for."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from torch import Tensor

BUILT_IN_NETWORK_NAMES = ("recurrent", "textbook")
CLOCK_FEATURES = 8
HOLIDAY_CODE_COUNT = 3


class Inputs[Array = Tensor](NamedTuple):
    """One batch. Load is centered and scaled; an "hour" is `Shape.group` steps."""

    load: Array  # [batch, lookback step]
    history: Array  # [batch, lookback day, feature]
    horizon: Array  # [batch, horizon hour, feature]
    clock: Array  # [batch, horizon hour, CLOCK_FEATURES]: harmonics of the time of day
    lags: Array  # [batch, horizon step, lag]: the load at the same hour on earlier days
    shifts: Array  # [batch, horizon hour, lag]: the last reading, less the same on those days
    likeness: Array  # [batch, horizon hour, lag]: 1 where both days are off, or neither is
    holidays: Array  # [batch, horizon hour, 3]: codes of the day, the day before and after
    series: Array  # [batch]: 0 for a series that training did not see
    attributes: Array  # [batch, feature]


@dataclass(frozen=True)
class Shape:
    """The sizes that a network is built for."""

    lookback: int  # steps
    horizon: int  # steps
    group: int  # steps in an hour
    history_features: int
    horizon_features: int
    lags: int
    holiday_codes: int
    series_codes: int
    attributes: int
    short_history: bool
