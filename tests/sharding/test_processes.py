import os
import signal
import subprocess
import sys

import pytest
import torch

from pipeline.errors import ModelError
from pipeline.sharding.processes import start_job

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

PARALLEL_PARENT_SCRIPT = """
import os, torch
from pipeline.sharding.processes import start_job

os.process_cpu_count = lambda: 2
torch.set_num_threads(2)
values = torch.ones(1_000_000) + 1
with start_job(lambda: float((values + 1).mean())) as get_result:
    print(get_result())
"""


@pytest.fixture(autouse=True)
def _use_two_cores(monkeypatch):
    monkeypatch.setattr("os.process_cpu_count", lambda: 2)


def test_when_the_parent_has_used_openmp_threads_then_the_child_does_not_deadlock():
    command = [sys.executable, "-c", PARALLEL_PARENT_SCRIPT]
    assert float(subprocess.check_output(command, timeout=60)) == 3


@pytest.mark.parametrize("has_gpu", [False, True])
def test_when_a_gpu_is_present_then_a_job_runs_in_the_calling_process(has_gpu, monkeypatch):
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: has_gpu)
    with start_job(os.getpid) as get_result:
        assert (get_result() == os.getpid()) == has_gpu


def test_when_the_child_is_killed_then_the_error_names_the_remedy(monkeypatch):
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: False)
    with (
        pytest.raises(ModelError, match="to resume"),
        start_job(lambda: os.kill(os.getpid(), signal.SIGKILL)) as get_result,
    ):
        get_result()
