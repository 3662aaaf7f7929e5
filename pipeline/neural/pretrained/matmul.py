"""Selects the kernels of torch's matrix products for fine-tuning."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def allow_fast_matmul() -> Iterator[None]:
    """Use oneDNN's kernels, which are twice as fast as MKL's on large matrices on AMD.

    Inputs are rounded to bfloat16 only on a processor with matrix units. torch's global precision
    cannot be read in a caller's process that has set any backend's own, so it is not used.
    """
    backend = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    precision = backend.fp32_precision
    backend.fp32_precision = "bf16"
    try:
        yield
    finally:
        backend.fp32_precision = precision
