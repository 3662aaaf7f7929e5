"""A time axis that runs in UTC and is labelled in local time.

Positions are UTC days since 1970, so a clock change neither overlaps nor breaks a line.
"""

import numpy as np
import pandas as pd

from pipeline.forecasting.local_days import to_date
from pipeline.report.charts.chart import Axis, Tick
from pipeline.timeseries.arrays import FloatArray, IntArray
from pipeline.timeseries.time_conversion import DAY_SECONDS, HOUR, HOUR_SECONDS, to_epoch_seconds

_MAX_TICK_COUNT = 10  # date labels of this many ticks fit a wide figure without overlap
_MAX_MAJOR_TICK_COUNT = 4  # likewise for a phone screen
_TICK_INTERVAL_HOURS = (3, 6, 12)

type Times = pd.Series[pd.Timestamp] | pd.DatetimeIndex


def compute_positions(times: Times, step: pd.Timedelta) -> FloatArray:
    """Return the axis position of each step: its start, or its center if it is over an hour."""
    shift = step.total_seconds() / 2 if step > HOUR else 0
    return (to_epoch_seconds(pd.DatetimeIndex(times)) + shift) / DAY_SECONDS


def build_time_axis(times: Times, local_seconds: IntArray, step: pd.Timedelta) -> Axis:
    """Return an axis that spans the steps at `times`, with a gridline at each local midnight."""
    utc_seconds = to_epoch_seconds(pd.DatetimeIndex(times))
    step_seconds = int(step.total_seconds())

    def locate_local_times(seconds: IntArray) -> list[float]:
        index = np.searchsorted(np.maximum.accumulate(local_seconds), seconds)
        utc_offset = (local_seconds - utc_seconds)[index.clip(0, len(local_seconds) - 1)]
        return [float(position) for position in (seconds - utc_offset) / DAY_SECONDS]

    first_day, last_day = (local_seconds[[0, -1]] + step_seconds // 2) // DAY_SECONDS
    days = np.arange(first_day, last_day + 1)
    tick_seconds = _select_clock_ticks(local_seconds) if step_seconds < DAY_SECONDS else None
    if tick_seconds is not None:
        labels = [_format_clock_label(seconds) for seconds in tick_seconds]
        major_stride = _divide_up(len(labels), _MAX_MAJOR_TICK_COUNT)
        # Strides of 1, 2 or 4 ticks divide a day, so midnights stay labelled.
        major_stride += major_stride == 3
        first_major = int(np.argmin(tick_seconds % DAY_SECONDS))
    else:
        tick_days = days[:: _divide_up(len(days), _MAX_TICK_COUNT)]
        tick_seconds = tick_days * DAY_SECONDS + DAY_SECONDS // 2
        labels = [_format_day_label(day) for day in tick_days]
        major_stride = _divide_up(len(labels), _MAX_MAJOR_TICK_COUNT)
        first_major = 1
    start = utc_seconds[0] / DAY_SECONDS
    end = (utc_seconds[-1] + step_seconds) / DAY_SECONDS
    ticks = [
        Tick(position, labels[index], is_minor=(index - first_major) % major_stride != 0)
        for index, position in enumerate(locate_local_times(tick_seconds))
        if start <= position <= end
    ]
    # Over longer spans, a gridline for every day would be too dense.
    has_gridlines = len(days) <= 2 * _MAX_TICK_COUNT
    return Axis(start, end, ticks, locate_local_times(days[1:] * DAY_SECONDS) * has_gridlines)


def _select_clock_ticks(local_seconds: IntArray) -> IntArray | None:
    """Return the densest local times of day that fit, or None if only dates fit."""
    for hours in _TICK_INTERVAL_HOURS:
        interval = hours * HOUR_SECONDS
        first = _divide_up(int(local_seconds[0]), interval) * interval
        ticks = np.arange(first, local_seconds[-1] + 1, interval)
        if 0 < len(ticks) <= _MAX_TICK_COUNT:
            return ticks
    return None


def _divide_up(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


def _format_day_label(day: int) -> str:
    date = to_date(day)
    return f"{date:%a} {date.day} {date:%b}"


def _format_clock_label(local_seconds: int) -> str:
    day, second = divmod(int(local_seconds), DAY_SECONDS)
    return f"{second // HOUR_SECONDS:02}:00" if second else _format_day_label(day)
