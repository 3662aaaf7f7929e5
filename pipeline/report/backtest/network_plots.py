"""Plots of the network's learning curves, hidden states, gradients and attention."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import TwoSlopeNorm

from pipeline.evaluation.backtest_record import Evaluation
from pipeline.report import palette
from pipeline.report.figures import style
from pipeline.timeseries.arrays import FloatArray
from pipeline.timeseries.time_conversion import HOUR

PLOT_NAMES = ("learning_curves", "hidden_states", "gradient", "attention")
_MAX_LOOKBACK_IN_HOURS = 72  # longer windows are labelled in days
_MAX_MARKED_CURVE_POINTS = 3
_MAX_GRADIENT_TICKS = 6
_LOSS_STYLES = {
    "train_loss": ("Training", palette.BLUE),
    "held_out_loss": ("Validation", palette.ORANGE),
}


def plot_network(evaluation: Evaluation) -> list[style.Plot | None]:
    """Plot the learning curves and each diagnostic that the model provides."""
    plots = [_plot_learning_curves(evaluation.learning_curves)]
    internals = evaluation.network_internals
    if "hours_back" not in internals:
        return plots
    ages = np.asarray(internals["hours_back"], float)
    x_label = "Hours before the cut-off"
    if ages.max() > _MAX_LOOKBACK_IN_HOURS:
        ages = ages / 24
        x_label = "Days before the cut-off"
    step = evaluation.panel.step
    plot_attention = partial(_plot_attention, row_hours=step / HOUR if HOUR % step else 1)
    plotters: dict[str, Callable[..., style.Plot | None]] = {
        "states": _plot_states,
        "gradient": _plot_gradient,
        "attention": plot_attention,
    }
    return plots + [
        plot(internals[key], ages, x_label) for key, plot in plotters.items() if key in internals
    ]


def _plot_learning_curves(curves: pd.DataFrame) -> style.Plot | None:
    if curves.empty:
        return None
    figure, axes = style.create_chart("Learning curves", "Training step", "Loss, on scaled load")
    for column, (label, color) in _LOSS_STYLES.items():
        for index, (_, curve) in enumerate(curves.dropna(subset=column).groupby("member")):
            axes.plot(
                curve["step"],
                curve[column],
                "o-" if len(curve) <= _MAX_MARKED_CURVE_POINTS else "-",
                color=color,
                lw=1.2,
                ms=3,
                label="" if index else label,
            )
    if not axes.lines:
        return None
    style.start_y_axis_at_zero(axes)
    style.add_legend(axes)
    return style.Plot("learning_curves", figure, "A line for each member of the ensemble.")


def _plot_states(states: FloatArray, ages: FloatArray, x_label: str) -> style.Plot:
    figure, axes = style.create_chart(
        "Hidden states along a window",
        x_label,
        "Unit",
        right=style.COLOR_BAR_MARGIN,
        top=style.TITLE_MARGIN,
    )
    limit = max(float(np.abs(states).max()), 1e-9)
    units = np.arange(states.shape[1])
    heat_map = axes.pcolormesh(ages, units, states.T, cmap="RdBu_r", vmin=-limit, vmax=limit)
    _format_age_axis(axes)
    style.add_color_bar(figure, axes, heat_map, "State")
    return style.Plot("hidden_states", figure, "The encoder's units as it reads one window.")


def _plot_gradient(gradient: FloatArray, ages: FloatArray, x_label: str) -> style.Plot | None:
    is_positive = gradient > 0
    if not is_positive.any():
        return None
    figure, axes = style.create_chart(
        "Gradient by distance into the past", x_label, "Gradient size", top=style.TITLE_MARGIN
    )
    line_style = "o-" if len(ages) <= style.MAX_MARKED_POINTS else "-"
    axes.plot(ages, np.where(is_positive, gradient, np.nan), line_style, color=palette.BLUE, ms=3)
    axes.set_yscale("log")
    min_exponent = int(np.floor(np.log10(gradient[is_positive].min())))
    max_exponent = int(np.floor(np.log10(gradient.max()))) + 1
    stride = 1 + (max_exponent - min_exponent) // _MAX_GRADIENT_TICKS
    ticks = [10.0**exponent for exponent in range(max_exponent, min_exponent - 1, -stride)]
    # Plain labels avoid loading matplotlib's formula parser.
    axes.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set_ylim(0.9 * 10.0**min_exponent, 10.0**max_exponent)
    axes.minorticks_off()
    _format_age_axis(axes)
    caption = (
        "The influence of each position on the forecast. A steep fall is a vanishing gradient; "
        "for a bidirectional network it may rise again at the far end."
    )
    return style.Plot("gradient", figure, caption)


def _plot_attention(
    weights: FloatArray, ages: FloatArray, x_label: str, row_hours: float
) -> style.Plot:
    """Plot `[horizon row, position]` weights as multiples of the uniform weight."""
    figure, axes = style.create_chart(
        "Attention",
        x_label,
        "Hours after the cut-off",
        right=style.COLOR_BAR_MARGIN,
        top=style.TITLE_MARGIN,
    )
    ratios = weights * len(ages)
    # The scale reaches at least 2, so that nearly uniform weights look uniform.
    norm = TwoSlopeNorm(1, 0, max(float(ratios.max()), 2))
    lead_hours = row_hours * (np.arange(len(weights)) + 0.5)
    heat_map = axes.pcolormesh(ages, lead_hours, ratios, cmap="RdBu_r", norm=norm)
    _format_age_axis(axes)
    style.add_color_bar(figure, axes, heat_map, "Weight / uniform weight")
    caption = (
        "The first member's mean weight on each past day, over a sample of test forecasts. "
        "White is an equal share, red is more and blue is less."
    )
    return style.Plot("attention", figure, caption)


def _format_age_axis(axes: Axes) -> None:
    """Put the oldest position on the left."""
    axes.xaxis.set_inverted(True)
    axes.locator_params(axis="x", nbins=7, steps=[1, 2, 5, 10])
