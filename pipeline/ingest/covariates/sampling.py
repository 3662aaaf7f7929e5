"""Sampling of weather readings and issued forecasts at the steps of the grid."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from pipeline.ingest.alignment.grid import Grid
from pipeline.ingest.alignment.sampling_intervals import infer_sampling_intervals
from pipeline.timeseries.arrays import BoolArray, FloatArray, IntArray
from pipeline.timeseries.time_conversion import HOUR_SECONDS

_MAX_FORECAST_GAP = 6 * HOUR_SECONDS  # interpolating across a longer one flattens the daily cycle
# The age up to which an issue's value is preferred to a newer interpolated one.
_MAX_PREFERRED_AGE = 48 * HOUR_SECONDS
_MIN_COVERAGE = 0.75  # of a step, for the mean of its parts to stand for it

# - "interpolate": readings are instants, and steps between two of them are interpolated.
# - "hold": a reading lasts until the next, so that no later reading enters a step.
# - "preceding": a reading is the mean of the interval that ends at its timestamp.
SamplingMethod = Literal["interpolate", "hold", "preceding"]


class Samples(NamedTuple):
    """Values at grid steps from 0 on. Observations have an issue time of 0."""

    steps: IntArray
    issue_times: IntArray  # UTC seconds
    values: FloatArray
    interval: int  # the longest regular spacing of the readings, in seconds


def sample_readings(
    times: IntArray,
    issue_times: IntArray | None,
    values: FloatArray,
    grid: Grid,
    method: SamplingMethod,
    *,
    average_long_steps: bool,
) -> Samples:
    """Return the value at the start of each step that the readings cover.

    Readings are sorted by issue time, then by time. A reading before a gap, or the last one, is
    held for less than one interval. With `average_long_steps`, a step of several hours gets the
    mean of its hours.
    """
    is_present = ~np.isnan(values)
    if not is_present.any():
        return Samples(times[:0], times[:0], values[:0], 0)
    if issue_times is None:
        intervals = infer_sampling_intervals(times[is_present] if is_present.sum() > 2 else times)
        times = times[is_present]
        spans = intervals.get_steps(times) if intervals else np.ones(len(times), np.int64)
        is_connected = np.append(np.diff(times) <= spans[:-1], False)
        issue_times = np.zeros(len(times), np.int64)
    else:
        times, issue_times = times[is_present], issue_times[is_present]
        spans, is_connected = _connect_forecasts(times, issue_times)
    interval = int(spans.max())
    if method == "preceding":
        times = times - _get_preceding_spans(times, spans, is_connected)
    next_times = np.append(times[1:], times[-1])
    stops = np.where(is_connected, next_times, times + spans)

    part_count = 1
    if average_long_steps and grid.step % HOUR_SECONDS == 0 and interval < grid.step:
        part_count = grid.step // HOUR_SECONDS
    part_seconds = grid.step // part_count
    first, stop = (np.maximum(-((grid.origin - t) // part_seconds), 0) for t in (times, stops))
    counts = np.maximum(stop - first, 0)
    index = np.repeat(np.arange(len(times)), counts)
    parts = first[index] + np.arange(len(index)) - np.repeat(np.cumsum(counts) - counts, counts)
    elapsed = grid.origin + parts * part_seconds - times[index]
    values = values[is_present]
    sampled = values[index]
    if method == "interpolate":
        slopes = np.diff(values, append=values[-1]) / np.maximum(next_times - times, 1)
        sampled = sampled + np.where(is_connected, slopes, 0)[index] * elapsed
    samples = Samples(parts, issue_times[index], sampled, interval)
    if issue_times.any() and (elapsed >= HOUR_SECONDS).any():
        samples = _drop_superseded_estimates(samples, is_estimate=elapsed >= HOUR_SECONDS)
    return _average_parts(samples, part_count) if part_count > 1 else samples


def _connect_forecasts(times: IntArray, issue_times: IntArray) -> tuple[IntArray, BoolArray]:
    """Return how long each forecast value lasts, and whether the next one continues it."""
    all_gaps = np.diff(np.unique(times))
    # An issue may hold few valid times, so the archive as a whole gives the resolution.
    resolution = int(np.median(all_gaps)) if len(all_gaps) else 1
    gaps = np.diff(times)
    is_connected = (np.diff(issue_times) == 0) & (gaps <= max(resolution, _MAX_FORECAST_GAP))
    spans = np.append(resolution, np.where(is_connected, gaps, resolution))
    return spans, np.append(is_connected, False)


def _get_preceding_spans(times: IntArray, spans: IntArray, is_connected: BoolArray) -> IntArray:
    """Return the time since the previous reading, or `spans` for the first after a gap."""
    return np.where(np.append(False, is_connected[:-1]), np.diff(times, prepend=0), spans)


def _drop_superseded_estimates(samples: Samples, is_estimate: BoolArray) -> Samples:
    """Drop values between valid times where a recent older issue has a real value."""
    order = np.lexsort((samples.issue_times, samples.steps))
    issue_times = samples.issue_times[order]
    real_issue_times = pd.Series(np.where(is_estimate[order], np.nan, issue_times))
    age = issue_times - real_issue_times.groupby(samples.steps[order]).ffill().to_numpy()
    kept = np.sort(order[~(is_estimate[order] & (age <= _MAX_PREFERRED_AGE))])
    return Samples(
        samples.steps[kept], samples.issue_times[kept], samples.values[kept], samples.interval
    )


def _average_parts(samples: Samples, part_count: int) -> Samples:
    """Return the mean of each step's parts, from the latest value of each part at each issue."""
    steps, parts = np.divmod(samples.steps, part_count)
    keys, key_index = np.unique(np.stack([steps, samples.issue_times]), axis=1, return_inverse=True)
    values = np.full((keys.shape[1], part_count), np.nan)
    values[key_index, parts] = samples.values
    latest = pd.DataFrame(values).groupby(keys[0]).ffill()
    is_covered = latest.count(axis=1).to_numpy() >= _MIN_COVERAGE * part_count
    means = latest.mean(axis=1).to_numpy()
    return Samples(keys[0, is_covered], keys[1, is_covered], means[is_covered], samples.interval)
