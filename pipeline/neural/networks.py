"""The networks, by the names that settings and saved models use.

A network is built as `Network(shape, settings)`. It maps `Inputs` to `[batch, horizon step, 3]`:
the quantiles `LEVELS` of the scaled load.
"""

from collections.abc import Callable

import msgspec
import numpy as np
import torch
from torch import Tensor, nn

from pipeline.errors import ModelError, SettingError, format_suggestions
from pipeline.neural.heads import HEADS
from pipeline.neural.inputs import BUILT_IN_NETWORK_NAMES, CLOCK_FEATURES, Inputs, Shape
from pipeline.neural.layers import Attention, Recurrence, SequenceDropout, ordered_quantiles
from pipeline.neural.runtime import Weights as Weights
from pipeline.settings.training import ModelSettings

LEVELS = (0.1, 0.5, 0.9)
_SERIES_DROPOUT = 0.1
# A short history cannot teach the lag weights, and an unconstrained correction overfits it. So the
# weights start from days of the same type, mainly the latest and last week's, and the correction is
# damped.
_SAME_DAY_TYPE_LOGIT = 2.0
_LAG_PRIOR_LOGITS = (1, 0.3, 0, 0, 0, 0, 0.7, 0)
_CORRECTION_DAMPING = (0.1, 1, 1)

Network = Callable[[Shape, ModelSettings], nn.Module]


class Recurrent(nn.Module):
    """Reads the lookback a day at a step, and corrects a learned blend of same-hour loads."""

    def __init__(self, shape: Shape, settings: ModelSettings) -> None:
        super().__init__()
        self.shape = shape
        width = settings.width
        # The lags already carry most of the past, so an encoder of half the width does as well.
        encoder_settings = msgspec.structs.replace(settings, width=-(-width // 2))
        self.days = nn.Linear(shape.history_features, encoder_settings.width)
        self.hours = nn.Linear(shape.horizon_features + shape.attributes, width)
        self.holidays = nn.Embedding(shape.holiday_codes, width, padding_idx=0)
        self.series = nn.Embedding(shape.series_codes, (1 + CLOCK_FEATURES) * width, padding_idx=0)
        self.dropout = SequenceDropout(settings.dropout)
        self.encoder = Recurrence(encoder_settings.width, encoder_settings)
        self.context = nn.Linear(self.encoder.width, width)
        self.attention = Attention(width, self.encoder.width) if settings.attention else None
        outputs = shape.lags + 1 + 3 * shape.group
        assert settings.head, "effort.get_member_settings chooses one"
        self.head = HEADS[settings.head](shape.horizon // shape.group, outputs, settings)
        for table in (self.holidays, self.series):
            nn.init.zeros_(table.weight)

    def forward(self, inputs: Inputs) -> Tensor:
        shape = self.shape
        batch_size = inputs.load.shape[0]
        states, summary = self.encoder(self.dropout(nn.functional.silu(self.days(inputs.history))))
        context = self.context(summary)
        features = inputs.horizon
        if shape.attributes:
            attributes = inputs.attributes[:, None].expand(-1, features.shape[1], -1)
            features = torch.cat([features, attributes], dim=-1)
        hours = self.hours(features) + self.holidays(inputs.holidays).sum(dim=2)
        if shape.series_codes > 2:
            # Hiding some identities in training is what lets it forecast an unseen series.
            is_visible = nn.functional.dropout(
                context.new_ones(batch_size), _SERIES_DROPOUT, self.training
            )
            embedding = self.series(inputs.series * (is_visible > 0)).view(
                batch_size, 1 + CLOCK_FEATURES, -1
            )
            context, hours = context + embedding[:, 0], hours + inputs.clock @ embedding[:, 1:]
        if self.attention is not None:
            hours = hours + self.attention(hours + context[:, None], states)[0]

        outputs = self.head(context, hours).to(inputs.lags.dtype)
        logits, shift_gate, correction = outputs.split([shape.lags, 1, 3 * shape.group], dim=-1)
        correction = correction.reshape(batch_size, -1, 3)
        if shape.short_history:
            logits = (
                logits
                + _SAME_DAY_TYPE_LOGIT * inputs.likeness
                + logits.new_tensor(_LAG_PRIOR_LOGITS)
            )
            correction = correction * correction.new_tensor(_CORRECTION_DAMPING)
        lags = inputs.lags.view(batch_size, -1, shape.group, shape.lags)
        lags = lags + (shift_gate.sigmoid() * inputs.shifts)[:, :, None]
        blend: Tensor = (lags * logits.softmax(dim=-1)[:, :, None]).sum(dim=-1)
        return blend.view(batch_size, -1, 1) + ordered_quantiles(correction)


class Textbook(nn.Module):
    """One recurrent step for each of the last `options.window` readings, and nothing else."""

    def __init__(self, shape: Shape, settings: ModelSettings) -> None:
        super().__init__()
        self.window = int(settings.options.get("window", 48))
        self.encoder = Recurrence(1, settings)
        self.output = nn.Linear(self.encoder.width, 3 * shape.horizon)

    def forward(self, inputs: Inputs) -> Tensor:
        _, summary = self.encoder(inputs.load[:, -self.window :, None])
        return ordered_quantiles(self.output(summary).view(summary.shape[0], -1, 3))


_BUILT_IN_NETWORKS: dict[str, Network] = dict(
    zip(BUILT_IN_NETWORK_NAMES, (Recurrent, Textbook), strict=True)
)
_NETWORKS = dict(_BUILT_IN_NETWORKS)


def register(name: str, network: Network) -> None:
    """Make a class of your own available as `model.network=<name>`, to train and to load."""
    _NETWORKS[name] = network


def is_built_in(name: str) -> bool:
    """Return whether `name` selects a class of this module, and none that was registered."""
    return name in _BUILT_IN_NETWORKS and _NETWORKS[name] is _BUILT_IN_NETWORKS[name]


def build_network(shape: Shape, settings: ModelSettings) -> nn.Module:
    if settings.network not in _NETWORKS:
        raise SettingError(
            f"No network is registered as {settings.network!r}. "
            f"{format_suggestions(settings.network, _NETWORKS)} "
            "For one of your own, add plugin=<file>.py:<class>."
        )
    return _NETWORKS[settings.network](shape, settings)


def load_weights(network: nn.Module, weights: Weights) -> nn.Module:
    network.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
    return network


def restore_network(shape: Shape, settings: ModelSettings, weights: Weights) -> nn.Module:
    """Return a trained network in evaluation mode."""
    with torch.random.fork_rng([]):
        network = build_network(shape, settings)
    try:
        return load_weights(network, weights).eval()
    except RuntimeError as error:
        raise ModelError(
            f"The saved weights do not fit the network {settings.network!r}: "
            f"{str(error).splitlines()[-1].strip()} Train it again."
        ) from None


def convert_to_tensors(inputs: Inputs[np.ndarray]) -> Inputs:
    """Return tensors that share the memory of `inputs`."""
    return Inputs(*map(torch.from_numpy, inputs))


def run_network(network: nn.Module, inputs: Inputs[np.ndarray]) -> np.ndarray:
    with torch.inference_mode():
        return np.asarray(network(convert_to_tensors(inputs)).numpy())
