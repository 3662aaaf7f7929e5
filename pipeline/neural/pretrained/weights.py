"""Writes the pretrained weights, as safetensors with versioned metadata."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from safetensors.torch import save_file

from pipeline.neural.pretrained.bundle import (
    ARCHITECTURE_VERSION,
    METADATA_KEY,
)
from pipeline.neural.pretrained.interface import QUANTILE_LEVELS
from pipeline.neural.pretrained.layout import HISTORY_DAYS, MAX_TARGET_DAY
from pipeline.neural.pretrained.network import PretrainedNetwork


def save_network(network: PretrainedNetwork, path: Path, pretraining: Mapping[str, object]) -> None:
    """Write the weights, with the layer sizes and the settings of `pretraining`."""
    metadata = {
        "architecture_version": ARCHITECTURE_VERSION,
        "network": asdict(network.config),
        "history_days": HISTORY_DAYS,
        "max_target_day": MAX_TARGET_DAY,
        "quantile_levels": QUANTILE_LEVELS,
        "pretraining": pretraining,
    }
    tensors = {name: weight.cpu().clone() for name, weight in network.state_dict().items()}
    save_file(tensors, path, {METADATA_KEY: json.dumps(metadata)})
