"""A change of unit that the file does not declare, such as from kW to MW."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pipeline.ingest.faults.readings import TRANSIENT_SECONDS, WEEK_DAYS, Readings
from pipeline.timeseries.arrays import FloatArray

_PREFIX_EXPONENT = 3  # of ten, between adjacent unit prefixes
_MAX_EXPONENT = 6
_JUMP_TOLERANCE = 0.75  # in the base-10 logarithm of the ratio of adjacent readings
_MIN_RATIO = 10 ** (_PREFIX_EXPONENT - 1)  # a series with a smaller range has no such jump
# After conversion, the new readings match one of the earlier days within these factors.
_MEAN_TOLERANCE = 2
_DEVIATION_TOLERANCE = 3


@dataclass(frozen=True)
class UnitChange:
    """Readings `start .. stop-1` are `factor` times what the previous unit would give."""

    start: int
    stop: int
    factor: float


def find_unit_changes(readings: Readings) -> Iterator[UnitChange]:
    """Find jumps by a power of 1,000 after which the load keeps its relative variation.

    The variation distinguishes a change of unit from a site that drops to its standby load.
    """
    (indices,) = (readings.values != 0).nonzero()
    magnitudes = np.abs(readings.values[indices])
    if not len(indices) or magnitudes.max() < _MIN_RATIO * magnitudes.min():
        return
    jumps = np.diff(np.log10(magnitudes))
    exponents = np.round(jumps / _PREFIX_EXPONENT) * _PREFIX_EXPONENT
    edges = np.flatnonzero(exponents)
    previous_stop = 0
    for position, edge in enumerate(edges.tolist()):
        exponent = exponents[edge]
        start = int(indices[edge + 1])
        if abs(jumps[edge] - exponent) > _JUMP_TOLERANCE or abs(exponent) > _MAX_EXPONENT:
            continue
        # The next jump of this size ends the interval.
        is_last = position + 1 == len(edges)
        stop = len(readings) if is_last else int(indices[edges[position + 1] + 1])
        if start <= previous_stop or stop - start <= readings.count_steps(TRANSIENT_SECONDS):
            continue
        factor = float(10**exponent)
        # With coarse steps, a day has too few readings to measure their variation.
        length = readings.steps_per_day if readings.steps_per_day > WEEK_DAYS else WEEK_DAYS
        compared = slice(start, min(stop, start + length))
        if _matches_earlier_day(readings, compared, readings.values[compared] / factor):
            yield UnitChange(start, stop, factor)
            previous_stop = stop


def _matches_earlier_day(readings: Readings, compared: slice, converted: FloatArray) -> bool:
    """Return whether `converted` has the mean and deviation of the same steps on an earlier day."""
    for days in range(1, WEEK_DAYS + 1):
        steps = readings.steps[compared] - days * readings.steps_per_day
        indices = np.searchsorted(readings.steps, steps)
        is_paired = (readings.steps[indices] == steps) & (indices < compared.start)
        if 2 * is_paired.sum() <= len(steps):
            continue
        old = readings.values[indices[is_paired]]
        new = converted[is_paired]
        resolution = np.finfo(np.float32).eps * np.abs(old).max()
        if _is_within_factor(
            np.abs(new).mean(), np.abs(old).mean(), _MEAN_TOLERANCE
        ) and _is_within_factor(
            new.std() + resolution, old.std() + resolution, _DEVIATION_TOLERANCE
        ):
            return True
    return False


def _is_within_factor(value: float, reference: float, factor: float) -> bool:
    """Return whether `value` is between `reference / factor` and `reference * factor`."""
    return bool(reference / factor < value < reference * factor)
