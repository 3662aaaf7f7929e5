"""Time and peak memory of whole commands, on small and on large inputs.

The large inputs are generated from the bundled sample, so their accuracy means nothing.
"""

import argparse
import compileall
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.process import REPOSITORY_ROOT, measure_command
from pipeline.settings.presets import RESOURCE_DIRECTORY

SAMPLE_PATH = RESOURCE_DIRECTORY / "data" / "vic_elec.csv"
LOCATION_ARGUMENTS = ["data.timezone=Australia/Melbourne", "data.country=AU-VIC"]
REPEATS = 5  # of a command that takes seconds, whose shortest time is reported
TimedCommand = tuple[str, list[str], int]  # label, command, repeats


def read_sample() -> pd.DataFrame:
    """Return the bundled sample, indexed by time."""
    return pd.read_csv(SAMPLE_PATH, index_col="time", parse_dates=True)


def create_meters(series_count: int) -> pd.DataFrame:
    """Return two years of hourly series, each a mix of the sample and a shifted copy of it."""
    hourly = read_sample().resample("1h").mean()
    rng = np.random.default_rng(0)
    demand = hourly["demand"].to_numpy()
    hours = 2 * 8760
    columns = {}
    for number in range(series_count):
        share = rng.random()
        weeks = rng.integers(1, 52)
        mixed = share * demand[:hours] + (1 - share) * demand[168 * weeks :][:hours]
        columns[f"m{number}"] = mixed * rng.lognormal() * rng.normal(1, 0.02, hours)
    return pd.DataFrame(columns | {"temperature": hourly["temperature"][:hours]})


def create_fine_series(step: str, years: int) -> pd.DataFrame:
    """Return the sample, repeated every 156 weeks and interpolated to a finer step."""
    values = np.resize(read_sample().to_numpy()[: 156 * 336], (years * 365 * 48, 2))
    times = pd.date_range(read_sample().index[0], periods=len(values), freq="30min", name="time")
    table = pd.DataFrame(values, times, ["demand", "temperature"]).resample(step).interpolate()
    return table.assign(
        demand=table["demand"] * np.random.default_rng(0).normal(1, 0.002, len(table))
    )


def build_command(*arguments: str) -> list[str]:
    return [sys.executable, "-m", "pipeline", *arguments]


def iterate_daily_commands(
    label: str, run_directory: Path, issued: str, repeats: int
) -> Iterator[TimedCommand]:
    """Yield the commands that use a run whose test period ends before its data does."""
    yield (
        f"forecast, {label}",
        build_command("forecast", f"run={run_directory}", f"issued={issued}"),
        repeats,
    )
    yield f"update, {label}", build_command("update", f"run={run_directory}"), 1
    yield (
        f"compare, {label}",
        build_command("compare", str(run_directory), f"out={run_directory}-compared"),
        1,
    )


def iterate_small_suite(directory: Path) -> Iterator[TimedCommand]:
    quick = ["effort=quick", "backtest.end=2014-12-24"]
    yield "--help", build_command("--help"), REPEATS
    yield "inspect, sample", build_command("inspect", f"out={directory}/inspected"), 1
    yield "train effort=quick, sample", build_command("train", *quick, f"out={directory}/quick"), 1
    yield (
        "train, sample",
        build_command("train", "backtest.end=2014-12-24", f"out={directory}/run"),
        1,
    )
    yield "import torch, pandas", [sys.executable, "-c", "import torch, pandas"], REPEATS
    zero_shot = [f"data.path={SAMPLE_PATH}", *LOCATION_ARGUMENTS, "issued=2014-12-30"]
    yield (
        "forecast, zero-shot, sample",
        build_command("forecast", *zero_shot, f"out={directory}/zero-shot"),
        REPEATS,
    )
    yield from iterate_daily_commands("sample", directory / "run", "2014-12-30", REPEATS)
    yield (
        "tune trials=2, sample",
        build_command("tune", *quick, "trials=2", f"out={directory}/tuned"),
        1,
    )
    script = "import pipeline; pipeline.train(effort='quick')"
    yield "pipeline.train(effort='quick'), sample", [sys.executable, "-c", script], 1


def iterate_many_series_suite(directory: Path) -> Iterator[TimedCommand]:
    period = ["backtest.start=2013-11-23", "backtest.end=2013-12-22"]
    for series_count in (100, 1000):
        create_meters(series_count).rename_axis("time").reset_index().to_parquet(
            directory / "meters.parquet"
        )
        arguments = [f"data.path={directory}/meters.parquet", *LOCATION_ARGUMENTS]
        run_directory = directory / f"run-{series_count}"
        yield (
            f"train, {series_count:,} series",
            build_command("train", *arguments, *period, f"out={run_directory}"),
            1,
        )
    yield from iterate_daily_commands("1,000 series", run_directory, "2013-12-29", 1)


def iterate_long_series_suite(directory: Path) -> Iterator[TimedCommand]:
    for step, years in (("1min", 1), ("5min", 10)):
        create_fine_series(step, years).reset_index().to_parquet(directory / "fine.parquet")
        arguments = [
            f"data.path={directory}/fine.parquet",
            *LOCATION_ARGUMENTS,
            f"out={directory}/{step}",
        ]
        yield (
            f"train effort=quick, {years} y of {step}",
            build_command("train", "effort=quick", *arguments),
            1,
        )
    yield (
        "inspect, 10 y of 5min",
        build_command("inspect", *arguments[:-1], f"out={directory}/inspected"),
        1,
    )


def main() -> None:
    suites = {
        "small": iterate_small_suite,
        "many": iterate_many_series_suite,
        "long": iterate_long_series_suite,
    }
    parser = argparse.ArgumentParser(prog="python -m benchmarks.commands", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=suites, default=list(suites))
    names = parser.parse_args().only
    # pip compiles an installed package, but not a checkout under PYTHONDONTWRITEBYTECODE.
    compileall.compile_dir(REPOSITORY_ROOT / "pipeline", quiet=1)
    print("| command | seconds | processor seconds | peak MB |\n|---|--:|--:|--:|")
    for name in names:
        directory = Path(tempfile.mkdtemp(prefix="loadahead-"))
        for label, command, repeats in suites[name](directory):
            usages = [measure_command(command, directory / "log.txt") for _ in range(repeats)]
            fastest = min(usages, key=lambda usage: usage.wall_seconds)
            # A small command that ends before the first sample has no memory figure.
            megabytes = f"{fastest.peak_megabytes:.0f}" if fastest.peak_megabytes else ""
            print(
                f"| {label} | {fastest.wall_seconds:.2f} | {fastest.cpu_seconds:.2f} | "
                f"{megabytes} |",
                flush=True,
            )
        shutil.rmtree(directory)  # a failure skips this, which preserves its log


if __name__ == "__main__":
    main()
