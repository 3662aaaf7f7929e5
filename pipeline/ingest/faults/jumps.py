"""A new reading that is far from what the previous reading and the earlier days predict.

A forecast depends most on the newest reading, which is also the one most likely to be a partial
total. Rejecting it costs little, so the tolerance is narrow and the rejection is provisional.
"""

from collections.abc import Iterator

import numpy as np

from pipeline.ingest.faults.readings import (
    REFERENCE_DAYS,
    TRANSIENT_SECONDS,
    WEEK_DAYS,
    Finding,
    Readings,
    compute_differences,
    gather_preceding_days,
)
from pipeline.timeseries.arrays import BoolArray, FloatArray, IntArray
from pipeline.timeseries.time_conversion import DAY_SECONDS, HOUR_SECONDS

_LAG_DAYS = np.arange(1, 14 + 1)  # each of these days gives one prediction
_MIN_PREDICTIONS = 5
_MAX_LEVEL_RATIO = 1.5  # by which an earlier day's change is scaled up or down
_MAX_GAP_SECONDS = DAY_SECONDS  # after a longer gap, the previous reading predicts nothing
# The preceding change's anomaly is expected to persist or to revert, within these limits.
_MAX_PERSISTENCE = 0.5
_MAX_RELATIVE_CORRECTION = 0.02
# The tolerance outside the range of the predictions is the largest of: a share of the load for
# each hour since the previous reading, a share of that range, a multiple of the usual excess, and
# a multiple of the meter's resolution.
_RELATIVE_TOLERANCE_PER_HOUR = 0.025
_MAX_RELATIVE_TOLERANCE = 0.35
_TOLERANCE_TO_RANGE = 0.75
_TOLERANCE_TO_USUAL_EXCESS = 3
_TOLERANCE_TO_RESOLUTION = 2
_TRAILING_DAYS = REFERENCE_DAYS - len(_LAG_DAYS) - 1  # over which statistics are taken
# From this many tolerances on, the following readings are rejected too while they stay away.
_SHIFT_TOLERANCES = 3
# From this many on, readings that return within TRANSIENT_SECONDS were a spike.
_SPIKE_TOLERANCES = 8
_MAX_RETURN_RATIO = 2  # of the jump back to the jump away
_CHUNK_SIZE = 2**11  # readings; keeps the `[lag, reading]` arrays in the processor's cache


def find_jumps(readings: Readings, is_recovery: BoolArray) -> Iterator[Finding]:
    """Find readings whose change from the previous reading is unlike that on the earlier days.

    `is_recovery` marks the readings that end a known fault, whose change means nothing.
    """
    predictor = _Predictor(readings)
    indices = np.arange(len(readings))
    previous = np.maximum(indices - 1, 0)
    excess, width = predictor.compare_readings(previous, indices)
    scores = np.abs(excess) / _compute_tolerance(readings, excess, width)
    max_length = readings.count_steps(TRANSIENT_SECONDS)
    previous_stop = -1
    previous_excess = 0.0
    for start in ((scores > 1) & ~is_recovery).nonzero()[0].tolist():
        is_return = (
            start == previous_stop and -_MAX_RETURN_RATIO < excess[start] / previous_excess < 0
        )
        if start < previous_stop or is_return:
            continue
        stop = start + 1
        has_returned = False
        if scores[start] > _SHIFT_TOLERANCES:
            following = indices[start + 1 : start + max_length + 1]
            anchors = np.full(len(following), start - 1)
            remaining = predictor.compare_readings(anchors, following)[0] / excess[start]
            away_count = int(np.append(remaining > 1 / 2, False).argmin())
            has_returned = bool(
                away_count < len(following) and abs(remaining[away_count]) < 1 / _SPIKE_TOLERANCES
            )
            stop = min(stop + away_count, start + max_length)
        is_spike = has_returned and scores[start] > _SPIKE_TOLERANCES
        yield Finding(
            "spike" if is_spike else "implausible",
            start,
            stop,
            confirmed_at=stop if is_spike else None,
            provisional_until=stop,
        )
        previous_stop = stop
        previous_excess = excess[start]


def _compute_tolerance(readings: Readings, excess: FloatArray, width: FloatArray) -> FloatArray:
    """Return the largest plausible `excess` of each reading, or NaN where it is not yet known."""
    hours = readings.step_differences * (readings.step_seconds / HOUR_SECONDS)
    share = np.minimum(_RELATIVE_TOLERANCE_PER_HOUR * np.maximum(hours, 1), _MAX_RELATIVE_TOLERANCE)
    usual_peak = _compute_trailing_median(readings, np.abs(readings.values))
    level = np.maximum(np.abs(readings.values - excess), usual_peak / 2)
    usual_excess = _compute_trailing_median(readings, np.abs(excess))
    tolerance = np.maximum(share * level, _TOLERANCE_TO_RANGE * width)
    tolerance = np.maximum(tolerance, _TOLERANCE_TO_USUAL_EXCESS * usual_excess)
    jumps = readings.jumps
    resolution = -_compute_trailing_median(readings, np.where(jumps > 0, -jumps, np.nan))
    tolerance = np.maximum(tolerance, _TOLERANCE_TO_RESOLUTION * np.fmax(resolution, 0))
    return np.asarray(np.where(tolerance > 0, tolerance, np.nan))


class _Predictor:
    """Predicts a reading as an earlier one plus the change between their times on another day."""

    def __init__(self, readings: Readings) -> None:
        self._readings = readings
        self._lags = _LAG_DAYS * readings.steps_per_day
        self._slots = readings.slots - readings.slots.min() + self._lags[-1] + 1
        self._load = np.full(self._slots.max() + 1, np.nan, np.float32)  # [slot]
        # Where the clock repeats an hour, the first pass is kept.
        is_first = compute_differences(np.maximum.accumulate(self._slots), 1) > 0
        self._load[self._slots[is_first]] = readings.values[is_first]
        self._persistence = self._estimate_persistence()

    def _estimate_persistence(self) -> FloatArray:
        """Return for each reading the autocorrelation of the preceding days' anomalous changes.

        It is positive for a smooth grid and negative for a noisy meter. Signs make it robust.
        """
        readings = self._readings
        last_week = self._load[self._slots - WEEK_DAYS * readings.steps_per_day]
        changes = compute_differences(readings.values - last_week, 0)
        signs = (changes > 0).view(np.int8) - (changes < 0).view(np.int8)
        products = np.zeros(len(signs))
        products[1:] = signs[1:] * signs[:-1]
        agreement, count = (
            gather_preceding_days(totals, _TRAILING_DAYS, 0)[:-1].sum(axis=1)
            for totals in np.add.reduceat([products, np.abs(products)], readings.day_starts, axis=1)
        )
        correlation = np.sin(np.pi / 2 * agreement / np.maximum(count, 1))
        correlation = _clip_values(correlation, -_MAX_PERSISTENCE, _MAX_PERSISTENCE).astype(
            np.float32
        )
        return np.asarray(correlation[readings.day_index])

    def compare_readings(self, anchors: IntArray, targets: IntArray) -> FloatArray:
        """Return `[2, target]`: the distance from the range of the predictions, and its width.

        Each target is predicted from its anchor. The distance is signed, or NaN if unknown.
        """
        result = np.empty((2, len(targets)))
        for start in range(0, len(targets), _CHUNK_SIZE):
            chunk = slice(start, start + _CHUNK_SIZE)
            low, high = _compute_range(self._predict_changes(anchors[chunk], targets[chunk]))
            change = self._readings.values[targets[chunk]] - self._readings.values[anchors[chunk]]
            result[0, chunk] = change - _clip_values(change, low, high)
            result[1, chunk] = high - low
        gaps = self._readings.steps[targets] - self._readings.steps[anchors]
        result[:, gaps > self._readings.count_steps(_MAX_GAP_SECONDS)] = np.nan
        return result

    def _predict_changes(self, anchors: IntArray, targets: IntArray) -> FloatArray:
        """Return the `[lag, target]` changes since the anchor that the earlier days predict."""
        anchor_slots = self._slots[anchors]
        anchor_values = self._readings.values[anchors].astype(np.float32)
        # These are the lagged values at the slot before the anchor, at the anchor and after it.
        index = anchor_slots - 1 - self._lags[:, None]
        anomalies, lagged_values, changes = (
            self._load[offset:].take(index, mode="clip") for offset in range(3)
        )
        (distant,) = (self._slots[targets] != anchor_slots + 1).nonzero()
        changes[:, distant] = self._load[self._slots[targets[distant]] - self._lags[:, None]]
        with np.errstate(all="ignore"):
            ratios = anchor_values / lagged_values
        ratios[np.isnan(ratios)] = 1
        ratios.clip(1 / _MAX_LEVEL_RATIO, _MAX_LEVEL_RATIO, out=ratios)
        for values in (changes, anomalies):
            values -= lagged_values
            values *= ratios
        anomalies += anchor_values - self._load[anchor_slots - 1]
        anomalies[np.isnan(anomalies)] = 0
        anomalies *= self._persistence[anchors]
        limit = _MAX_RELATIVE_CORRECTION * np.abs(anchor_values)
        changes += _clip_values(anomalies, -limit, limit)
        return np.asarray(changes)


def _clip_values(
    values: FloatArray, low: FloatArray | float, high: FloatArray | float
) -> FloatArray:
    """Return `values.clip(low, high)`, which takes several times as long with array bounds."""
    return np.asarray(np.minimum(np.maximum(values, low), high))


def _compute_range(changes: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the lowest and highest credible value in each column of `[lag, target]` changes."""
    # The outermost changes may contain faults, but yesterday's and last week's always count.
    yesterday = changes[0]
    last_week = changes[WEEK_DAYS - 1]
    second_smallest, negated_second_largest = _compute_second_smallest(changes)
    low = np.fmin(second_smallest, np.fmin(yesterday, last_week))
    high = np.fmax(-negated_second_largest, np.fmax(yesterday, last_week))
    missing_counts = np.isnan(changes).view(np.int8).sum(axis=0, dtype=np.int8)
    low[missing_counts > len(changes) - _MIN_PREDICTIONS] = np.nan
    return low, high


def _compute_second_smallest(rows: FloatArray) -> FloatArray:
    """Return `[2, column]`: the second smallest of each column and of its negation, without NaN.

    Sorting takes longer.
    """
    both = np.empty((len(rows), 2, rows.shape[1]), rows.dtype)
    both[:, 0] = rows
    np.negative(rows, out=both[:, 1])
    smallest = second = np.full_like(both[0], np.inf)
    for row in both:
        second = np.fmin(second, np.maximum(smallest, row))
        smallest = np.fmin(smallest, row)
    return np.asarray(second)


def _compute_trailing_median(readings: Readings, values: FloatArray) -> FloatArray:
    """Return for each reading the median of the daily maxima of the preceding days, or NaN."""
    maxima = np.fmax.reduceat(values, readings.day_starts)
    ranked = gather_preceding_days(maxima[:-1], _TRAILING_DAYS, np.nan)
    ranked.sort(axis=1)
    counts = (~np.isnan(ranked)).sum(axis=1)
    return np.asarray(ranked[np.arange(len(ranked)), counts // 2][readings.day_index])
