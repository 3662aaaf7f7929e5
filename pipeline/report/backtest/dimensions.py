"""The dimensions along which the report groups rows, with their axis labels."""

import calendar
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pipeline.evaluation.annotated_steps import get_weekday
from pipeline.evaluation.breakdowns import groupings
from pipeline.timeseries.arrays import FloatArray, IntArray
from pipeline.timeseries.panel import TEMPERATURE

LEAD_TIME_LABEL = "Hours from the issue time to the end of the step"
_MAX_HOURLY_LEAD_SPAN = 72  # hours; longer horizons are grouped by day
_MAX_MONTH_TICKS = 12
_MAX_MONTH_YEAR_TICKS = 5


@dataclass(frozen=True)
class Dimension:
    """A grouping key for each row, and the text that presents it."""

    name: str
    axis_label: str
    keys: FloatArray | IntArray
    format_key: Callable[[Any], str]
    ticks: Sequence[tuple[float, str]] = ()

    def set_ticks(self, axes: Axes) -> None:
        """Apply the dimension's ticks, if it has any, to the horizontal axis."""
        if self.ticks:
            axes.set_xticks(*zip(*self.ticks, strict=True))


def build_lead_time_dimension(steps: pd.DataFrame, step: pd.Timedelta) -> Dimension:
    """Group by lead time in hours, or in days for long horizons."""
    hours = groupings.get_lead_hour_keys(steps, step)
    if np.nanmax(hours) - np.nanmin(hours) <= _MAX_HOURLY_LEAD_SPAN:
        return Dimension("lead time", LEAD_TIME_LABEL, hours, "{:.0f} h ahead".format)
    days = groupings.get_lead_day_keys(steps)
    ticks = [(day, str(day)) for day in range(1, days.max() + 1)]
    return Dimension("lead time", "Day of the forecast", days, "day {:.0f}".format, ticks)


def build_hour_dimension(steps: pd.DataFrame, is_lead_time: bool = False) -> Dimension:
    """Group by local hour."""
    label = "Local hour, which is also the lead time" if is_lead_time else "Local hour"
    format_hour = "{:02}:00".format
    ticks = [(hour, format_hour(hour)) for hour in range(0, 24, 4)]
    return Dimension("hour", label, groupings.get_hour_keys(steps), format_hour, ticks)


def build_weekday_dimension(steps: pd.DataFrame) -> Dimension:
    """Group by local weekday."""
    keys = get_weekday(steps["day"].to_numpy())
    ticks = list(enumerate(calendar.day_abbr[:]))
    return Dimension("weekday", "Day of the week", keys, calendar.day_name[:].__getitem__, ticks)


def build_month_dimension(steps: pd.DataFrame) -> Dimension:
    """Group by local year and month."""
    keys = groupings.get_month_keys(steps)
    months = range(int(np.nanmin(keys)), int(np.nanmax(keys)) + 1)
    if len(months) <= _MAX_MONTH_TICKS:
        ticks = [(month, _format_month(month, "%b")) for month in months]
    else:
        stride = math.ceil(len(months) / _MAX_MONTH_YEAR_TICKS)
        ticks = [(month, _format_month(month, "%b %Y")) for month in months[::stride]]
    label = f"{_format_month(months[0])} to {_format_month(months[-1])}"
    return Dimension("month", label, keys, _format_month, ticks)


def build_temperature_dimension(steps: pd.DataFrame) -> Dimension | None:
    """Group by temperature bin; None if the temperature is absent or constant."""
    if TEMPERATURE not in steps or steps[TEMPERATURE].nunique() < 2:
        return None
    keys, width = groupings.bin_temperature(steps[TEMPERATURE].to_numpy())

    def format_bin(center: float) -> str:
        return f"{center - width / 2:zg} to {center + width / 2:zg} °C"

    return Dimension(TEMPERATURE, "Temperature (°C)", keys, format_bin)


def _format_month(month: float, pattern: str = "%B %Y") -> str:
    return format(pd.Timestamp(np.datetime64(int(month), "M")), pattern)
