"""Assembles the parts of one series into regular interval readings in one unit."""

from dataclasses import replace

import numpy as np

from pipeline.ingest import headers, units
from pipeline.ingest.alignment import irregular
from pipeline.ingest.alignment.daily import aggregate_local_days, align_to_standard_time
from pipeline.ingest.alignment.grid import format_step, parse_step
from pipeline.ingest.repairs import RepairLog
from pipeline.ingest.series import load_units, registers, regularity
from pipeline.ingest.series.merging import merge_series
from pipeline.ingest.series.raw_series import RawSeries
from pipeline.ingest.summary import ReadSummary
from pipeline.settings.data import DataSettings
from pipeline.timeseries.time_conversion import DAY_SECONDS, HOUR_SECONDS

_POWER_WORDS = headers.ColumnNamePattern(
    "peak|max|maximum|min|minimum|mean|average|avg|power|최대|최저|평균|最大|最小|平均"
)


def assemble_series(
    parts: list[RawSeries], settings: DataSettings, summary: ReadSummary, repairs: RepairLog
) -> RawSeries:
    """Convert units, merge the parts, difference registers and resample an irregular log."""
    parts, conversions = load_units.convert_parts(parts, settings.unit)
    summary.add_entry("converted", conversions)
    series = align_to_standard_time(merge_series(parts, "data.", repairs))
    changes_quantity = load_units.changes_quantity(series.unit, settings.unit or "")
    if settings.quantity:
        series = replace(series, is_energy=settings.quantity != "power")
    else:
        series = replace(
            series,
            is_energy=units.is_energy(
                series.unit if changes_quantity else settings.unit or series.unit
            ),
        )

    if settings.quantity == "cumulative" or (
        settings.quantity != "power"
        and registers.is_cumulative(series, is_named=headers.REGISTER.occurs_in(series.name))
    ):
        series = registers.difference_registers(series, repairs)
        summary.add_entry(
            "converted", ["cumulative register differenced to the energy of each interval"]
        )
    series = registers.drop_components(series)
    if not (settings.quantity or settings.unit or series.unit) and _has_daily_totals(series):
        series = replace(series, is_energy=True)

    requested_step = parse_step(settings.step) if settings.step else None
    if regularity.is_irregular(series.timestamps):
        step = requested_step or irregular.select_default_step(series)
        if requested_step == DAY_SECONDS:  # local days are built from hours below
            step = HOUR_SECONDS
        series = irregular.resample_irregular(series, step)
        method = "summed" if series.is_energy else "averaged by time"
        summary.add_entry(
            "converted", [f"irregular readings {method} to steps of {format_step(step)}"]
        )
    if settings.unit and changes_quantity:  # only now are the readings of regular intervals
        summary.add_entry("converted", [f"{series.unit} to {settings.unit}"])
        series = load_units.convert_quantity(series, settings.unit)
    if (
        requested_step == DAY_SECONDS
        and (daily_series := aggregate_local_days(series)) is not series
    ):
        summary.add_entry("converted", ["readings aggregated by local day"])
        return daily_series
    return series


def _has_daily_totals(series: RawSeries) -> bool:
    """Return whether readings are at least a day apart, with no sign of power in their name."""
    gaps = np.diff(series.timestamps)
    return bool(len(gaps) and gaps.min() >= DAY_SECONDS and not _POWER_WORDS.occurs_in(series.name))
