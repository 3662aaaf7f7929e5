"""The interfaces that networks, baselines and blends all implement."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from pipeline.features.covariate_reader import WeatherSource
from pipeline.features.statistics import FeatureStatistics
from pipeline.features.training_data import TrainingData
from pipeline.features.window_spec import WindowSpec
from pipeline.features.windows import WindowExtractor
from pipeline.settings.training import TrainSettings
from pipeline.timeseries.arrays import FloatArray
from pipeline.timeseries.origins import Origins
from pipeline.timeseries.panel import Panel
from pipeline.timeseries.task import Task
from pipeline.weather.model import WeatherModel

MIN_SCALE = 1e-12


@dataclass(frozen=True)
class Prediction:
    """A median and a scale for each delivered step, in the order of `Origins.expand_steps`."""

    median: FloatArray
    scale: FloatArray  # half of the forecaster's own 80% interval, at least MIN_SCALE


@dataclass(frozen=True)
class ModelContext:
    """What all forecasters of one model share."""

    settings: TrainSettings
    statistics: FeatureStatistics
    weather: WeatherModel = field(default_factory=WeatherModel)

    @classmethod
    def from_training_data(cls, settings: TrainSettings, data: TrainingData) -> ModelContext:
        lookback_days = settings.model.lookback_days
        return cls(settings, FeatureStatistics.from_training_data(data, lookback_days))

    @property
    def task(self) -> Task:
        return Task.from_settings(self.settings.task)

    def create_extractor(self, panel: Panel, lookback_days: int) -> WindowExtractor:
        """Return an extractor of the task's windows, with the covariates of training."""
        spec = WindowSpec.from_task(panel.step, self.task, lookback_days)
        known_names = list(self.statistics.known_covariates)
        return WindowExtractor(panel, spec, known_names, list(self.statistics.past_covariates))


@dataclass(frozen=True)
class TrainingOutputConfig:
    """Where an estimator may write while it trains. By default it writes nothing."""

    log_directory: Path | None = None
    checkpoint_directory: Path | None = None
    show_progress: bool = False


@dataclass(frozen=True)
class ForecasterState:
    """A forecaster as plain data. `forecasting.registry` restores it by `kind`."""

    kind: str
    trained_until: int | None
    config: Mapping[str, Any] = field(default_factory=dict)  # JSON values
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    components: Sequence[ForecasterState] = ()


@dataclass(frozen=True)
class Diagnostics:
    """What a forecaster reports about itself. `Evaluation` documents the fields."""

    parameter_count: int = 0
    member_count: int = 0
    training_step_count: int = 0
    blend_weights: Mapping[str, float] = field(default_factory=dict)  # by kind
    learning_curves: pd.DataFrame = field(default_factory=pd.DataFrame)
    network_internals: Mapping[str, FloatArray] = field(default_factory=dict)


class Forecaster(Protocol):
    """An immutable predictor. It reads the covariates that its context's statistics name."""

    @property
    def trained_until(self) -> int | None:
        """The end of the load that it was fitted on, in UTC seconds; None if it used none."""

    @property
    def lookback_days(self) -> int:
        """The days of history that it reads."""

    def predict(
        self, panel: Panel, origins: Origins, weather_source: WeatherSource = "issued"
    ) -> Prediction:
        """Forecast each origin from what was known at it, whatever the other origins are."""

    def export_state(self) -> ForecasterState:
        """Return everything that is needed, beside the context, to restore it."""

    def compute_diagnostics(self, panel: Panel, origins: Origins) -> Diagnostics:
        """Return its size and, where it has any, diagnostics on a sample of `origins`."""


class Estimator(Protocol):
    """Fits forecasters. It is constructed with a ModelContext and a TrainingOutputConfig."""

    def fit(self, data: TrainingData) -> Forecaster:
        """Return a forecaster that was fitted on the targets of `data`."""

    def update(self, forecaster: Any, datasets: Sequence[TrainingData]) -> Sequence[Forecaster]:
        """Continue from one of its own forecasters on each data set in turn; return each result."""
