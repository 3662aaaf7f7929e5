"""Plots of the load's response to temperature, and of the importance of the model's inputs."""

import numpy as np
import pandas as pd

from pipeline.evaluation.breakdowns import temperature_response
from pipeline.report import formatting, palette
from pipeline.report.backtest.context import ReportContext
from pipeline.report.figures import style
from pipeline.timeseries.panel import TEMPERATURE

PLOT_NAMES = ("temperature_response", "importance")
_MIN_DAY_COUNT = 7
_MAX_SCATTER_POINTS = 3000
_MAX_IMPORTANCE_BARS = 14
_DAY_TYPES = {False: ("Working days", palette.BLUE), True: ("Days off", palette.ORANGE)}


def plot_temperature_response(context: ReportContext) -> style.Plot | None:
    """Plot daily mean load against daily mean temperature, for working days and days off."""
    if TEMPERATURE not in context.whole_day_points:
        return None
    normalize = context.has_multiple_series
    days = temperature_response.compute_daily_means(context.whole_day_points, normalize)
    if len(days) < _MIN_DAY_COUNT or days[TEMPERATURE].nunique() < 2:
        return None
    y_label = formatting.format_axis_label("Mean load", "% of mean" if normalize else context.unit)
    figure, axes = style.create_chart(
        "Load against temperature", "Mean temperature of the day (°C)", y_label
    )
    curves = temperature_response.compute_response_curves(days)
    sample = days.sample(min(len(days), _MAX_SCATTER_POINTS), random_state=0)
    for is_day_off, (label, color) in _DAY_TYPES.items():
        points = sample[sample["is_day_off"] == is_day_off]
        axes.plot(points[TEMPERATURE], points["actual"], "o", ms=3, mew=0, alpha=0.45, color=color)
        curve = curves[curves["is_day_off"] == is_day_off]
        axes.plot(curve[TEMPERATURE], curve["forecast"], color=color, lw=1.8, label=label)
    style.add_legend(axes)
    caption = "Each dot is a day's actual load. The lines are the mean forecast for such days."
    return style.Plot("temperature_response", figure, caption, shows_weather=True)


def plot_importance(context: ReportContext) -> style.Plot | None:
    """Plot the rise in error when each group of inputs is taken from other days."""
    importance = pd.Series(context.summary.importance, dtype=float)
    importance = importance[np.isfinite(importance)].nlargest(_MAX_IMPORTANCE_BARS)
    if not importance.any():
        return None
    figure = style.create_bar_chart(
        "Error with an input from other days",
        "Rise in MAE (%)",
        [name.replace("_", " ") for name in importance.index],
        {"": (importance.to_numpy(), palette.BLUE)},
    )
    caption = "The longer the bar, the more the model relies on that group of inputs."
    return style.Plot("importance", figure, caption)
