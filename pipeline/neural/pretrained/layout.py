"""The day axis of the pretrained network's input, and the calendar table that describes a day.

A window is a stack of local days of 24 hours: two reference blocks from earlier years, the
history, the cut-off day and the days after it.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

HOURS_PER_DAY = 24
HISTORY_DAYS = 56
MAX_TARGET_DAY = 14  # in pretraining, counted from the cut-off day, which is 0
REFERENCE_YEARS = (2, 1)
REFERENCE_BLOCK_DAYS = 14
REFERENCE_ANCHOR_INDEX = 7  # the day of a block that corresponds to the first target day
REFERENCE_DAYS = len(REFERENCE_YEARS) * REFERENCE_BLOCK_DAYS
CUTOFF_DAY_INDEX = REFERENCE_DAYS + HISTORY_DAYS
CONTEXT_DAYS = CUTOFF_DAY_INDEX + 1  # the days that may hold load

# Columns of `CalendarTable.features`. The first seven are the one-hot weekday.
DAY_OFF, PUBLIC_HOLIDAY, OBSERVANCE, BRIDGE_DAY, YEAR_END, DAY_OFF_RUN = range(7, 13)
DAY_FEATURE_COUNT = 20

HOLIDAY_RADIUS_DAYS = 3
KEYS_PER_HOLIDAY = 2 * HOLIDAY_RADIUS_DAYS + 1
_DAYS_IN_52_WEEKS = 364
_MAX_HOLIDAY_SHIFT_DAYS = 35  # Easter's range; lunar holidays move less
_MAX_DAY_OFF_RUN = 6
# From the first target day to any day of a reference block, at least and at most.
MIN_REFERENCE_AGE_DAYS = _DAYS_IN_52_WEEKS - _MAX_HOLIDAY_SHIFT_DAYS - REFERENCE_BLOCK_DAYS
MAX_REFERENCE_AGE_DAYS = (
    max(REFERENCE_YEARS) * _DAYS_IN_52_WEEKS + _MAX_HOLIDAY_SHIFT_DAYS + REFERENCE_ANCHOR_INDEX
)


class CalendarTable(NamedTuple):
    """Consecutive days of one calendar, or of several on a leading axis."""

    features: NDArray[np.float32]  # [day, DAY_FEATURE_COUNT]
    # [day]: equal for days at the same offset from the same holiday, and 0 far from any holiday.
    holiday_keys: NDArray[np.int64]
    reference_lags: NDArray[np.int64]  # [day, year]: days back to the corresponding day


def build_calendar_table(
    first_day: int,
    names: NDArray[np.object_],
    is_public: NDArray[np.bool_],
    is_day_off: NDArray[np.bool_],
) -> CalendarTable:
    """Build the table for the days from `first_day`, counted from 1970-01-01.

    A day's entry depends on the `_MAX_DAY_OFF_RUN` days after it and on the two years before it.
    """
    dates = pd.DatetimeIndex((first_day + np.arange(len(names))).astype("M8[D]"))
    is_december = dates.month == 12
    run_index = np.cumsum(~is_day_off)
    run_length = np.bincount(run_index, weights=is_day_off)[run_index] * is_day_off
    columns = [
        *(dates.day_of_week == weekday for weekday in range(7)),
        is_day_off,
        is_public,
        (names != "") & ~is_public,
        ~is_day_off & np.roll(is_day_off, 1) & np.roll(is_day_off, -1),
        (is_december & (dates.day >= 24)) | (dates.day_of_year <= 2),
        np.clip(run_length - 2, 0, _MAX_DAY_OFF_RUN - 2) / (_MAX_DAY_OFF_RUN - 2),
        (is_december & (dates.day == 25)) | (dates.day_of_year == 1),
        *(np.roll(is_day_off, shift) for shift in (1, -1)),
        *(np.roll(is_public, shift) for shift in (1, -1, 2, -2)),
    ]
    keys = _compute_holiday_keys(names)
    lags = [_compute_reference_lags(keys, years * _DAYS_IN_52_WEEKS) for years in REFERENCE_YEARS]
    return CalendarTable(np.stack(columns, axis=1).astype(np.float32), keys, np.stack(lags, axis=1))


def _compute_holiday_keys(names: NDArray[np.object_]) -> NDArray[np.int64]:
    """Encode each day's nearest named day and its offset from it as one integer."""
    name_index = np.where(names == "", 0, pd.factorize(names)[0] + 1)
    keys = np.zeros(len(names), np.int64)
    for offset in sorted(range(-HOLIDAY_RADIUS_DAYS, HOLIDAY_RADIUS_DAYS + 1), key=abs):
        shifted = np.roll(name_index, offset)
        key = shifted * KEYS_PER_HOLIDAY + offset + HOLIDAY_RADIUS_DAYS
        keys = np.where((keys == 0) & (shifted > 0), key, keys)
    return keys


def _compute_reference_lags(keys: NDArray[np.int64], default_lag: int) -> NDArray[np.int64]:
    """Return the lag nearest to `default_lag` at which a day's holiday key recurs."""
    day = np.arange(len(keys))
    lags = np.full(len(keys), default_lag)
    shifts = range(-_MAX_HOLIDAY_SHIFT_DAYS, _MAX_HOLIDAY_SHIFT_DAYS + 1)
    for shift in sorted(shifts, key=abs, reverse=True):
        lag = default_lag + shift
        lags[(keys > 0) & (day >= lag) & (np.roll(keys, lag) == keys)] = lag
    return lags
