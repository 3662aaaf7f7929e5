"""Monthly means of the training period, against which new weather is checked."""

import msgspec
import numpy as np
import pandas as pd

from pipeline.timeseries.arrays import FloatArray
from pipeline.timeseries.time_conversion import DAY

_MIN_MONTH_DAYS = 14
_DAYS_PER_MONTH = 365.25 / 12
_WARMEST_HOUR = 15


class MonthlyNormals(msgspec.Struct, frozen=True):
    """Statistics of one covariate for each month (1 to 12) that has enough training data."""

    months: list[int]
    means: list[float]
    daily_amplitudes: list[float]  # see `compute_daily_amplitude`

    @classmethod
    def from_values(
        cls, local_times: pd.DatetimeIndex, values: FloatArray, step: pd.Timedelta
    ) -> MonthlyNormals:
        normals = cls([], [], [])
        months = local_times.month.to_numpy()
        afternoon_wave = compute_afternoon_wave(local_times)
        for month in range(1, 13):
            selected = (months == month) & ~np.isnan(values)
            if selected.sum() >= _MIN_MONTH_DAYS * (DAY // step):
                amplitude = compute_daily_amplitude(afternoon_wave[selected], values[selected])
                normals.months.append(month)
                normals.means.append(round(float(values[selected].mean()), 2))
                normals.daily_amplitudes.append(round(amplitude, 2))
        return normals

    def interpolate_date(self, date: pd.Timestamp) -> tuple[float, float, float]:
        """Return the mean, the daily amplitude, and the months between `date` and the data."""
        position = date.day_of_year / _DAYS_PER_MONTH + 0.5
        distances = np.abs((np.array(self.months) - position + 6) % 12 - 6)
        return (
            float(np.interp(position, self.months, self.means, period=12)),
            float(np.interp(position, self.months, self.daily_amplitudes, period=12)),
            max(float(distances.min()) - 0.5, 0),
        )


def compute_afternoon_wave(local_times: pd.DatetimeIndex) -> FloatArray:
    """Return a daily cosine that peaks at the warmest hour."""
    return np.asarray(np.cos((local_times.hour.to_numpy() - _WARMEST_HOUR) * np.pi / 12))


def compute_daily_amplitude(afternoon_wave: FloatArray, values: FloatArray) -> float:
    """Return the coefficient of `afternoon_wave` in `values`: negative if nights are warmer."""
    return float(2 * np.nanmean(afternoon_wave * (values - np.nanmean(values))))
