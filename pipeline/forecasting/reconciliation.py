"""Makes the forecasts of a hierarchy add up, by MinT (Wickramasuriya et al., 2019) with shrinkage.

The projection is written with the constraints, `y - W C' (C W C')^-1 C y`. So it solves one
equation for each aggregate, and never forms the series-by-series covariance `W`.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pipeline.forecasting.error_history import ErrorHistory
from pipeline.forecasting.issue_batches import iterate_issue_batches
from pipeline.timeseries.arrays import BoolArray, FloatArray, IntArray
from pipeline.timeseries.hierarchy import MAX_ESTIMATED_DAYS
from pipeline.timeseries.origins import Origins
from pipeline.timeseries.panel import Panel

# The covariance is shrunk towards its diagonal, which counts as this many days of errors.
SHRINKAGE_DAYS = 10
_VARIANCE_PRIOR_DAYS = 2  # the weight of the forecaster's own scale in each variance
_MAX_ERROR_RATIO = 3.0  # errors are clipped at this multiple of their root mean square
# A member moves by at most this many half-widths of its 80% band, so one that is off stays off.
_MAX_ADJUSTMENT = 2.0
_MIN_RELATIVE_VARIANCE = 1e-12  # keeps `C W C'` invertible when a series is constant
# Variance factors by which paths keep the total's distribution first, and then the groups'.
_TOTAL_PATH_WEIGHT = 1e-5
_GROUP_PATH_WEIGHT = 1e-2
_BATCH_VALUE_COUNT = 1_000_000  # bounds the temporary arrays of `reconcile_paths`
_ESTIMATE_RELATIVE_SCALE = 0.1  # half of the 80% interval of a member's estimated load


@dataclass(frozen=True)
class Constraints:
    """How the forecasts of one issue must add up. Columns are the origins of that issue."""

    matrix: FloatArray  # [constraint, origin]: its product with coherent forecasts is 0
    summing_matrix: FloatArray  # [aggregate, origin]
    aggregate_index: IntArray  # [aggregate]: its origin

    def adjust_forecasts(
        self, values: FloatArray, gain: FloatArray, scale: FloatArray, lower_bounds: FloatArray
    ) -> FloatArray:
        """Return coherent `[origin, ...]` values. `gain` is a result of `compute_mint_gain`.

        Each member stays near its value and above its lower bound, and its aggregates follow.
        """
        projected = values - np.tensordot(gain, np.tensordot(self.matrix, values, 1), 1)
        limit = _MAX_ADJUSTMENT * scale
        bounded = np.maximum(projected.clip(values - limit, values + limit), lower_bounds)
        changes = np.tensordot(self.summing_matrix, bounded - projected, 1)
        bounded[self.aggregate_index] = projected[self.aggregate_index] + changes
        return np.asarray(bounded)


class Reconciler:
    """Derives the constraints of each issue from a panel's hierarchy."""

    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        names = pd.Index(panel.names)
        self._summing_matrix = panel.hierarchy.build_summing_matrix(panel.names)
        self._aggregate_series = names.get_indexer(pd.Index(panel.hierarchy.aggregates))
        self._path_weights = np.ones(len(names))
        self._path_weights[self._aggregate_series] = _GROUP_PATH_WEIGHT
        self._path_weights[names == panel.hierarchy.total] = _TOTAL_PATH_WEIGHT

    def reconcile_paths(
        self, origins: Origins, paths: FloatArray, scale: FloatArray, lower_bounds: FloatArray
    ) -> None:
        """Make the `[origin, position, path]` load of one issue coherent, by moving the members.

        `paths` is modified in place. `scale` and `lower_bounds` are `[origin, position, 1]`.
        """
        constraints = self.build_constraints(origins)
        variances = np.square(scale).mean(axis=(1, 2)) * self._path_weights[origins.series_index]
        gain = compute_mint_gain(constraints.matrix, variances, np.zeros((0, len(origins))))
        size = max(_BATCH_VALUE_COUNT // paths[:, 0].size, 1)
        for start in range(0, paths.shape[1], size):
            part = np.s_[:, start : start + size]
            paths[part] = constraints.adjust_forecasts(
                paths[part], gain, scale[part], lower_bounds[part]
            )

    def build_constraints(self, origins: Origins) -> Constraints:
        """Return the constraints that hold whatever the load of members without an origin is."""
        origin_by_series = np.full(len(self._panel.series), -1)
        origin_by_series[origins.series_index] = np.arange(len(origins))
        aggregate_index = origin_by_series[self._aggregate_series]
        full_matrix = self._summing_matrix[aggregate_index >= 0]
        aggregate_index = aggregate_index[aggregate_index >= 0]
        summing_matrix = full_matrix[:, origins.series_index]
        matrix = -summing_matrix
        matrix[np.arange(len(matrix)), aggregate_index] = 1
        absent = np.flatnonzero((origin_by_series < 0) & full_matrix.any(axis=0))
        stale = absent[self._has_recent_load(absent, int(origins.cutoff[0]))]
        if len(stale):
            # Keep the combinations of constraints in which the stale members cancel.
            unknown = full_matrix[:, stale]
            matrix = (
                np.linalg.svd(unknown @ unknown.T)[2][np.linalg.matrix_rank(unknown) :] @ matrix
            )
        return Constraints(matrix, summing_matrix, aggregate_index)

    def _has_recent_load(self, series_index: IntArray, cutoff: int) -> BoolArray:
        """Return whether each series still counts in its aggregates at `cutoff`."""
        has_load = np.zeros(len(series_index), bool)
        for step_count in (1, MAX_ESTIMATED_DAYS * self._panel.steps_per_day):  # most need only 1
            undecided = series_index[~has_load]
            steps = np.arange(cutoff - step_count, cutoff)
            cutoffs = np.full(len(undecided), cutoff)
            load = self._panel.gather_usable_load(undecided, steps[None], cutoffs)
            has_load[~has_load] = ~np.isnan(load).all(axis=1)
        return has_load


def reconcile_entries(
    panel: Panel,
    origins: Origins,
    entries: pd.DataFrame,
    history: pd.DataFrame,
    lower_bounds: FloatArray,
) -> pd.DataFrame:
    """Return ledger `entries` with coherent medians, from the errors in the ledger `history`."""
    if not panel.hierarchy.members or not len(origins):
        return entries
    reconciler = Reconciler(panel)
    base_median = entries["median"].to_numpy()
    scale = _widen_estimated_aggregates(panel, origins, base_median, entries["scale"].to_numpy())
    past_median = history["median"]
    if "base_median" in history:
        past_median = history["base_median"].fillna(past_median)
    base_errors = (history["actual"] - past_median).to_numpy()
    error_history = ErrorHistory(history, base_errors, panel, origins)
    median = base_median.copy()
    for origin_index, rows in iterate_issue_batches(panel, origins, np.arange(len(origins))):
        batch = origins[origin_index]
        constraints = reconciler.build_constraints(batch)
        covariance = _estimate_covariance(error_history.gather_errors(batch), scale[rows])
        gain = compute_mint_gain(constraints.matrix, *covariance)
        median[rows] = constraints.adjust_forecasts(
            base_median[rows], gain, scale[rows], lower_bounds[rows, 0]
        )
    return entries.assign(median=median, scale=scale, base_median=base_median)


def compute_mint_gain(
    constraints: FloatArray, diagonal: FloatArray, factors: FloatArray
) -> FloatArray:
    """Return `W C' (C W C')^-1` for `W = diag(diagonal) + factors' factors`.

    `constraints` is `C`, `[constraint, series]`, and `factors` is `[observation, series]`.
    """
    diagonal = np.maximum(diagonal, _MIN_RELATIVE_VARIANCE * diagonal.max()) + np.finfo("f4").tiny
    cross_covariance = constraints * diagonal + (constraints @ factors.T) @ factors
    return np.asarray(np.linalg.solve(cross_covariance @ constraints.T, cross_covariance).T)


def _widen_estimated_aggregates(
    panel: Panel, origins: Origins, median: FloatArray, scale: FloatArray
) -> FloatArray:
    """Add to `scale` the uncertainty of the estimated share of the last day's load."""
    shares = np.zeros(len(origins))
    names = panel.names
    for name, estimated_shares in panel.hierarchy.estimated_shares.items():
        selected = np.flatnonzero(origins.series_index == names.index(name))
        steps = origins.cutoff[selected, None] - np.arange(1, panel.steps_per_day + 1)
        shares[selected] = estimated_shares.take(steps, mode="clip").mean(axis=1)
    estimated_load = median * shares.repeat(origins.stop - origins.start)
    return np.asarray(np.hypot(scale, _ESTIMATE_RELATIVE_SCALE * estimated_load))


def _estimate_covariance(errors: FloatArray, scale: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the `diagonal` and `factors` of the covariance of `[issue, origin, position]` errors.

    `scale` is the forecaster's own `[origin, position]` estimate, which serves without errors.
    """
    issue_count, origin_count, length = errors.shape
    errors = errors.transpose(0, 2, 1).reshape(issue_count * length, origin_count)
    is_known = ~np.isnan(errors)
    known_counts = is_known.sum(axis=0)
    observation_count = max(int(known_counts.max()), 1)
    errors = np.where(is_known, errors, 0)
    # Whole observations are scaled down, which preserves the linear relations between series.
    mean_squares = np.square(errors).sum(axis=0) / np.maximum(known_counts, 1)
    ratios = np.abs(errors) / np.sqrt(np.where(mean_squares > 0, mean_squares, np.inf))
    errors /= np.maximum(ratios.max(axis=1, keepdims=True) / _MAX_ERROR_RATIO, 1)
    sums = np.square(errors).sum(axis=0)
    prior_count = _VARIANCE_PRIOR_DAYS * length
    variances = (sums + prior_count * np.square(scale).mean(axis=1)) / (known_counts + prior_count)
    shrinkage = SHRINKAGE_DAYS / (SHRINKAGE_DAYS + observation_count / length)
    weight = (1 - shrinkage) / observation_count
    return np.maximum(variances - weight * sums, shrinkage * variances), errors * np.sqrt(weight)
