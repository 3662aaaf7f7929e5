"""The interface between the harness and a contender's process."""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from benchmarks.dataset import Dataset
from benchmarks.sources import DataDirectories, read_datasets
from benchmarks.tasks import TASKS, get_task

FORECASTS_FILE = "backtest.csv"
METRICS_FILE = "metrics.json"
_MIN_TIMING_REPEATS = 5
_MIN_TIMING_SECONDS = 2  # a few calls of some milliseconds are too noisy


@dataclass(frozen=True)
class Request:
    """One run of a contender on one data set of a task."""

    directories: DataDirectories
    dataset: Dataset
    dataset_index: int
    stride: int
    seed: int
    output_directory: Path

    @property
    def days(self) -> pd.DatetimeIndex:
        return self.dataset.task.days[:: self.stride]

    def to_arguments(self) -> list[str]:
        """Return the options from which `parse_request` restores this request."""
        task = self.dataset.task
        return [
            *self.directories.to_arguments(),
            f"--task={task.name}",
            f"--dataset={self.dataset_index}",
            f"--stride={self.stride}",
            f"--seed={self.seed}",
            f"--out={self.output_directory}",
            *(["--validation"] if task.is_validation else []),
        ]


def parse_request(arguments: list[str]) -> Request:
    """Return the request that `arguments` describe, with its data."""
    parser = argparse.ArgumentParser()
    for name in ("--data", "--corpus", "--out"):
        parser.add_argument(name, type=Path, required=True)
    for name in ("--dataset", "--stride", "--seed"):
        parser.add_argument(name, type=int, required=True)
    parser.add_argument("--task", choices=TASKS, required=True)
    parser.add_argument("--validation", action="store_true")
    options = parser.parse_args(arguments)
    directories = DataDirectories(options.data, options.corpus)
    task = get_task(options.task, is_validation=options.validation)
    dataset = read_datasets(task, directories)[options.dataset]
    return Request(directories, dataset, options.dataset, options.stride, options.seed, options.out)


def write_backtest(
    request: Request, run_backtest: Callable[[Dataset, pd.DatetimeIndex, int], pd.DataFrame]
) -> None:
    """Run a backtest, and write its forecasts and its duration in the product's format."""
    start_time = time.perf_counter()
    forecasts = run_backtest(request.dataset, request.days, request.seed)
    write_seconds(request.output_directory, fit_and_backtest=time.perf_counter() - start_time)
    forecasts.set_index(["series", "time"]).to_csv(request.output_directory / FORECASTS_FILE)


def write_processor_time(request: Request, issue_forecast: Callable[[], object]) -> None:
    """Write the median processor time of `issue_forecast`, after one call to warm up."""
    issue_forecast()
    durations: list[float] = []
    while len(durations) < _MIN_TIMING_REPEATS or sum(durations) < _MIN_TIMING_SECONDS:
        start_time = time.process_time()
        issue_forecast()
        durations.append(time.process_time() - start_time)
    write_seconds(request.output_directory, forecast=statistics.median(durations))


def write_seconds(output_directory: Path, **seconds: float) -> None:
    """Write durations to the file in which the product writes its own."""
    output_directory.mkdir(parents=True, exist_ok=True)
    (output_directory / METRICS_FILE).write_text(json.dumps({"seconds": seconds}))
