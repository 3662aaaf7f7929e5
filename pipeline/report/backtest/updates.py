"""How the error of an intraday forecast falls as delivery comes nearer."""

from pipeline.evaluation.breakdowns.errors import compute_delivery_hour_errors
from pipeline.evaluation.summary_schema import MODEL, IntradayScores, Summary
from pipeline.report import formatting, names
from pipeline.report.backtest.context import ReportContext
from pipeline.report.backtest.dimensions import LEAD_TIME_LABEL
from pipeline.report.figures import style
from pipeline.report.tables import Table

PLOT_NAMES = ("error_by_delivery_hour",)
_TABULATED_LEAD_HOURS = (1, 3, 6, 12, 24, 36)
_PLOTTED_DELIVERY_HOURS = (3, 8, 13, 18)


def build_lead_time_table(summary: Summary, intraday: IntradayScores) -> Table | None:
    """Return the error of the model and each baseline at a few lead times."""
    keys = [MODEL, *summary.comparisons]
    rows = [
        [
            formatting.format_count(lead_hours, "hour"),
            *(formatting.format_score(errors[key], summary.measure, summary.unit) for key in keys),
        ]
        for lead_hours in _TABULATED_LEAD_HOURS
        if (errors := intraday.by_lead_hours.get(str(lead_hours)))
    ]
    header = ["Lead time", *(names.COLUMN_LABELS[key] for key in keys)]
    caption = "The lead time runs from the issue time to the end of the forecast step."
    return Table("lead-times", header, rows, caption=caption) if rows else None


def plot_delivery_hour_errors(context: ReportContext) -> style.Plot | None:
    """Plot the error of successive forecasts for a few fixed local hours."""
    step = context.evaluation.panel.step
    errors = compute_delivery_hour_errors(
        context.scored_steps, _PLOTTED_DELIVERY_HOURS, context.slice_metric, step
    )
    if len(errors) < 2:
        return None
    figure, axes = style.create_chart(
        "Error as delivery comes nearer", LEAD_TIME_LABEL, context.slice_metric_label
    )
    for hour, hour_errors in errors.items():
        axes.plot(hour_errors.dropna(), "o-", lw=1.4, ms=2, label=f"{hour:02}:00")
    axes.invert_xaxis()
    style.start_y_axis_at_zero(axes)
    style.add_legend(axes)
    caption = "Each line follows one delivery hour, from its first forecast to its last."
    return style.Plot("error_by_delivery_hour", figure, caption)
