"""Runs a forecaster on shards of series.

A prediction depends on one series and its weather. Everything that couples series (station
weights, reconciliation, pooled calibration, sample paths) runs before or after it, on all of them.
"""

import pickle
from dataclasses import replace
from functools import lru_cache

import numpy as np

from pipeline.features.covariate_reader import WeatherSource
from pipeline.forecaster import Forecaster, ModelContext, Prediction
from pipeline.neural.inputs import BUILT_IN_NETWORK_NAMES
from pipeline.sharding.backend import Arguments
from pipeline.sharding.scheduler import plan_shards
from pipeline.timeseries.arrays import BoolArray
from pipeline.timeseries.origins import Origins
from pipeline.timeseries.panel import Panel
from pipeline.timeseries.series_selection import select_series

_CPU_SECONDS_PER_ORIGIN = 0.003


def predict_in_shards(
    forecaster: Forecaster,
    context: ModelContext,
    panel: Panel,
    origins: Origins,
    weather_source: WeatherSource = "issued",
) -> Prediction:
    """Return `forecaster.predict(panel, origins, weather_source)`, computed in shards."""
    series_index, series_rank = np.unique(origins.series_index, return_inverse=True)
    plan = plan_shards(len(series_index), len(origins) * _CPU_SECONDS_PER_ORIGIN)
    # The class of a plug-in network is registered in this process only.
    if plan.backend is None or context.settings.model.network not in BUILT_IN_NETWORK_NAMES:
        return forecaster.predict(panel, origins, weather_source)
    serialized = pickle.dumps((forecaster.export_state(), context))

    def select_origins(shard: slice) -> BoolArray:
        return np.asarray((series_rank >= shard.start) & (series_rank < shard.stop))

    def build_arguments(shard: slice) -> Arguments:
        renumbered = replace(origins, series_index=series_rank - shard.start)
        shard_panel = select_series(panel, series_index[shard])
        return serialized, shard_panel, renumbered[select_origins(shard)], weather_source

    step_counts = origins.stop - origins.start
    median, scale = np.empty((2, step_counts.sum()))
    for shard, prediction in plan.map_shards(_predict_shard, build_arguments):
        is_in_shard = select_origins(shard).repeat(step_counts)
        median[is_in_shard] = prediction.median
        scale[is_in_shard] = prediction.scale
    return Prediction(median, scale)


def _predict_shard(
    serialized: bytes, panel: Panel, origins: Origins, weather_source: WeatherSource
) -> Prediction:
    return _deserialize_forecaster(serialized).predict(panel, origins, weather_source)


@lru_cache(maxsize=1)
def _deserialize_forecaster(serialized: bytes) -> Forecaster:
    """Restore a forecaster once for each worker. `serialized` is from the caller, never a file."""
    from pipeline.forecasting.registry import restore_forecaster

    return restore_forecaster(*pickle.loads(serialized))
