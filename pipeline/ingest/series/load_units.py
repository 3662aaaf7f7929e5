"""Finds the declared unit of the load, and converts the parts of a series to one unit."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pipeline.errors import DataError, format_list
from pipeline.ingest import headers, units
from pipeline.ingest.alignment.sampling_intervals import infer_sampling_intervals
from pipeline.ingest.files.tables import Table, convert_to_text
from pipeline.ingest.series.raw_series import LOAD, REFERENCE, RawSeries
from pipeline.ingest.series.registers import get_component_signs
from pipeline.timeseries.arrays import FloatArray
from pipeline.timeseries.time_conversion import compute_interval_hours

UNIT_CODE = "\tunit"  # a temporary column of indices into the list of units


def find_unit_column(table: Table, unused: list[str]) -> str | None:
    """Return the column that gives each row's unit of power or energy, or None."""
    for column in filter(headers.UNIT.matches_header, unused):
        if any(map(units.parse_unit, convert_to_text(table.sample_cells(column)))):
            return column
    return None


def read_unit_codes(table: Table, column: str) -> tuple[FloatArray, list[str]]:
    """Return each row's index into a list of units, and the list. A blank cell has the unit ""."""
    codes, labels = pd.factorize(convert_to_text(table.rows[column]))
    return codes.astype(float), [units.parse_unit(label) or label for label in labels]


def find_declared_unit(table: Table, column: str) -> str:
    """Return the unit in the column's header, or else in the units row or the preamble, or ""."""
    texts = (column, table.column_units.get(column, ""), *table.find_metadata(headers.UNIT))
    return next(filter(None, map(units.parse_unit, texts)), "")


def split_by_unit(series: RawSeries, row_units: list[str]) -> list[RawSeries]:
    """Return a part for each unit in the column UNIT_CODE, without that column."""
    columns = dict(series.columns)
    codes = columns.pop(UNIT_CODE)
    series = replace(series, columns=columns)
    return [
        replace(
            series.take_rows(np.flatnonzero(codes == code)),
            unit=row_units[int(code)] or series.unit,
        )
        for code in np.unique(codes)
    ]


def convert_parts(
    parts: list[RawSeries], requested_unit: str | None
) -> tuple[list[RawSeries], list[str]]:
    """Convert the parts to one unit. Return them, and a description of each conversion.

    The unit is `requested_unit` if it measures the same quantity as a part, or else the one in
    the series' name, or else that of the earliest part.
    """
    filled_parts = [part for part in parts if part.unit and not np.isnan(part.primary_values).all()]
    filled_parts.sort(key=lambda part: part.timestamps.min())
    declared = list(dict.fromkeys(part.unit for part in filled_parts))
    if not all(map(units.is_convertible, declared)):
        if len(declared) > 1:
            raise DataError(
                f"{format_list(parts[0].files)}: series {parts[0].name!r} has readings in "
                f"{format_list(declared)}, which cannot be converted. Keep the rows of one unit."
            )
        return [replace(part, unit=declared[0]) for part in parts], []
    if not declared:
        return parts, []
    name_unit = units.parse_unit(parts[0].name)
    unit = name_unit if name_unit in declared else declared[0]
    is_comparable = units.is_energy(requested_unit or "") in map(units.is_energy, declared)
    if requested_unit and units.is_convertible(requested_unit) and is_comparable:
        unit = requested_unit
    converted = [_convert_part(part, unit) for part in parts]
    return converted, [f"{source} to {unit}" for source in declared if source != unit]


def changes_quantity(source_unit: str, target_unit: str) -> bool:
    """Return whether one unit is of power and the other of energy, and both are convertible."""
    are_convertible = units.is_convertible(source_unit) and units.is_convertible(target_unit)
    return are_convertible and units.is_energy(source_unit) != units.is_energy(target_unit)


def convert_quantity(series: RawSeries, unit: str) -> RawSeries:
    """Convert interval readings to `unit`. `series.is_energy` overrides their declared quantity."""
    source_unit = series.unit.removesuffix("h") + ("h" if series.is_energy else "")
    converted = _convert_part(replace(series, unit=source_unit), unit)
    return replace(converted, is_energy=units.is_energy(unit))


def _convert_part(part: RawSeries, unit: str) -> RawSeries:
    if part.unit == unit or not units.is_convertible(part.unit):
        return replace(part, unit=unit)
    factor: float | FloatArray = units.get_conversion_factor(part.unit, unit)
    if units.is_energy(part.unit) != units.is_energy(unit):
        intervals = infer_sampling_intervals(np.unique(part.timestamps), marks_end=part.marks_end)
        if intervals is None:
            problem = f"has a single reading in {part.unit}, which cannot be converted to {unit}."
            raise part.create_row_error(0, f"{problem} Remove the row.")
        durations = intervals.get_steps(part.timestamps)
        hours = compute_interval_hours(
            part.timestamps - durations * part.marks_end, durations, part.zone
        )
        factor = factor * hours if units.is_energy(unit) else factor / hours
    load_columns = {LOAD, REFERENCE, *get_component_signs(part)}
    columns = {
        name: values * factor if name in load_columns else values
        for name, values in part.columns.items()
    }
    return replace(part, columns=columns, unit=unit)
