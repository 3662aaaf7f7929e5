"""Internal states of trained networks."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pipeline.neural.input_encoder import InputEncoder
from pipeline.neural.layers import Attention, Recurrence
from pipeline.neural.networks import convert_to_tensors
from pipeline.neural.threads import limit_to_one_thread
from pipeline.timeseries.arrays import FloatArray
from pipeline.timeseries.origins import Origins
from pipeline.timeseries.time_conversion import HOUR

_STATE_WINDOW_COUNT = 32


def compute_network_diagnostics(
    network: nn.Module, encoder: InputEncoder, origins: Origins
) -> dict[str, FloatArray]:
    """Return the encoder's states, the gradient at each position, and any attention weights."""
    sample = origins[:: len(origins) // _STATE_WINDOW_COUNT + 1]
    inputs = convert_to_tensors(encoder.encode_windows(encoder.extractor.gather_windows(sample))[0])
    captured: dict[str, Tensor] = {}

    def capture_outputs(module: nn.Module, arguments: tuple[Tensor, ...], outputs: Any) -> None:
        if isinstance(module, Attention):
            captured["attention"] = outputs[1].mean(dim=0)
        elif "sequence" not in captured:
            captured.update(sequence=arguments[0], states=outputs[0][-1])

    for module in network.modules():
        if isinstance(module, Recurrence | Attention):
            module.register_forward_hook(capture_outputs)
    with limit_to_one_thread():
        median = network(inputs._replace(load=inputs.load.requires_grad_()))[..., 1]
        if "sequence" not in captured:
            return {}
        sequence = captured.pop("sequence")
        (gradient,) = torch.autograd.grad(median.sum(), sequence)
        captured["gradient"] = gradient.norm(dim=-1).mean(dim=0)
    is_per_reading = sequence.shape[-1] == 1
    position_hours = encoder.extractor.panel.step / HOUR if is_per_reading else 24.0
    arrays = {name: values.detach().numpy() for name, values in captured.items()}
    return arrays | {"hours_back": position_hours * np.arange(sequence.shape[1], 0, -1.0)}
