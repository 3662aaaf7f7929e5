"""Splits series into shards, selects a backend, and repeats the shards of lost workers."""

import logging
import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import pairwise

from pipeline.settings.workers import WorkerSettings
from pipeline.sharding.backend import Arguments, Backend, WorkerLostError

# A worker process takes a second or two to start, and a few hundred MB. By default there is one
# for each this many CPU seconds of work, and each this many series.
_MIN_WORKER_SECONDS = 7.5
_MIN_WORKER_SERIES_COUNT = 32
_SHARD_SECONDS = 1.5  # of CPU time
_MAX_ATTEMPT_COUNT = 3  # on workers, without a result; then the calling process takes over

_logger = logging.getLogger(__name__)


def _create_local_backend(worker_count: int) -> Backend | None:
    if worker_count < 2:
        return None
    from pipeline.sharding.local_backend import LocalBackend

    return LocalBackend(worker_count)


# Maps the default number of workers for a stage to its backend.
_select_backend: ContextVar[Callable[[int], Backend | None]] = ContextVar(
    "select_backend", default=_create_local_backend
)


@contextmanager
def use_workers(settings: WorkerSettings) -> Iterator[None]:
    """Run the shards that are planned within the context as `settings` specify."""
    if settings.cluster:
        from pipeline.sharding.ray_backend import connect_cluster

        with connect_cluster(settings.cluster) as backend, _select_backend.set(lambda _: backend):
            yield
    else:
        with _select_backend.set(lambda count: _create_local_backend(settings.workers or count)):
            yield


@dataclass(frozen=True)
class ShardPlan:
    """Consecutive ranges of series, and the workers that process them."""

    shards: list[slice]
    backend: Backend | None  # None: the calling process

    def map_shards[T](
        self, function: Callable[..., T], build_arguments: Callable[[slice], Arguments]
    ) -> Iterator[tuple[slice, T]]:
        """Yield each shard in order, with `function(*build_arguments(shard))`.

        `function` must be importable and pure: it may run more than once for a shard.
        """
        done_count = 0
        failure_count = 0
        while self.backend and done_count < len(self.shards) and failure_count < _MAX_ATTEMPT_COUNT:
            calls = map(build_arguments, self.shards[done_count:])
            try:
                for result in self.backend.map_calls(function, calls):
                    yield self.shards[done_count], result
                    done_count += 1
                    failure_count = 0
            except WorkerLostError:
                failure_count += 1
                _logger.warning(
                    "A worker was lost, possibly for lack of memory. Repeating the "
                    f"{len(self.shards) - done_count} unfinished of {len(self.shards)} shards."
                )
        for shard in self.shards[done_count:]:
            yield shard, function(*build_arguments(shard))


def plan_shards(series_count: int, cpu_seconds: float) -> ShardPlan:
    """Return the plan for a stage that is estimated to take `cpu_seconds` for all series."""
    default_worker_count = min(
        os.process_cpu_count() or 1,
        int(cpu_seconds / _MIN_WORKER_SECONDS),
        series_count // _MIN_WORKER_SERIES_COUNT,
    )
    backend = _select_backend.get()(default_worker_count) if series_count > 1 else None
    shard_count = max(
        math.ceil(cpu_seconds / _SHARD_SECONDS), backend.worker_count if backend else 1
    )
    shard_count = min(shard_count, max(series_count, 1))
    bounds = [index * series_count // shard_count for index in range(shard_count + 1)]
    return ShardPlan([slice(*pair) for pair in pairwise(bounds)], backend)
