import os
import signal
import sys

import pytest

from pipeline.cli.workers import apply_worker_arguments
from pipeline.errors import DataError, SettingError
from pipeline.settings.workers import WorkerSettings
from pipeline.sharding.backend import WorkerLostError
from pipeline.sharding.scheduler import ShardPlan, plan_shards, use_workers


def list_results(plan, function):
    return [result for _, result in plan.map_shards(function, lambda shard: (shard,))]


@pytest.mark.parametrize(
    ("series_count", "cpu_seconds", "expected"),
    [(1, 600, None), (35, 600, None), (1000, 3, None), (10_000, 30, 4), (100_000, 300, 16)],
)
def test_default_worker_count_follows_the_input_size(
    series_count, cpu_seconds, expected, monkeypatch
):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 16)
    plan = plan_shards(series_count, cpu_seconds)
    assert (plan.backend and plan.backend.worker_count) == expected
    indices = [index for shard in plan.shards for index in range(series_count)[shard]]
    assert indices == list(range(series_count))


def test_when_workers_is_1_then_a_large_input_stays_in_process():
    with apply_worker_arguments(["workers=1", "out=a"]) as words:
        assert plan_shards(100_000, 300).backend is None
    assert words == ["out=a"]


def test_when_a_worker_is_killed_then_each_shard_has_one_result(tmp_path, caplog):
    marker = tmp_path / "killed"

    def kill_worker_once(shard):
        if shard.start == 5 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return shard.start, os.getpid()

    with use_workers(WorkerSettings(workers=2)):
        starts, pids = zip(*list_results(plan_shards(8, 60), kill_worker_once), strict=True)
    assert starts == tuple(range(8))
    assert os.getpid() not in pids
    assert "A worker was lost" in caplog.text


def test_when_workers_keep_failing_then_the_calling_process_finishes():
    class FailingBackend:
        def map_calls(self, function, calls):
            for (shard,) in calls:
                if shard.start == 1:
                    raise WorkerLostError
                yield function(shard)

    plan = ShardPlan([slice(index, index + 1) for index in range(3)], FailingBackend())
    assert list_results(plan, lambda shard: shard.start) == [0, 1, 2]


def test_when_a_shard_raises_then_the_caller_gets_that_error():
    def reject_shard(shard):
        raise DataError("bad series")

    with use_workers(WorkerSettings(workers=2)), pytest.raises(DataError, match=r"^bad series$"):
        list_results(plan_shards(2, 1), reject_shard)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["workers=0"], "workers is not valid"),
        (["cluster="], "cluster is empty"),
        (["workers=2", "cluster=auto"], "Remove one of them"),
        (["workers=2", "hydra/launcher=joblib"], "does not reach the jobs"),
        (["cluster=auto"], r"loadahead\[ray\]"),
    ],
)
def test_when_worker_settings_cannot_apply_then_they_are_refused(words, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(SettingError, match=message), apply_worker_arguments(words):
        pass
