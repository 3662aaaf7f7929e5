"""The weights of a blend: a prior from the length of the history, updated by validation errors."""

import itertools
from collections.abc import Mapping

import msgspec
import numpy as np

from pipeline.features.training_data import TrainingData
from pipeline.forecaster import Forecaster, ModelContext
from pipeline.settings.parsing import list_network_settings
from pipeline.timeseries.arrays import FloatArray, IntArray, gather_values
from pipeline.timeseries.origins import Origins
from pipeline.timeseries.panel import Panel
from pipeline.timeseries.time_conversion import HOUR_SECONDS

# The prior weight of the networks trained from scratch, interpolated over days of history. Up to
# the first point they are not trained at all.
_HISTORY_DAYS = (300, 730, 1500)
_NETWORK_WEIGHTS = (0.15, 0.2, 0.25)
_PRIOR_DEVIATION = 0.15
# The log-likelihood of a weight vector is -_EVIDENCE_PER_DAY * days * log(mean error).
_EVIDENCE_PER_DAY = 2.0
_GRID_SIZE = 20
_MIN_WEIGHT = 0.07  # a component below this does not repay its running time
_MAX_ORIGIN_COUNT = 500
# The first hours after the cut-off have weights of their own, because the candidates differ in
# how closely they follow the last readings.
_SHORT_LEAD_HOURS = 3
_SHORT_LEAD_DECAY_HOURS = 5


class BlendWeights(msgspec.Struct, frozen=True):
    """Weights by `model.kind`. Each set sums to 1, and both have the same keys."""

    weights: dict[str, float]
    short_lead_weights: dict[str, float] | None = None  # at the cut-off; None: `weights`

    def compute_step_weights(self, panel: Panel, origins: Origins) -> FloatArray:
        """Return `[kind, delivered step]` weights, in the order of `weights`."""
        short_lead_weights = self.short_lead_weights or self.weights
        pairs = np.array([(one, short_lead_weights[kind]) for kind, one in self.weights.items()])
        share = np.exp(-_compute_lead_hours(panel, origins) / _SHORT_LEAD_DECAY_HOURS)
        return np.asarray(pairs[:, :1] + np.diff(pairs) * share)


def compute_prior_weights(context: ModelContext) -> dict[str, float]:
    """Return the prior weight of each candidate that is worth fitting."""
    day_count = context.statistics.day_count
    weights = {}
    if day_count >= _HISTORY_DAYS[0] or list_network_settings(context.settings):
        weights["networks"] = float(np.interp(day_count, _HISTORY_DAYS, _NETWORK_WEIGHTS))
    return weights | {"fine_tuned": 1 - weights.get("networks", 0), "boosting": 0.0}


def fit_blend_weights(
    candidates: Mapping[str, Forecaster], prior_weights: Mapping[str, float], data: TrainingData
) -> BlendWeights:
    """Return the weights of the candidates that earn one, from their validation errors."""
    origins = data.build_validation_origins()
    rng = np.random.default_rng(0)
    origins = origins[np.sort(rng.permutation(len(origins))[:_MAX_ORIGIN_COUNT])]
    origin_index, steps = origins.expand_steps()
    series_index = origins.series_index[origin_index]
    actual = gather_values(data.load, series_index, steps[:, None])[:, 0]
    is_scored = data.is_validation_step(origins) & ~np.isnan(actual)
    medians = np.array([one.predict(data.panel, origins).median for one in candidates.values()])
    errors = _normalize_errors((medians - actual)[:, is_scored], series_index[is_scored])
    days = np.unique([series_index, steps // data.panel.steps_per_day], axis=1)
    # The errors of several series on one day are correlated.
    day_count = is_scored.sum() / max(len(steps), 1) * days.shape[1]
    day_count /= len(np.unique(series_index)) ** 0.5
    prior = np.array([prior_weights[kind] for kind in candidates])
    is_short = (_compute_lead_hours(data.panel, origins) < _SHORT_LEAD_HOURS)[is_scored]
    # A task with only short lead times, or none, has one set of weights.
    groups = [errors[:, rows] if rows.any() else errors for rows in (~is_short, is_short)]
    weights = np.array([estimate_weights(group, day_count, prior) for group in groups])
    is_kept = weights[0] >= _MIN_WEIGHT
    kinds = list(itertools.compress(candidates, is_kept))
    weights = weights[:, is_kept] / weights[:, is_kept].sum(axis=1, keepdims=True)
    return BlendWeights(*(dict(zip(kinds, row, strict=True)) for row in weights.tolist()))


def estimate_weights(errors: FloatArray, day_count: float, prior: FloatArray) -> FloatArray:
    """Return the posterior mean weights for `[candidate, step]` errors over `day_count` days."""
    if not errors.any():
        return prior.copy()
    points = itertools.product(range(_GRID_SIZE + 1), repeat=len(prior))
    grid = np.array([point for point in points if sum(point) == _GRID_SIZE]) / _GRID_SIZE
    losses = np.array([np.abs(weights @ errors).mean() for weights in grid])
    log_posterior = -_EVIDENCE_PER_DAY * day_count * np.log(losses + 1e-12)
    log_posterior -= np.square((grid - prior) / _PRIOR_DEVIATION).sum(axis=1) / 2
    return np.asarray(np.average(grid, 0, np.exp(log_posterior - log_posterior.max())))


def _normalize_errors(errors: FloatArray, series_index: IntArray) -> FloatArray:
    """Divide `[candidate, step]` errors by each series' mean, so that series count equally."""
    totals = np.bincount(series_index, np.abs(errors).mean(axis=0))
    means = totals[series_index] / np.bincount(series_index)[series_index]
    return np.asarray(errors / np.where(means > 0, means, 1))


def _compute_lead_hours(panel: Panel, origins: Origins) -> FloatArray:
    """Return the hours from the cut-off to the start of each delivered step."""
    origin_index, steps = origins.expand_steps()
    return (steps - origins.cutoff[origin_index]) * (panel.step_seconds / HOUR_SECONDS)
