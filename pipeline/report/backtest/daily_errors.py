"""The error of each day: a calendar heat map, and a table of the worst days."""

import calendar
import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pipeline import metrics
from pipeline.evaluation.annotated_steps import DAYS_PER_WEEK, get_weekday
from pipeline.evaluation.breakdowns.errors import find_worst_days
from pipeline.forecasting.local_days import to_date
from pipeline.report import formatting, names
from pipeline.report.backtest.context import ReportContext
from pipeline.report.backtest.day_browser import DayBrowser
from pipeline.report.figures import style
from pipeline.report.tables import Cell, Table

PLOT_NAMES = ("error_calendar",)
_WORST_DAY_COUNT = 10
_MIN_CALENDAR_DAYS = 14
_MAX_NARROW_WEEKS = 20
_MAX_WEEK_TICKS = 5
_MAX_MONTH_TICKS = 13
# The color scale ends at this quantile, so that one outlier does not compress the other days.
_COLOR_SCALE_QUANTILE = 0.98


def plot_error_calendar(context: ReportContext) -> style.Plot | None:
    """Plot each day's error, with a column for each week and a row for each weekday."""
    errors = metrics.compute_errors_by(context.whole_day_points, "day", context.slice_metric)
    errors = errors.dropna()
    if len(errors) < _MIN_CALENDAR_DAYS:
        return None
    day = errors.index.to_numpy()
    first_monday = int(day[0] - get_weekday(day[0]))
    week_index = (day - first_monday) // DAYS_PER_WEEK
    grid = np.full((DAYS_PER_WEEK, week_index[-1] + 1), np.nan)
    grid[get_weekday(day), week_index] = errors
    week_count = grid.shape[1]
    is_wide = week_count > _MAX_NARROW_WEEKS
    figure, axes = style.create_chart(
        "Error of each day",
        width=style.WIDE_WIDTH if is_wide else style.NARROW_WIDTH,
        height=2.1 if is_wide else style.HEIGHT,
        left=0.5,
        right=style.COLOR_BAR_MARGIN,
        top=style.TITLE_MARGIN,
    )
    max_error = max(float(errors.quantile(_COLOR_SCALE_QUANTILE)), 1e-6)
    heat_map = axes.pcolormesh(
        grid, cmap="YlOrBr", vmin=0, vmax=max_error, edgecolors="white", lw=0.6
    )
    axes.set_yticks(np.arange(DAYS_PER_WEEK) + 0.5, calendar.day_abbr[:])
    axes.invert_yaxis()
    axes.grid(False)
    mondays = pd.date_range(to_date(first_monday), periods=week_count, freq="7D")
    (_set_month_ticks if is_wide else _set_week_ticks)(axes, mondays)
    style.add_color_bar(figure, axes, heat_map, context.slice_metric_label)
    scope = ", over all series" if context.has_multiple_series else ""
    caption = (
        f"A column for each week{scope}. "
        f"The darkest shade is {context.format_slice_error(max_error)} or more."
    )
    return style.Plot("error_calendar", figure, caption)


def _set_week_ticks(axes: Axes, mondays: pd.DatetimeIndex) -> None:
    week_index = np.arange(0, len(mondays), math.ceil(len(mondays) / _MAX_WEEK_TICKS))
    axes.set_xticks(week_index + 0.5, [f"{date.day} {date:%b}" for date in mondays[week_index]])


def _set_month_ticks(axes: Axes, mondays: pd.DatetimeIndex) -> None:
    months = pd.date_range(mondays[0], mondays[-1], freq="MS")
    months = months[:: math.ceil(len(months) / _MAX_MONTH_TICKS)]
    is_new_year = np.diff(months.year, prepend=0) != 0
    labels = np.where(is_new_year, months.strftime("%b %Y"), months.strftime("%b"))
    axes.set_xticks((months - mondays[0]).days // DAYS_PER_WEEK + 0.5, labels)


def build_worst_days_table(context: ReportContext, browser: DayBrowser) -> Table:
    """Return the days with the largest error, linked to the day browser."""
    baselines = list(context.summary.comparisons)
    days = find_worst_days(
        context.whole_day_points, baselines, context.slice_metric, _WORST_DAY_COUNT
    )
    has_temperature = "min_temperature" in days
    rows = []
    for record in days.reset_index().to_dict("records"):
        date = formatting.format_weekday_date(to_date(record["day"]))
        cells: list[Cell | str] = [Cell(date, url=browser.get_url(record["series"], record["day"]))]
        if context.has_multiple_series:
            cells.append(record["series"])
        day_type = "Weekend" if record["is_day_off"] else "Working day"
        cells.append(day_type if pd.isna(record["holiday"]) else record["holiday"])
        if has_temperature:
            extremes = record["min_temperature"], record["max_temperature"]
            cells.append(formatting.format_temperature_range(*extremes))
        cells.append(context.format_slice_error(record["forecast"]))
        cells.append(formatting.format_amount(record["bias"], context.unit, "+"))
        rows.append(cells + [context.format_slice_error(record[name]) for name in baselines])
    text_header = ["Day", *["Series"] * context.has_multiple_series, "Type of day"]
    header = [*text_header, *["Temperature"] * has_temperature, "Error", "Bias"]
    header += [names.COLUMN_LABELS[name] for name in baselines]
    caption = "A positive bias means that the forecast was too high. Choose a day to open it."
    return Table("worst-days", header, rows, range(len(text_header)), caption)
