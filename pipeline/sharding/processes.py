"""Runs training jobs in child processes. On Linux they inherit the caller's data and imports."""

import multiprocessing
import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import Any

from threadpoolctl import threadpool_limits

from pipeline.errors import ModelError

# A fork shares the data and the imports, which take seconds. Only Linux forks safely.
_CAN_FORK = sys.platform == "linux"
PROCESS_CONTEXT = multiprocessing.get_context("fork" if _CAN_FORK else "spawn")
_inherited_jobs: list[Callable[..., Any]] = []  # in a child process, its own job is the last


def can_start_workers() -> bool:
    """Return whether a child process is safe here, and has a core to run on."""
    # On a machine with a GPU, autograd starts threads, and then fails in every forked child.
    torch = sys.modules.get("torch")
    return (
        (os.process_cpu_count() or 1) > 1
        and not multiprocessing.current_process().daemon
        and not (torch and torch.accelerator.is_available())
    )


@contextmanager
def start_workers[T](
    job: Callable[..., T], worker_count: int
) -> Iterator[Callable[..., Future[T]]]:
    """Yield a function that submits `job(*arguments)` to a pool of processes."""
    with ProcessPoolExecutor(worker_count, PROCESS_CONTEXT, _start_worker, (job,)) as pool:

        def submit_job(*arguments: Any) -> Future[T]:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
                return pool.submit(_run_inherited_job, *arguments)

        try:
            yield submit_job
        except BaseException as error:
            pool.kill_workers()
            if isinstance(error, BrokenProcessPool):
                raise ModelError(
                    "A training process was killed, possibly for lack of memory. "
                    "Run the same command to resume, or lower model.batch_size."
                ) from None
            raise


@contextmanager
def start_job[T](job: Callable[[], T]) -> Iterator[Callable[[], T]]:
    """Start `job` in a child process, and yield a function that waits for its result.

    Where the process cannot be forked, that function runs the job itself.
    """
    if not (_CAN_FORK and can_start_workers()):
        yield job
        return
    with start_workers(job, 1) as submit_job:
        yield submit_job().result


def _start_worker(job: Callable[..., Any]) -> None:
    _inherited_jobs.append(job)
    # A fork lacks its parent's OpenMP threads, so a parallel region would wait for them forever.
    threadpool_limits(1)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _run_inherited_job(*arguments: Any) -> Any:
    return _inherited_jobs[-1](*arguments)
