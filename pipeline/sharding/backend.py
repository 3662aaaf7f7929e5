"""The interface of a pool of workers."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol

type Arguments = tuple[Any, ...]


class WorkerLostError(Exception):
    """A worker exited before it returned its result."""


class Backend(Protocol):
    """A pool of workers."""

    @property
    def worker_count(self) -> int:
        """The number of calls that run at the same time."""

    def map_calls[T](self, function: Callable[..., T], calls: Iterable[Arguments]) -> Iterator[T]:
        """Yield `function(*arguments)` for each of `calls` in order, or raise WorkerLostError.

        `calls` is consumed lazily, so only a few shards are in memory at a time.
        """
