"""The tables of the status page."""

from collections.abc import Sequence

from pipeline.evaluation.live_records import RunStatus
from pipeline.report.formatting import (
    format_count,
    format_local_time,
    format_percent,
    format_weekday_date,
    is_defined,
)
from pipeline.report.live.status_verdict import format_status_error
from pipeline.report.tables import Cell, Table

_MAX_ROWS = 200
STATE_LABELS = {"issued": "Issued", "degraded": "Degraded", "missed": "Missed"}


def build_accuracy_table(status: RunStatus) -> Table:
    """Return the recent and the overall live scores above the backtest's."""
    periods = {
        f"Live, last {format_count(status.recent_days, 'day')}": status.recent,
        "Live, all": status.live,
        "Backtest": status.backtest,
    }
    rows = [
        [
            label,
            format_status_error(status, scores.error),
            format_percent(scores.coverage80),
            f"{scores.steps:,}",
        ]
        for label, scores in periods.items()
    ]
    header = ["Forecasts", "Error", "In 80% band", "Values"]
    caption = f"Every error on this page is {status.measure.upper()}, as in the backtest."
    return Table("accuracy", header, rows, caption=caption)


def build_incident_table(status: RunStatus) -> Table | None:
    """Return the missed and the degraded days, newest first."""
    rows = [
        [
            format_weekday_date(day.date),
            STATE_LABELS[day.state],
            day.detail,
            format_status_error(status, day.error),
        ]
        for day in reversed(status.days)
        if day.state != "issued"
    ]
    return _build_limited_table("incidents", ["Day", "Forecast", "Cause", "Error"], rows, 3)


def build_series_table(status: RunStatus) -> Table | None:
    """Return each series' scores: drifted series first, then by decreasing live error."""
    if len(status.series) < 2:
        return None
    ranked = sorted(
        status.series,
        key=lambda series: (
            not series.has_drifted,
            -series.live.error if is_defined(series.live.error) else 1,
        ),
    )
    rows = [
        [
            Cell(series.name, note="Drift" if series.has_drifted else ""),
            Cell(
                format_status_error(status, series.live.error),
                series.live.error,
                is_highlighted=series.has_drifted,
            ),
            Cell(format_status_error(status, series.backtest.error), series.backtest.error),
            Cell(format_percent(series.live.coverage80), series.live.coverage80),
        ]
        for series in ranked
    ]
    header = ["Series", "Live error", "Backtest error", "Live, in 80% band"]
    return _build_limited_table("series", header, rows, 1, is_sortable=True)


def build_adjustment_table(status: RunStatus) -> Table | None:
    """Return each adjustment's error beside the unadjusted forecast's, newest first."""
    rows = []
    for adjustment in sorted(status.adjustments, key=lambda entry: entry.date, reverse=True):
        adjusted = adjustment.adjusted_error
        unadjusted = adjustment.unadjusted_error
        is_worse = is_defined(adjusted) and is_defined(unadjusted) and adjusted > unadjusted
        series = adjustment.series if len(status.series) > 1 else ""
        rows.append(
            [
                Cell(format_weekday_date(adjustment.date), note=series),
                Cell(adjustment.reason),
                Cell(
                    format_status_error(status, adjusted),
                    note="worse" if is_worse else "",
                    is_highlighted=is_worse,
                ),
                Cell(format_status_error(status, unadjusted)),
            ]
        )
    header = ["Day", "Reason", "Error, adjusted", "Error, unadjusted"]
    return _build_limited_table("adjustments", header, rows, 2)


def build_freshness_table(status: RunStatus) -> Table | None:
    """Return the time of the newest value of each input."""
    rows = [
        [
            Cell(entry.name),
            Cell(format_local_time(entry.latest, status.timezone)),
            Cell("Stale" if entry.is_stale else "Current", is_highlighted=entry.is_stale),
        ]
        for entry in status.freshness
    ]
    return _build_limited_table("freshness", ["Input", "Data until", "State"], rows, 3)


def build_version_table(status: RunStatus) -> Table | None:
    """Return the model versions, newest first."""
    rows = [
        [
            Cell(version.model_id, note="in use" if version.is_active else ""),
            Cell(version.source),
            Cell(format_local_time(version.trained_until, status.timezone)),
        ]
        for version in reversed(status.versions)
    ]
    return _build_limited_table("versions", ["Model", "Made by", "Data until"], rows, 3)


def _build_limited_table(
    element_id: str,
    header: list[str],
    rows: Sequence[Sequence[Cell | str]],
    text_column_count: int,
    is_sortable: bool = False,
) -> Table | None:
    """Return a table of the first `_MAX_ROWS` rows, or None if there are no rows."""
    if not rows:
        return None
    caption = f"These are the first {_MAX_ROWS} of {len(rows):,}; status.json has all."
    return Table(
        element_id,
        header,
        rows[:_MAX_ROWS],
        range(text_column_count),
        caption if len(rows) > _MAX_ROWS else "",
        is_sortable,
    )
