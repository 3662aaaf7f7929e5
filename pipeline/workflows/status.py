"""Compares a run's live forecasts with its backtest, and writes the status page."""

import datetime as dt
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from pipeline.errors import ModelError
from pipeline.evaluation import drift, live_scores
from pipeline.evaluation.live_records import (
    Accuracy,
    Alert,
    InputFreshness,
    ModelVersion,
    RunStatus,
    SeriesStatus,
)
from pipeline.forecasting import issue_schedule, ledger, live_ledger
from pipeline.forecasting.input_validation import MAX_LOAD_DELAY
from pipeline.forecasting.model import Model
from pipeline.ingest.faults.at_cutoff import find_confirmed_load_end
from pipeline.storage import atomic_files, forecast_archive, model_store
from pipeline.timeseries.panel import Panel
from pipeline.timeseries.time_conversion import DAY, HOUR
from pipeline.workflows.update import count_training_versions

STATUS_PAGE = "status.html"
_STATUS_FILE = "status.json"
_GRACE_PERIOD = HOUR  # after an issue time, before its forecast counts as missed


class _BacktestMetrics(msgspec.Struct):
    """The part of metrics.json that the status uses."""

    measure: str
    unit: str
    scores: dict[str, dict[str, Any]]
    series: dict[str, dict[str, Any]]
    weather_attribution: dict[str, str] = {}


def compute_status(run_directory: Path, model: Model, panel: Panel | None = None) -> RunStatus:
    """Return the status of a run. The readings of `panel` are scored too, but not saved."""
    metrics = _read_metrics(run_directory)
    total = model.settings.data.total
    total = total if total in metrics.series else None
    only_series = model.series[0].name if len(model.series) == 1 else None
    backtest_scores = metrics.series[total] if total else metrics.scores["model"]
    status = RunStatus(
        name=total or only_series or run_directory.resolve().name,
        created=issue_schedule.get_current_time().to_pydatetime(),
        timezone=model.series[0].timezone,
        unit=metrics.unit,
        measure=metrics.measure,
        live=live_scores.NO_ACCURACY,
        recent=live_scores.NO_ACCURACY,
        backtest=_convert_scores(backtest_scores, metrics.measure),
        recent_days=drift.RECENT_DAYS,
        versions=_list_versions(model),
        weather_attribution=metrics.weather_attribution,
    )
    live = forecast_archive.read_live_ledger(run_directory)
    if live is None:
        return status
    if panel is not None:
        live = live_ledger.settle_live_entries(
            live, panel.truncate_load(find_confirmed_load_end(panel))
        )
    zones = {series.name: series.timezone for series in model.series}
    live = live_scores.add_local_dates(live, zones, status.timezone)
    recent = drift.select_recent_entries(
        live, ledger.select_valid_entries(live)["available_at"].max()
    )
    alerts = drift.detect_drift(recent, model.ledger)
    headline = live[live["series"] == total] if (live["series"] == total).any() else live
    # A simulation on past data has no forecasts due today.
    latest = live[live["issued"] == live["issued"].max()]
    is_real_time = live_ledger.find_real_time_entries(latest, model.statistics.step_seconds).any()
    last_due_date = _get_last_due_date(model, status) if is_real_time else None
    freshness = _list_input_freshness(run_directory, status.created if is_real_time else None)
    adjusted = live[live["adjusted"].notna()]
    measure = status.measure

    def score_adjusted_steps(column: str) -> Accuracy | None:
        return live_scores.score_entries(adjusted, measure, column) if len(adjusted) else None

    return msgspec.structs.replace(
        status,
        live=live_scores.score_entries(headline, measure),
        recent=live_scores.score_entries(recent[recent.index.isin(headline.index)], measure),
        days=live_scores.list_day_statuses(headline, measure, last_due_date),
        series=_list_series_statuses(live, metrics, alerts),
        alerts=tuple(alerts),
        adjustments=live_scores.score_adjustments(adjusted, measure),
        adjusted=score_adjusted_steps("adjusted"),
        unadjusted=score_adjusted_steps("forecast"),
        freshness=freshness,
    )


def write_status(status: RunStatus, output_directory: Path) -> None:
    """Write `status.html` and `status.json`."""
    from pipeline.report.live.status_page import write_status_page

    with atomic_files.stage_outputs(output_directory) as stage:
        write_status_page(status, stage / STATUS_PAGE)
        (stage / _STATUS_FILE).write_bytes(msgspec.json.format(msgspec.json.encode(status)))


def _read_metrics(run_directory: Path) -> _BacktestMetrics:
    path = run_directory / "metrics.json"
    try:
        return msgspec.json.decode(path.read_bytes(), type=_BacktestMetrics)
    except (OSError, msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ModelError(
            f"Cannot read the backtest's scores from {path} ({error}). Restore it, or train again."
        ) from None


def _convert_scores(scores: Mapping[str, Any], measure: str) -> Accuracy:
    return Accuracy(
        error=scores.get(measure),
        coverage80=scores.get("coverage80"),
        steps=int(scores.get("steps", 0)),
    )


def _list_versions(model: Model) -> tuple[ModelVersion, ...]:
    return tuple(
        ModelVersion(
            model_id=model_store.compute_model_id(model, index),
            source="train" if index < count_training_versions(model) else "update",
            trained_until=None
            if version.trained_until is None
            else dt.datetime.fromtimestamp(version.trained_until, dt.UTC),
            is_active=index == len(model.versions) - 1,
        )
        for index, version in enumerate(model.versions)
    )


def _list_series_statuses(
    live: pd.DataFrame, metrics: _BacktestMetrics, alerts: Sequence[Alert]
) -> tuple[SeriesStatus, ...]:
    scores = live_scores.score_groups(live, ["series"], metrics.measure)
    drifted = {name for alert in alerts for name in alert.series}
    return tuple(
        SeriesStatus(
            name=name,
            live=scores.get(name, live_scores.NO_ACCURACY),
            backtest=_convert_scores(metrics.series.get(name, {}), metrics.measure),
            has_drifted=name in drifted,
        )
        for name in live["series"].unique()
    )


def _get_last_due_date(model: Model, status: RunStatus) -> dt.date:
    """Return the first delivery date of the latest day whose forecast should exist by now."""
    task = model.task
    local_time = pd.Timestamp(status.created).tz_convert(status.timezone).tz_localize(None)
    issue_time = min(task.issue_times, default=pd.Timedelta(0))
    return (local_time - issue_time - _GRACE_PERIOD + task.first_day * DAY).date()


def _list_input_freshness(
    run_directory: Path, now: dt.datetime | None
) -> tuple[InputFreshness, ...]:
    """Return the ends of the last live forecast's inputs. `now` is None for a simulation."""
    records = [
        record
        for record in forecast_archive.read_issue_records(run_directory)
        if record.source == "live"
    ]
    if not records:
        return ()
    record = records[-1]
    oldest_allowed = (now or record.issued) - MAX_LOAD_DELAY.to_pytimedelta()
    return tuple(
        InputFreshness(
            name=name,
            latest=end,
            is_stale=name in record.degraded or end is None or end < oldest_allowed,
        )
        for name, end in record.input_ends.items()
    )
