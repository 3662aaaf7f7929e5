"""Conversion between a panel's steps and the hours that the pretrained network reads and writes."""

from functools import cache

import numpy as np

from pipeline.features.windows import aggregate_hourly
from pipeline.neural.pretrained.layout import HOURS_PER_DAY
from pipeline.timeseries.arrays import BoolArray, FloatArray, IntArray

PROFILE_DAYS = 28
_PROFILE_TIME_CONSTANT_DAYS = 10
_OTHER_DAY_TYPE_WEIGHT = 0.15
_MAX_DEVIATION_RATIO = 5  # of the mean absolute deviation; limits the effect of an outlier
_LEVEL_STEP_COUNT = 6  # the last readings from which the current level is estimated
# How long the last readings' error persists: after readings in an incomplete hour, which the
# network has not seen, and after a complete hour, whose mean it has.
_INCOMPLETE_HOUR_TIME_CONSTANT = 5.0
_COMPLETE_HOUR_TIME_CONSTANT = 0.4
_INTERVAL_PER_MEAN_DEVIATION = 1.6  # half of a normal distribution's 80% interval


class HourlyResampler:
    """Resamples days of `steps_per_day` steps to 24 hours and back."""

    def __init__(self, steps_per_day: int) -> None:
        self.steps_per_day = steps_per_day
        edges = np.arange(steps_per_day + 1)[:, None] * HOURS_PER_DAY / steps_per_day
        # [step, hour]: the fraction of the hour that the step covers
        self.overlap = np.diff((edges - np.arange(HOURS_PER_DAY)).clip(0, 1), axis=0)

    @property
    def is_subhourly(self) -> bool:
        return self.steps_per_day > HOURS_PER_DAY

    def convert_to_hours(self, values: FloatArray) -> FloatArray:
        """Return the mean of each hour's known steps, along the last axis."""
        if self.steps_per_day == HOURS_PER_DAY:
            return values
        steps_per_hour, remainder = divmod(self.steps_per_day, HOURS_PER_DAY)
        if remainder:
            return self._average_known_steps(values)
        hourly = aggregate_hourly(values, steps_per_hour)
        has_gap = np.isnan(hourly).any(axis=-1) & ~np.isnan(values).all(axis=-1)
        hourly[has_gap] = self._average_known_steps(values[has_gap])
        return hourly

    def convert_to_steps(self, hourly: FloatArray) -> FloatArray:
        """Average the hours of a longer step, or interpolate shorter steps, along the last axis."""
        return np.asarray(hourly @ _compute_step_weights(self.steps_per_day))

    def repeat_hours(self, hourly: FloatArray) -> FloatArray:
        """Give each step the mean of the hours that it overlaps, along the last axis."""
        return np.asarray(hourly @ (self.overlap.T / self.overlap.sum(axis=1)))

    def _average_known_steps(self, values: FloatArray) -> FloatArray:
        is_known = ~np.isnan(values)
        coverage = is_known @ self.overlap
        total = np.where(is_known, values, 0) @ self.overlap
        return np.asarray(total / np.where(coverage > 1e-9, coverage, np.nan))


@cache  # it takes half a second for a step of one minute
def _compute_step_weights(steps_per_day: int) -> FloatArray:
    """Return `[hour, step]`. Short steps get the curve of least curvature with the hourly means."""
    resampler = HourlyResampler(steps_per_day)
    if not resampler.is_subhourly:
        return resampler.repeat_hours(np.eye(HOURS_PER_DAY))
    overlap = resampler.overlap
    curvature = np.diff(np.eye(steps_per_day), n=2, axis=0)
    zeros = np.zeros((HOURS_PER_DAY, HOURS_PER_DAY))
    system = np.block([[curvature.T @ curvature, overlap], [overlap.T, zeros]])
    constraints = np.eye(len(system))[:, steps_per_day:]
    return np.linalg.solve(system, constraints)[:steps_per_day].T


def add_subhourly_detail(
    resampler: HourlyResampler,
    hourly_median: FloatArray,
    history: FloatArray,
    is_day_off: BoolArray,
    first_target_day: int,
    cutoff_slot: IntArray,
) -> tuple[FloatArray, FloatArray]:
    """Return the median by step, and half the 80% interval of a step around its hour's curve.

    The hourly curve is interpolated. To it are added the recent days' mean deviation from their own
    curves, and the error of the last readings, which decays with the lead time.

    `hourly_median` is `[batch, target, hour]`. `history` is `[batch, PROFILE_DAYS + 1, step]` and
    ends with the cut-off day, of which `cutoff_slot` is the first unknown step. `is_day_off` covers
    the days of `history` and then the target days.
    """
    hourly = resampler.convert_to_hours(history)
    deviation = (history - resampler.convert_to_steps(hourly))[:, :-1]
    is_known = ~np.isnan(deviation)
    deviation = np.nan_to_num(deviation)
    count = is_known.sum(axis=(1, 2), keepdims=True).clip(min=1)
    limit = _MAX_DEVIATION_RATIO * np.abs(deviation).sum(axis=(1, 2), keepdims=True) / count
    # The profile of the last complete day comes first, then those of the target days.
    profile_days = np.r_[PROFILE_DAYS - 1, PROFILE_DAYS + 1 : is_day_off.shape[1]]
    is_same_type = is_day_off[:, profile_days, None] == is_day_off[:, None, :PROFILE_DAYS]
    recency = np.exp(np.arange(-PROFILE_DAYS, 0) / _PROFILE_TIME_CONSTANT_DAYS)
    profile, noise = _estimate_profile(
        deviation, is_known, np.where(is_same_type, 1, _OTHER_DAY_TYPE_WEIGHT) * recency, limit
    )
    hourly_median = hourly_median.copy()
    if first_target_day == 0:
        complete_hours = cutoff_slot * HOURS_PER_DAY // resampler.steps_per_day
        is_complete = np.arange(HOURS_PER_DAY) < complete_hours[:, None]
        _join_known_hours(hourly_median[:, 0], hourly[:, -1], is_complete)
    median = resampler.convert_to_steps(hourly_median) + profile[:, 1:]
    if first_target_day == 0:
        errors = [deviation[:, -1] - profile[:, 0] * is_known[:, -1], history[:, -1] - median[:, 0]]
        median += _project_last_error(np.hstack(errors), history, cutoff_slot, median.shape[1])
    return median, _INTERVAL_PER_MEAN_DEVIATION * noise[:, 1:]


def _estimate_profile(
    deviation: FloatArray, is_known: BoolArray, weights: FloatArray, limit: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return weighted means over days, shrunk by their standard error, and the mean residual."""
    total_weight = (weights @ is_known).clip(min=1e-9)
    mean = weights @ deviation / total_weight
    # The second pass ignores what lies further than `limit` from the first profile.
    reference = mean[:, :1]
    deviation = (reference + (deviation - reference).clip(-limit, limit)) * is_known
    mean = weights @ deviation / total_weight
    variance = (weights @ deviation**2 / total_weight - mean**2).clip(min=0)
    error_variance = (variance * (weights**2 @ is_known) / total_weight**2).mean(-1, keepdims=True)
    power = (mean**2).mean(axis=-1, keepdims=True)
    shrinkage = (1 - error_variance / (power + np.finfo(float).tiny)).clip(min=0)
    return shrinkage * mean, np.sqrt(2 / np.pi * variance.mean(axis=-1, keepdims=True))


def _join_known_hours(forecast: FloatArray, actual: FloatArray, is_complete: BoolArray) -> None:
    """Overwrite the cut-off day's past hours, for which the network's output has no meaning."""
    actual = np.where(is_complete, actual, forecast)
    for hour in reversed(range(HOURS_PER_DAY)):
        next_hour = forecast[:, min(hour + 1, HOURS_PER_DAY - 1)]
        forecast[:, hour] = np.where(np.isnan(actual[:, hour]), next_hour, actual[:, hour])


def _project_last_error(
    errors: FloatArray, history: FloatArray, cutoff_slot: IntArray, target_count: int
) -> FloatArray:
    """Smooth the last `errors`, `[batch, 2 days of steps]`, and decay them over the target days."""
    steps_per_day = history.shape[-1]
    # A local-level model's gain follows from the lag-1 autocorrelation of the differences.
    changes = np.nan_to_num(np.diff(np.diff(history[:, -8:], axis=1), axis=2))
    changes = np.sign(changes) * np.sqrt(np.abs(changes))  # limits the effect of outliers
    covariance = (changes[..., 1:] * changes[..., :-1]).sum(axis=(1, 2))
    correlation = covariance / ((changes**2).sum(axis=(1, 2)) + np.finfo(float).tiny)
    correlation = correlation.clip(-0.49, -1e-6)[:, None]
    retention = (np.sqrt(1 - 4 * correlation**2) - 1) / (2 * correlation)
    age = np.arange(_LEVEL_STEP_COUNT)
    last = np.take_along_axis(errors, steps_per_day + cutoff_slot[:, None] - 1 - age, axis=1)
    level = ((1 - retention) * retention**age * np.nan_to_num(last)).sum(axis=1, keepdims=True)

    lead_steps = np.arange(target_count * steps_per_day) + 0.5 - cutoff_slot[:, None]
    is_incomplete = (cutoff_slot * HOURS_PER_DAY % steps_per_day > 0)[:, None]
    hours = np.where(is_incomplete, _INCOMPLETE_HOUR_TIME_CONSTANT, _COMPLETE_HOUR_TIME_CONSTANT)
    decay = np.exp(-lead_steps.clip(min=0) * HOURS_PER_DAY / steps_per_day / hours)
    return np.asarray(level * decay).reshape(len(errors), target_count, steps_per_day)
