"""Runs the pretrained network on NumPy arrays, without torch."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Protocol

import numpy as np
import safetensors.numpy

from pipeline.neural.pretrained.bundle import BUNDLED_WEIGHTS_PATH, get_graph_path, read_metadata
from pipeline.neural.pretrained.interface import (
    DayIdentifiers,
    EncodedDays,
    NetworkConfig,
    WindowBatch,
)
from pipeline.neural.runtime import Graph, Weights

# The exported parts. A graph has no branches, so there is an encoder for each case.
ENCODER = "encoder"
COVARIATE_ENCODER = "covariate_encoder"
ADAPTER = "adapter"
DECODER = "decoder"
# The prefix of each part's names in `FrozenNetwork.weights`.
WEIGHT_PREFIXES = {
    ENCODER: "network.encoder.",
    COVARIATE_ENCODER: "network.encoder.",
    ADAPTER: "adapter.",
    DECODER: "network.decoder.",
}


class Runner(Protocol):
    def run(self, inputs: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        """Return one part's outputs."""


class FrozenNetwork:
    """The weights of the network and of its adapter, if it has one. They must not be modified."""

    def __init__(self, config: NetworkConfig, weights: Weights) -> None:
        self.config = config
        self.weights = weights
        self._adapter_weights = self.select_weights(ADAPTER)
        self._runners = {part: self._create_runner(part) for part in WEIGHT_PREFIXES}

    @property
    def has_adapter(self) -> bool:
        return bool(self._adapter_weights)

    def select_weights(self, part: str) -> Weights:
        """Return one part's weights, by their names in its module."""
        prefix = WEIGHT_PREFIXES[part]
        names = (name for name in self.weights if name.startswith(prefix))
        return {name.removeprefix(prefix): self.weights[name] for name in names}

    def encode_windows(self, window: WindowBatch[np.ndarray]) -> EncodedDays[np.ndarray]:
        part = COVARIATE_ENCODER if window.covariates.shape[1] else ENCODER
        return EncodedDays(*self._runners[part].run(window._asdict()))

    def decode_days(
        self, encoded: EncodedDays[np.ndarray], identifiers: DayIdentifiers[np.ndarray] | None
    ) -> np.ndarray:
        """Return `[batch, target, hour, quantile]`. `identifiers` are given with an adapter."""
        if identifiers is None:
            shape = (*encoded.context.shape[:2], 1, self.config.hour_width)
            embedding = np.zeros(shape, np.float32)
        else:
            # The embedding tables vary in size, so they are inputs of the graph.
            (embedding,) = self._runners[ADAPTER].run(identifiers._asdict() | self._adapter_weights)
        return self._runners[DECODER].run(encoded._asdict() | {"embedding": embedding})[0]

    def _create_runner(self, part: str) -> Runner:
        path = get_graph_path(self.config, part)
        weights = {} if part == ADAPTER else self.select_weights(part)
        if path.exists():
            return Graph(_read_graph(path), weights)
        from pipeline.neural.pretrained.parts import TorchRunner

        return TorchRunner(self.config, part, weights)


@cache
def load_bundled_network() -> FrozenNetwork:
    """Return the network that ships in the package."""
    arrays = safetensors.numpy.load_file(BUNDLED_WEIGHTS_PATH)
    weights = {f"network.{name}": array for name, array in arrays.items()}
    return FrozenNetwork(NetworkConfig(**read_metadata()["network"]), weights)


_read_graph = cache(Path.read_bytes)
