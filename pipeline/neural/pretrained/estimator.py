"""The estimator that fine-tunes the pretrained network."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pipeline.features.training_data import TrainingData
from pipeline.forecaster import ModelContext, TrainingOutputConfig
from pipeline.neural.pretrained.day_identifiers import DayIdentifierLookup
from pipeline.neural.pretrained.fine_tuning import (
    FineTuningPlan,
    encode_examples,
    train_decoder,
)
from pipeline.neural.pretrained.forecaster import PretrainedForecaster
from pipeline.neural.pretrained.inference import load_bundled_network
from pipeline.neural.pretrained.inputs import WindowBuilder
from pipeline.neural.pretrained.parts import build_modules, freeze_modules
from pipeline.neural.threads import limit_to_one_thread
from pipeline.timeseries.time_conversion import DAY_SECONDS

_MAX_EXAMPLE_COUNTS = {"quick": 750, "standard": 2500, "best": 4000}
_MAX_STEP_COUNTS = {"quick": 90, "standard": 400, "best": 800}
_MANY_SERIES_FACTOR = 6  # the most by which several series raise both limits
_MAX_EPOCH_COUNT = 6
_MIN_EXAMPLE_COUNT = 100
_LEARNING_RATE = 0.0015
_FULL_RATE_EXAMPLE_COUNT = 1000  # below this, the learning rate falls in proportion
_HALF_LIFE_DAYS = 1095
# By days of history. What a part of the year teaches holds less well in the other seasons.
_INITIAL_WEIGHT_SHARES = {250: 0.6, 365: 0.35}
_UPDATE_RATE_RATIO = 0.2
_UPDATE_SHARE = 0.15  # of the first fit's examples and steps
_MIN_UPDATE_HALF_LIFE_DAYS = 120


@dataclass(frozen=True)
class FineTuningEstimator:
    """Tunes the bundled network's decoder, by as much as the amount of data supports."""

    context: ModelContext
    output: TrainingOutputConfig = field(default_factory=TrainingOutputConfig)

    def fit(self, data: TrainingData) -> PretrainedForecaster:
        forecaster = PretrainedForecaster(self.context, load_bundled_network())
        return self._fine_tune(forecaster, data, WindowBuilder(self.context, data.panel))

    def update(
        self, forecaster: PretrainedForecaster, datasets: Sequence[TrainingData]
    ) -> list[PretrainedForecaster]:
        results = []
        for data in datasets:
            forecaster = self._fine_tune(forecaster, data, WindowBuilder(self.context, data.panel))
            results.append(forecaster)
        return results

    def _fine_tune(
        self, forecaster: PretrainedForecaster, data: TrainingData, builder: WindowBuilder
    ) -> PretrainedForecaster:
        days = data.build_daily_origins()
        if len(days) < _MIN_EXAMPLE_COUNT:
            return replace(forecaster, trained_until=data.cutoff_time)
        plan = self._plan_training(len(days))
        frozen = forecaster.network
        network, adapter = build_modules(frozen, self.context.statistics)
        if frozen.has_adapter:
            new_days = (data.cutoff_time - (forecaster.trained_until or 0)) / DAY_SECONDS
            plan = _plan_update(plan, new_days)
        rng = np.random.default_rng([self.context.settings.seed, forecaster.trained_until or 0])
        lookup = DayIdentifierLookup(self.context.statistics, builder)
        with limit_to_one_thread():
            examples = encode_examples(frozen, lookup, builder, data, days, plan, rng)
            curves = train_decoder(network.decoder, adapter, examples, plan, rng)
        step_count = forecaster.training_step_count or plan.step_count
        return PretrainedForecaster(
            self.context, freeze_modules(network, adapter), data.cutoff_time, step_count, curves
        )

    def _plan_training(self, day_count: int) -> FineTuningPlan:
        """Size the training for `day_count` days, summed over all series."""
        settings = self.context.settings
        factor = min(len(self.context.statistics.load) ** 0.5, _MANY_SERIES_FACTOR)
        example_count = min(round(factor * _MAX_EXAMPLE_COUNTS[settings.effort]), day_count)
        step_count = min(
            factor * _MAX_STEP_COUNTS[settings.effort],
            _MAX_EPOCH_COUNT * example_count / FineTuningPlan.batch_size,
        )
        learning_rate = _LEARNING_RATE * min(day_count / _FULL_RATE_EXAMPLE_COUNT, 1)
        day_counts, shares = zip(*_INITIAL_WEIGHT_SHARES.items(), strict=True)
        return FineTuningPlan(
            example_count,
            round(step_count),
            learning_rate,
            _HALF_LIFE_DAYS,
            float(np.interp(self.context.statistics.day_count, day_counts, shares)),
            # A blend's other components occupy the cores. The CPU count must not change the result.
            shard_count=1 if settings.model.kind == "blend" else 2,
        )


def _plan_update(plan: FineTuningPlan, new_days: float) -> FineTuningPlan:
    """Return a short plan that favours the days since the last fit."""
    return FineTuningPlan(
        max(round(_UPDATE_SHARE * plan.example_count), _MIN_EXAMPLE_COUNT),
        max(round(_UPDATE_SHARE * plan.step_count), 1),
        _UPDATE_RATE_RATIO * plan.learning_rate,
        max(new_days, _MIN_UPDATE_HALF_LIFE_DAYS),
        plan.initial_weight_share,
        plan.shard_count,
    )
