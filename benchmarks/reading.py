"""Time the reader against pandas, and against itself at ten times the rows.

python -m benchmarks.reading
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.ingest import read_panel
from pipeline.settings.data import DataSettings

ROW_COUNT = 1_000_000
REPEATS = 3
MAX_RATIO_TO_PANDAS, MAX_RATIO_TO_TENTH = 3, 12
ZONE = "Europe/Berlin"
# The format of the timestamps, and the number of series.
LAYOUTS = {
    "ISO timestamps in UTC": ("%Y-%m-%dT%H:%M:%SZ", 1),
    "ISO timestamps, local clock": ("%Y-%m-%d %H:%M", 1),
    "day first, local clock": ("%d.%m.%Y %H:%M", 1),
    "long, 50 series, local clock": ("%Y-%m-%d %H:%M", 50),
}


def write_input(path: Path, row_count: int, time_format: str, series_count: int) -> None:
    """Write quarter-hours of a daily wave with noise, a spike in 20,000 and a blank in 1,000."""
    rng = np.random.default_rng(0)
    times = pd.date_range("1996-01-01", periods=row_count // series_count, freq="15min", tz="UTC")
    timestamps = (times if time_format.endswith("Z") else times.tz_convert(ZONE)).strftime(
        time_format
    )
    wave = np.sin(np.arange(row_count) * np.pi / 48)
    load = 1000 + 300 * wave + rng.normal(0, 10, row_count)
    load[rng.choice(row_count, row_count // 20_000)] = -1e8
    load[rng.choice(row_count, row_count // 1000)] = np.nan
    table = pd.DataFrame({"time": np.tile(timestamps, series_count), "load": load.round(2)})
    table["temperature"] = (10 + 5 * wave + rng.normal(0, 1, row_count)).round(1)
    if series_count > 1:
        table["series"] = np.repeat([f"meter {n}" for n in range(series_count)], len(times))
    table.to_csv(path, index=False)


def read_with_pandas(path: Path, time_format: str) -> None:
    pd.to_datetime(pd.read_csv(path)["time"], format=time_format)


def measure_shortest_time(function: Callable[[], object]) -> float:
    """Return the shortest processor time of REPEATS calls, which other processes affect least."""
    times = []
    for _ in range(REPEATS):
        start_time = time.process_time()
        function()
        times.append(time.process_time() - start_time)
    return min(times)


def main() -> int:
    print("| layout | pandas | reader | ratio | reader, a tenth of the rows | ratio |")
    print("|---|--:|--:|--:|--:|--:|")
    is_within_limits = True
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "load.csv")
        read_file = partial(read_panel, DataSettings(path=str(path), timezone=ZONE, country="none"))
        for name, (time_format, series_count) in LAYOUTS.items():
            write_input(path, ROW_COUNT // 10, time_format, series_count)
            tenth_seconds = measure_shortest_time(read_file)
            write_input(path, ROW_COUNT, time_format, series_count)
            reader_seconds = measure_shortest_time(read_file)
            pandas_seconds = measure_shortest_time(partial(read_with_pandas, path, time_format))
            is_within_limits &= reader_seconds <= min(
                MAX_RATIO_TO_PANDAS * pandas_seconds, MAX_RATIO_TO_TENTH * tenth_seconds
            )
            print(
                f"| {name} | {pandas_seconds:.2f} s | {reader_seconds:.2f} s | "
                f"{reader_seconds / pandas_seconds:.1f} "
                f"| {tenth_seconds:.3f} s | {reader_seconds / tenth_seconds:.1f} |"
            )
    return 0 if is_within_limits else 1


if __name__ == "__main__":
    sys.exit(main())
