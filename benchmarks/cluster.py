"""Check that a Ray cluster that loses a node writes the same files as one process.

python -m benchmarks.cluster [--meters 2000] [--checks forecast backtest sweep]

It needs Linux, root and the `ray` extra.
"""

import argparse
import filecmp
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.errors import BenchmarkError
from benchmarks.meters import END_DATE, write_meters
from benchmarks.ray_nodes import Cluster, start_cluster, wait_until

_BACKTEST_METER_COUNT = 40
_KILL_DELAY_SECONDS = 4  # after the second node's first task begins


@dataclass(frozen=True)
class Check:
    """A command, the settings that move it to the cluster, and the files that must not differ."""

    arguments: list[str]
    cluster_arguments: list[str]
    compared_patterns: list[str]


def create_check(name: str, directory: Path, address: str, meter_count: int) -> Check:
    """Write the input of a check, and return it."""
    sharded = [f"cluster={address}"]
    if name == "forecast":
        data = write_meters(directory, meter_count, 56)
        arguments = ["forecast", *data, "data.total=all", f"issued={END_DATE}"]
        return Check(arguments, sharded, ["forecast.csv", "daily.csv"])
    if name == "backtest":
        data = write_meters(directory, _BACKTEST_METER_COUNT, 84)
        arguments = ["train", *data, "data.total=all", "effort=quick"]
        return Check(arguments, sharded, ["backtest.csv", "repairs.csv"])
    arguments = ["train", "-m", *write_meters(directory, 1, 84), "effort=quick"]
    arguments += ["model=gru,bilstm", "model.members=1", "model.steps=60"]
    return Check(arguments, [*sharded, "hydra/launcher=ray"], ["*/backtest.csv"])


def run_command(
    cluster: Cluster, arguments: Sequence[str], output_directory: Path, kills_node: bool = False
) -> float:
    """Run loadahead on the head node, and return its wall-clock seconds."""
    command = [sys.executable, "-m", "pipeline", *arguments, f"out={output_directory}"]
    log_name = f"{output_directory.name}.log"
    log_path = cluster.head.log_directory / log_name
    start_time = time.perf_counter()
    process = cluster.head.start_process(command, log_name)

    def is_busy() -> bool:
        if process.poll() is not None:
            raise BenchmarkError(f"the node had no task to lose:\n{log_path.read_text()}")
        return cluster.worker.has_running_task()

    if kills_node:
        wait_until(is_busy, "the second node runs a task")
        time.sleep(_KILL_DELAY_SECONDS)
        wait_until(is_busy, "the second node runs another task")
        cluster.worker.kill_processes()
    if exit_code := process.wait():
        raise BenchmarkError(f"loadahead exited with status {exit_code}:\n{log_path.read_text()}")
    return time.perf_counter() - start_time


def has_same_files(expected: Path, actual: Path, patterns: Sequence[str]) -> bool:
    """Return whether each pattern matches in `expected`, and `actual` has the same bytes."""
    matches = [[path.relative_to(expected) for path in expected.glob(one)] for one in patterns]
    return all(matches) and all(
        filecmp.cmp(expected / name, actual / name, shallow=False)
        for names in matches
        for name in names
    )


def main() -> int:
    names = ["forecast", "backtest", "sweep"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--meters", type=int, default=2000, help="of the forecast")
    parser.add_argument("--checks", nargs="+", choices=names, default=names)
    options = parser.parse_args()
    print("| check | one process | two nodes | two nodes, one killed | identical files |")
    print("|---|--:|--:|--:|---|")
    are_all_identical = True
    with tempfile.TemporaryDirectory() as temporary, start_cluster(Path(temporary)) as cluster:
        for name in options.checks:
            check = create_check(name, Path(temporary, name), cluster.address, options.meters)
            local, whole, killed = (
                Path(temporary, f"{name}-{mode}") for mode in ("local", "whole", "killed")
            )
            cluster.start_worker()
            on_cluster = check.arguments + check.cluster_arguments
            seconds = [
                run_command(cluster, [*check.arguments, "workers=1"], local),
                run_command(cluster, on_cluster, whole),
                run_command(cluster, on_cluster, killed, kills_node=True),
            ]
            is_identical = all(
                has_same_files(local, one, check.compared_patterns) for one in (whole, killed)
            )
            are_all_identical &= is_identical
            times = " | ".join(f"{one:.1f} s" for one in seconds)
            print(f"| {name} | {times} | {'yes' if is_identical else 'no'} |", flush=True)
    return 0 if are_all_identical else 1


if __name__ == "__main__":
    sys.exit(main())
