"""Writes `report.html`, and its plots as PNG files."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from pipeline.evaluation.backtest_record import Evaluation
from pipeline.evaluation.summary_schema import MODEL, RunMetadata, Summary
from pipeline.report import names
from pipeline.report.backtest import (
    daily_bands,
    daily_errors,
    drivers,
    error_breakdown,
    intervals,
    network_plots,
    peaks,
    provenance,
    score_tables,
    updates,
    weeks,
)
from pipeline.report.backtest.context import ReportContext
from pipeline.report.backtest.day_browser import build_day_browser
from pipeline.report.figures.rendered_plot import RenderedPlot
from pipeline.report.figures.style import Plot
from pipeline.report.package_files import find_package_file
from pipeline.report.rendering import write_page
from pipeline.report.verdict import build_findings
from pipeline.settings.parsing import flatten_settings

_PLOT_MODULES = (
    weeks,
    updates,
    error_breakdown,
    daily_errors,
    peaks,
    intervals,
    drivers,
    network_plots,
)
PLOT_FILES = tuple(f"plots/{name}.png" for module in _PLOT_MODULES for name in module.PLOT_NAMES)


def write_report(
    evaluation: Evaluation, metrics: Mapping[str, Any], output_directory: Path
) -> None:
    """Write `report.html`, and those of `PLOT_FILES` that apply to the backtest.

    `metrics` is the result of `summarize_backtest(evaluation)`.
    """
    summary = msgspec.convert(metrics, Summary)
    metadata = msgspec.convert(metrics, RunMetadata)
    context = ReportContext(evaluation, summary)
    panel = evaluation.panel
    plot_directory = output_directory / "plots"
    plot_directory.mkdir(parents=True, exist_ok=True)
    has_scores = summary.scores[MODEL]["steps"] > 0
    write_page(
        "report.html",
        output_directory / "report.html",
        summary=summary,
        subject=names.describe_subject(summary),
        findings=build_findings(summary),
        test_conditions=score_tables.describe_test(summary, metadata),
        results=_build_results(context, plot_directory) if has_scores else None,
        split_table=provenance.build_split_table(evaluation),
        run_description=provenance.describe_run(panel, metadata),
        read_summary=panel.read_summary,
        repairs_table=provenance.build_repairs_table(panel),
        network_plots=_save_plots(network_plots.plot_network(evaluation), summary, plot_directory),
        settings=flatten_settings(metadata.settings),
        metadata=metadata,
    )


def _build_results(context: ReportContext, plot_directory: Path) -> dict[str, Any]:
    """Return the template values of the sections that need a scored step."""

    def save_plots(*plots: Plot | None) -> list[RenderedPlot]:
        return _save_plots(plots, summary, plot_directory)

    summary = context.summary
    intraday = summary.intraday
    browser = build_day_browser(context, score_tables.rank_series(summary))
    peak_table, peak_plots = peaks.build_peak_section(context)
    lead_time_plot = error_breakdown.plot_lead_time_error(context)
    has_multiple_series = summary.counts.series > 1
    plotly_path = find_package_file("plotly", "package_data/plotly.min.js")
    return {
        "key_figures": score_tables.build_key_figures(summary),
        "comparison_table": score_tables.build_comparison_table(summary),
        "metrics_table": score_tables.build_metrics_table(summary),
        "level_table": score_tables.build_level_table(summary),
        "series_table": has_multiple_series and score_tables.build_series_table(summary, browser),
        "lead_time_table": intraday and updates.build_lead_time_table(summary, intraday),
        "update_plots": intraday
        and save_plots(lead_time_plot, updates.plot_delivery_hour_errors(context)),
        "week_plots": save_plots(*weeks.plot_example_weeks(context)),
        "browser": browser,
        "plotly_script": plotly_path.read_text(encoding="utf-8"),
        "error_plots": save_plots(
            None if intraday else lead_time_plot,
            *error_breakdown.plot_error_breakdowns(context),
            daily_errors.plot_error_calendar(context),
        ),
        "worst_days_table": daily_errors.build_worst_days_table(context, browser),
        "peak_table": peak_table,
        "peak_plots": save_plots(*peak_plots),
        "daily_band_table": daily_bands.build_daily_band_table(summary),
        "exceedance_table": daily_bands.build_exceedance_table(context),
        "band_table": intervals.build_band_table(summary),
        "band_plots": save_plots(*intervals.plot_intervals(context)),
        "driver_plots": save_plots(
            drivers.plot_temperature_response(context), drivers.plot_importance(context)
        ),
    }


def _save_plots(
    plots: Iterable[Plot | None], summary: Summary, plot_directory: Path
) -> list[RenderedPlot]:
    rendered = [RenderedPlot.from_plot(plot, summary.weather_attribution) for plot in plots if plot]
    for plot in rendered:
        (plot_directory / f"{plot.name}.png").write_bytes(plot.png)
    return rendered
