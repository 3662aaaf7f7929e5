"""Writes the daily page: the forecast with its peak, energy, explanation and warnings."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.evaluation.live_records import DailyForecast
from pipeline.evaluation.series_priority import (
    FEATURED_SERIES_COUNT,
    find_worst_alerts,
    rank_series,
)
from pipeline.forecasting.daily_summary import get_energy_unit
from pipeline.report import formatting
from pipeline.report.charts.svg import build_svg_chart
from pipeline.report.live.alerts import ALERT_LABELS, build_alert_items
from pipeline.report.live.daily_charts import build_daily_charts, is_adjusted
from pipeline.report.live.daily_figures import DayFigures, select_main_day
from pipeline.report.live.explanations import build_explanation_view
from pipeline.report.rendering import write_page
from pipeline.report.tables import Cell, Table
from pipeline.timeseries.quantiles import BANDS

# These limits keep the page's size independent of the number of series and steps.
_MAX_LISTED_SERIES = 200
_MAX_LISTED_STEPS = 200


def write_daily_page(forecast: DailyForecast, path: Path) -> None:
    """Write a self-contained page with charts of the highest-priority series."""
    panel = forecast.panel
    ranked = rank_series(forecast.days, forecast.alerts, forecast.total)
    ranked = list(dict.fromkeys([*ranked, *forecast.steps["series"].unique()]))
    listed = ranked[:_MAX_LISTED_SERIES]
    series_indices = {name: index for index, name in enumerate(panel.names)}
    days: dict[str, list[DayFigures]] = {name: [] for name in listed}
    for row in forecast.days[forecast.days["series"].isin(listed)].to_dict("records"):
        timezone = panel.series[series_indices[row["series"]]].timezone
        figures = DayFigures(row, timezone, panel.unit, get_energy_unit(panel), forecast.threshold)
        days[row["series"]].append(figures)
    flags = {name: ALERT_LABELS[kind] for name, kind in find_worst_alerts(forecast.alerts).items()}
    sections = [
        _build_section(forecast, series_indices[name], days[name], flags.get(name, ""))
        for name in ranked[:FEATURED_SERIES_COUNT]
    ]
    timezone = panel.series[series_indices[ranked[0]]].timezone
    has_one_subject = len(ranked) == 1 or ranked[0] == forecast.total
    write_page(
        "daily.html",
        path,
        subject=ranked[0] if has_one_subject else f"{len(ranked):,} series",
        trial_notice=_describe_trial(forecast),
        alerts=build_alert_items(forecast.alerts),
        sections=sections,
        series_table=_build_series_table(days, flags, len(ranked)),
        adjustment_reasons=forecast.adjustment_reasons,
        attribution=panel.weather.attribution,
        model_id=forecast.model_id,
        created=formatting.format_local_time(forecast.created, timezone),
    )


def _describe_trial(forecast: DailyForecast) -> str:
    changes = [f"{name} {offset:+g}" for name, offset in forecast.scenario.items()]
    if changes:
        return f"What-if: {', '.join(changes)}. This is not the issued forecast."
    return "Dry run. This is not the issued forecast." if forecast.is_dry_run else ""


def _build_section(
    forecast: DailyForecast, series_index: int, days: Sequence[DayFigures], flag: str
) -> dict[str, Any]:
    panel = forecast.panel
    series = panel.series[series_index]
    steps = forecast.steps[forecast.steps["series"] == series.name]
    previous = forecast.previous
    if previous is not None:
        previous = previous[previous["series"] == series.name]
    load_chart, temperature_chart = build_daily_charts(steps, previous, panel, series_index)
    main_day = select_main_day(days)
    date = main_day.date if main_day else steps["time"].iloc[0].tz_convert(series.timezone).date()
    explanation = min(
        (entry for entry in forecast.explanations if entry.series == series.name),
        key=lambda entry: entry.date != date,
        default=None,
    )
    level = "Group" if series.name in forecast.aggregates else ""
    level = "Total" if series.name == forecast.total else level
    return {
        "name": series.name,
        "tags": [tag for tag in (level, flag) if tag and tag.lower() != series.name.lower()],
        "date": formatting.format_weekday_date(date),
        "issued": formatting.format_local_time(steps["issued"].iloc[0], series.timezone),
        "key_figures": main_day.build_key_figures() if main_day else [],
        "is_adjusted": is_adjusted(steps),
        "load_chart": build_svg_chart(load_chart),
        "temperature_chart": temperature_chart and build_svg_chart(temperature_chart),
        "day_table": _build_day_table(days, f"days-{series_index}"),
        "explanation": explanation
        and build_explanation_view(explanation, panel.unit, f"similar-days-{series_index}"),
        "step_table": _build_step_table(steps, series.timezone, f"steps-{series_index}"),
    }


def _build_day_table(days: Sequence[DayFigures], element_id: str) -> Table | None:
    if len(days) < 2:
        return None
    rows: list[list[Cell | str]] = [
        [formatting.format_weekday_date(day.date), *day.build_cells().values()] for day in days
    ]
    header = ["Day", *days[0].build_cells()]
    caption = "The 80% band is under each figure."
    if not days[0].is_whole_day:
        caption += " The first day includes its readings so far."
    return Table(element_id, header, rows, caption=caption)


def _build_step_table(steps: pd.DataFrame, timezone: str, element_id: str) -> Table | None:
    if len(steps) > _MAX_LISTED_STEPS:
        return None
    columns = ["forecast", *["adjusted"] * is_adjusted(steps)]
    rows = [
        [
            f"{row['time'].tz_convert(timezone):%a %H:%M}",
            *(formatting.format_number(row[column]) for column in columns),
            formatting.format_band(*(row[column] for column in BANDS[80])),
        ]
        for row in steps.to_dict("records")
    ]
    return Table(element_id, ["Local time", *map(str.capitalize, columns), "80% band"], rows)


def _build_series_table(
    days: Mapping[str, Sequence[DayFigures]], flags: Mapping[str, str], series_count: int
) -> Table | None:
    main_days = {name: day for name, rows in days.items() if (day := select_main_day(rows))}
    if len(main_days) < 2:
        return None
    rows = [
        [Cell(name, note=flags.get(name, "")), *day.build_cells().values()]
        for name, day in main_days.items()
    ]
    headings = list(next(iter(main_days.values())).build_cells())
    caption = "Series that need attention come first. The 80% band is under each figure."
    if series_count > len(rows):
        caption += f" These are the first {len(rows):,} of {series_count:,}; daily.csv has all."
    return Table("series", ["Series", *headings], rows, (0, 2), caption, is_sortable=True)
