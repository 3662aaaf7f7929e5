"""The sampling stage: draws paths in batches, and tabulates the samples and the daily summary."""

import numpy as np
import pandas as pd

from pipeline.forecasting.calibration import standardize_errors
from pipeline.forecasting.clipping import round_significant
from pipeline.forecasting.daily_summary import BAND_LEVELS, DailySummarizer
from pipeline.forecasting.distributions import Distributions
from pipeline.forecasting.error_history import ErrorHistory
from pipeline.forecasting.issue_batches import iterate_issue_batches
from pipeline.forecasting.reconciliation import Reconciler
from pipeline.forecasting.request import ForecastRequest
from pipeline.forecasting.sample_paths import PathSampler
from pipeline.timeseries.arrays import BoolArray, FloatArray
from pipeline.timeseries.origins import Origins
from pipeline.timeseries.panel import Panel
from pipeline.timeseries.quantiles import interpolate_quantiles
from pipeline.timeseries.time_conversion import from_epoch_seconds

MIN_PATH_COUNT = 200  # the daily summary uses at least this many paths
MAX_SUMMARIZED_STEP_COUNT = 100_000  # above this, a backtest summarizes a subset of its issues
_BATCH_VALUE_COUNT = 1_000_000


def sample_distributions(
    panel: Panel,
    distributions: Distributions,
    history: pd.DataFrame,
    request: ForecastRequest,
    seed: int,
    is_summarized: BoolArray,
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Return the daily summary of the origins in `is_summarized`, and the requested samples."""
    origins = distributions.origins
    summarizer = DailySummarizer(panel, origins, request.threshold)
    drawn = np.flatnonzero(is_summarized | (request.sample_count > 0))
    if not len(drawn):
        return summarizer.build_table([]), None
    path_count = max(request.sample_count, MIN_PATH_COUNT)
    errors = ErrorHistory(history, standardize_errors(history), panel, origins[drawn])
    sampler = PathSampler(panel, errors, seed, path_count)
    samples = np.empty((len(distributions.knots), request.sample_count))
    days = []
    reconciler = Reconciler(panel) if panel.hierarchy.members else None
    max_step_count = _BATCH_VALUE_COUNT // path_count
    # A hierarchy is reconciled on the paths of all its series together.
    batches = iterate_issue_batches(panel, origins, drawn, None if reconciler else max_step_count)
    for origin_index, rows in batches:
        batch = origins[origin_index]
        knots = distributions.knots[rows]
        lower_bounds = distributions.lower_bounds[rows]
        size = max(max_step_count // rows.shape[1], 1)
        parts = [slice(start, start + size) for start in range(0, len(batch), size)]
        paths = np.empty((*rows.shape, path_count))
        for part in parts:
            np.maximum(
                sampler.draw_paths(batch[part], knots[part]), lower_bounds[part], out=paths[part]
            )
        if reconciler:
            half_widths = np.diff(interpolate_quantiles(knots, BAND_LEVELS)) / 2
            reconciler.reconcile_paths(batch, paths, half_widths, lower_bounds)
        for part in parts if is_summarized[origin_index[0]] else ():
            days += summarizer.summarize_paths(batch[part], paths[part])
        kept = paths[:, :, : request.sample_count]
        samples[rows] = round_significant(kept, np.abs(kept).max(axis=2, keepdims=True, initial=0))
    table = _tabulate_samples(panel, origins, samples) if request.sample_count else None
    return summarizer.build_table(days), table


def select_backtest_issues(origins: Origins, issues_per_day: int) -> BoolArray:
    """Return the origins of evenly spaced issue times, with a bounded total of delivered steps."""
    step_count = int((origins.stop - origins.start).sum())
    min_stride = max(-(-step_count // MAX_SUMMARIZED_STEP_COUNT), issues_per_day)
    return origins.select_spaced_issues(issues_per_day, min_stride)


def _tabulate_samples(panel: Panel, origins: Origins, samples: FloatArray) -> pd.DataFrame:
    origin_index, steps = origins.expand_steps()
    sample_count = samples.shape[1]
    series_index = origins.series_index[origin_index].repeat(sample_count)
    columns = {
        "series": pd.array(panel.names, "str").take(series_index),
        "issued": from_epoch_seconds(origins.issue_time[origin_index]).repeat(sample_count),
        "time": panel.get_times(steps).repeat(sample_count),
        "sample": np.tile(np.arange(sample_count, dtype=np.int32), len(steps)),
        "load": samples.ravel(),
    }
    return pd.DataFrame(columns, copy=False)
