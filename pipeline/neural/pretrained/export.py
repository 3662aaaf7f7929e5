"""Writes the pretrained network's graphs: `python -m pipeline.neural.pretrained.export`.

Run it after a change to the network's code or layer sizes. New weights need no new graphs.
"""

import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
import onnx_ir
import torch
from torch import Tensor
from torch.export import Dim

from pipeline.neural.export import OPSET_VERSION, serialize_graph
from pipeline.neural.pretrained.bundle import GRAPH_DIRECTORY, get_graph_path
from pipeline.neural.pretrained.day_identifiers import CALENDAR_FEATURE_COUNT, HOLIDAY_OFFSETS
from pipeline.neural.pretrained.inference import (
    ADAPTER,
    COVARIATE_ENCODER,
    DECODER,
    ENCODER,
    WEIGHT_PREFIXES,
    load_bundled_network,
)
from pipeline.neural.pretrained.interface import EncodedDays, NetworkConfig
from pipeline.neural.pretrained.layout import CONTEXT_DAYS, DAY_FEATURE_COUNT, HOURS_PER_DAY
from pipeline.neural.pretrained.parts import NetworkPart
from pipeline.neural.runtime import save_optimized_graph

# The example's size on each dynamic axis. No fixed axis has one of these sizes.
_BATCH = 7
_TARGET = 5
_DAY = CONTEXT_DAYS + _TARGET
_LOAD_DAY = 59
_COVARIATE = 11
_HOLIDAY_CODE = 37
_SERIES_CODE = 41
_DYNAMIC_SIZES = {_BATCH, _TARGET, _DAY, _LOAD_DAY, _COVARIATE, _HOLIDAY_CODE, _SERIES_CODE}
_WEIGHT_PREFIX = "part.module."


class _ExportOverrides(torch.overrides.TorchFunctionMode):
    """Replaces the operators that ONNX lacks, or whose rounding depends on the batch."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is torch.linalg.solve_ex:
            return _solve_by_inverse(*args), None
        if func is Tensor.asinh:  # ONNX Runtime's kernel is not vectorized
            return _compute_asinh(*args)
        # These kernels round differently in the remainder of a SIMD loop, and for a batch of one.
        # In float64 the difference is rounded away, so a window's result ignores its batch.
        if func in (Tensor.log, Tensor.sum) and args[0].dtype == torch.float32:
            return func(args[0].double(), *args[1:], **kwargs).float()
        return func(*args, **kwargs)


def _compute_asinh(values: Tensor) -> Tensor:
    magnitude = values.abs()
    return (magnitude + (magnitude * magnitude + 1).sqrt()).double().log().float() * values.sign()


def _solve_by_inverse(system: Tensor, right_side: Tensor) -> Tensor:
    """Solve with ONNX Runtime's matrix inverse, in float64."""
    inverse = torch.onnx.ops.symbolic(
        "com.microsoft::Inverse",
        [system.double()],
        dtype=torch.float64,
        shape=system.shape,
        version=1,
    )
    return (inverse @ right_side.double()).float()


class _ExportedPart(torch.nn.Module):
    def __init__(self, part: NetworkPart) -> None:
        super().__init__()
        self.part = part

    def forward(self, inputs: dict[str, Tensor]) -> Any:
        with _ExportOverrides():
            return self.part(inputs)


def export_part(config: NetworkConfig, part: str) -> bytes:
    """Return the graph of one part. It has no weights, and no paths of the exporting machine."""
    module = NetworkPart(config, part)
    example = _create_example(config, part)
    dynamic_axes = {
        name: {axis: Dim.DYNAMIC for axis, size in enumerate(one.shape) if size in _DYNAMIC_SIZES}
        for name, one in example.items()
    }
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _ExportedPart(module).eval(),
            kwargs={"inputs": example},
            input_names=list(example),
            dynamic_shapes={"inputs": dynamic_axes},
            opset_version=OPSET_VERSION,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    graph = program.model.graph
    # As inputs, the weights are not folded into constants.
    for name in [name for name in graph.initializers if name.startswith(_WEIGHT_PREFIX)]:
        weight = graph.initializers.pop(name)
        weight.const_value = None
        if weight.uses():
            graph.inputs.append(weight)
    program.optimize()
    onnx_ir.passes.common.ClearMetadataAndDocStringPass()(program.model)
    model = _fuse_operators(program.model_proto)
    del model.graph.value_info[:]
    for value in (*model.graph.input, *model.graph.output):
        del value.metadata_props[:]
    return serialize_graph(model, module.module.state_dict(), _WEIGHT_PREFIX)


def _fuse_operators(model: onnx.ModelProto) -> onnx.ModelProto:
    """Apply ONNX Runtime's portable optimizations, which take too long to repeat at each load."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "optimized.onnx")
        save_optimized_graph(model.SerializeToString(), path)
        return onnx.load(path)


def _create_example(config: NetworkConfig, part: str) -> dict[str, Tensor]:
    width = config.hour_width
    if part == ADAPTER:
        return {
            "holidays": torch.zeros(_BATCH, _TARGET, len(HOLIDAY_OFFSETS)).long(),
            "series": torch.zeros(_BATCH, _TARGET).long(),
            "calendar": torch.zeros(_BATCH, _TARGET, CALENDAR_FEATURE_COUNT),
            "holiday_embedding.weight": torch.zeros(_HOLIDAY_CODE, width),
            "series_embedding.weight": torch.zeros(_SERIES_CODE, width),
            "calendar_layer.weight": torch.zeros(width, CALENDAR_FEATURE_COUNT),
        }
    covariate_count = _COVARIATE if part == COVARIATE_ENCODER else 0
    window = {
        "load": torch.ones(_BATCH, _LOAD_DAY, HOURS_PER_DAY),
        "temperature": torch.zeros(_BATCH, _DAY, HOURS_PER_DAY),
        "covariates": torch.zeros(_BATCH, covariate_count, _DAY, HOURS_PER_DAY),
        "day_features": torch.zeros(_BATCH, _DAY, DAY_FEATURE_COUNT),
        "holiday_keys": torch.zeros(_BATCH, _DAY).long(),
        "target_days": torch.arange(1, _TARGET + 1).repeat(_BATCH, 1),
        "weather_quality": torch.zeros(_BATCH).long(),
    }
    if part != DECODER:
        return window
    with torch.no_grad():
        outputs = NetworkPart(config, ENCODER)(window)
    encoded = {name: one.clone() for name, one in zip(EncodedDays._fields, outputs, strict=True)}
    return encoded | {"embedding": torch.zeros(_BATCH, _TARGET, 1, width)}


def main() -> None:
    config = load_bundled_network().config
    GRAPH_DIRECTORY.mkdir(exist_ok=True)
    for part in WEIGHT_PREFIXES:
        get_graph_path(config, part).write_bytes(export_part(config, part))


if __name__ == "__main__":
    main()
