"""Tasks on a Ray cluster."""

import logging
import socket
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from pipeline.errors import SettingError
from pipeline.sharding.backend import Arguments, WorkerLostError

try:
    import ray
except ImportError:
    raise SettingError(
        "cluster= needs Ray. Install it with: pip install 'loadahead[ray]'"
    ) from None

_PENDING_TASKS_PER_CPU = 2
_CONNECT_TIMEOUT_SECONDS = 10


@contextmanager
def connect_cluster(address: str) -> Iterator[RayBackend]:
    """Connect to a running cluster. A connection that the caller has made is used as it is."""
    if ray.is_initialized():
        yield RayBackend()
        return
    try:
        host, _, port = address.removeprefix("ray://").rpartition(":")
        if host and port.isdecimal():  # Ray itself retries a closed port for many minutes
            socket.create_connection(
                (host.strip("[]"), int(port)), _CONNECT_TIMEOUT_SECONDS
            ).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, OverflowError, ValueError) as error:
        raise SettingError(
            f"Cannot connect to cluster={address}. Check the address, and that Ray runs there.\n"
            + " ".join(str(error).split())
        ) from None
    try:
        yield RayBackend()
    finally:
        ray.shutdown()


@dataclass(frozen=True)
class RayBackend:
    """One task for each call. Ray repeats the tasks of a lost process or node on another one."""

    @property
    def worker_count(self) -> int:
        return max(int(ray.cluster_resources().get("CPU", 0)), 1)

    def map_calls[T](self, function: Callable[..., T], calls: Iterable[Arguments]) -> Iterator[T]:
        task = ray.remote(num_cpus=1, scheduling_strategy="SPREAD")(_run_task)
        driver_version = version("loadahead")
        pending: deque[Any] = deque()
        try:
            for arguments in calls:
                pending.append(task.remote(driver_version, function, arguments))
                if len(pending) > _PENDING_TASKS_PER_CPU * self.worker_count:
                    yield ray.get(pending.popleft())
            while pending:
                yield ray.get(pending.popleft())
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error
        except ray.exceptions.RayError as error:
            raise WorkerLostError from error
        finally:
            for reference in pending:
                ray.cancel(reference)


def _run_task[T](driver_version: str, function: Callable[..., T], arguments: Arguments) -> T:
    if (worker_version := version("loadahead")) != driver_version:
        raise SettingError(
            f"The cluster's node {ray.util.get_node_ip_address()} has loadahead {worker_version}, "
            f"and this machine has {driver_version}. Install the same version on each node."
        )
    return function(*arguments)
