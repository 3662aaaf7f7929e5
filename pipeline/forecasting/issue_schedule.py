"""Selection of the forecast origins that are due, and their counterparts on earlier days."""

import datetime as dt

import numpy as np
import pandas as pd

from pipeline.errors import SettingError
from pipeline.forecasting.local_days import add_local_days
from pipeline.ingest.faults.at_cutoff import find_confirmed_load_end
from pipeline.timeseries.arrays import IntArray
from pipeline.timeseries.origins import Origins
from pipeline.timeseries.panel import Panel
from pipeline.timeseries.task import Task
from pipeline.timeseries.time_conversion import parse_local_time

IssueTime = str | dt.date | None


def get_current_time() -> pd.Timestamp:
    """Return the system time in UTC, in whole seconds."""
    return pd.Timestamp.now("UTC").floor("s")


def get_due_origins(panel: Panel, task: Task, issued: IssueTime) -> Origins:
    """Return each series' last scheduled origin at or before `issued`.

    The default is the origin that is due now, or a later one if the data reaches its cut-off.
    """
    parts = []
    for zone, series_index in panel.zones.items():
        time = _parse_issue_time(issued, zone) if issued else _get_default_time(panel, task)
        first_delivery_date = time.tz_convert(zone).date() + dt.timedelta(task.first_day)
        origins = task.build_origins(
            panel, first_delivery_date - dt.timedelta(1), first_delivery_date
        )
        is_in_zone = np.isin(origins.series_index, series_index)
        origins = origins[is_in_zone & (origins.issue_time <= time.timestamp())]
        parts.append(origins[origins.issue_time == origins.issue_time.max()])
    return Origins.concatenate(parts)


def shift_origins_back(panel: Panel, origins: Origins, day_counts: IntArray | int) -> Origins:
    """Return the origins at the same local times, `day_counts` days earlier."""
    offsets = -np.broadcast_to(day_counts, len(origins))

    def shift_steps(steps: IntArray) -> IntArray:
        shifted = np.empty_like(steps)
        for zone, series_index in panel.zones.items():
            is_in_zone = np.isin(origins.series_index, series_index)
            shifted[is_in_zone] = add_local_days(
                panel, zone, steps[is_in_zone], offsets[is_in_zone]
            )
        return shifted

    cutoff = shift_steps(origins.cutoff)
    start = shift_steps(origins.start)
    stop = np.maximum(shift_steps(origins.stop), start + 1)
    issue_time = origins.issue_time + (cutoff - origins.cutoff) * panel.step_seconds
    return Origins(origins.series_index, issue_time, cutoff, start, stop)


def _get_default_time(panel: Panel, task: Task) -> pd.Timestamp:
    return max(get_current_time(), panel.get_time(find_confirmed_load_end(panel)) + task.delay)


def _parse_issue_time(issued: str | dt.date, zone: str) -> pd.Timestamp:
    try:
        return parse_local_time(str(issued), zone)
    except ValueError:
        raise SettingError(f"issued={issued} is not a time such as 2024-01-31T10:00.") from None
