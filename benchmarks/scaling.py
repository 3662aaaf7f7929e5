"""Measure a zero-shot forecast of many meters, with eight weeks of hourly load each.

python -m benchmarks.scaling [--meters 100 1000 10000] [name=value ...]

The settings, such as workers=1 or data.total=all, are passed to `loadahead forecast`.
"""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from benchmarks.meters import END_DATE, write_meters
from benchmarks.process import ResourceUsage, measure_command

HISTORY_DAYS = 56
MAX_MEGABYTES = 2000
MAX_RATIO_TO_TENTH = 11


def measure_forecast(meter_count: int, settings: Sequence[str]) -> tuple[ResourceUsage, float]:
    """Return the usage of the whole command, and the percentage of load in the 80% band."""
    with tempfile.TemporaryDirectory() as temporary:
        directory = Path(temporary)
        # The forecast is issued a day before the data ends, so that it has outcomes.
        issued = (pd.Timestamp(END_DATE) - pd.Timedelta(days=1)).date()
        data = write_meters(directory, meter_count, HISTORY_DAYS + 1)
        command = [sys.executable, "-m", "pipeline", "forecast", *data, *settings]
        command += [f"issued={issued}", f"out={directory / 'out'}"]
        usage = measure_command(command, directory / "forecast.log")
        forecast = pd.read_csv(directory / "out" / "forecast.csv")
        forecast["time"] = pd.to_datetime(forecast["time"], utc=True)
        load = pd.read_parquet(directory / "load", filters=[("time", ">=", forecast["time"].min())])
    load = load.dropna().assign(series=load["meter"], time=load["time"].dt.tz_convert("UTC"))
    steps = forecast.merge(load, on=["series", "time"])
    return usage, 100 * float(steps["load"].between(steps["q0.1"], steps["q0.9"]).mean())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="*", metavar="name=value")
    parser.add_argument("--meters", nargs="+", type=int, default=[100, 1000, 10_000])
    options = parser.parse_args()
    print("| meters | time | CPU time | CPU time a meter | memory | in the 80% band |")
    print("|--:|--:|--:|--:|--:|--:|")
    usages = {}
    for meter_count in options.meters:
        usage, coverage = measure_forecast(meter_count, options.settings)
        usages[meter_count] = usage
        print(
            f"| {meter_count:,} | {usage.wall_seconds:.1f} s | {usage.cpu_seconds:.1f} s "
            f"| {1000 * usage.cpu_seconds / meter_count:.1f} ms | {usage.peak_megabytes:,.0f} MB "
            f"| {coverage:.1f}% |",
            flush=True,
        )
    if not {1000, 10_000} <= usages.keys():
        return 0
    ratio = usages[10_000].wall_seconds / usages[1000].wall_seconds
    print(f"\n10,000 meters take {ratio:.1f} times as long as 1,000.")
    return int(ratio > MAX_RATIO_TO_TENTH or usages[10_000].peak_megabytes > MAX_MEGABYTES)


if __name__ == "__main__":
    sys.exit(main())
