"""Merges the parts of one series into sorted rows, with each instant once."""

from dataclasses import replace

import numpy as np

from pipeline.errors import DataError, format_list
from pipeline.ingest.repairs import RepairLog
from pipeline.ingest.series import regularity
from pipeline.ingest.series.raw_series import RawSeries
from pipeline.timeseries.arrays import BoolArray
from pipeline.timeseries.time_conversion import DAY_SECONDS

_OUTLIER_GAP = 366 * DAY_SECONDS
_MAX_OUTLIER_COUNT = 3
_DUPLICATE_TOLERANCE = 1e-9


def merge_series(parts: list[RawSeries], prefix: str, repairs: RepairLog) -> RawSeries:
    """Concatenate and sort the parts of one series, and keep one row for each instant."""
    series = parts[0] if len(parts) == 1 else _concatenate_parts(parts, prefix)
    if series.issued is not None:
        series = series.take_rows(np.lexsort((series.timestamps, series.issued)))
    elif (np.diff(series.timestamps) < 0).any():
        series = series.take_rows(np.argsort(series.timestamps, kind="stable"))
    _reject_outlying_timestamps(series)
    is_repeat = np.diff(series.timestamps) == 0
    if series.issued is not None:
        is_repeat &= np.diff(series.issued) == 0
    if is_repeat.any():
        series = _merge_duplicates(series, is_repeat, prefix, repairs)
    return replace(series, timestamps=regularity.remove_jitter(series.timestamps))


def _merge_duplicates(
    series: RawSeries, is_repeat: BoolArray, prefix: str, repairs: RepairLog
) -> RawSeries:
    """Keep one row for each instant. `is_repeat[n]`: row `n + 1` has the instant of row `n`."""
    first_rows = np.flatnonzero(np.append(True, ~is_repeat))
    unique_timestamps = series.timestamps[first_rows]
    if series.issued is None and regularity.is_irregular(
        regularity.remove_jitter(unique_timestamps)
    ):
        # A sensor may change its state twice in one second, and the last state then holds.
        return series.take_rows(np.flatnonzero(np.append(~is_repeat, True)))
    columns = {}
    for name, values in series.columns.items():
        minima = np.fmin.reduceat(values, first_rows)
        maxima = np.fmax.reduceat(values, first_rows)
        conflicts = ~np.isclose(minima, maxima, rtol=_DUPLICATE_TOLERANCE, atol=0, equal_nan=True)
        if conflicts.any():
            index = int(conflicts.argmax())
            raise series.create_row_error(
                int(first_rows[index]),
                f"has two values of {name.strip()}, {minima[index]:.10g} and "
                f"{maxima[index]:.10g}.\n"
                f"Remove one, or check {prefix}series, {prefix}time and {prefix}stamps.",
            )
        columns[name] = minima
    repeats = series.timestamps[1:][is_repeat]
    detail = "repeated rows were taken once"
    repairs.add_rows(series.name, "duplicate", repeats, detail, marks_end=series.marks_end)
    return replace(series.take_rows(first_rows), columns=columns)


def _concatenate_parts(parts: list[RawSeries], prefix: str) -> RawSeries:
    files = tuple(dict.fromkeys(file for part in parts for file in part.files))
    if len({part.marks_end for part in parts}) > 1:
        raise DataError(
            f"Of {format_list(files)}, some timestamp the start of an interval and some its end. "
            f"Set {prefix}stamps, or give files of one kind."
        )
    if len({part.issued is None for part in parts}) > 1:
        raise DataError(
            f"Of {format_list(files)}, only some have issue times. Check {prefix}issued."
        )
    columns = {
        name: np.concatenate(
            [part.columns.get(name, np.full(len(part.timestamps), np.nan)) for part in parts]
        )
        for name in dict.fromkeys(name for part in parts for name in part.columns)
    }
    issue_times = [part.issued for part in parts if part.issued is not None]
    return replace(
        parts[0],
        files=files,
        timestamps=np.concatenate([part.timestamps for part in parts]),
        columns=columns,
        issued=np.concatenate(issue_times) if issue_times else None,
    )


def _reject_outlying_timestamps(series: RawSeries) -> None:
    """Raise DataError for a few timestamps over a year from all others, which are typing errors."""
    for earlier_count in np.flatnonzero(np.diff(series.timestamps) > _OUTLIER_GAP) + 1:
        later_count = len(series.timestamps) - earlier_count
        if min(earlier_count, later_count) <= _MAX_OUTLIER_COUNT < max(earlier_count, later_count):
            row = earlier_count - 1 if earlier_count < later_count else earlier_count
            problem = "is over a year from the other rows. Correct or remove it."
            raise series.create_row_error(int(row), problem)
