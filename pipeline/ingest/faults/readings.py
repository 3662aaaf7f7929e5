"""The input and the output of a detection rule."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from pipeline.timeseries.arrays import BoolArray, FloatArray, IntArray, find_runs
from pipeline.timeseries.time_conversion import DAY_SECONDS, HOUR_SECONDS

WEEK_DAYS = 7
# The reference period fits in three weeks, so the daily job needs no more than that.
REFERENCE_DAYS = 20
# A level that lasts longer than this is real, unless a rule has other evidence against it.
TRANSIENT_SECONDS = 3 * HOUR_SECONDS
_WARM_UP_DAYS = 21  # these days have a short reference period, so they are checked again afterwards
_MAX_IGNORED_DAYS = 2  # with the highest maxima of a reference period, as they may contain faults


@dataclass(frozen=True)
class Finding:
    """Suspect readings `start .. stop-1`. All fields but `kind` are indices of readings.

    They are rejected from their arrival until reading `provisional_until` arrives, and permanently
    once reading `confirmed_at` has arrived. An index past the last reading is still awaited.
    """

    kind: str
    start: int
    stop: int
    confirmed_at: int | None = None
    provisional_until: int | None = None


@dataclass(frozen=True)
class Readings:
    """The observed values of one series, without its gaps."""

    steps: IntArray  # grid indices
    slots: IntArray  # the same on the local clock, where every day has `steps_per_day` slots
    values: FloatArray
    step_seconds: int

    def __len__(self) -> int:
        return len(self.values)

    def count_steps(self, seconds: int, minimum: int = 1) -> int:
        """Return the number of steps in a duration."""
        return max(seconds // self.step_seconds, minimum)

    @property
    def steps_per_day(self) -> int:
        return self.count_steps(DAY_SECONDS)

    @cached_property
    def day_starts(self) -> IntArray:
        """The index of the first reading of each local day that has any."""
        days = np.maximum.accumulate(self.slots // self.steps_per_day)
        return compute_differences(days, 1).nonzero()[0]

    @cached_property
    def day_index(self) -> IntArray:
        """For each reading, the number of earlier days with readings."""
        lengths = np.concatenate([self.day_starts[1:], [len(self)]]) - self.day_starts
        return np.arange(len(lengths)).repeat(lengths)

    @cached_property
    def step_differences(self) -> IntArray:
        """The number of steps since the previous reading, or since step 0 for the first."""
        return compute_differences(self.steps, self.steps[0])

    @cached_property
    def jumps(self) -> FloatArray:
        """The absolute change since the previous reading, and 0 for the first."""
        return np.abs(compute_differences(self.values, 0))

    def compute_usual_maximum(self, values: FloatArray) -> FloatArray:
        """Return for each day a maximum that the days before it reached about once a week.

        NaN counts as no reading, and is returned for a day without an earlier one.
        """
        return _rank_preceding_maxima(np.fmax.reduceat(values, self.day_starts))

    def compute_usual_range(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the usual minimum and maximum for each day."""
        low = -_rank_preceding_maxima(-np.fmin.reduceat(values, self.day_starts))
        return low, self.compute_usual_maximum(values)

    @cached_property
    def usual_range(self) -> tuple[FloatArray, FloatArray]:
        """The usual range of all readings."""
        return self.compute_usual_range(self.values)

    def iterate_passes(self) -> Iterator[tuple[IntArray, int]]:
        """Yield the reference day of each checked reading, and the reading that the pass awaits.

        The first pass checks each reading on arrival. The second checks the warm-up days again.
        """
        yield self.day_index, 0
        if len(self.day_starts) > _WARM_UP_DAYS:
            warm_up_end = int(self.day_starts[_WARM_UP_DAYS])
            yield np.full(warm_up_end, _WARM_UP_DAYS), warm_up_end


def compute_differences[Array: np.ndarray](values: Array, first: float) -> Array:
    """Return each value less the previous one, with `first` at index 0.

    For a short series, `np.diff` with `prepend` spends most of its time on its arguments.
    """
    differences: Array = np.empty_like(values)
    differences[:1] = first
    np.subtract(values[1:], values[:-1], out=differences[1:])
    return differences


def gather_preceding_days(values: FloatArray, day_count: int, fill_value: float) -> FloatArray:
    """Return `[day + 1, day_count]`: the values before each day, and before the day after all."""
    padded = np.concatenate([np.full(day_count, fill_value), values])
    return np.asarray(padded[_build_window_index(len(values) + 1, day_count)])


@lru_cache(maxsize=16)
def _build_window_index(window_count: int, length: int) -> IntArray:
    return np.add.outer(np.arange(window_count), np.arange(length))


def _rank_preceding_maxima(maxima: FloatArray) -> FloatArray:
    """Return the usual maximum for each day, from the daily maxima."""
    is_present = ~np.isnan(maxima)
    ranked = gather_preceding_days(maxima[is_present], REFERENCE_DAYS, -np.inf)
    ranked.sort(axis=1)
    ranked[0] = np.nan
    day_count = is_present.cumsum() - is_present
    rank = np.minimum(-(-day_count // WEEK_DAYS), _MAX_IGNORED_DAYS + 1)
    return np.asarray(ranked[day_count, -rank])


def iterate_runs(flags: BoolArray) -> Iterator[tuple[int, int]]:
    """Yield the start and the exclusive end of each run of true values."""
    if flags.any():
        starts, stops = find_runs(flags)
        yield from zip(starts.tolist(), stops.tolist(), strict=True)
