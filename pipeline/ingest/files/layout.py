"""Separates a rectangle of cells into preamble, header, data rows and footer."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from pipeline.errors import DataError
from pipeline.ingest import headers
from pipeline.ingest.files.cell_patterns import DATE_CELL, NUMBER_CELL
from pipeline.ingest.files.delimited import SAMPLE_ROWS
from pipeline.timeseries.arrays import BoolArray, IntArray

_MAX_HEADER_ROWS = 4
_MIN_ANCHOR_SHARE = 1 / 3  # of the sampled rows
_ANCHOR_TAIL_ROWS = 20  # one of the last sampled rows must match too, unlike a preamble's column
_MIN_DATA_RUN = 3  # consecutive data rows that mark the start of the table
_MIN_DATE_LENGTH = 6  # characters; an OBIS code such as 1.8.0 is shorter
_UNIT_CELL = re.compile(r"\W*[kKmMgG]?[wW][hH]?\W*")


class Anchor(NamedTuple):
    """The column that distinguishes data rows from other rows, and the pattern of its cells."""

    column: int
    pattern: str


@dataclass(frozen=True)
class Layout:
    """The data rows under their header, and what the file has around them."""

    rows: pd.DataFrame
    skipped_rows: list[int] = field(default_factory=list)
    metadata: list[tuple[str, str]] = field(default_factory=list)
    column_units: dict[str, str] = field(default_factory=dict)


def find_anchor(cells: pd.DataFrame) -> Anchor | None:
    """Return the first column of dates, or else of numbers, or None if there is no table."""
    sample = cells.iloc[np.flatnonzero(_count_filled_cells(cells) > 1)[:SAMPLE_ROWS]]
    if sample.empty:
        return None
    for pattern in (DATE_CELL, NUMBER_CELL):
        for column in range(sample.shape[1]):
            matches = sample[column].str.match(pattern).to_numpy()
            is_frequent = matches.sum() >= max(1, len(matches) * _MIN_ANCHOR_SHARE)
            if is_frequent and matches[-_ANCHOR_TAIL_ROWS:].any():
                return Anchor(column, pattern)
    return None


def parse_layout(name: str, cells: pd.DataFrame, separator: str) -> Layout:
    """Locate the header and the data rows of a table of timestamped readings."""
    cells = _drop_blank_rows(cells)
    if (anchor := find_anchor(cells)) is None:
        raise DataError(f"{name} has no rows with both a time and a value.")
    is_data = cells[anchor.column].str.match(anchor.pattern).to_numpy()
    run_starts = (
        row
        for row in np.flatnonzero(is_data[:SAMPLE_ROWS])
        if is_data[row : row + _MIN_DATA_RUN].all()
    )
    first_row = int(next(run_starts, is_data.argmax()))
    if first_row == 0:
        raise DataError(f"{name} has no header. Add a first row that names the columns.")

    top_row = max(first_row - SAMPLE_ROWS, 0)
    leading_rows = [list(row) for row in cells.iloc[top_row:first_row].to_numpy()]
    header_index = _find_header(leading_rows, cells.index[top_row:first_row].tolist(), anchor)
    header = leading_rows[header_index]
    preamble = leading_rows[:header_index]
    subheaders = leading_rows[header_index + 1 :]

    dropped = _find_non_data_rows(cells, is_data, first_row, anchor, header)
    body = cells.iloc[first_row:]
    if len(dropped):
        body = body.drop(cells.index[dropped])
    width = max(anchor.column, *(index for index, text in enumerate(header) if text)) + 1
    has_surplus = (body.iloc[:, width:] != "").any(axis=1)
    if separator == "," and has_surplus.any():
        raise DataError(
            f"{name}, row {has_surplus.idxmax()}: there are more values than the header's {width}. "
            "Name every column, and put quotes around numbers that hold a comma."
        )
    columns = deduplicate_names(header[:width], subheaders + preamble[-1:])
    return Layout(
        rows=body.iloc[:, :width].set_axis(columns, axis=1),
        skipped_rows=cells.index[[*range(top_row + header_index), *dropped]].tolist(),
        metadata=_extract_metadata(preamble),
        column_units={
            column: text
            for row in subheaders
            for column, text in zip(columns, row, strict=False)
            if text
        },
    )


def parse_plain_layout(name: str, cells: pd.DataFrame) -> Layout:
    """Take the first filled row as the header and all others as data."""
    cells = _drop_blank_rows(cells)
    if cells.empty:
        raise DataError(f"{name} is empty.")
    return Layout(cells.iloc[1:].set_axis(deduplicate_names(list(cells.iloc[0]), []), axis=1))


def deduplicate_names(header: list[str], adjacent_rows: list[list[str]]) -> list[str]:
    """Make column names unique with the text of `adjacent_rows`, or else with their position."""
    names = [" ".join(text.split()) or f"column {index + 1}" for index, text in enumerate(header)]
    for row in [*adjacent_rows, [f"#{index + 1}" for index in range(len(names))]]:
        counts = Counter(names)
        names = [
            f"{name} {row[index]}".strip() if counts[name] > 1 else name
            for index, name in enumerate(names)
        ]
    return names


def _count_filled_cells(cells: pd.DataFrame) -> IntArray:
    return np.asarray((cells != "").to_numpy().sum(axis=1))


def _drop_blank_rows(cells: pd.DataFrame) -> pd.DataFrame:
    is_filled = _count_filled_cells(cells) > 0
    return cells if is_filled.all() else cells[is_filled]


def _find_header(leading_rows: list[list[str]], row_numbers: list[int], anchor: Anchor) -> int:
    """Return the index of the header among the rows above the data."""
    last_index = len(leading_rows) - 1
    candidates = [last_index]
    for index in range(last_index - 1, max(last_index - _MAX_HEADER_ROWS, -1), -1):
        # The preamble ends with a row of values, or with a blank line above a complete header.
        next_row = leading_rows[index + 1]
        precedes_blank_line = row_numbers[index + 1] > row_numbers[index] + 1
        is_next_complete = bool(next_row[anchor.column]) and sum(map(bool, next_row)) > 1
        if _contains_values(leading_rows[index], anchor) or (
            precedes_blank_line and is_next_complete
        ):
            break
        candidates.append(index)
    max_filled_count = max(sum(map(bool, leading_rows[index])) for index in candidates)
    return max(
        candidates,
        key=lambda index: (*_score_header(leading_rows[index], anchor, max_filled_count), index),
    )


def _contains_values(row: list[str], anchor: Anchor) -> bool:
    if any(len(text) >= _MIN_DATE_LENGTH and re.match(DATE_CELL, text) for text in row):
        return True
    is_time_header = headers.TIME.matches_header(row[anchor.column])
    return not is_time_header and any(re.match(NUMBER_CELL, text) for text in row)


def _score_header(row: list[str], anchor: Anchor, max_filled_count: int) -> tuple[int, ...]:
    """Rank a row as the header against titles, group names and units. Higher is better."""
    filled_count = sum(map(bool, row))
    is_wide = filled_count * 2 > max_filled_count or filled_count == max_filled_count - 1 > 0
    names_time = filled_count > 1 and headers.TIME.matches_header(row[anchor.column])
    names = [text for text in row if not _UNIT_CELL.fullmatch(text)]
    patterns = (headers.TIME, headers.HOUR, headers.LOAD, headers.TEMPERATURE)
    role_count = sum(any(map(pattern.occurs_in, names)) for pattern in patterns)
    return names_time or is_wide, role_count, names_time, filled_count


def _find_non_data_rows(
    cells: pd.DataFrame, is_data: BoolArray, first_row: int, anchor: Anchor, header: list[str]
) -> IntArray:
    """Return the positions of notes, repeated headers and footers after `first_row`.

    A row with values and a mistyped timestamp is not among them, so its parse error names it.
    """
    positions = np.flatnonzero(~is_data[first_row:]) + first_row
    rows = cells.iloc[positions]
    is_note = np.array(
        [
            not any(re.match(NUMBER_CELL, text) for text in np.delete(row, anchor.column))
            for row in rows.to_numpy()
        ],
        bool,
    )
    is_footer = positions > np.flatnonzero(is_data)[-1]
    is_header = (rows[anchor.column] == header[anchor.column]).to_numpy()
    return np.asarray(positions[is_note | is_footer | is_header])


def _extract_metadata(preamble: list[list[str]]) -> list[tuple[str, str]]:
    """Return candidate (key, value) pairs: side by side, one above the other, or in one cell.

    A cell without a key, such as a sentence, is also returned with the key "".
    """
    pairs = [pair for row in preamble for pair in pairwise(filter(None, row))]
    pairs += [
        pair for upper, lower in pairwise(preamble) for pair in zip(upper, lower, strict=True)
    ]
    # Notes may come between a row of several keys and the equally long row of their values.
    for distance in range(2, _MAX_HEADER_ROWS + 1):
        for upper, lower in zip(preamble, preamble[distance:], strict=False):
            if sum(map(bool, upper)) == sum(map(bool, lower)) > 2:
                pairs += zip(upper, lower, strict=True)
    for text in (text for row in preamble for text in row if text):
        key, *value = re.split(r"\s*[:=：\[]\s*", text, maxsplit=1)
        pairs += [("", text), (key, "".join(value))]
    return [(key, value) for key, value in pairs if value]
