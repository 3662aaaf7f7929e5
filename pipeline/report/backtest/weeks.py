"""Plots of forecast against actual in the typical week, the peak week and the worst week."""

import pandas as pd

from pipeline import metrics
from pipeline.evaluation.annotated_steps import get_valid_actuals
from pipeline.evaluation.breakdowns.weeks import WEEK_KINDS, select_example_weeks, select_week_steps
from pipeline.forecasting.local_days import to_date
from pipeline.report import formatting, names
from pipeline.report.backtest.context import ReportContext
from pipeline.report.charts import load_charts
from pipeline.report.charts.chart import Chart
from pipeline.report.charts.time_axis import build_time_axis
from pipeline.report.figures import style
from pipeline.report.figures.line_charts import plot_chart_with_strip
from pipeline.timeseries.panel import TEMPERATURE

PLOT_NAMES = tuple(f"week_{kind}" for kind in WEEK_KINDS)
_MAX_TITLE_NAME_WIDTH = 30


def format_week_title(kinds: list[str], steps: pd.DataFrame, include_series: bool) -> str:
    """Return a title such as "Peak and worst week: 13 Jan 2014 to 19 Jan 2014"."""
    dates = formatting.format_date_range(*map(to_date, steps["day"].iloc[[0, -1]]))
    subject = "Test period" if len(kinds) == len(WEEK_KINDS) else f"{' and '.join(kinds)} week"
    series = names.truncate_name(steps["series"].iloc[0], _MAX_TITLE_NAME_WIDTH)
    prefix = f"{series}, " if include_series else ""
    return f"{formatting.capitalize_first(subject)}: {prefix}{dates}"


def plot_example_weeks(context: ReportContext) -> list[style.Plot]:
    """Plot each example week once, under the name of its first kind."""
    horizon_days = context.summary.whole_day_horizon
    weeks = select_example_weeks(context.whole_day_points, context.slice_metric, horizon_days)
    return [
        _plot_week(context, steps, kinds)
        for week, kinds in weeks.items()
        if len(steps := select_week_steps(context.whole_day_steps, week, horizon_days))
    ]


def _plot_week(context: ReportContext, steps: pd.DataFrame, kinds: list[str]) -> style.Plot:
    panel = context.evaluation.panel
    forecast = load_charts.build_forecast_line(steps, panel.step)
    chart = Chart(
        title=format_week_title(kinds, steps, context.summary.counts.series > 1),
        x_label=f"Local time ({panel.series[steps['series_index'].iloc[0]].timezone})",
        y_label=formatting.format_axis_label("Load", panel.unit),
        x_axis=build_time_axis(steps["time"], steps["local_seconds"].to_numpy(), panel.step),
        lines=[forecast, load_charts.build_actual_line(forecast.x, get_valid_actuals(steps))],
        bands=load_charts.build_bands(steps, panel.step),
    )
    strip = None
    if TEMPERATURE in steps and steps[TEMPERATURE].notna().any():
        temperature = steps[TEMPERATURE].to_numpy()
        strip = load_charts.build_temperature_chart(chart, forecast.x, temperature)

    scores = metrics.accuracy(steps).iloc[0]
    coverage = formatting.format_percent(scores["coverage80"], 0)
    caption = (
        f"The error was {context.format_slice_error(scores[context.slice_metric])}, and "
        f"the load was inside the 80% band {coverage} of the time."
    )
    if holidays := list(steps["holiday"].dropna().unique()):
        caption += f" Includes {', '.join(holidays)}."
    figure = plot_chart_with_strip(chart, strip)
    return style.Plot(f"week_{kinds[0]}", figure, caption, shows_weather=strip is not None)
