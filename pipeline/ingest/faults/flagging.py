"""Checks the load of each series, and logs its gaps and faults as repairs."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from pipeline.errors import DataError
from pipeline.ingest.alignment.grid import Grid, find_observed_range, log_gaps
from pipeline.ingest.faults.detection import Rejections, detect_faults
from pipeline.ingest.faults.padding import find_padding
from pipeline.ingest.faults.units import UnitChange
from pipeline.ingest.repairs import RepairLog
from pipeline.ingest.series.raw_series import RawSeries
from pipeline.sharding.scheduler import plan_shards
from pipeline.timeseries.arrays import FloatArray, IntArray
from pipeline.timeseries.time_conversion import to_epoch_seconds

_CPU_SECONDS_PER_READING = 5e-7
_TRUE_ZEROS_HINT = "set data.zeros=true if the site was off"
_DETAIL_SUFFIXES = {
    "implausible": ", far from what the preceding readings predict",
    "zeros": f"; {_TRUE_ZEROS_HINT}",
}


def flag_faults(
    raw_series: Sequence[RawSeries],
    load: FloatArray,
    grid: Grid,
    repairs: RepairLog,
    zeros: bool | None = None,
) -> tuple[IntArray, IntArray]:
    """Return the `fault_cutoffs` and `provisional_until` of `[series, step]` load; log its repairs.

    Padding is set to NaN in `load`. `zeros` is `data.zeros`.
    """
    for series, values in zip(raw_series, load, strict=True):
        _remove_padding(series, values, grid, repairs, zeros)
        _log_load_gaps(series, values, grid, repairs)
    fault_cutoffs = np.empty(load.shape, np.int32)
    provisional_until = np.empty(load.shape, np.int32)
    zones = [series.zone for series in raw_series]
    results = plan_shards(len(load), load.size * _CPU_SECONDS_PER_READING).map_shards(
        _detect_shard_faults, lambda shard: (load[shard], zones[shard], grid, zeros)
    )
    for shard, shard_rejections in results:
        for index, rejections in enumerate(shard_rejections, shard.start):
            _log_faults(raw_series[index], load[index], rejections, grid, repairs)
            fault_cutoffs[index] = rejections.fault_cutoffs
            provisional_until[index] = rejections.provisional_until
    return fault_cutoffs, provisional_until


def _detect_shard_faults(
    load: FloatArray, zones: list[str], grid: Grid, zeros: bool | None
) -> list[Rejections]:
    return [
        detect_faults(values, grid.step, _compute_local_slots(grid, zone), zeros)
        for values, zone in zip(load, zones, strict=True)
    ]


def _remove_padding(
    series: RawSeries, load: FloatArray, grid: Grid, repairs: RepairLog, zeros: bool | None
) -> None:
    padding = find_padding(series, load, grid, zeros)
    if padding.stop:
        load[padding] = np.nan
        start = grid.get_time(padding.start)
        detail = f"zeros in the rows after the last reading were ignored; {_TRUE_ZEROS_HINT}"
        end = grid.get_time(padding.stop)
        repairs.add_interval(series.name, "load", "padding", start, end, start, detail)


def _log_faults(
    series: RawSeries, load: FloatArray, rejections: Rejections, grid: Grid, repairs: RepairLog
) -> None:
    """Log the faults of one series. Raise DataError if its unit changes."""
    if rejections.unit_changes:
        raise _create_unit_error(series, grid, rejections.unit_changes[0])
    for fault in rejections.faults:
        values = load[fault.start : fault.stop]
        largest = values[np.nanargmax(np.abs(values))]
        detail = f"read {largest:.10g}{_DETAIL_SUFFIXES.get(fault.kind, '')}"
        start, end, known = map(grid.get_time, (fault.start, fault.stop, fault.first_cutoff))
        repairs.add_interval(series.name, "load", fault.kind, start, end, known, detail)


def _log_load_gaps(series: RawSeries, load: FloatArray, grid: Grid, repairs: RepairLog) -> None:
    """Log the missing readings up to the last one."""
    first, stop = find_observed_range(load)
    # Blank first rows are a gap, unless other series have begun: then this one starts late.
    blank_count = 0
    if first == 0 < stop:
        blank_count = -int(grid.get_step_indices(series.take_rows(slice(1))).min(initial=0))
    values = np.append(np.full(blank_count, np.nan), load[first:stop])
    log_gaps(series.name, "load", values, first - blank_count, grid, repairs)


@lru_cache(maxsize=4)
def _compute_local_slots(grid: Grid, zone: str) -> IntArray:
    """Return the number of each grid step on the local clock."""
    times = pd.to_datetime(grid.origin + grid.step * np.arange(grid.length), unit="s", utc=True)
    return to_epoch_seconds(times.tz_convert(zone).tz_localize(None)) // grid.step


def _create_unit_error(series: RawSeries, grid: Grid, change: UnitChange) -> DataError:
    """Return the error for an undeclared change of unit."""
    row = int(np.searchsorted(grid.get_step_indices(series), change.start))
    factor = f"{max(change.factor, 1 / change.factor):,.0f}"
    direction = "rises" if change.factor > 1 else "falls"
    return series.create_row_error(
        row,
        f"{direction} by a factor of {factor} and keeps its shape, as when the unit changes. "
        "Convert the readings to one unit, or name each row's unit in a column `unit`.",
    )
