"""A meter that repeats one value."""

from collections.abc import Iterator

import numpy as np

from pipeline.ingest.faults.readings import WEEK_DAYS, Finding, Readings
from pipeline.timeseries.arrays import FloatArray, find_runs
from pipeline.timeseries.time_conversion import DAY_SECONDS, HOUR_SECONDS

# The repeats exceed each of these.
_MIN_SECONDS = 6 * HOUR_SECONDS
_MIN_REPEATS = 6
_MIN_LENGTH_TO_USUAL_LENGTH = 2
_MAX_SECONDS = WEEK_DAYS * DAY_SECONDS  # after this the value is accepted, until it changes
_MIN_REFERENCE_DAYS = 2
_MAX_STANDBY_TO_USUAL_MINIMUM = 0.8


def find_stuck_values(readings: Readings, low: FloatArray) -> Iterator[Finding]:
    """Find one value repeated for much longer than is usual, unless it is the standby load.

    `low` is the usual minimum for each day.
    """
    values = readings.values
    is_repeat = (readings.jumps == 0) & (values != 0)
    is_repeat[0] = False
    starts, stops = find_runs(is_repeat)
    lengths = stops - starts
    min_length = readings.count_steps(_MIN_SECONDS, _MIN_REPEATS)
    if not (lengths >= min_length).any():
        return
    has_ended = stops < len(values)
    ended_lengths = np.zeros(len(values))
    ended_lengths[stops[has_ended]] = lengths[has_ended]  # a run counts on the day that it ends
    days = readings.day_index[starts]
    usual_lengths = readings.compute_usual_maximum(ended_lengths)[days]
    required_lengths = np.maximum(_MIN_LENGTH_TO_USUAL_LENGTH * usual_lengths, min_length)
    # A series may rest at its minimum if it has done so before, or on its first weekend.
    may_rest = (usual_lengths > 1) | (days <= WEEK_DAYS)
    is_standby = values[starts] <= low[days] * np.where(may_rest, 1, _MAX_STANDBY_TO_USUAL_MINIMUM)
    is_standby |= values[starts] == low[days]
    is_stuck = (lengths >= required_lengths) & (days >= _MIN_REFERENCE_DAYS) & ~is_standby
    max_length = readings.count_steps(_MAX_SECONDS)
    for run in np.flatnonzero(is_stuck):
        start = int(starts[run])
        stop = int(stops[run])
        confirmed_at = start + int(required_lengths[run]) - 1
        yield Finding("stuck", start, min(stop, start + max_length), confirmed_at)
        if stop - start > max_length:
            yield Finding("stuck", start + max_length, stop, confirmed_at=stop)
