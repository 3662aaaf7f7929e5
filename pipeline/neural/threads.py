"""Thread counts: one for each numerical kernel, and a pool over batches."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache

import numpy as np
from threadpoolctl import ThreadpoolController

_MAX_THREAD_COUNT = 8


@contextmanager
def limit_to_one_thread() -> Iterator[None]:
    """Limit BLAS, and torch if it is imported, to one thread.

    A fixed reduction order makes results independent of the CPU count.
    """
    # Freeing one large block makes glibc keep a step's tensors on the heap. Otherwise it maps and
    # unmaps them at every step, which takes a sixth of the time.
    np.empty(30 * 2**20, np.uint8)
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        stack.enter_context(_find_blas_libraries(len(sys.modules)).limit(limits=1))
        yield


def get_thread_count() -> int:
    """Return the CPU count of the process's affinity mask, capped by OMP_NUM_THREADS."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    requested_count = int(limit) if limit.isdecimal() else 0
    return min(requested_count or _MAX_THREAD_COUNT, os.process_cpu_count() or 1)


def map_batches[Batch, Result](
    function: Callable[[Batch], Result], batches: Iterable[Batch]
) -> list[Result]:
    """Apply `function` to each batch, on up to `get_thread_count()` threads."""
    batches = list(batches)
    thread_count = min(get_thread_count(), len(batches))
    with limit_to_one_thread():
        if thread_count <= 1:
            return [function(batch) for batch in batches]
        with ThreadPoolExecutor(thread_count) as pool:
            return list(pool.map(function, batches))


@lru_cache(maxsize=1)
def _find_blas_libraries(module_count: int) -> ThreadpoolController:
    """Scan the loaded libraries. `module_count` invalidates the cache, as an import may add one."""
    return ThreadpoolController().select(user_api="blas")
