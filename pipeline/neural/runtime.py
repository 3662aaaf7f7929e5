"""Runs exported networks on ONNX Runtime.

A graph holds no weights. Each of its initializers names an external file, which is served from an
array in memory, so that one graph serves all weights of the same shapes.
"""

import hashlib
import os
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from pipeline.errors import ModelError

# The official builds upload usage data unless this is set before their import.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

Weights = dict[str, np.ndarray]  # arrays are independent of devices and processes
_OptimizationLevel = onnxruntime.GraphOptimizationLevel
_PROVIDERS = ["CPUExecutionProvider"]
_FATAL_SEVERITY = 4  # errors are raised, and need no log entry too
# Graphs with the same content and weights share a session, as fine-tuned versions' encoders do.
_sessions: WeakValueDictionary[bytes, onnxruntime.InferenceSession] = WeakValueDictionary()


class Graph:
    """A serialized ONNX graph with its weights. It is compiled on its first run."""

    def __init__(self, content: bytes, weights: Weights) -> None:
        self._content = content
        self._weights = weights
        self._session: onnxruntime.InferenceSession | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph, (self._content, self._weights)

    def run(self, inputs: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        """Return the outputs, computed on the calling thread. Unused `inputs` are ignored."""
        try:
            session = self._get_session()
            feed = {argument.name: inputs[argument.name] for argument in session.get_inputs()}
            return list(session.run(None, feed))
        except MemoryError:
            raise
        except Exception as error:  # ONNX Runtime's exceptions have no other common base class
            raise ModelError(
                "The network's graph does not fit its weights or its input: "
                f"{' '.join(str(error).split())} Train the model again."
            ) from None

    def _get_session(self) -> onnxruntime.InferenceSession:
        with self._lock:
            if self._session is None:
                files = {
                    get_weight_location(name, array.dtype, array.shape): array.tobytes()
                    for name, array in sorted(self._weights.items())
                }
                digest = hashlib.sha256(self._content)
                for location, content in files.items():
                    digest.update(location.encode())
                    digest.update(content)
                key = digest.digest()
                self._session = _sessions.get(key) or _create_session(self._content, files)
                _sessions[key] = self._session
            return self._session


def get_weight_location(name: str, dtype: np.dtype[Any], shape: Sequence[int]) -> str:
    """Return a weight's external file name, which matches no array of another type or shape."""
    return "-".join([name, dtype.name, *map(str, shape)])


def save_optimized_graph(content: bytes, path: Path) -> None:
    """Write a graph whose weights are inputs to `path`, with fusions that suit any processor."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = _OptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(content, options, _PROVIDERS)


def _create_session(content: bytes, files: Mapping[str, bytes]) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # Higher levels double the time to load, and the large graphs were optimized at their export.
    options.graph_optimization_level = _OptimizationLevel.ORT_ENABLE_BASIC
    options.log_severity_level = _FATAL_SEVERITY
    options.add_session_config_entry("session.load_model_format", "ONNX")
    # A saved run's graph is untrusted. No path resolves below the null device, so it reads no file.
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", os.devnull
    )
    buffers = list(files.values())
    options.add_external_initializers_from_files_in_memory(
        list(files), buffers, [len(buffer) for buffer in buffers]
    )
    session = onnxruntime.InferenceSession(content, options, _PROVIDERS, enable_fallback=False)
    session.weight_buffers = buffers  # the session may refer to them without a copy
    return session
