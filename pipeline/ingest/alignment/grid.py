"""Selects one regular UTC grid for all series, and averages columns on it."""

from dataclasses import dataclass

import numpy as np

from pipeline.errors import DataError, SettingError, format_list
from pipeline.ingest.alignment.sampling_intervals import SamplingIntervals
from pipeline.ingest.parsing.localization import get_standard_offset
from pipeline.ingest.parsing.timestamps import MINUTE_SECONDS
from pipeline.ingest.repairs import RepairLog
from pipeline.ingest.series.raw_series import RawSeries
from pipeline.timeseries.arrays import FloatArray, IntArray, find_runs
from pipeline.timeseries.time_conversion import DAY_SECONDS, HOUR_SECONDS, parse_duration

MIN_POWER_COVERAGE = 0.75  # of a step, for the mean of finer readings to represent it


@dataclass(frozen=True)
class Grid:
    """Steps of `step` seconds from `origin`, in UTC seconds."""

    origin: int
    step: int
    length: int = 0

    def get_step_indices(self, series: RawSeries) -> IntArray:
        """Return the index of the step that contains each row."""
        return (series.timestamps - (self.origin + series.marks_end)) // self.step

    def get_time(self, step_index: int | np.integer) -> int:
        """Return the start of a step, in UTC seconds."""
        return self.origin + int(step_index) * self.step


def choose_grid(
    raw_series: list[RawSeries],
    intervals: list[SamplingIntervals | None],
    requested_step: str | None,
) -> Grid:
    """Return a grid from the first load on, at `requested_step` or the coarsest of any series."""
    pairs = [
        (sampling, series)
        for sampling, series in zip(intervals, raw_series, strict=True)
        if sampling
    ]
    if not pairs:
        raise DataError(
            f"{format_list(raw_series[0].files)} has fewer than two readings of load, and "
            "training needs weeks of them. Check data.path and data.target."
        )
    coarsest, coarsest_series = max(pairs, key=lambda pair: pair[0].steps.max())
    coarsest_step = int(coarsest.steps.max())
    data_step = int(np.lcm.reduce(np.concatenate([sampling.steps for sampling, _ in pairs])))
    step = parse_step(requested_step) if requested_step else data_step
    if step % data_step or DAY_SECONDS % step:
        problem = (
            f"do not fit the step of {format_step(step)}"
            if requested_step
            else "do not divide a day"
        )
        raise DataError(
            f"{format_list(coarsest_series.files)} has readings {format_step(data_step)} apart, "
            f"which {problem}. Give finer readings, or check "
            f"data.time{' and data.step' if requested_step else ''}."
        )
    phase = coarsest.phase
    if step != coarsest_step:  # new steps begin at midnight of standard time, also at +05:30
        midnight = -get_standard_offset(coarsest_series.zone, coarsest_series.timestamps)
        phase = midnight + (phase - midnight) % coarsest_step
    first_time = min(
        int(series.timestamps[np.isnan(series.primary_values).argmin()]) - series.marks_end
        for series in raw_series
        if not np.isnan(series.primary_values).all()
    )
    return Grid(first_time - (first_time - phase) % step, step)


def resample_column(series: RawSeries, column: str, grid: Grid) -> FloatArray:
    """Return the mean of a column in each step, NaN where it has no value."""
    if column not in series.columns:
        return np.full(grid.length, np.nan)
    totals, counts = sum_by_step(series, grid, series.columns[column])
    return totals / np.where(counts > 0, counts, np.nan)


def sum_by_step(
    series: RawSeries, grid: Grid, values: FloatArray, weights: FloatArray | None = None
) -> tuple[FloatArray, FloatArray]:
    """Return each step's sum of `values`, and of their `weights` (default 1), ignoring NaN."""
    indices = grid.get_step_indices(series)
    is_valid = ~np.isnan(values) & (indices >= 0) & (indices < grid.length)
    indices = indices[is_valid]
    totals = np.bincount(indices, values[is_valid], grid.length)
    total_weights = np.bincount(
        indices, None if weights is None else weights[is_valid], grid.length
    )
    return totals.astype(float), total_weights.astype(float)


def find_observed_range(load: FloatArray) -> tuple[int, int]:
    """Return the first step with a reading, and the step after the last."""
    is_present = ~np.isnan(load)
    if not is_present.any():
        return 0, 0
    return int(is_present.argmax()), len(load) - int(is_present[::-1].argmax())


def log_gaps(
    series: str, column: str, values: FloatArray, first_step: int, grid: Grid, repairs: RepairLog
) -> None:
    """Log each run of NaN in `values`, which begin at step `first_step`."""
    for start, stop in zip(*find_runs(np.isnan(values)), strict=True):
        start_time = grid.get_time(first_step + start)
        end_time = grid.get_time(first_step + stop)
        known_time = start_time + grid.step
        repairs.add_interval(series, column, "gap", start_time, end_time, known_time, "no value")


def format_step(seconds: int | np.integer) -> str:
    """Format a step as `data.step` takes it, such as `15min` or `2h`."""
    units = ((DAY_SECONDS, "d"), (HOUR_SECONDS, "h"), (MINUTE_SECONDS, "min"), (1, "s"))
    return next(f"{seconds // size}{name}" for size, name in units if seconds % size == 0)


def parse_step(step: str) -> int:
    """Return `data.step` in seconds."""
    seconds = parse_duration(step, "data.step").total_seconds()
    if seconds < 1 or DAY_SECONDS % seconds:
        raise SettingError(f"data.step={step} must divide a day, as 15min or 1h does.")
    return int(seconds)
