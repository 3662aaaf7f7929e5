"""The headline figures and score tables of the report, which restate the summary."""

from pipeline.evaluation.summary_schema import MODEL, Comparison, RunMetadata, Summary
from pipeline.report import names
from pipeline.report.backtest.day_browser import DayBrowser
from pipeline.report.formatting import (
    capitalize_first,
    format_amount,
    format_count,
    format_date_range,
    format_p_value,
    format_percent,
    format_score,
    format_significance,
    is_defined,
)
from pipeline.report.tables import Cell, KeyFigure, Table
from pipeline.report.verdict import describe_measure, describe_model, format_summary_error

_MAX_LISTED_SERIES = 2000


def build_key_figures(summary: Summary) -> list[KeyFigure]:
    """Return the model's error, its margin over the best baseline, and its 80% coverage."""
    scores = summary.scores[MODEL]
    error = format_summary_error(summary, scores[summary.measure])
    figures = [
        KeyFigure("Average error", error, f"about {format_amount(scores['mae'], summary.unit)}")
    ]
    comparisons = summary.comparisons
    # An intraday task's pretrained baseline covers an even sample, which is representative.
    complete = summary.complete_baselines
    if candidates := [name for name in comparisons if name in complete or name == "pretrained"]:
        best = min(candidates, key=lambda name: comparisons[name].baseline_error)
        result = comparisons[best]
        note = f"{names.BASELINE_NAMES[best]}; {format_significance(result.p_holm)}"
        figures.append(KeyFigure("Against the best alternative", _format_margin(result), note))
    coverage = format_percent(scores["coverage80"], 0)
    note = "the band is the range that should contain the load 80% of the time"
    return [*figures, KeyFigure("Load inside the 80% band", coverage, note)]


def build_comparison_table(summary: Summary) -> Table:
    """Return the error of the model and of each alternative, with the weather that each had."""
    rows = []
    # The model's own rows come first.
    for key in sorted(summary.scores, key=lambda key: key in names.BASELINE_NAMES):
        scores = summary.scores[key]
        margin = Cell("")
        if result := summary.comparisons.get(key):
            margin = Cell(
                _format_margin(result),
                note="" if result.winner == "tie" else format_significance(result.p_holm),
                is_highlighted=result.winner == "rival",
            )
        is_baseline = key in names.BASELINE_NAMES
        rows.append(
            [
                Cell(names.COLUMN_LABELS[key] if is_baseline else names.MODEL_LABEL),
                Cell(names.WEATHER_LABELS[summary.get_weather(key)]),
                Cell(
                    format_summary_error(summary, scores[summary.measure]),
                    note=_describe_coverage(summary, key),
                ),
                margin,
            ]
        )
    header = ["Forecast", "Weather it was given", "Error", "This forecast has…"]
    caption = " ".join(
        f"“{names.COLUMN_LABELS[name]}” {names.BASELINE_DEFINITIONS[name]}."
        for name in summary.comparisons
    )
    return Table("scores", header, rows, (0, 1), caption)


def build_metrics_table(summary: Summary) -> Table:
    """Return every point metric of the model and the baselines, with the p-values."""
    unit = summary.unit
    rows = []
    for key, scores in summary.scores.items():
        result = summary.comparisons.get(key)
        rows.append(
            [
                names.COLUMN_LABELS[key],
                *(format_score(scores[metric], metric, unit) for metric in ("mape", "wape", "mae")),
                format_amount(scores["rmse"], unit),
                format_amount(scores["bias"], unit, "+"),
                format_p_value(result.p_holm) if result else "",
            ]
        )
    header = ["Forecast", "MAPE", "WAPE", "MAE", "RMSE", "Bias", "p-value"]
    caption = (
        "Each p-value is from a Diebold-Mariano test against this forecast, on daily errors, with "
        "Holm's correction. Below 0.05, the page says “unlikely to be chance”."
    )
    return Table("metrics", header, rows, caption=caption)


def describe_test(summary: Summary, metadata: RunMetadata) -> dict[str, str]:
    """Return the model, the metric and the conditions of the backtest, by label."""
    counts = summary.counts
    refit = (
        "Fixed before the test" if metadata.refit == "never" else f"Updated every {metadata.refit}"
    )
    return {
        "Model": describe_model(summary, metadata),
        "Error": describe_measure(summary),
        "Forecasts": f"{format_count(counts.forecasts, 'forecast')}, {summary.task.description}",
        "Test period": format_date_range(summary.period.start, summary.period.end),
        "Scored": f"{counts.scored:,} of {format_count(counts.steps, 'forecast value')}",
        "Weights": refit,
    }


def build_level_table(summary: Summary) -> Table | None:
    """Return the scores at each level of a hierarchy."""
    if not summary.levels:
        return None
    keys = [MODEL, *summary.comparisons]
    rows = [
        [
            names.LEVEL_LABELS[level],
            f"{result.series_count:,}",
            *(format_summary_error(summary, result.scores[key][summary.measure]) for key in keys),
            format_percent(result.scores[MODEL]["coverage80"]),
        ]
        for level, result in summary.levels.items()
    ]
    header = ["Level", "Series", *(names.COLUMN_LABELS[key] for key in keys), "In 80% band"]
    headline_level = names.LEVEL_LABELS[summary.headline_level].lower()
    caption = f"Each level is scored separately. The plots on this page show the {headline_level}."
    return Table("levels", header, rows, caption=caption)


def rank_series(summary: Summary) -> list[str]:
    """Return the scored series: the total, the groups, then the rest, each by decreasing error."""
    aggregates = set(summary.aggregates)

    def build_key(name: str) -> tuple[bool, bool, float]:
        error = summary.series[name][summary.measure]
        return name != summary.total, name not in aggregates, -error if is_defined(error) else 1

    return sorted(names.sort_naturally(summary.series), key=build_key)


def build_series_table(summary: Summary, browser: DayBrowser) -> Table:
    """Return each series' scores, linked to its worst day in the day browser."""
    complete_baselines = summary.complete_baselines
    aggregates = set(summary.aggregates)
    rows = []
    for name in rank_series(summary)[:_MAX_LISTED_SERIES]:
        scores = summary.series[name]
        error = scores[summary.measure]
        level = "total" if name == summary.total else "group" if name in aggregates else ""
        cells = [
            Cell(name, url=browser.get_url(name), note=level if level != name else ""),
            Cell(format_summary_error(summary, error), error),
        ]
        for baseline in summary.comparisons:
            baseline_error = scores[baseline]
            is_comparable = baseline in complete_baselines and None not in (error, baseline_error)
            is_better = is_comparable and baseline_error < error
            text = format_summary_error(summary, baseline_error)
            cells.append(Cell(text, baseline_error, is_highlighted=is_better))
        cells += [
            Cell(format_amount(scores["bias"], summary.unit, "+"), scores["bias"]),
            Cell(format_percent(scores["coverage80"]), scores["coverage80"]),
            Cell(f"{scores['steps']:,}", scores["steps"]),
        ]
        rows.append(cells)
    header = ["Series", *(names.COLUMN_LABELS[key] for key in (MODEL, *summary.comparisons))]
    header += ["Bias", "In 80% band", "Values"]
    order = "sums first, then the largest errors" if aggregates else "largest errors first"
    caption = f"{capitalize_first(order)}; choose a heading to sort."
    if any(cell.is_highlighted for cells in rows for cell in cells):
        caption += " An alternative that beats this forecast is in bold."
    if len(summary.series) > len(rows):
        caption += f" These are the first {len(rows):,} series; metrics.json has all."
    return Table("series-scores", header, rows, caption=caption, is_sortable=True)


def _describe_coverage(summary: Summary, key: str) -> str:
    """Return a note if `scores[key]` covers fewer steps than the model's scores."""
    step_count = summary.scores[key]["steps"]
    total_count = summary.scores[MODEL]["steps"]
    return f"on {step_count:,} of {total_count:,} values" if step_count < total_count else ""


def _format_margin(result: Comparison) -> str:
    if result.winner == "tie":
        return "the same error"
    direction = "less" if result.winner == "model" else "more"
    if not is_defined(result.skill):  # the baseline has no error
        return f"{direction} error"
    return f"{format_percent(abs(result.skill))} {direction} error"
