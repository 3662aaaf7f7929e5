"""The user's own changes to a forecast, which are recorded beside the model's values."""

import datetime as dt
import math
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from pipeline.errors import DataError, format_suggestions
from pipeline.forecasting.clipping import round_significant
from pipeline.ingest.files.sources import check_path
from pipeline.timeseries.arrays import BoolArray, FloatArray
from pipeline.timeseries.hierarchy import Hierarchy
from pipeline.timeseries.panel import Panel
from pipeline.timeseries.time_conversion import DAY, parse_local_time

_HEADER_ROW_COUNT = 1


class Adjustment(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One row of an adjustments table. Times without an offset are on each series' local clock."""

    series: str | None = None
    date: dt.date | None = None
    time: str | None = None
    start: str | None = None
    end: str | None = None  # exclusive
    change: float | None = None
    percent: float | None = None
    value: float | None = None
    reason: str

    def __post_init__(self) -> None:
        amounts = [
            amount for amount in (self.change, self.percent, self.value) if amount is not None
        ]
        if len(amounts) != 1 or not math.isfinite(amounts[0]):
            raise ValueError("Expected a finite number in exactly one of change, percent and value")
        period_count = sum(period is not None for period in (self.date, self.time, self.start))
        if period_count != 1 or (self.start is None) != (self.end is None):
            raise ValueError("Expected exactly one of date, time, or start with end")
        times = [
            parse_local_time(text, "UTC") for text in (self.time, self.start, self.end) if text
        ]
        if self.start is not None and times[0] >= times[1]:
            raise ValueError("Expected start before end")

    def compute_changes(self, load: FloatArray) -> FloatArray:
        """Return the amounts to add to `load`."""
        if self.value is not None:
            return np.asarray(self.value - load)
        return np.asarray(load * (self.percent or 0) / 100 + (self.change or 0))

    def select_steps(self, times: pd.Series, zone: str, step: pd.Timedelta) -> BoolArray:
        """Return whether each step that starts at `times` overlaps the adjusted period."""
        if self.date is not None:
            start = parse_local_time(str(self.date), zone)
            end = parse_local_time(str(pd.Timestamp(self.date) + DAY), zone)
        else:
            start = parse_local_time(self.time or self.start or "", zone)
            end = parse_local_time(self.end, zone) if self.end else start + pd.Timedelta(seconds=1)
        return ((times < end) & (times + step > start)).to_numpy()


def read_adjustments(source: str | pd.DataFrame) -> list[Adjustment]:
    """Return the rows of an adjustments CSV file or frame."""
    if isinstance(source, pd.DataFrame):
        table = source.astype("str").where(source.notna())
        label = "adjustments"
    else:
        check_path(str(source), "adjustments")
        label = f"adjustments={source}"
        try:
            table = pd.read_csv(
                Path(source).expanduser(), dtype="str", keep_default_na=False, index_col=False
            )
        except (OSError, ValueError) as error:
            raise DataError(f"Cannot read {label} as a UTF-8 CSV file: {error}") from None
    table = table.rename(columns=lambda name: str(name).strip().lower())
    valid_columns = Adjustment.__struct_fields__
    for name in table.columns.difference(list(valid_columns)):
        raise DataError(
            f"{label} has the unknown column {name!r}. {format_suggestions(name, valid_columns)}"
        )
    adjustments = []
    for row_number, row in enumerate(table.fillna("").to_dict("records"), _HEADER_ROW_COUNT + 1):
        cells = {str(name): text.strip() for name, text in row.items() if text.strip()}
        for name in cells.keys() & {"change", "percent", "value"}:
            cells[name] = cells[name].removeprefix("+")
        try:
            adjustments.append(msgspec.convert(cells, Adjustment, strict=False))
        except msgspec.ValidationError as error:
            cause = str(error).replace("`", "").replace("- at $.", "in column ")
            raise DataError(f"{label}, row {row_number}: {cause}.") from None
    return adjustments


def apply_adjustments(
    table: pd.DataFrame, panel: Panel, adjustments: Sequence[Adjustment]
) -> pd.DataFrame:
    """Return the forecast with the columns `adjusted` and `reason`.

    Adjustments apply in order. A change to a series is added to the aggregates that contain it.
    """
    adjusted = table["forecast"].to_numpy(copy=True)
    reasons = np.full(len(table), "", object)
    zones = table["series"].map(panel.timezone_by_name)
    for adjustment in adjustments:
        is_selected = _select_series(table, panel, adjustment)
        for zone in zones[is_selected].unique():
            is_in_period = adjustment.select_steps(table["time"], zone, panel.step)
            is_selected &= is_in_period | (zones != zone).to_numpy()
        changes = adjustment.compute_changes(adjusted[is_selected])
        adjusted[is_selected] += changes
        if aggregates := _list_containing_aggregates(panel.hierarchy, adjustment.series):
            changes_by_time = pd.Series(changes, table["time"][is_selected])
            is_summed = table["series"].isin(aggregates) & table["time"].isin(changes_by_time.index)
            adjusted[is_summed] += changes_by_time[table["time"][is_summed]].to_numpy()
            is_selected |= is_summed.to_numpy()
        separators = np.where(reasons[is_selected] == "", "", "; ").astype(object)
        reasons[is_selected] += separators + adjustment.reason
    adjusted = round_significant(adjusted, np.abs(adjusted))
    return table.assign(adjusted=adjusted, reason=pd.array(reasons, "str"))


def _list_containing_aggregates(hierarchy: Hierarchy, name: str | None) -> list[str]:
    """Return the other aggregates whose members include the series `name`, or all of its own."""
    if name is None or name == hierarchy.total:
        return []
    members = set(hierarchy.members.get(name, [name]))
    return [
        aggregate
        for aggregate, others in hierarchy.members.items()
        if aggregate != name and members.issubset(others)
    ]


def _select_series(table: pd.DataFrame, panel: Panel, adjustment: Adjustment) -> BoolArray:
    name = adjustment.series
    if name is None:
        if adjustment.percent is None and len(panel.series) > 1:
            raise DataError(
                f"The adjustment {adjustment.reason!r} names no series, and the data has "
                f"{len(panel.series):,}. Fill in its column series, or use percent for all."
            )
        return np.ones(len(table), bool)
    if name not in panel.names:
        raise DataError(
            f"The adjustment {adjustment.reason!r} names the unknown series {name!r}. "
            f"{format_suggestions(name, panel.names)}"
        )
    return (table["series"] == name).to_numpy(copy=True)
