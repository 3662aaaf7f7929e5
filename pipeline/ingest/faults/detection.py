"""Applies the detection rules to one series, and converts their findings to cut-offs.

Every rule compares a reading with the series' own earlier days, so habitual behaviour is no fault.
The rules are causal: whether a reading is rejected at a cut-off depends only on earlier readings.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from pipeline.ingest.faults.codes import find_negative_codes
from pipeline.ingest.faults.jumps import find_jumps
from pipeline.ingest.faults.outliers import find_excursions, find_range_outliers
from pipeline.ingest.faults.readings import Finding, Readings, iterate_runs
from pipeline.ingest.faults.stuck import find_stuck_values
from pipeline.ingest.faults.units import UnitChange, find_unit_changes
from pipeline.ingest.faults.zeros import find_false_zeros
from pipeline.timeseries.arrays import BoolArray, FloatArray, IntArray
from pipeline.timeseries.panel import NEVER
from pipeline.timeseries.time_conversion import DAY_SECONDS

_MAX_UNIT_FAULT_SECONDS = 2 * DAY_SECONDS  # a change of unit that is reverted by then is a fault


@dataclass(frozen=True)
class Fault:
    """Steps `start .. stop-1`, which are rejected at the end of the data."""

    kind: str
    start: int
    stop: int
    first_cutoff: int  # from which step `start` is rejected


@dataclass(frozen=True)
class Rejections:
    """The result for one series. The arrays are `[step]`, and defined as in `Panel`."""

    fault_cutoffs: IntArray
    provisional_until: IntArray
    faults: list[Fault] = field(default_factory=list)
    unit_changes: list[UnitChange] = field(default_factory=list)  # lasting ones, in grid steps


def detect_faults(
    load: FloatArray, step_seconds: int, slots: IntArray | None = None, zeros: bool | None = None
) -> Rejections:
    """Return the cut-offs at which each reading of `load` is rejected.

    `slots` numbers each step on the local clock, from a midnight. `zeros` is `data.zeros`.
    """
    rejections = Rejections(np.full(len(load), NEVER, np.int32), np.zeros(len(load), np.int32))
    steps = np.flatnonzero(~np.isnan(load))
    readings = Readings(steps, steps if slots is None else slots[steps], load[steps], step_seconds)
    findings = list(find_negative_codes(readings))
    if zeros is False:
        runs = iterate_runs(readings.values == 0)
        findings += [Finding("zeros", start, stop, confirmed_at=start) for start, stop in runs]
    _record_findings(rejections, readings, findings)

    is_checked = ~_create_mask(len(readings), ((one.start, one.stop) for one in findings))
    if zeros is not None:
        is_checked &= readings.values != 0
    if np.count_nonzero(is_checked) < 2:
        return rejections
    if not is_checked.all():
        readings = Readings(
            steps[is_checked], readings.slots[is_checked], readings.values[is_checked], step_seconds
        )
    findings = []
    for change in find_unit_changes(readings):
        is_brief = change.stop - change.start <= readings.count_steps(_MAX_UNIT_FAULT_SECONDS)
        if is_brief and change.stop < len(readings):
            findings.append(Finding("unit", change.start, change.stop, confirmed_at=change.stop))
        else:
            start, last = readings.steps[[change.start, change.stop - 1]].tolist()
            rejections.unit_changes.append(replace(change, start=start, stop=last + 1))
    _record_findings(rejections, readings, findings + _apply_rules(readings))
    return rejections


def _apply_rules(readings: Readings) -> list[Finding]:
    """Return the findings of the rules that compare a reading with earlier days."""
    outliers = list(find_range_outliers(readings))
    # Readings rejected on arrival are excluded from the reference of the more sensitive rules.
    on_arrival = [
        (one.start, one.stop)
        for one in outliers
        if one.provisional_until is not None or one.confirmed_at == one.start
    ]
    is_outlier = _create_mask(len(readings), on_arrival)
    is_excluded = is_outlier | (readings.values == 0)
    low, high = readings.usual_range
    if is_excluded.any():
        low, high = readings.compute_usual_range(np.where(is_excluded, np.nan, readings.values))
    findings = [
        *find_false_zeros(readings, low, high),
        *outliers,
        *find_excursions(readings, np.fmax(high, -low), is_outlier),
        *find_stuck_values(readings, low),
    ]
    recoveries = [
        (one.stop, one.stop + 1)
        for one in findings
        if one.confirmed_at is not None and one.confirmed_at <= one.stop
    ]
    return [*findings, *find_jumps(readings, _create_mask(len(readings), recoveries))]


def _create_mask(length: int, intervals: Iterable[tuple[int, int]]) -> BoolArray:
    """Return a mask that is true from each start up to its exclusive end."""
    mask = np.zeros(length, bool)
    for start, stop in intervals:
        mask[start:stop] = True
    return mask


def _record_findings(rejections: Rejections, readings: Readings, findings: list[Finding]) -> None:
    """Add findings to `rejections`. A fault takes the kind of the first finding that rejects it."""
    if not findings:
        return
    cutoffs = np.append(readings.steps + 1, NEVER)  # at which each reading has arrived
    is_listed = np.zeros(len(readings), bool)
    listed = []
    for finding in findings:
        indices = slice(finding.start, finding.stop)
        steps = readings.steps[indices]
        is_rejected = False
        if finding.provisional_until is not None:
            until = cutoffs[finding.provisional_until]
            is_held = steps + 1 < until
            held = steps[is_held]
            rejections.provisional_until[held] = np.maximum(
                rejections.provisional_until[held], until
            )
            is_rejected = until == NEVER
        if finding.confirmed_at is not None:
            confirmed = np.maximum(cutoffs[finding.confirmed_at], steps + 1)
            rejections.fault_cutoffs[steps] = np.minimum(rejections.fault_cutoffs[steps], confirmed)
            is_rejected |= confirmed[0] != NEVER
        if is_rejected:
            runs = iterate_runs(~is_listed[indices])
            listed += [(finding.kind, steps[start], steps[stop - 1]) for start, stop in runs]
            is_listed[indices] = True
    for kind, first, last in listed:
        cutoff = rejections.fault_cutoffs[first]
        cutoff = first + 1 if rejections.provisional_until[first] >= cutoff else cutoff
        rejections.faults.append(Fault(kind, int(first), int(last) + 1, int(cutoff)))
