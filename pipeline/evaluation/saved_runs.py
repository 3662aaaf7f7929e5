"""Finds finished runs, and reads their `metrics.json` and `backtest.csv`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from pipeline import metrics
from pipeline.errors import DataError
from pipeline.evaluation.annotated_steps import find_first_days
from pipeline.evaluation.levels import split_levels
from pipeline.evaluation.summary_schema import RunMetadata, Summary
from pipeline.storage.csv_writer import escape_formula
from pipeline.timeseries.time_conversion import DAY_SECONDS, to_epoch_seconds

_MAX_SEARCH_DEPTH = 3  # directory levels
_LOCAL_TIME_LENGTH = len("2024-01-31T00:00:00")


@dataclass(frozen=True)
class SavedRun:
    """A run directory with its parsed `metrics.json`."""

    directory: Path
    summary: Summary
    metadata: RunMetadata

    @classmethod
    def from_directory(cls, directory: Path) -> SavedRun:
        path = directory / "metrics.json"
        try:
            content = msgspec.json.decode(path.read_bytes())
            return cls(
                directory, msgspec.convert(content, Summary), msgspec.convert(content, RunMetadata)
            )
        except (OSError, msgspec.MsgspecError) as error:
            raise _build_read_error(path, error) from None

    @cached_property
    def steps(self) -> pd.DataFrame:
        """The point forecasts at the headline level, with the time columns of `annotate_steps`."""
        path = self.directory / "backtest.csv"
        summary = self.summary
        try:
            table = _read_backtest(path, ["actual", "forecast", *summary.comparisons])
        except (OSError, ValueError, AttributeError) as error:
            raise _build_read_error(path, error) from None
        if len(table) != summary.counts.steps:
            cause = f"it has {len(table):,} rows, and should have {summary.counts.steps:,}"
            raise _build_read_error(path, cause)
        original_names = {
            escape_formula(name): name for name in (*summary.series, *summary.aggregates)
        }
        table["series"] = table["series"].map(lambda name: original_names.get(name, name))
        return split_levels(table, summary.total, summary.aggregates)[summary.headline_level]

    def compute_daily_losses(self, column: str, baseline: str | None = None) -> pd.Series[float]:
        """Return the error of `column` on each local day, on the steps that `baseline` covers."""
        steps = self.steps if baseline is None else self.steps.dropna(subset=baseline)
        return metrics.compute_errors_by(steps, "day", self.summary.measure, column)


def _read_backtest(path: Path, value_columns: Sequence[str]) -> pd.DataFrame:
    # Timestamps repeat, so they are read as categories and each is parsed once.
    dtypes = dict.fromkeys(("series", "issued", "time"), "category")
    dtypes |= dict.fromkeys(value_columns, "float64") | {"fault": "bool"}
    table = pd.read_csv(
        path,
        usecols=list(dtypes),
        dtype=dtypes,
        keep_default_na=False,  # a series may be named NA
        na_values={column: [""] for column in value_columns},
    )
    local_text = table["time"].cat.categories.str[:_LOCAL_TIME_LENGTH]
    local_times = pd.to_datetime(local_text, format="ISO8601")
    local_seconds = to_epoch_seconds(local_times)[table["time"].cat.codes]
    day = local_seconds // DAY_SECONDS
    series_index = np.asarray(table["series"].cat.codes)
    return table.assign(
        issued=_parse_utc_times(table["issued"]),
        time=_parse_utc_times(table["time"]),
        local_seconds=local_seconds,
        day=day,
        first_day=find_first_days(series_index, np.asarray(table["issued"].cat.codes), day),
    )


def _parse_utc_times(column: pd.Series) -> pd.DatetimeIndex:
    times = pd.to_datetime(column.cat.categories, format="ISO8601", utc=True)
    return times.take(column.cat.codes.to_numpy())


def _build_read_error(path: Path, cause: object) -> DataError:
    reason = getattr(cause, "strerror", None) or str(cause).splitlines()[0].rstrip(".")
    return DataError(f"Cannot compare {path}: {reason}. Train that run again, or leave it out.")


def find_runs(paths: Sequence[str | Path], failed_jobs: Collection[str]) -> list[SavedRun]:
    """Return each run under `paths` once, skipping the outdated results of `failed_jobs`."""
    directories: dict[Path, Path] = {}
    for path in (Path(path).expanduser() for path in paths):
        matches = _find_run_directories(path, _MAX_SEARCH_DEPTH)
        if not matches and not failed_jobs:
            raise DataError(
                f"There is no run in {path}. Give a directory that `loadahead train` wrote "
                "(it contains metrics.json), or a parent of such directories."
            )
        directories |= {
            match.resolve(): match for match in matches if match.name not in failed_jobs
        }
    return [SavedRun.from_directory(directory) for directory in directories.values()]


def _find_run_directories(directory: Path, depth: int) -> list[Path]:
    if (directory / "metrics.json").is_file():
        return [directory]
    if not depth:
        return []
    children = sorted(path for path in directory.glob("[!.]*") if path.is_dir())
    return [match for child in children for match in _find_run_directories(child, depth - 1)]
