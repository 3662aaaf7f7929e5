"""Exports the networks that are trained from scratch as ONNX graphs without weights."""

import io
import logging
import threading
import warnings
from collections.abc import Collection
from functools import lru_cache

import msgspec
import onnx
import torch
from torch import Tensor, nn

from pipeline.neural.ensemble import Member
from pipeline.neural.inputs import CLOCK_FEATURES, HOLIDAY_CODE_COUNT, Inputs, Shape
from pipeline.neural.networks import build_network, is_built_in
from pipeline.neural.runtime import Weights, get_weight_location
from pipeline.settings.training import ModelSettings

OPSET_VERSION = 20
_EXAMPLE_BATCH_SIZE = 2
_logger = logging.getLogger(__name__)
_export_lock = threading.Lock()  # the exporter has global state


class _FlatNetwork(nn.Module):
    """Takes the fields of `Inputs` as separate arguments, which the exporter can name."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, *tensors: Tensor) -> Tensor:
        quantiles: Tensor = self.network(Inputs(*tensors))
        return quantiles


def create_member(settings: ModelSettings, weights: Weights, shape: Shape) -> Member:
    """Return a trained network, with a graph if its architecture is built in.

    A registered class stays on torch: tracing would silently fix any branch that depends on data.
    """
    if not is_built_in(settings.network):
        return Member(settings, weights)
    try:
        with _export_lock:
            return Member(settings, weights, _trace_network(shape, msgspec.json.encode(settings)))
    except Exception as error:
        # torch has deprecated this exporter. The trained weights are valid without a graph.
        _logger.warning(
            f"torch {torch.__version__} could not export the network to ONNX ({error}). It will "
            "run on torch, which makes forecast slower to start."
        )
        return Member(settings, weights)


def serialize_graph(model: onnx.ModelProto, weight_names: Collection[str], prefix: str) -> bytes:
    """Serialize `model`, with each input `prefix` + weight name as an external initializer."""
    graph = model.graph
    for argument in list(graph.input):
        name = argument.name.removeprefix(prefix)
        if argument.name.startswith(prefix) and name in weight_names:
            tensor_type = argument.type.tensor_type
            shape = [dimension.dim_value for dimension in tensor_type.shape.dim]
            dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor_type.elem_type)
            tensor = graph.initializer.add(
                name=argument.name,
                data_type=tensor_type.elem_type,
                dims=shape,
                data_location=onnx.TensorProto.EXTERNAL,
            )
            tensor.external_data.add(key="location", value=get_weight_location(name, dtype, shape))
            graph.input.remove(argument)
    return bytes(model.SerializeToString())


@lru_cache(maxsize=16)
def _trace_network(shape: Shape, settings_json: bytes) -> bytes:
    settings = msgspec.json.decode(settings_json, type=ModelSettings)
    with torch.random.fork_rng([]):
        network = build_network(shape, settings)
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # The TorchScript exporter takes 0.1 s for a network, and the torch.export one takes 5 s.
        torch.onnx.export(
            _FlatNetwork(network).eval(),
            tuple(_create_example(shape, settings.lookback_days)),
            file,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET_VERSION,
            input_names=list(Inputs._fields),
            dynamic_axes={name: {0: "batch"} for name in Inputs._fields},
            export_params=False,
            keep_initializers_as_inputs=True,
            do_constant_folding=False,
        )
    return serialize_graph(onnx.load_from_string(file.getvalue()), network.state_dict(), "network.")


def _create_example(shape: Shape, lookback_days: int) -> Inputs:
    def create_zeros(*sizes: int) -> Tensor:
        return torch.zeros(_EXAMPLE_BATCH_SIZE, *sizes)

    hour_count = shape.horizon // shape.group
    return Inputs(
        load=create_zeros(shape.lookback),
        history=create_zeros(lookback_days, shape.history_features),
        horizon=create_zeros(hour_count, shape.horizon_features),
        clock=create_zeros(hour_count, CLOCK_FEATURES),
        lags=create_zeros(shape.horizon, shape.lags),
        shifts=create_zeros(hour_count, shape.lags),
        likeness=create_zeros(hour_count, shape.lags),
        holidays=create_zeros(hour_count, HOLIDAY_CODE_COUNT).long(),
        series=create_zeros().long(),
        attributes=create_zeros(shape.attributes),
    )
