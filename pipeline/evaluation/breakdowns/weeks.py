"""Selects the example weeks of a backtest: typical, peak and worst."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pipeline import metrics
from pipeline.evaluation.annotated_steps import DAYS_PER_WEEK
from pipeline.forecasting.local_days import to_date

WEEK_KINDS = ("typical", "peak", "worst")


class Week(NamedTuple):
    series: str
    first_day: int


def select_example_weeks(
    steps: pd.DataFrame, measure: str, horizon_days: int
) -> dict[Week, list[str]]:
    """Return each example week with its `WEEK_KINDS`: median error, highest load, largest error.

    Weeks begin on Mondays, except at the ends of the test period.
    """
    errors = metrics.compute_errors_by(steps, ["series", "first_day"], measure).dropna().unstack()
    if errors.empty:
        return {}
    first_day = int(errors.columns.min())
    last_day = int(errors.columns.max())
    mondays = np.arange(first_day - to_date(first_day).weekday(), last_day + 1, DAYS_PER_WEEK)
    last_start = max(first_day, last_day - max(DAYS_PER_WEEK - horizon_days, 0))
    starts = np.unique(mondays.clip(first_day, last_start))
    weeks = {
        start: errors.reindex(columns=range(start, start + DAYS_PER_WEEK, horizon_days))
        for start in starts
    }
    forecast_counts = pd.concat({start: week.count(axis=1) for start, week in weeks.items()})
    weekly_errors = pd.concat({start: week.mean(axis=1) for start, week in weeks.items()})
    is_mostly_complete = 2 * forecast_counts > forecast_counts.max()
    ranked = weekly_errors[is_mostly_complete].sort_values(kind="stable").index

    scored = metrics.select_scorable_steps(steps)
    peak = scored.iloc[int(scored["actual"].to_numpy().argmax())]
    peak_start = starts[max(np.searchsorted(starts, peak["day"], "right") - 1, 0)]
    selections = ranked[(len(ranked) - 1) // 2], (peak_start, peak["series"]), ranked[-1]
    kinds_by_week: dict[Week, list[str]] = {}
    for kind, (start, series) in zip(WEEK_KINDS, selections, strict=True):
        kinds_by_week.setdefault(Week(series, int(start)), []).append(kind)
    return kinds_by_week


def select_week_steps(steps: pd.DataFrame, week: Week, horizon_days: int) -> pd.DataFrame:
    """Return one row for each step of `week`, from forecasts whose horizons do not overlap."""
    offset = steps["first_day"] - week.first_day
    is_selected = offset.between(0, DAYS_PER_WEEK - 1) & (offset % horizon_days == 0)
    return steps[(steps["series"] == week.series) & is_selected]
