"""Worker processes on this machine."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass

from joblib import Parallel, delayed

from pipeline.sharding.backend import Arguments, WorkerLostError


@dataclass(frozen=True)
class LocalBackend:
    """joblib's processes, which later stages reuse, and which need no `__main__` guard."""

    worker_count: int

    def map_calls[T](self, function: Callable[..., T], calls: Iterable[Arguments]) -> Iterator[T]:
        parallel = Parallel(self.worker_count, return_as="generator", batch_size=1, max_nbytes=None)
        try:
            yield from parallel(delayed(function)(*arguments) for arguments in calls)
        except BrokenExecutor as error:
            raise WorkerLostError from error
