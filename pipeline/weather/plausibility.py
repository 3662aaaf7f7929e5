"""Detection of implausible weather readings.

Every rule reads only the reading itself and earlier ones, so a rejection is known at once.
"""

import numpy as np

from pipeline.timeseries.arrays import BoolArray, FloatArray, IntArray
from pipeline.timeseries.panel import TEMPERATURE
from pipeline.timeseries.time_conversion import DAY_SECONDS, HOUR_SECONDS
from pipeline.weather.variables import HUMIDITY, WIND, Variable

REJECTION_KINDS = ("implausible", "spike", "stuck")


_MIN_JUMP_CELSIUS = 15.0  # within one hour
_JUMP_CELSIUS_PER_HOUR = 2.0  # added for each further hour between two readings
_JUMP_FACTOR = 2.5  # times the largest change of the reference period
_JUMP_REFERENCE_SECONDS = 14 * DAY_SECONDS
MAX_SPIKE_SECONDS = 3 * HOUR_SECONDS  # a level that lasts longer is accepted

_STUCK_SECONDS = {
    TEMPERATURE: 18 * HOUR_SECONDS,
    HUMIDITY: 36 * HOUR_SECONDS,
    WIND: 48 * HOUR_SECONDS,
}
_STUCK_REFERENCE_SECONDS = 7 * DAY_SECONDS
_MIN_CHANGES_PER_DAY = 6  # a sensor with fewer is too coarse to be called stuck
# Melting snow, fog and a calm hold these values for days.
_PERSISTENT_RANGES = {TEMPERATURE: (-1.2, 1.2), HUMIDITY: (93, np.inf), WIND: (-np.inf, 0)}


def find_implausible_values(
    variable: Variable, times: IntArray, values: FloatArray
) -> dict[str, BoolArray]:
    """Return disjoint masks of rejected `values`, keyed by REJECTION_KINDS.

    `times` are sorted UTC seconds.
    """
    masks = {"implausible": variable.is_out_of_range(values)}
    is_valid = ~np.isnan(values) & ~masks["implausible"]
    for kind, find_faults in (("spike", _find_spikes), ("stuck", _find_stuck_values)):
        masks[kind] = np.zeros(len(values), bool)
        masks[kind][is_valid] = find_faults(variable, times[is_valid], values[is_valid])
        is_valid &= ~masks[kind]
    return masks


def find_temperature_jumps(
    times: IntArray, values: FloatArray, max_gap: int, min_jump: float = _MIN_JUMP_CELSIUS
) -> IntArray:
    """Return the indices of readings that are implausibly far from the previous reading.

    Readings more than `max_gap` seconds apart are not compared.
    """
    gaps = np.diff(times)
    changes = np.where(gaps <= max_gap, np.abs(np.diff(values)), 0)
    changes -= _JUMP_CELSIUS_PER_HOUR * np.maximum(gaps / HOUR_SECONDS - 1, 0)
    plausible_changes = np.where(changes <= _MIN_JUMP_CELSIUS, changes, 0)
    candidates = np.flatnonzero(changes > min_jump)
    reference_starts = np.searchsorted(times, times[candidates] - _JUMP_REFERENCE_SECONDS)
    jumps = [
        index + 1
        for first, index in zip(reference_starts.tolist(), candidates.tolist(), strict=True)
        if changes[index] > _JUMP_FACTOR * plausible_changes[first:index].max(initial=0)
    ]
    return np.array(jumps, np.int64)


def is_persistent_value(name: str, values: FloatArray) -> BoolArray:
    """Return a mask of the values at which real weather can stay constant for a day or more."""
    low, high = _PERSISTENT_RANGES[name]
    return (values >= low) & (values <= high)


def _find_spikes(variable: Variable, times: IntArray, values: FloatArray) -> BoolArray:
    """Flag readings from a jump until the return, or for `MAX_SPIKE_SECONDS`."""
    is_spike = np.zeros(len(values), bool)
    if variable.name != TEMPERATURE:
        return is_spike
    stop = 0
    for start in find_temperature_jumps(times, values, MAX_SPIKE_SECONDS):
        if start <= stop:  # the return from the previous spike
            continue
        stop = int(start)
        while (
            stop < len(values)
            and times[stop] - times[start] < MAX_SPIKE_SECONDS
            and abs(values[stop] - values[start - 1]) > abs(values[stop] - values[start])
        ):
            stop += 1
        is_spike[start:stop] = True
    return is_spike


def _find_stuck_values(variable: Variable, times: IntArray, values: FloatArray) -> BoolArray:
    """Flag the part of a constant run that exceeds `_STUCK_SECONDS`."""
    if variable.name not in _STUCK_SECONDS or not len(values):
        return np.zeros(len(values), bool)
    is_change = (np.diff(values, prepend=np.nan) != 0) | (
        np.diff(times, prepend=0) > 6 * HOUR_SECONDS
    )
    change_times = times[is_change]
    run_index = np.cumsum(is_change) - 1
    reference_start = np.searchsorted(change_times, change_times - _STUCK_REFERENCE_SECONDS)
    change_counts = np.arange(len(change_times)) - reference_start
    was_varying = change_counts >= _MIN_CHANGES_PER_DAY * _STUCK_REFERENCE_SECONDS // DAY_SECONDS
    is_long = times - change_times[run_index] >= _STUCK_SECONDS[variable.name]
    return np.asarray(
        is_long & was_varying[run_index] & ~is_persistent_value(variable.name, values)
    )
