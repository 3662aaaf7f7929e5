"""The options of one call of `Model.forecast`."""

import math
from dataclasses import dataclass

from pipeline.errors import SettingError
from pipeline.timeseries.arrays import FloatArray
from pipeline.timeseries.quantiles import QUANTILES

MAX_SAMPLE_COUNT = 10_000
MAX_SAMPLE_ROW_COUNT = 100_000_000


@dataclass(frozen=True)
class ForecastRequest:
    """What a forecast includes besides the default quantiles and the daily summary."""

    quantiles: tuple[float, ...] = ()  # further levels
    sample_count: int = 0
    threshold: float | None = None  # of the daily peak, in the unit of the load
    scale_factors: FloatArray | None = None  # [delivered step]; they widen a degraded forecast

    def __post_init__(self) -> None:
        for level in self.quantiles:
            if not 0 < level < 1:
                raise SettingError(
                    f"quantiles has the level {level}. Each must be above 0 and below 1, as in "
                    "quantiles=[0.01,0.99]."
                )
        if not 0 <= self.sample_count <= MAX_SAMPLE_COUNT:
            raise SettingError(f"samples={self.sample_count} must be 0 to {MAX_SAMPLE_COUNT}.")
        if self.threshold is not None and not math.isfinite(self.threshold):
            raise SettingError(f"threshold={self.threshold} must be a finite number.")

    @property
    def levels(self) -> tuple[float, ...]:
        """The default and the requested levels, in increasing order."""
        return tuple(sorted({*QUANTILES, *map(float, self.quantiles)}))

    def check_sample_size(self, step_count: int) -> None:
        """Raise SettingError if the samples of `step_count` steps exceed MAX_SAMPLE_ROW_COUNT."""
        if step_count * self.sample_count > MAX_SAMPLE_ROW_COUNT:
            raise SettingError(
                f"samples={self.sample_count} of {step_count:,} steps would be more than "
                f"{MAX_SAMPLE_ROW_COUNT:,} rows. Set samples={MAX_SAMPLE_ROW_COUNT // step_count} "
                "or less, or forecast fewer series."
            )
