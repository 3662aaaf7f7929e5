"""Runs the members of an ensemble in parallel processes, one thread each."""

import os
from collections.abc import Callable
from concurrent.futures import wait
from functools import partial
from typing import Any

from tqdm import tqdm

from pipeline.neural.threads import limit_to_one_thread
from pipeline.sharding.processes import PROCESS_CONTEXT, can_start_workers, start_workers

ProgressCallback = Callable[[int], object]


def run_members[T](
    job: Callable[[int, ProgressCallback], T], member_count: int, bar: tqdm[Any], is_parallel: bool
) -> list[T]:
    """Call `job(member_index, advance)` for each member. Results do not depend on the CPU count."""
    with limit_to_one_thread():
        if not is_parallel or member_count == 1 or not can_start_workers():
            return [job(member_index, bar.update) for member_index in range(member_count)]
        completed_steps = PROCESS_CONTEXT.Value("q", 0)
        worker_count = min(member_count, os.process_cpu_count() or 1)
        with start_workers(partial(_run_member, job, completed_steps), worker_count) as submit_job:
            futures = [submit_job(member_index) for member_index in range(member_count)]
            while wait(futures, timeout=0.2).not_done:
                bar.update(completed_steps.value - bar.n)
                for future in futures:
                    if future.done():
                        future.result()
            return [future.result() for future in futures]


def _run_member[T](
    job: Callable[[int, ProgressCallback], T], completed_steps: Any, member_index: int
) -> T:
    def advance_progress(step_count: int) -> None:
        with completed_steps.get_lock():
            completed_steps.value += step_count

    with limit_to_one_thread():
        return job(member_index, advance_progress)
