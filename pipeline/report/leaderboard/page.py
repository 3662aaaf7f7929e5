"""Writes `leaderboard.html`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pipeline.evaluation.ranking import ComparisonGroup, Entry
from pipeline.metrics import SIGNIFICANCE_LEVEL
from pipeline.report import formatting, names
from pipeline.report.figures.rendered_plot import RenderedPlot
from pipeline.report.leaderboard.plots import plot_group
from pipeline.report.leaderboard.verdict import build_group_verdict, format_group_error
from pipeline.report.rendering import write_page
from pipeline.report.tables import Cell, Table


def write_leaderboard(
    groups: Sequence[ComparisonGroup], failures: Mapping[str, str], path: Path, link_base: Path
) -> None:
    """Write the page to `path`, with links relative to its final directory `link_base`."""
    sections = [
        {
            "title": _format_title(group),
            "task": formatting.capitalize_first(group.summary.task.description),
            "fingerprint": group.entries[0].runs[0].metadata.fingerprint,
            "verdict": build_group_verdict(group),
            "table": _build_table(group, f"standings-{number}", link_base),
            "plots": [RenderedPlot.from_plot(plot, {}) for plot in plot_group(group)],
            "attribution": {
                text: url
                for entry in group.entries
                for text, url in entry.runs[0].summary.weather_attribution.items()
            },
        }
        for number, group in enumerate(groups, 1)
    ]
    failure_table = Table("failures", ["Job", "Why it failed"], sorted(failures.items()), (0, 1))
    write_page("leaderboard.html", path, sections=sections, failures=failure_table)


def _format_title(group: ComparisonGroup) -> str:
    summary = group.summary
    period = formatting.format_date_range(summary.period.start, summary.period.end)
    return f"{names.describe_subject(summary)}, {period}"


def _build_table(group: ComparisonGroup, element_id: str, link_base: Path) -> Table:
    records = group.standings.to_dict("records")
    rows = [
        _build_row(group, entry, record, link_base)
        for entry, record in zip(group.entries, records, strict=True)
    ]
    header = ["#", "Model", "Error", "Report", "Gap to the leader"]
    header += [f"Better than {names.COLUMN_LABELS[name].lower()}" for name in group.baseline_errors]
    header += ["In 80% band", "Weather it was given", "Parameters", "Training time"]
    caption = f"The error is {group.summary.measure.upper()}"
    if any(len(entry.runs) > 1 for entry in group.run_entries):
        caption += ": the mean over seeds, ± their standard deviation"
    caption += (
        ". “Could be chance” means p ≥ 0.05 in a Diebold-Mariano test on daily errors, corrected "
        "for the number of comparisons."
    )
    text_columns = (1, 3, 4, len(header) - 3)
    return Table(element_id, header, rows, text_columns, caption, is_sortable=True)


def _build_row(
    group: ComparisonGroup, entry: Entry, record: Mapping[Any, Any], link_base: Path
) -> list[Cell]:
    error = format_group_error(group, record["error"])
    if not entry.baseline and len(entry.runs) > 1:
        error += f" ± {formatting.format_number(record['error_sd'], digits=2)}"
    gap = formatting.format_significance(record["p_holm"]) if record["rank"] > 1 else ""
    cells = [
        Cell(str(record["rank"]), record["rank"]),
        Cell(entry.label, note="baseline" if entry.baseline else ""),
        Cell(error, record["error"]),
        Cell("", links=() if entry.baseline else _build_report_links(entry, link_base)),
        Cell(gap, record["p_holm"]),
        *(_build_skill_cell(record, baseline) for baseline in group.baseline_errors),
        Cell(formatting.format_percent(record["coverage80"]), record["coverage80"]),
        Cell(names.WEATHER_LABELS[entry.weather]),
    ]
    if entry.baseline:
        return [*cells, Cell(formatting.MISSING), Cell(formatting.MISSING)]
    return [
        *cells,
        Cell(f"{record['parameters']:,.0f}", record["parameters"]),
        Cell(f"{record['fit_seconds']:,.1f} s", record["fit_seconds"]),
    ]


def _build_skill_cell(record: Mapping[Any, Any], baseline: str) -> Cell:
    skill = record[f"skill_{baseline}"]
    p_value = record[f"p_holm_{baseline}"]
    is_uncertain = formatting.is_defined(skill) and not p_value < SIGNIFICANCE_LEVEL
    return Cell(
        formatting.format_percent(skill, sign="+"),
        skill,
        note=formatting.format_significance(p_value) if is_uncertain else "",
        is_highlighted=skill < 0,
    )


def _build_report_links(entry: Entry, link_base: Path) -> list[tuple[str, str]]:
    return [
        (
            f"Seed {run.metadata.seed}" if len(entry.runs) > 1 else "Open",
            _build_url(path, link_base),
        )
        for run in entry.runs
        if (path := run.directory / "report.html").exists()
    ]


def _build_url(path: Path, link_base: Path) -> str:
    try:
        relative_path = Path(os.path.relpath(path.resolve(), link_base.resolve()))
    except ValueError:  # on another drive
        return path.resolve().as_uri()
    return quote(os.fsencode(relative_path.as_posix()))
