"""Fine-tunes the decoder on the frozen encoder's output, which is computed once for each day."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from pipeline.features.training_data import TrainingData
from pipeline.neural.pretrained.adapter import Adapter
from pipeline.neural.pretrained.day_identifiers import DayIdentifierLookup
from pipeline.neural.pretrained.forecaster import BATCH_SIZE
from pipeline.neural.pretrained.inference import FrozenNetwork
from pipeline.neural.pretrained.inputs import WindowBuilder
from pipeline.neural.pretrained.interface import DayIdentifiers, EncodedDays
from pipeline.neural.pretrained.layout import HOURS_PER_DAY
from pipeline.neural.pretrained.matmul import allow_fast_matmul
from pipeline.neural.pretrained.network import DayDecoder, compute_forecast_loss
from pipeline.neural.threads import map_batches
from pipeline.timeseries.arrays import IntArray, gather_values
from pipeline.timeseries.origins import Origins

_HOLIDAY_WEIGHT = 4  # in the choice of days, as holidays are rare and their errors large
_MAX_TARGETS_PER_ORIGIN = 2
_HOLIDAY_RATE_RATIO = 30  # of the decoder's learning rate; a holiday is in few batches
_ADAPTER_RATE_RATIO = 4
_HOUR_RATE_RATIO = 10
_WARMUP_FRACTION = 0.1
_CURVE_INTERVAL = 10  # steps


@dataclass(frozen=True)
class FineTuningPlan:
    example_count: int  # origins to encode
    step_count: int
    learning_rate: float
    half_life_days: float  # of a day's chance to be chosen
    # The result is interpolated back towards the initial weights by this share, which undoes most
    # overfitting (Wortsman et al., 2022).
    initial_weight_share: float
    shard_count: int  # parts of a batch whose gradients are computed on separate threads
    batch_size: ClassVar[int] = 32


class Examples(NamedTuple):
    """Target days on the first axis, each with a target axis of length 1."""

    encoded: EncodedDays
    identifiers: DayIdentifiers
    target: Tensor  # [example, 1, hour], NaN where it is not a training target


class _AdamGroup:
    """Adam through torch's functional form, as its classes take 1.5 s to import the compiler."""

    def __init__(self, weights: list[Tensor]) -> None:
        self._weights = weights
        self._moments = [[torch.zeros_like(weight) for weight in weights] for _ in range(2)]
        self._steps = [torch.zeros(()) for _ in weights]

    def apply_gradients(self, learning_rate: float) -> None:
        gradients = [weight.grad for weight in self._weights if weight.grad is not None]
        means, squares = self._moments
        with torch.no_grad():
            adam(
                *(self._weights, gradients, means, squares, [], self._steps),
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.99,
                lr=learning_rate,
                weight_decay=0,
                eps=1e-8,
                maximize=False,
            )


def encode_examples(
    network: FrozenNetwork,
    lookup: DayIdentifierLookup,
    builder: WindowBuilder,
    data: TrainingData,
    days: Origins,
    plan: FineTuningPlan,
    rng: np.random.Generator,
) -> Examples:
    """Choose among `days`, the daily origins of `data`, and run the encoder on them."""
    age_days = (data.cutoff - days.start) / data.panel.steps_per_day
    weights = 0.5 ** (age_days / plan.half_life_days)
    weights *= np.where(builder.extractor.starts_on_holiday(days), _HOLIDAY_WEIGHT, 1)
    count = min(plan.example_count, len(days))
    chosen = rng.choice(len(days), count, replace=False, p=weights / weights.sum())
    origins = _move_to_issue_times(data, days[np.sort(chosen)], rng)

    def encode_batch(job: tuple[IntArray, np.random.Generator]) -> Examples:
        indices, batch_rng = job
        batch = origins[indices]
        window, unit = builder.build_batch(batch, "training", covariate_stop=data.cutoff)
        target_days = builder.locate_days(batch).list_target_days()
        # The first target day selects the reference blocks, so it is always kept.
        later = 1 + batch_rng.permutation(target_days.shape[1] - 1)[: _MAX_TARGETS_PER_ORIGIN - 1]
        columns = [0, *sorted(later.tolist())]
        target_days = target_days[:, columns]
        window = window._replace(target_days=window.target_days[:, columns])
        encoded = EncodedDays(*map(torch.from_numpy, network.encode_windows(window)))
        steps = builder.get_steps(batch, target_days)
        is_target = gather_values(data.target_mask, batch.series_index, steps, 0) > 0
        is_target &= (steps >= batch.start[:, None]) & (steps < batch.stop[:, None])
        load = np.where(is_target, gather_values(data.load, batch.series_index, steps), np.nan)
        hourly = builder.resampler.convert_to_hours(load.reshape(*target_days.shape, -1))
        target = torch.from_numpy(hourly / np.where(unit > 0, unit, np.nan)).float()
        identifiers = DayIdentifiers(
            *map(torch.from_numpy, lookup.identify_days(batch, target_days))
        )
        return _flatten_targets(encoded, identifiers, target)

    batches = list(builder.split_batches(origins, BATCH_SIZE))
    parts = map_batches(encode_batch, zip(batches, rng.spawn(len(batches)), strict=True))
    encoded_parts, identifier_parts, targets = zip(*parts, strict=True)
    return Examples(
        EncodedDays(*map(torch.cat, zip(*encoded_parts, strict=True))),
        DayIdentifiers(*map(torch.cat, zip(*identifier_parts, strict=True))),
        torch.cat(targets),
    )


@allow_fast_matmul()
def train_decoder(
    decoder: DayDecoder,
    adapter: Adapter,
    examples: Examples,
    plan: FineTuningPlan,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Train `decoder` and `adapter` in place, and return the learning curve."""
    modules = nn.ModuleList([decoder, adapter]).requires_grad_(True)
    weights = list(modules.parameters())
    initial_weights = [weight.detach().clone() for weight in weights]
    rate_ratios: dict[Tensor, int] = {
        **dict.fromkeys(decoder.parameters(), 1),
        **dict.fromkeys(adapter.parameters(), _ADAPTER_RATE_RATIO),
        decoder.hour_embedding: _HOUR_RATE_RATIO,
        adapter.holiday_embedding.weight: _HOLIDAY_RATE_RATIO,
    }
    groups = {
        ratio: _AdamGroup([weight for weight, one in rate_ratios.items() if one == ratio])
        for ratio in set(rate_ratios.values())
    }
    example_count = len(examples.target)
    epoch_count = plan.step_count * plan.batch_size // example_count + 1
    order = np.concatenate([rng.permutation(example_count) for _ in range(epoch_count)])
    batches = torch.split(torch.from_numpy(order), plan.batch_size)[: plan.step_count]

    def compute_gradients(indices: Tensor) -> tuple[float, tuple[Tensor, ...]]:
        encoded = EncodedDays(*(values[indices] for values in examples.encoded))
        embedding = adapter(DayIdentifiers(*(values[indices] for values in examples.identifiers)))
        quantiles = decoder(encoded, embedding)
        total = compute_forecast_loss(quantiles, examples.target[indices], encoded).sum()
        loss = total / plan.batch_size
        return loss.item(), torch.autograd.grad(loss, weights)

    losses = []
    for step, indices in enumerate(batches):
        shards = map_batches(compute_gradients, indices.chunk(plan.shard_count))
        shard_losses, gradients = zip(*shards, strict=True)
        for weight, *parts in zip(weights, *gradients, strict=True):
            weight.grad = reduce(torch.add, parts)
        nn.utils.clip_grad_norm_(weights, 1.0)
        progress = (step + 0.5) / plan.step_count
        factor = min(progress / _WARMUP_FRACTION, (1 - progress) / (1 - _WARMUP_FRACTION))
        for ratio, group in groups.items():
            group.apply_gradients(factor * ratio * plan.learning_rate)
        losses.append(sum(shard_losses))
    modules.zero_grad()
    modules.requires_grad_(False)
    for weight, initial in zip(weights, initial_weights, strict=True):
        weight.lerp_(initial, plan.initial_weight_share)
    curve = pd.DataFrame({"step": np.arange(1, len(losses) + 1), "train_loss": losses})
    curve = curve.groupby(curve.index // _CURVE_INTERVAL).agg({"step": "max", "train_loss": "mean"})
    return curve.assign(member=0, held_out_loss=np.nan)


def _move_to_issue_times(data: TrainingData, days: Origins, rng: np.random.Generator) -> Origins:
    """Give each daily origin one of the task's issue times, and its delivery period."""
    task = data.task
    if task.is_intraday:
        return data.sample_intraday_origins(days, rng)
    if not task.is_next_step:
        return replace(days, stop=days.start + task.count_delivery_steps(data.panel.step))
    # The network forecasts whole hours, also where the task's step is shorter.
    length = -(-data.panel.steps_per_day // HOURS_PER_DAY)
    offsets = length * rng.integers(data.panel.steps_per_day // length, size=len(days))
    return replace(days, stop=days.start + length).shift(offsets, data.panel)


def _flatten_targets(encoded: EncodedDays, identifiers: DayIdentifiers, target: Tensor) -> Examples:
    def flatten_days(values: Tensor) -> Tensor:
        return values.expand(*target.shape[:2], *values.shape[2:]).flatten(0, 1)[:, None]

    return Examples(
        EncodedDays(*map(flatten_days, encoded)),
        DayIdentifiers(*map(flatten_days, identifiers)),
        flatten_days(target),
    )
