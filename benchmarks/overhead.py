"""Measure what Lightning, sampling and logging add to a bare torch loop on the same network."""

import statistics
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from pipeline.evaluation.split import Split
from pipeline.features.training_data import TrainingData
from pipeline.forecaster import ModelContext, TrainingOutputConfig
from pipeline.ingest import read_panel
from pipeline.neural.estimator import NetworkEstimator
from pipeline.neural.input_encoder import InputEncoder
from pipeline.neural.inputs import Shape
from pipeline.neural.networks import build_network
from pipeline.neural.threads import limit_to_one_thread
from pipeline.neural.training.batches import Batch, BatchSampler
from pipeline.neural.training.effort import get_batch_size
from pipeline.neural.training.module import compute_loss
from pipeline.neural.training.optimizer import RotatedAdam
from pipeline.settings.training import ModelSettings, TrainSettings
from pipeline.timeseries.task import Task

STEP_COUNT = 400
WARM_UP_STEP_COUNT = 5
REPEATS = 3


def time_estimator(data: TrainingData, model: ModelSettings) -> float:
    """Return the seconds that the product takes to train one network."""
    context = ModelContext.from_training_data(TrainSettings(model=model), data)
    with tempfile.TemporaryDirectory() as directory:
        output = TrainingOutputConfig(Path(directory, "logs"), Path(directory, "checkpoints"))
        start_time = time.perf_counter()
        NetworkEstimator(context, output).fit(data)
        return time.perf_counter() - start_time


def time_bare_loop(shape: Shape, model: ModelSettings, batches: Sequence[Batch]) -> float:
    """Return the seconds that a plain loop takes to train one network on prepared batches."""
    start_time = time.perf_counter()
    with limit_to_one_thread():
        network = build_network(shape, model)
        optimizer = RotatedAdam(network, model.learning_rate, model.weight_decay)
        for batch in batches:
            optimizer.zero_grad()
            compute_loss(network, batch, model.loss).backward()  # type: ignore[no-untyped-call]
            optimizer.step()
    return time.perf_counter() - start_time


def main() -> None:
    model = ModelSettings(head="many_to_many", members=1, steps=STEP_COUNT)
    settings = TrainSettings(model=model)
    task = Task.from_settings(settings.task)
    data = Split.from_settings(read_panel(settings.data), task, settings.backtest).training
    context = ModelContext.from_training_data(settings, data)
    encoder = InputEncoder(context, data.panel)
    sampler = BatchSampler(data, encoder, get_batch_size(context))
    shape = encoder.infer_shape(sampler.days)
    batches = list(sampler.sample_batches([0], STEP_COUNT))
    time_estimator(data, ModelSettings(members=1, steps=WARM_UP_STEP_COUNT))
    ratios = [
        time_estimator(data, model) / time_bare_loop(shape, model, batches) for _ in range(REPEATS)
    ]
    print(f"Over a bare loop on prepared batches: {statistics.median(ratios) - 1:+.0%}")


if __name__ == "__main__":
    main()
