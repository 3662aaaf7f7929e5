"""The pretrained network's torch modules behind the interface of its exported graphs."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from pipeline.errors import ModelError
from pipeline.features.statistics import FeatureStatistics
from pipeline.neural.networks import load_weights
from pipeline.neural.pretrained.adapter import Adapter
from pipeline.neural.pretrained.inference import ADAPTER, DECODER, FrozenNetwork
from pipeline.neural.pretrained.interface import (
    DayIdentifiers,
    EncodedDays,
    NetworkConfig,
    WindowBatch,
)
from pipeline.neural.pretrained.network import PretrainedNetwork
from pipeline.neural.runtime import Weights


class NetworkPart(nn.Module):
    """Maps named tensors to a tuple of tensors, with the module of one part."""

    def __init__(self, config: NetworkConfig, part: str) -> None:
        super().__init__()
        self.part = part
        self.module: nn.Module
        with torch.random.fork_rng([]):
            if part == ADAPTER:
                self.module = Adapter(1, 1, config.hour_width)
            else:
                network = PretrainedNetwork(config)
                self.module = network.decoder if part == DECODER else network.encoder

    def forward(self, inputs: dict[str, Tensor]) -> tuple[Tensor, ...]:
        def select_fields(names: tuple[str, ...]) -> list[Tensor]:
            return [inputs[name] for name in names]

        if self.part == ADAPTER:
            # In float32, the product's rounding would differ for a batch of one.
            weights = {name: inputs[name].double() for name in self.module.state_dict()}
            holidays, series, calendar = select_fields(DayIdentifiers._fields)
            identifiers = DayIdentifiers(holidays, series, calendar.double())
            return (torch.func.functional_call(self.module, weights, (identifiers,)).float(),)
        if self.part == DECODER:
            encoded = EncodedDays(*select_fields(EncodedDays._fields))
            return (self.module(encoded, inputs["embedding"]),)
        return tuple(self.module(WindowBatch(*select_fields(WindowBatch._fields))))


class TorchRunner:
    """Runs a part whose layer sizes have no exported graph."""

    def __init__(self, config: NetworkConfig, part: str, weights: Weights) -> None:
        self._config = config
        self._part = NetworkPart(config, part).eval()
        if part != ADAPTER:
            _load_checked_weights(self._part.module, weights)

    def run(self, inputs: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        # functional_call swaps the adapter's weights, so threads cannot share its module.
        part = NetworkPart(self._config, ADAPTER) if self._part.part == ADAPTER else self._part
        with torch.inference_mode():
            outputs = part({name: torch.tensor(array) for name, array in inputs.items()})
        return [output.numpy() for output in outputs]


def build_modules(
    frozen: FrozenNetwork, statistics: FeatureStatistics
) -> tuple[PretrainedNetwork, Adapter]:
    """Return copies of the network and its adapter to train. A missing adapter starts at zero."""
    with torch.random.fork_rng([]):
        network = PretrainedNetwork(frozen.config)
        adapter = Adapter.from_statistics(statistics, frozen.config.hour_width)
    modules = nn.ModuleDict({"network": network})
    if frozen.has_adapter:
        modules["adapter"] = adapter
    _load_checked_weights(modules, frozen.weights)
    return network.eval().requires_grad_(False), adapter


def freeze_modules(network: PretrainedNetwork, adapter: Adapter) -> FrozenNetwork:
    """Return a copy of the weights of `network` and `adapter`, ready to predict."""
    state = nn.ModuleDict({"network": network, "adapter": adapter}).state_dict()
    return FrozenNetwork(network.config, {name: one.numpy().copy() for name, one in state.items()})


def _load_checked_weights(module: nn.Module, weights: Weights) -> None:
    try:
        load_weights(module, weights)
    except RuntimeError as error:
        raise ModelError(
            "The saved weights do not fit the pretrained network: "
            f"{str(error).splitlines()[-1].strip()} Train it again."
        ) from None
