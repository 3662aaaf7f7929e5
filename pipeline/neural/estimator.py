"""Trains and updates ensembles of networks."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from pipeline.features.training_data import TrainingData
from pipeline.forecaster import ModelContext, TrainingOutputConfig
from pipeline.neural.ensemble import Member, NetworkEnsemble
from pipeline.neural.export import create_member
from pipeline.neural.input_encoder import InputEncoder
from pipeline.neural.inputs import Shape
from pipeline.neural.training import effort
from pipeline.neural.training.batches import BatchSampler
from pipeline.neural.training.job import (
    PhaseResult,
    TrainingJob,
    TrainingPhase,
    get_requested_step_count,
)
from pipeline.settings.training import ModelSettings
from pipeline.timeseries.time_conversion import DAY_SECONDS

_MAX_VALIDATION_WINDOWS = 256  # for the learning curve
_MIN_UPDATE_HALF_LIFE_DAYS = 14
_CURVE_COLUMNS = ["step", "train_loss", "held_out_loss"]


@dataclass(frozen=True)
class NetworkEstimator:
    """Fits a NetworkEnsemble from random weights."""

    context: ModelContext
    output: TrainingOutputConfig = field(default_factory=TrainingOutputConfig)

    def fit(self, data: TrainingData) -> NetworkEnsemble:
        settings = self.context.settings
        encoder = InputEncoder(self.context, data.panel)
        sampler = BatchSampler(data, encoder, effort.get_batch_size(self.context))
        plan = effort.plan_training(self.context, len(sampler.days))
        origins = data.build_validation_origins()
        origins = origins[:: len(origins) // _MAX_VALIDATION_WINDOWS + 1]
        phase = TrainingPhase(
            sampler,
            step_count=get_requested_step_count(settings.trainer) or plan.step_count,
            learning_rate=settings.model.learning_rate,
            weight_decay=effort.compute_weight_decay(settings.model, len(sampler.days)),
            seed_key=0,
            validation_batch=sampler.build_batch(origins, validation=True) if origins else None,
        )
        architectures = [
            effort.get_member_settings(self.context, index) for index in range(plan.member_count)
        ]
        shape = encoder.infer_shape(sampler.days)
        job = TrainingJob(settings, shape, architectures, [phase], self.output)
        results = [phases[0] for phases in job.train_members("training")]
        members = _create_members(architectures, results, shape)
        tables = [pd.DataFrame(result.curve, columns=_CURVE_COLUMNS) for result in results]
        curves = pd.concat(tables, keys=range(len(tables)), names=["member"]).reset_index(0)
        return NetworkEnsemble(self.context, members, data.cutoff_time, phase.step_count, curves)

    def update(
        self, forecaster: NetworkEnsemble, datasets: Sequence[TrainingData]
    ) -> list[NetworkEnsemble]:
        settings = self.context.settings
        encoder = InputEncoder(self.context, datasets[0].panel)
        trained_until = forecaster.trained_until or 0
        phases = []
        for data in datasets:
            new_days = (data.cutoff_time - trained_until) / DAY_SECONDS
            trained_until = data.cutoff_time
            half_life = max(new_days / 2, _MIN_UPDATE_HALF_LIFE_DAYS)
            sampler = BatchSampler(data, encoder, effort.get_batch_size(self.context), half_life)
            phase = TrainingPhase(
                sampler,
                effort.compute_update_step_count(forecaster.training_step_count, new_days),
                learning_rate=effort.UPDATE_RATE_RATIO * settings.model.learning_rate,
                weight_decay=effort.compute_weight_decay(settings.model, len(sampler.days)),
                seed_key=trained_until,
            )
            phases.append(phase)
        architectures = [member.settings for member in forecaster.members]
        weights = [member.weights for member in forecaster.members]
        shape = encoder.infer_shape(phases[0].sampler.days)
        results = TrainingJob(
            settings, shape, architectures, phases, self.output, weights
        ).train_members("updating")
        return [
            replace(
                forecaster,
                members=_create_members(architectures, [one[index] for one in results], shape),
                trained_until=data.cutoff_time,
            )
            for index, data in enumerate(datasets)
        ]


def _create_members(
    architectures: Sequence[ModelSettings], results: Sequence[PhaseResult], shape: Shape
) -> tuple[Member, ...]:
    pairs = zip(architectures, results, strict=True)
    return tuple(create_member(settings, result.weights, shape) for settings, result in pairs)
