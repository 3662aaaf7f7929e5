"""Time constants, and conversions between local time, UTC and epoch seconds."""

import datetime as dt

import numpy as np
import pandas as pd

from pipeline.errors import SettingError
from pipeline.timeseries.arrays import FloatArray, IntArray

HOUR_SECONDS = 3600
DAY_SECONDS = 24 * HOUR_SECONDS
HOUR = pd.Timedelta(hours=1)
DAY = pd.Timedelta(days=1)


def localize_times(local_times: pd.DatetimeIndex, zone: str) -> pd.DatetimeIndex:
    """Return the first UTC instant at which the clock of `zone` shows or has passed each time."""
    as_summer, as_winter = (
        local_times.tz_localize(
            zone, ambiguous=np.full(len(local_times), is_summer), nonexistent="shift_forward"
        )
        for is_summer in (True, False)
    )
    return as_summer.where(as_summer <= as_winter, as_winter).tz_convert("UTC")


def compute_interval_hours(starts: IntArray, durations: IntArray, zone: str) -> FloatArray:
    """Return the hours of intervals, given in UTC seconds.

    A daily interval from midnight on standard time stands for a local day of 23 to 25 hours.
    """
    hours = durations / HOUR_SECONDS
    (daily,) = np.nonzero(durations == DAY_SECONDS)
    if len(daily):
        times = from_epoch_seconds(starts[daily])
        # Standard time has the smallest offset of the year.
        seasons = (times + pd.Timedelta(days=days) for days in (-120, 0, 120))
        offsets = [
            one.tz_convert(zone).tz_localize(None) - one.tz_localize(None) for one in seasons
        ]
        dates = times.tz_localize(None) + np.min(offsets, axis=0)
        day_hours = (localize_times(dates + DAY, zone) - localize_times(dates, zone)) / HOUR
        hours[daily] = np.where(dates == dates.normalize(), day_hours, hours[daily])
    return hours


def parse_local_time(text: str, zone: str) -> pd.Timestamp:
    """Parse an ISO 8601 time, which is on the clock of `zone` unless it has an offset."""
    time = pd.Timestamp(dt.datetime.fromisoformat(text))
    return time if time.tz else localize_times(pd.DatetimeIndex([time]), zone)[0]


def to_epoch_seconds(times: pd.DatetimeIndex) -> IntArray:
    """Return seconds since 1970: in UTC, or on their own clock for naive times."""
    return times.to_numpy("datetime64[s]").view(np.int64)


def from_epoch_seconds(values: IntArray) -> pd.DatetimeIndex:
    """Return the UTC times of seconds since 1970."""
    return pd.DatetimeIndex(values.astype("datetime64[s]"), tz="UTC")


def parse_duration(text: str, setting: str) -> pd.Timedelta:
    """Parse a non-negative duration such as `2h` or `7d`. `setting` is named in the error."""
    try:
        # pandas would read a bare number as nanoseconds.
        if text == "0" or not text.replace(".", "").isdigit():
            duration = pd.Timedelta(text.replace("d", "D").replace("w", "W").replace("H", "h"))
            if duration >= pd.Timedelta(0):
                return duration
    except ValueError:
        pass
    raise SettingError(f"{setting}={text} is not a duration such as 30min, 2h or 7d.")
