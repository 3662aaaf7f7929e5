"""The readings of one series before they are put on the grid."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pipeline.errors import DataError, format_list
from pipeline.ingest.files.tables import Table, convert_to_text
from pipeline.ingest.parsing import localization
from pipeline.timeseries.arrays import FloatArray, IntArray

Rows = IntArray | slice
# A header never contains a tab, so no covariate can have these names.
LOAD = "\tload"
REFERENCE = "\treference"


@dataclass(frozen=True)
class RawSeries:
    """Readings of one series. The first column is the primary one: the load or the temperature."""

    name: str
    zone: str
    files: tuple[str, ...]
    timestamps: IntArray  # UTC seconds
    marks_end: bool  # a timestamp is the end of its interval
    columns: Mapping[str, FloatArray]
    issued: IntArray | None = None  # UTC seconds, for forecasts
    unit: str = ""  # of the load
    is_energy: bool = False  # the load is summed over time, and not averaged

    @property
    def primary_values(self) -> FloatArray:
        return next(iter(self.columns.values()))

    def take_rows(self, rows: Rows) -> RawSeries:
        return replace(
            self,
            timestamps=self.timestamps[rows],
            columns={name: values[rows] for name, values in self.columns.items()},
            issued=None if self.issued is None else self.issued[rows],
        )

    def create_row_error(self, row: int, problem: str) -> DataError:
        """Return an error that names the files, the series and the local time of `row`."""
        time = localization.format_local_time(self.timestamps[row], self.zone)
        series = f"series {self.name!r} " if self.name else ""
        return DataError(f"{format_list(self.files, 3)}: {series}at {time} {problem}")


def drop_interval_end(series: RawSeries) -> RawSeries:
    """Return the series with timestamps that are instants or starts, without moving them."""
    return replace(series, marks_end=False)


def group_rows(table: Table, column: str) -> Iterator[tuple[str, Rows]]:
    """Yield the name and the rows of each series of a long table, sorted by name."""
    cells = table.rows[column].astype("category")
    labels = pd.Series(cells.cat.categories)
    if labels.dtype.kind == "f" and (labels % 1 == 0).all():
        labels = labels.astype(int)
    labels = convert_to_text(labels).str.strip()
    # A name that differs from another only in its white space, such as U+00A0, is that series.
    normalized = labels.map(lambda label: " ".join(label.split()))
    labels = labels.mask(normalized.isin(labels), normalized)
    # The extra name is for blank cells, whose category code is -1.
    names, name_index = np.unique([*labels, ""], return_inverse=True)
    codes = name_index.astype(np.min_scalar_type(len(names)))[cells.cat.codes.to_numpy()]
    if (codes == 0).any():
        problem = f"in {column!r} names no series. Correct the row, or check {table.prefix}series."
        raise table.create_cell_error(column, int(codes.argmin()), problem)
    order = np.argsort(codes, kind="stable")
    bounds = np.searchsorted(codes[order], np.arange(len(names), dtype=codes.dtype), "right")
    for name, start, stop in zip(names[1:], bounds[:-1], bounds[1:], strict=True):
        if stop > start:
            rows = order[start:stop]
            is_contiguous = rows[-1] - rows[0] == len(rows) - 1
            yield str(name), slice(rows[0], rows[-1] + 1) if is_contiguous else rows
