"""The files of the pretrained network that ship in the package: its weights and its graphs."""

import json
from pathlib import Path
from typing import Any

from safetensors import safe_open

from pipeline.neural.pretrained.interface import NetworkConfig

# Raise this with any change to the inputs or layers that gives old weights another meaning.
ARCHITECTURE_VERSION = 1
WEIGHTS_FILE_NAME = "weights.safetensors"
BUNDLED_WEIGHTS_PATH = Path(__file__).with_name(WEIGHTS_FILE_NAME)
METADATA_KEY = "loadahead"
GRAPH_DIRECTORY = Path(__file__).with_name("graphs")


def read_metadata(path: Path = BUNDLED_WEIGHTS_PATH) -> dict[str, Any]:
    """Return the metadata that `save_network` wrote."""
    with safe_open(path, "numpy") as file:
        return dict(json.loads(file.metadata()[METADATA_KEY]))


def get_graph_path(config: NetworkConfig, part: str) -> Path:
    """Return the file of one part's graph, which exists only for the layer sizes that ship."""
    sizes = "-".join(map(str, vars(config).values()))
    return GRAPH_DIRECTORY / f"{part}-{sizes}.onnx"
