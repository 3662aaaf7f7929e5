"""Infers the step of a series from its timestamps, including lasting changes of step."""

from dataclasses import dataclass

import numpy as np

from pipeline.timeseries.arrays import IntArray
from pipeline.timeseries.time_conversion import DAY_SECONDS, HOUR_SECONDS

# Consecutive equal gaps that establish a step.
_MIN_MODAL_RUN = 3
_MIN_FINER_RUN = 6
_MIN_COARSER_RUN = 12
_MAX_COARSER_STEP = 6 * HOUR_SECONDS
# A coarser step must last this long, or this share of the history. Otherwise it is a run of gaps.
_MIN_COARSER_DURATION = 7 * DAY_SECONDS
_MIN_COARSER_SHARE = 1 / 50


@dataclass(frozen=True)
class SamplingIntervals:
    """The time between a series' readings: `steps[n]` seconds from `since[n]` on."""

    since: IntArray
    steps: IntArray
    phase: int  # the timestamps at the coarsest step, modulo that step

    def get_steps(self, timestamps: IntArray) -> IntArray:
        """Return the step that applies at each timestamp."""
        if len(self.steps) == 1:
            return np.broadcast_to(self.steps, timestamps.shape)
        return self.steps[np.maximum(np.searchsorted(self.since, timestamps, "right") - 1, 0)]


def infer_sampling_intervals(
    timestamps: IntArray, *, marks_end: bool = False
) -> SamplingIntervals | None:
    """Return the steps of sorted timestamps, or None if there are fewer than two."""
    if len(timestamps) < 2:
        return None
    gaps = np.diff(timestamps)
    if _has_one_step(gaps):
        return SamplingIntervals(
            timestamps[:1] + marks_end, gaps[:1].copy(), int(timestamps[0] % gaps[0])
        )

    run_starts = np.flatnonzero(np.diff(gaps, prepend=0))
    run_steps = gaps[run_starts]
    run_lengths = np.diff(run_starts, append=len(gaps))
    modal_step = _compute_weighted_mode(run_steps, run_lengths)
    is_modal = run_steps == modal_step
    is_lasting = is_modal & (run_lengths >= min(_MIN_MODAL_RUN, int(run_lengths[is_modal].max())))
    is_finer = (run_steps < modal_step) & (modal_step % run_steps == 0)
    is_lasting |= is_finer & (run_lengths >= _MIN_FINER_RUN)
    is_coarser = (run_steps > modal_step) & (run_steps <= _MAX_COARSER_STEP)
    is_coarser &= (run_lengths >= _MIN_COARSER_RUN) & (DAY_SECONDS % run_steps == 0)
    min_duration = min(_MIN_COARSER_DURATION, (timestamps[-1] - timestamps[0]) * _MIN_COARSER_SHARE)
    for step in np.unique(run_steps[is_coarser]):
        has_step = is_coarser & (run_steps == step)
        if step * run_lengths[has_step].sum() >= min_duration:
            is_lasting |= has_step

    start_times = timestamps[run_starts[is_lasting]]
    steps = run_steps[is_lasting]
    is_coarsest = steps == steps.max()
    phase = _compute_weighted_mode(
        start_times[is_coarsest] % steps.max(), run_lengths[is_lasting][is_coarsest]
    )
    is_change = np.diff(steps, prepend=0) != 0
    return SamplingIntervals(start_times[is_change] + marks_end, steps[is_change], phase)


def _has_one_step(gaps: IntArray) -> bool:
    """Return whether the first gap is the step, apart from a few missing readings."""
    (others,) = (gaps != gaps[0]).nonzero()
    if not len(others):
        return True
    is_rare = len(others) < min(_MIN_COARSER_RUN, len(gaps) / 2) and others[0] >= _MIN_MODAL_RUN
    return bool(is_rare and not (gaps[others] % gaps[0]).any())


def _compute_weighted_mode(values: IntArray, weights: IntArray) -> int:
    unique_values, codes = np.unique(values, return_inverse=True)
    return int(unique_values[np.bincount(codes, weights).argmax()])
