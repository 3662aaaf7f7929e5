"""Histogram gradient boosting on lags, the calendar and covariates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from pipeline.baselines.boosting_features import BoostingFeatures
from pipeline.baselines.trees import TreeEnsemble
from pipeline.baselines.windowed import LOOKBACK_DAYS, predict_in_chunks, split_into_chunks
from pipeline.features.covariate_reader import WeatherSource
from pipeline.features.training_data import TrainingData
from pipeline.features.windows import Windows
from pipeline.forecaster import Diagnostics, ForecasterState, ModelContext, Prediction
from pipeline.timeseries.arrays import FloatArray, IntArray
from pipeline.timeseries.origins import Origins
from pipeline.timeseries.panel import Panel

_TREE_COUNTS = {"quick": 300, "standard": 600, "best": 600}
_TOTAL_LEARNING_RATE = 36  # divided by the tree count
_LEAF_COUNT = 40
_SMALL_DATA_LEAF_COUNT = 12
_SMALL_DATA_ROW_COUNT = 5000
_FEATURE_SHARE = 0.25
_BIN_COUNT = 127
_MAX_ROW_COUNT = 120_000
_MAX_ROWS_PER_HOUR = 4  # of a window; finer steps within an hour are nearly duplicates
_MIN_ROWS_PER_WINDOW = 12
_MAX_WINDOWS_PER_DAY = 24
_MAX_SCALED_TARGET = 10


@dataclass(frozen=True)
class BoostingForecaster:
    """Fitted trees that correct a naive forecast."""

    context: ModelContext
    trees: TreeEnsemble
    trained_until: int | None
    lookback_days: int = LOOKBACK_DAYS

    @classmethod
    def from_state(cls, state: ForecasterState, context: ModelContext) -> BoostingForecaster:
        return cls(context, TreeEnsemble(**state.arrays), state.trained_until)

    def predict(
        self, panel: Panel, origins: Origins, weather_source: WeatherSource = "issued"
    ) -> Prediction:
        features = BoostingFeatures(self.context, panel)

        def predict_load(windows: Windows, origin: IntArray, horizon_index: IntArray) -> FloatArray:
            table = features.build_table(windows, origin, horizon_index)
            return np.asarray(table.offset + table.scale * self.trees.predict(table.values))

        return predict_in_chunks(predict_load, features.extractor, origins, weather_source)

    def export_state(self) -> ForecasterState:
        return ForecasterState("boosting", self.trained_until, arrays=vars(self.trees))

    def compute_diagnostics(self, panel: Panel, origins: Origins) -> Diagnostics:
        return Diagnostics(parameter_count=len(self.trees.threshold))


@dataclass(frozen=True)
class BoostingEstimator:
    """Fits a BoostingForecaster."""

    context: ModelContext

    def fit(self, data: TrainingData) -> BoostingForecaster:
        from sklearn.ensemble import HistGradientBoostingRegressor

        features, targets = self._sample_rows(data)
        tree_count = _TREE_COUNTS[self.context.settings.effort]
        is_small = len(targets) <= _SMALL_DATA_ROW_COUNT
        regressor = HistGradientBoostingRegressor(
            learning_rate=_TOTAL_LEARNING_RATE / tree_count,
            max_iter=tree_count,
            max_leaf_nodes=_SMALL_DATA_LEAF_COUNT if is_small else _LEAF_COUNT,
            max_features=_FEATURE_SHARE,
            max_bins=_BIN_COUNT,
            early_stopping=False,
            random_state=0,
        )
        # OpenMP threads busy-wait for each other. A second one saves a fifth of the time on an idle
        # machine, and turns seconds into minutes beside another process.
        with threadpool_limits(1, "openmp"):
            regressor.fit(features, targets)
        trees = TreeEnsemble.from_regressor(regressor)
        return BoostingForecaster(self.context, trees, data.cutoff_time)

    def update(
        self, forecaster: BoostingForecaster, datasets: Sequence[TrainingData]
    ) -> list[BoostingForecaster]:
        """Refit on each data set, as trees cannot be adjusted incrementally."""
        return [self.fit(data) for data in datasets]

    def _sample_rows(self, data: TrainingData) -> tuple[FloatArray, FloatArray]:
        """Return about _MAX_ROW_COUNT feature rows at most, and their scaled targets."""
        features = BoostingFeatures(self.context, data.panel)
        extractor = features.extractor
        spec = extractor.spec
        rng = np.random.default_rng(0)
        origins = data.build_daily_origins()
        if data.task.is_next_step:
            origins = _repeat_origins(origins, spec.steps_per_day)
            origins = origins.shift(rng.integers(0, spec.steps_per_day, len(origins)), data.panel)
        elif data.task.is_intraday:
            origins = _repeat_origins(origins, len(data.task.issue_times))
            origins = data.sample_intraday_origins(origins, rng)
        # Above the limit, subsample the steps of each window first, and then the windows.
        max_window_count = _MAX_ROW_COUNT // min(spec.length, _MIN_ROWS_PER_WINDOW)
        origins = origins[np.sort(rng.permutation(len(origins))[:max_window_count])]
        share = _MAX_ROW_COUNT / (len(origins) * spec.length)
        if not data.task.is_next_step:
            share = min(share, _MAX_ROWS_PER_HOUR / spec.steps_per_hour)
        rows = []
        targets = []
        for chunk in split_into_chunks(origins, extractor):
            windows = data.gather_windows(extractor, chunk)
            load = data.gather_targets(extractor, chunk)
            load[:, : spec.lead] = np.nan
            selected = np.nonzero(~np.isnan(load) & (rng.random(load.shape) < share))
            table = features.build_table(windows, *selected)
            rows.append(table.values)
            targets.append((load[selected] - table.offset) / table.scale)
        scaled_targets = np.concatenate(targets).clip(-_MAX_SCALED_TARGET, _MAX_SCALED_TARGET)
        return np.concatenate(rows), scaled_targets


def _repeat_origins(origins: Origins, count: int) -> Origins:
    return origins[np.repeat(np.arange(len(origins)), min(count, _MAX_WINDOWS_PER_DAY))]
