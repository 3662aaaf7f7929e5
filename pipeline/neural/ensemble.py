"""The forecaster that averages networks trained from scratch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import msgspec
import numpy as np
import pandas as pd

from pipeline.features.covariate_reader import WeatherSource
from pipeline.features.window_spec import WindowSpec
from pipeline.features.windows import Windows
from pipeline.forecaster import MIN_SCALE, Diagnostics, ForecasterState, ModelContext, Prediction
from pipeline.neural.input_encoder import InputEncoder
from pipeline.neural.inputs import BUILT_IN_NETWORK_NAMES, Inputs
from pipeline.neural.runtime import Graph, Weights
from pipeline.neural.threads import map_batches
from pipeline.settings.training import ModelSettings
from pipeline.timeseries.arrays import FloatArray
from pipeline.timeseries.origins import Origins
from pipeline.timeseries.panel import Panel

_BATCH_SIZE = 64
_GRAPH_KEY = "graph"  # of the saved arrays that hold graphs, followed by the member's index
# With this many series a network learns how errors persist, and carrying them over adds noise.
_CARRY_OVER_SERIES_LIMIT = 10

ForwardPass = Callable[[Inputs[np.ndarray]], np.ndarray]


@dataclass(frozen=True)
class Member:
    """One network's architecture and weights."""

    settings: ModelSettings
    weights: Weights
    graph: bytes | None = None  # ONNX; None for a registered class, and in an older saved model

    def create_forward_pass(self, encoder: InputEncoder, origins: Origins) -> ForwardPass:
        """Return the function that runs the network: on its graph, or else on torch."""
        if (graph := self._runtime_graph) is not None:
            return lambda inputs: graph.run(inputs._asdict())[0]
        from pipeline.neural.networks import restore_network, run_network

        network = restore_network(encoder.infer_shape(origins), self.settings, self.weights)
        return partial(run_network, network)

    @cached_property
    def _runtime_graph(self) -> Graph | None:
        if self.graph is None or self.settings.network not in BUILT_IN_NETWORK_NAMES:
            return None
        return Graph(self.graph, self.weights)


class _Config(msgspec.Struct):
    members: list[ModelSettings]
    training_step_count: int


@dataclass(frozen=True)
class NetworkEnsemble:
    """Separately seeded networks whose quantiles are averaged."""

    context: ModelContext
    members: tuple[Member, ...]
    trained_until: int | None
    training_step_count: int  # of each member's first fit
    learning_curves: pd.DataFrame = field(default_factory=pd.DataFrame)  # not saved

    @classmethod
    def from_state(cls, state: ForecasterState, context: ModelContext) -> NetworkEnsemble:
        config = msgspec.convert(state.config, _Config)
        weights: list[Weights] = [{} for _ in config.members]
        graphs: list[bytes | None] = [None] * len(config.members)
        for key, array in state.arrays.items():
            prefix, _, name = key.partition(".")
            if prefix == _GRAPH_KEY:
                graphs[int(name)] = array.tobytes()
            else:
                weights[int(prefix)][name] = array
        members = tuple(map(Member, config.members, weights, graphs, strict=True))
        return cls(context, members, state.trained_until, config.training_step_count)

    @property
    def lookback_days(self) -> int:
        return self.context.settings.model.lookback_days

    def export_state(self) -> ForecasterState:
        config = _Config([member.settings for member in self.members], self.training_step_count)
        arrays = {
            f"{member_index}.{name}": array
            for member_index, member in enumerate(self.members)
            for name, array in member.weights.items()
        }
        for member_index, member in enumerate(self.members):
            if member.graph is not None:
                arrays[f"{_GRAPH_KEY}.{member_index}"] = np.frombuffer(member.graph, np.uint8)
        return ForecasterState("networks", self.trained_until, msgspec.to_builtins(config), arrays)

    def predict(
        self, panel: Panel, origins: Origins, weather_source: WeatherSource = "issued"
    ) -> Prediction:
        encoder = InputEncoder(self.context, panel)
        extractor = encoder.extractor
        networks = [member.create_forward_pass(encoder, origins) for member in self.members]
        carry_over = self._get_carry_over(extractor.spec)

        def predict_batch(start: int) -> FloatArray:
            batch = origins[start : start + _BATCH_SIZE]
            windows = extractor.gather_windows(batch, weather_source)
            quantiles = _average_quantiles(networks, encoder, windows)
            if carry_over:
                previous_windows = extractor.gather_windows(batch, weather_source, days_back=1)
                previous = _average_quantiles(networks, encoder, previous_windows)
                quantiles += carry_over * _project_residuals(windows, previous, extractor.spec)
            return quantiles

        batches = map_batches(predict_batch, range(0, len(origins), _BATCH_SIZE))
        low, median, high = np.concatenate(batches)[extractor.locate_delivered_steps(origins)].T
        return Prediction(median, np.maximum(np.abs(high - low) / 2, MIN_SCALE))

    def compute_diagnostics(self, panel: Panel, origins: Origins) -> Diagnostics:
        from pipeline.neural.diagnostics import compute_network_diagnostics
        from pipeline.neural.networks import restore_network

        encoder = InputEncoder(self.context, panel)
        first = self.members[0]
        network = restore_network(encoder.infer_shape(origins), first.settings, first.weights)
        arrays = [array for member in self.members for array in member.weights.values()]
        return Diagnostics(
            parameter_count=sum(array.size for array in arrays),
            member_count=len(self.members),
            training_step_count=self.training_step_count,
            learning_curves=self.learning_curves,
            network_internals=compute_network_diagnostics(network, encoder, origins),
        )

    def _get_carry_over(self, spec: WindowSpec) -> float:
        has_few_series = len(self.context.statistics.load) < _CARRY_OVER_SERIES_LIMIT
        if has_few_series and spec.horizon >= spec.steps_per_day:
            return self.context.settings.model.carry_over
        return 0


def _average_quantiles(
    networks: Sequence[ForwardPass], encoder: InputEncoder, windows: Windows
) -> FloatArray:
    """Return the networks' mean quantiles in the load's unit: `[batch, horizon step, 3]`."""
    inputs, scaling = encoder.encode_windows(windows)
    scaled = np.mean([network(inputs) for network in networks], 0, float)
    return np.asarray(scaled * scaling.scale[..., None] + scaling.center[..., None])


def _project_residuals(windows: Windows, previous: FloatArray, spec: WindowSpec) -> FloatArray:
    """Return the last known day's residuals, repeated by time of day along the horizon.

    Residuals are clipped to 2 * (q0.9 - q0.1) and multiplied by 0.5 ** horizon_day.
    """
    low, median, high = previous[:, : spec.steps_per_day].transpose(2, 0, 1)
    limit = 2 * np.abs(high - low)
    residuals = (windows.load[:, -spec.steps_per_day :] - median).clip(-limit, limit)
    horizon_day, slot = np.divmod(np.arange(spec.horizon), spec.steps_per_day)
    return np.asarray(np.nan_to_num(residuals[:, slot] * 0.5**horizon_day))[..., None]
