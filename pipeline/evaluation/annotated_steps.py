"""Local-time, calendar and temperature columns for the rows of a backtest."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pipeline.forecasting.local_times import convert_to_local_seconds
from pipeline.timeseries import calendars
from pipeline.timeseries.arrays import FloatArray, IntArray, gather_values
from pipeline.timeseries.panel import TEMPERATURE, Panel
from pipeline.timeseries.time_conversion import DAY_SECONDS, to_epoch_seconds

if TYPE_CHECKING:
    from pipeline.evaluation.backtest_record import Evaluation

DAYS_PER_WEEK = 7
_EPOCH_WEEKDAY = 3  # 1970-01-01 was a Thursday


def annotate_steps(evaluation: Evaluation) -> pd.DataFrame:
    """Return the backtest's rows with a categorical `series` and these additional columns.

    - `series_index`, `step_index`: the row's indices in the panel
    - `local_seconds`, `day`: its local time in seconds and local date in days, both since 1970
    - `first_day`: the `day` of the first step of its forecast
    """
    panel = evaluation.panel
    steps = evaluation.steps.reset_index(drop=True)
    series = pd.Categorical(steps["series"], panel.names)
    series_index = series.codes.astype(np.int64)
    step_index = panel.floor_to_step(pd.DatetimeIndex(steps["time"]))
    local_seconds = compute_local_seconds(panel, series_index, step_index)
    day = local_seconds // DAY_SECONDS
    issue_time = to_epoch_seconds(pd.DatetimeIndex(steps["issued"]))
    return steps.assign(
        series=series,
        series_index=series_index,
        step_index=step_index,
        local_seconds=local_seconds,
        day=day,
        first_day=find_first_days(series_index, issue_time, day),
    )


def find_first_days(series_index: IntArray, issue_time: IntArray, day: IntArray) -> IntArray:
    """Return the first delivery day of each row's forecast, for rows in backtest order."""
    has_changed = (np.diff(series_index) != 0) | (np.diff(issue_time) != 0)
    is_first_row = np.r_[True, has_changed][: len(day)]
    first_day: IntArray = day[is_first_row][np.cumsum(is_first_row) - 1]
    return first_day


def compute_local_seconds(panel: Panel, series_index: IntArray, step_index: IntArray) -> IntArray:
    """Return the local time of each step in its series' time zone, in seconds since 1970."""
    return convert_to_local_seconds(panel, series_index, panel.get_epoch_seconds(step_index))


def add_conditions(steps: pd.DataFrame, panel: Panel) -> pd.DataFrame:
    """Add `holiday` (a name or null), `is_day_off` and, if available, `temperature` to rows."""
    series_index = steps["series_index"].to_numpy()
    day = steps["day"].to_numpy()
    first_day = int(day.min())
    day_count = int(np.ptp(day)) + 1
    series_calendars = [
        calendars.build_calendar(series.country, series.special_days, first_day, day_count)
        for series in panel.series
    ]
    codes, names = pd.factorize(np.concatenate([entry.name for entry in series_calendars]))
    flat_index = series_index * day_count + day - first_day
    holiday = pd.Categorical.from_codes(codes[flat_index], pd.Index(names))
    steps = steps.assign(
        holiday=holiday.set_categories(pd.Index([name for name in names if name])),
        is_day_off=np.concatenate([entry.is_day_off for entry in series_calendars])[flat_index],
    )
    temperature = gather_temperature(panel, series_index, steps["step_index"].to_numpy())
    return steps if temperature is None else steps.assign(**{TEMPERATURE: temperature})


def gather_temperature(
    panel: Panel, series_index: IntArray, step_index: IntArray
) -> FloatArray | None:
    """Return the temperature at each series and step, or None if all values are missing."""
    temperature = {**panel.past_covariates, **panel.known_covariates}.get(TEMPERATURE)
    if temperature is None:
        return None
    values = gather_values(temperature, series_index, step_index[:, None])[:, 0]
    return values if np.isfinite(values).any() else None


def get_valid_actuals(steps: pd.DataFrame) -> FloatArray:
    """Return the `actual` column with NaN for faults, which would distort a plot's scale."""
    actual = steps["actual"].mask(steps["fault"]) if "fault" in steps else steps["actual"]
    return actual.to_numpy(float)


def get_weekday(day: IntArray) -> IntArray:
    """Return the weekday of days since 1970, with 0 for Monday."""
    return (day + _EPOCH_WEEKDAY) % DAYS_PER_WEEK
