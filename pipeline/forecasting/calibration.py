"""Predictive distributions from the out-of-sample errors that were known at each cut-off."""

from collections import defaultdict
from typing import Literal

import numpy as np
import pandas as pd

from pipeline.forecasting.error_distribution import (
    RECENT_DAYS,
    ErrorSample,
    StepFeatures,
    estimate_skewed_knots,
    estimate_symmetric_knots,
)
from pipeline.timeseries.arrays import FloatArray, IntArray
from pipeline.timeseries.quantiles import KNOT_LEVELS
from pipeline.timeseries.time_conversion import DAY_SECONDS

# "symmetric" is the method of models saved in format 1.
CalibrationMethod = Literal["skewed", "symmetric"]
MEMORY_DAYS = 120
LIVE_DAYS = 14  # once live forecasts of this many days are settled, backtest rows no longer count
# A constant lookback, as of a site that is off, gives a scale near 0. Errors in units of such a
# scale, or of any scale that they far exceed, do not generalize to other days.
_MIN_ABSOLUTE_SCALE = 1e-11
_MIN_RELATIVE_SCALE = 1e-7
_MAX_STANDARDIZED_ERROR = 1000

_MAX_POOLED_DAYS = 4 * MEMORY_DAYS  # of single series; a larger pooled sample is thinned
_MAX_ROWS_PER_DAY = 200  # of one series; more are nearly duplicates, and are thinned too
_GOLDEN_RATIO = (1 + 5**0.5) / 2
_ESTIMATORS = {"skewed": estimate_skewed_knots, "symmetric": estimate_symmetric_knots}


def calibrate_distributions(
    entries: pd.DataFrame,
    history: pd.DataFrame,
    rows_per_day: int,
    method: CalibrationMethod = "skewed",
    is_intraday: bool = False,
) -> FloatArray:
    """Return `[row, knot]` quantiles at KNOT_LEVELS for new ledger `entries`.

    `rows_per_day` is the number of rows that one series adds to the ledger `history` in a day.
    """
    cutoffs = entries["cutoff"].to_numpy()
    if is_intraday or (entries["time"] == entries["issued"]).all():
        cutoffs = cutoffs // DAY_SECONDS * DAY_SECONDS  # one calibration serves a day's forecasts
    index = _ErrorIndex(history, rows_per_day, method)
    features = StepFeatures.from_entries(entries)
    series_codes, names = pd.factorize(entries["series"])
    history_codes = index.names.get_indexer(names)
    order = np.lexsort((cutoffs, series_codes))
    is_boundary = (np.diff(series_codes[order]) != 0) | (np.diff(cutoffs[order]) != 0)
    knots = np.empty((len(entries), len(KNOT_LEVELS)))
    estimate_knots = _ESTIMATORS[method]
    pooled_rows = defaultdict(list)  # by cut-off, for the series with too few errors of their own
    for rows in np.split(order, np.flatnonzero(is_boundary) + 1) if len(order) else ():
        cutoff = int(cutoffs[rows[0]])
        sample = index.select_own_errors(int(history_codes[series_codes[rows[0]]]), cutoff)
        if sample is None:
            pooled_rows[cutoff].append(rows)
        else:
            knots[rows] = estimate_knots(sample, features[rows])
    for cutoff, parts in pooled_rows.items():
        rows = np.concatenate(parts)
        knots[rows] = estimate_knots(index.select_pooled_errors(cutoff), features[rows])
    knots *= entries["scale"].to_numpy()[:, None]
    knots += entries["median"].to_numpy()[:, None]
    return knots


def standardize_errors(history: pd.DataFrame) -> FloatArray:
    """Return each row's error in units of its scale; NaN where it must not calibrate."""
    actual, median, scale = (history[name].to_numpy() for name in ("actual", "median", "scale"))
    is_usable = scale > _MIN_ABSOLUTE_SCALE + _MIN_RELATIVE_SCALE * np.abs(median)
    is_usable &= np.abs(actual - median) < _MAX_STANDARDIZED_ERROR * scale
    return np.asarray((actual - median) / np.where(is_usable, scale, np.nan))


def _thin_rows(rows: IntArray, stride: int) -> IntArray:
    """Return one of each `stride` rows, at an offset that aliases with no cycle of lead times."""
    if stride == 1:
        return rows
    blocks = np.arange(len(rows) // stride)
    return np.asarray(rows[blocks * stride + (blocks * _GOLDEN_RATIO % 1 * stride).astype(int)])


class _ErrorIndex:
    """The standardized errors of a ledger, in the order in which they became available."""

    def __init__(self, history: pd.DataFrame, rows_per_day: int, method: CalibrationMethod) -> None:
        self._is_symmetric = method == "symmetric"
        self._rows_per_day = rows_per_day
        self._errors = standardize_errors(history)
        self._features = StepFeatures.from_entries(history)
        self._available_at = history["available_at"].to_numpy()
        self._rejected_at = history["rejected_at"].to_numpy()
        self._is_live = (history["source"] == "live").to_numpy()
        codes, self.names = pd.factorize(history["series"], sort=True)
        rows = np.flatnonzero(~np.isnan(self._errors))
        keys = (history["issued"].to_numpy()[rows], codes[rows], self._available_at[rows])
        pooled_rows = rows[np.lexsort(keys)]
        series_rows = pooled_rows[np.argsort(codes[pooled_rows], kind="stable")]
        self._pooled = (pooled_rows, self._available_at[pooled_rows])
        self._by_series = (series_rows, self._available_at[series_rows])
        self._series_bounds = np.searchsorted(codes[series_rows], np.arange(len(self.names) + 1))

    def select_own_errors(self, series_code: int, cutoff: int) -> ErrorSample | None:
        """Return the recent errors of one series, or None if it has under RECENT_DAYS of them.

        `series_code` indexes `names`, and is -1 for a series that the ledger lacks.
        """
        start, stop = self._series_bounds[[series_code, series_code + 1]]
        rows, available_at = (values[start:stop] for values in self._by_series)
        rows = self._select_rows(rows, available_at, cutoff, self._rows_per_day)
        if len(rows) < RECENT_DAYS * self._rows_per_day:
            return None
        day_count = len(rows) / self._rows_per_day
        stride = 1 if self._is_symmetric else -(-self._rows_per_day // _MAX_ROWS_PER_DAY)
        thinned = _thin_rows(rows, stride)
        return self._create_sample(thinned, cutoff, day_count, self._rows_per_day // stride)

    def select_pooled_errors(self, cutoff: int) -> ErrorSample:
        """Return the recent errors of all series."""
        series_count = 1 if self._is_symmetric else max(len(self.names), 1)
        rows = self._select_rows(*self._pooled, cutoff, series_count * self._rows_per_day)
        # The errors of one day are correlated between series, so they count as fewer.
        day_count = len(rows) / self._rows_per_day / np.sqrt(series_count)
        stride = len(rows) // (_MAX_POOLED_DAYS * self._rows_per_day) + 1
        rows_per_day = max(series_count * self._rows_per_day // stride, 1)
        return self._create_sample(rows[::stride], cutoff, day_count, rows_per_day)

    def _select_rows(
        self, rows: IntArray, available_at: IntArray, cutoff: int, rows_per_day: int
    ) -> IntArray:
        stop = int(np.searchsorted(available_at, cutoff, "right"))
        rows = rows[max(stop - MEMORY_DAYS * rows_per_day, 0) : stop]
        rows = rows[self._rejected_at[rows] > cutoff]
        live_rows = rows[self._is_live[rows]]
        return live_rows if len(live_rows) >= LIVE_DAYS * rows_per_day else rows

    def _create_sample(
        self, rows: IntArray, cutoff: int, day_count: float, rows_per_day: int
    ) -> ErrorSample:
        age_days = (cutoff - self._available_at[rows[-1]]) / DAY_SECONDS if len(rows) else 0.0
        recent_count = RECENT_DAYS * rows_per_day
        return ErrorSample(
            self._errors[rows], self._features[rows], day_count, recent_count, age_days
        )
