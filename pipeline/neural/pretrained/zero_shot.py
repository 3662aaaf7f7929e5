"""The estimator that returns the bundled pretrained network, with no training."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pipeline.features.training_data import TrainingData
from pipeline.forecaster import ModelContext, TrainingOutputConfig
from pipeline.neural.pretrained.forecaster import PretrainedForecaster
from pipeline.neural.pretrained.inference import load_bundled_network


@dataclass(frozen=True)
class ZeroShotEstimator:
    """Returns the bundled network as it is."""

    context: ModelContext
    output: TrainingOutputConfig = field(default_factory=TrainingOutputConfig)

    def fit(self, data: TrainingData) -> PretrainedForecaster:
        return PretrainedForecaster(self.context, load_bundled_network())

    def update(
        self, forecaster: PretrainedForecaster, datasets: Sequence[TrainingData]
    ) -> list[PretrainedForecaster]:
        return [forecaster] * len(datasets)
