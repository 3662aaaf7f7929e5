"""Spikes: readings far outside the usual range, and brief excursions within it."""

import heapq
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from pipeline.ingest.faults.codes import match_codes
from pipeline.ingest.faults.readings import (
    TRANSIENT_SECONDS,
    WEEK_DAYS,
    Finding,
    Readings,
    iterate_runs,
)
from pipeline.timeseries.arrays import BoolArray, FloatArray, IntArray
from pipeline.timeseries.time_conversion import DAY_SECONDS, HOUR_SECONDS

# Distances from the usual range, in multiples of its width.
_ELEVATED_WIDTHS = 1
_OUTLIER_WIDTHS = 3
_FIRST_WEEK_OUTLIER_WIDTHS = 30
_EXTREME_WIDTHS = 200
_EXTREME_TRANSIENT_SECONDS = 2 * DAY_SECONDS
# A level that the series has sustained on this many days is real, up to this multiple of it.
_PRECEDENT_DAYS = 7
_PRECEDENT_FACTOR = 1.5

# The jump into an excursion exceeds each of these.
_MIN_JUMP_TO_USUAL_JUMP = 3
_MIN_JUMP_TO_USUAL_PEAK = 0.25
_MIN_JUMP_TO_VALUE = 0.4
_MAX_JUMP_SECONDS = 2 * HOUR_SECONDS  # across a longer gap, a change is not a jump
# Excursions are normal for a series that had this many in this period, up to this size.
_HABIT_COUNT = 3
_HABIT_DAYS = 90
_MAX_HABIT_TO_USUAL_JUMP = 20


def find_range_outliers(readings: Readings) -> Iterator[Finding]:
    """Find readings far outside the usual range. A level that lasts is accepted in retrospect."""
    low, high = readings.usual_range
    width = np.maximum(high - low, np.maximum(high, -low) / 2)
    width = np.where(width > 0, width, np.nan)
    limit = np.full(len(width), _OUTLIER_WIDTHS, float)
    limit[:WEEK_DAYS] = _FIRST_WEEK_OUTLIER_WIDTHS
    for reference_day, awaited_index in readings.iterate_passes():
        values = readings.values[: len(reference_day)]
        distance = np.maximum(values - high[reference_day], low[reference_day] - values)
        distance /= width[reference_day]
        is_outlier = distance > limit[reference_day]
        if not is_outlier.any():
            continue
        for start, stop in iterate_runs(is_outlier & match_codes(values)):
            yield Finding("missing code", start, stop, confirmed_at=max(start, awaited_index))
        is_outlier &= ~_has_precedent(readings, reference_day)
        is_elevated = distance > _ELEVATED_WIDTHS
        is_extreme = distance > _EXTREME_WIDTHS
        for is_in_run, seconds in (
            (is_elevated, TRANSIENT_SECONDS),
            (is_extreme, _EXTREME_TRANSIENT_SECONDS),
        ):
            max_length = readings.count_steps(seconds)
            yield from _find_transients(is_outlier, is_in_run, max_length, awaited_index)


def _find_transients(
    is_outlier: BoolArray, is_in_run: BoolArray, max_length: int, awaited_index: int
) -> Iterator[Finding]:
    """Reject a run's outliers until it ends, which confirms them, or exceeds `max_length`."""
    for run_start, run_stop in iterate_runs(is_in_run):
        decision = min(run_stop, run_start + max_length)
        confirmed_at = max(run_stop, awaited_index) if run_stop == decision else None
        provisional_until = None if awaited_index else decision
        for start, stop in iterate_runs(is_outlier[run_start:decision]):
            yield Finding(
                "spike", run_start + start, run_start + stop, confirmed_at, provisional_until
            )


def _has_precedent(readings: Readings, reference_day: IntArray) -> BoolArray:
    """Return whether the series has sustained each reading's level, at any earlier time."""
    window = readings.count_steps(TRANSIENT_SECONDS) + 1
    has_precedent = np.zeros(len(reference_day), bool)
    for values in (readings.values, -readings.values):
        sustained = _compute_trailing_minimum(values, window)
        maxima = np.maximum.reduceat(sustained, readings.day_starts)
        largest = [0.0] * _PRECEDENT_DAYS
        record = np.empty(len(maxima))
        for day, maximum in enumerate(maxima.tolist()):
            record[day] = largest[0]
            heapq.heappushpop(largest, maximum)
        checked = values[: len(reference_day)]
        has_precedent |= (checked > 0) & (checked <= _PRECEDENT_FACTOR * record[reference_day])
    return has_precedent


def _compute_trailing_minimum(values: FloatArray, window: int) -> FloatArray:
    """Return the minimum of each value and the `window - 1` before it, or 0 if there are fewer."""
    minima = values.copy()
    span = 1
    while span < window:
        shift = min(span, window - span)
        minima[shift:] = np.minimum(minima[shift:], minima[:-shift])
        span += shift
    minima[: window - 1] = 0
    return minima


def find_excursions(
    readings: Readings, usual_peak: FloatArray, is_rejected: BoolArray
) -> Iterator[Finding]:
    """Find a reading or two that jump away and straight back, such as two hours added together.

    `usual_peak` has a value for each day. `is_rejected` marks readings rejected on arrival.
    """
    values = readings.values
    jumps = readings.jumps
    is_adjacent = readings.step_differences <= readings.count_steps(_MAX_JUMP_SECONDS)
    is_adjacent[0] = False
    is_reference = is_adjacent & ~is_rejected
    is_reference[1:] &= ~is_rejected[:-1]
    usual_jump = readings.compute_usual_maximum(np.where(is_reference, jumps, np.nan))
    min_jump = np.maximum(
        _MIN_JUMP_TO_USUAL_JUMP * usual_jump, _MIN_JUMP_TO_USUAL_PEAK * usual_peak
    )
    min_jump[:WEEK_DAYS] = np.nan
    max_length = readings.count_steps(HOUR_SECONDS, minimum=2)
    for reference_day, awaited_index in readings.iterate_passes():
        checked = slice(len(reference_day))
        (edges,) = (is_adjacent[checked] & (jumps[checked] > min_jump[reference_day])).nonzero()
        if len(edges) < 2:
            continue
        magnitudes = np.maximum(np.abs(values[edges]), np.abs(values[edges - 1]))
        edges = edges[jumps[edges] > _MIN_JUMP_TO_VALUE * magnitudes]
        earlier_days: list[int] = []
        previous_stop = 0
        for start, stop in pairwise(edges.tolist()):
            has_returned = abs(values[stop] - values[start - 1]) < jumps[start] / 2
            if start <= previous_stop or not has_returned or stop - start > max_length:
                continue
            day = int(readings.day_index[start])
            is_habit = (
                len(earlier_days) >= _HABIT_COUNT
                and day - earlier_days[-_HABIT_COUNT] < _HABIT_DAYS
                and jumps[start] < _MAX_HABIT_TO_USUAL_JUMP * usual_jump[reference_day[start]]
            )
            if not is_habit:
                yield Finding("spike", start, stop, confirmed_at=max(stop, awaited_index))
            earlier_days.append(day)
            previous_stop = stop
