"""The daily job: validate the input, issue the forecast that is due, record it and write it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipeline.errors import SettingError
from pipeline.evaluation import drift
from pipeline.evaluation.live_records import Alert
from pipeline.evaluation.series_priority import ALERT_SEVERITY
from pipeline.forecasting import degradation, issue_schedule, live_ledger
from pipeline.forecasting.adjustments import Adjustment, apply_adjustments
from pipeline.forecasting.input_validation import LOAD_INPUT, Validation, validate_forecast_input
from pipeline.forecasting.model import Model
from pipeline.forecasting.model_input import read_model_input
from pipeline.forecasting.novelty import find_unfamiliar_conditions
from pipeline.forecasting.request import ForecastRequest
from pipeline.forecasting.scenarios import apply_scenario
from pipeline.settings.forecast import ForecastSettings
from pipeline.storage import atomic_files, forecast_archive
from pipeline.storage.model_store import compute_model_id
from pipeline.timeseries.panel import Panel
from pipeline.workflows import forecast_output
from pipeline.workflows.forecast_result import ForecastResult


@dataclass(frozen=True, kw_only=True)
class ForecastJob:
    """The options of one forecast."""

    settings: ForecastSettings = field(default_factory=ForecastSettings)
    issued: issue_schedule.IssueTime = None
    adjustments: Sequence[Adjustment] | None = None
    run_directory: Path | None = None  # its live forecasts calibrate this one, which joins them
    output_directory: Path | None = None


def read_forecast_input(
    model: Model | None,
    values: Mapping[str, Any],
    issued: issue_schedule.IssueTime,
    frame: pd.DataFrame | None = None,
    weather: pd.DataFrame | None = None,
) -> tuple[Model, Panel]:
    """Read the data with the `data` and `task` settings in `values`. No `model` means zero-shot."""
    if model is None:
        from pipeline.workflows.zero_shot import create_zero_shot_model

        return create_zero_shot_model(values, frame, weather, issued)
    if "task" in values:
        raise SettingError(
            f"task cannot be set for a trained model, whose forecasts are {model.task.describe()}. "
            "Remove it, or train with that task."
        )
    return model, read_model_input(model, values.get("data", {}), frame, weather)


def issue_forecast(model: Model, panel: Panel, job: ForecastJob) -> ForecastResult:
    """Forecast each series whose input is sufficient. Raise the first failure if none is."""
    settings = job.settings
    request = ForecastRequest(settings.quantile_levels, settings.samples, settings.threshold)
    if job.output_directory is not None:
        file_names = forecast_output.list_output_files(settings)
        atomic_files.check_no_conflicts(job.output_directory, file_names)
    created = issue_schedule.get_current_time()
    due_origins = issue_schedule.get_due_origins(panel, model.task, job.issued)
    live = forecast_archive.read_live_ledger(job.run_directory) if job.run_directory else None
    is_replay = bool(job.issued) and live_ledger.is_replay(
        live, panel, due_origins, int(created.timestamp())
    )
    panel = panel.truncate_load(max(int(due_origins.cutoff.max()), 0))
    validation = validate_forecast_input(model, panel, due_origins)
    origins = validation.origins
    if not len(origins):
        raise next(iter(validation.failures.values()))

    alerts = []
    if live is not None:
        settled = live_ledger.settle_live_entries(live, panel)
        cutoff_time = int(panel.get_epoch_seconds(origins.cutoff).max())
        recent = drift.select_recent_entries(settled, cutoff_time)
        alerts += drift.summarize_recent_accuracy(recent, model.ledger)
        alerts += drift.detect_drift(recent, model.ledger)
        model = _add_live_entries(model, settled)
    degraded_inputs = validation.list_degraded_inputs(panel)
    if degraded_inputs.any():
        factors = degradation.compute_scale_factors(model, panel, origins, degraded_inputs)
        request = replace(request, scale_factors=factors)
    panel = apply_scenario(model, panel, origins, settings.scenario)
    completed_panel = degradation.estimate_late_load(model, panel, origins)
    output = model.forecast(completed_panel, origins, "live", request)
    table = _add_marks(output.table, panel, degraded_inputs[origins.expand_steps()[0]], job)
    alerts += _list_alerts(model, panel, validation, table)

    version_index = model.find_versions(panel.get_epoch_seconds(origins.cutoff)).max()
    result = ForecastResult(
        table=table,
        daily=output.daily,
        samples=output.samples,
        alerts=tuple(sorted(alerts, key=lambda alert: -ALERT_SEVERITY[alert.kind])),
        failures=validation.failures,
        is_replay=is_replay,
        model_id=compute_model_id(model, int(version_index)),
        created=created,
        settings=settings,
        model=model,
        panel=panel,
        completed_panel=completed_panel,
        origins=origins,
    )
    if job.run_directory is not None and not settings.is_trial:
        record = _create_issue_record(result)
        forecast_archive.archive_forecast(job.run_directory, record, table, output.entries, panel)
    if job.output_directory is not None:
        forecast_output.write_outputs(result, live, job.output_directory)
    return result


def _add_live_entries(model: Model, live: pd.DataFrame) -> Model:
    """Return the model with the live entries that may calibrate it."""
    is_newer = ~(live["issued"] <= model.ledger["issued"].max())
    entries = live[is_newer & (live["degraded"] == "")].filter(list(model.ledger.columns))
    return replace(model, ledger=pd.concat([model.ledger, entries], ignore_index=True))


def _add_marks(
    table: pd.DataFrame, panel: Panel, degraded_inputs: np.ndarray, job: ForecastJob
) -> pd.DataFrame:
    """Return the forecast with the columns for adjustments, degraded input and a scenario."""
    if job.adjustments is not None:
        table = apply_adjustments(table, panel, job.adjustments)
    if degraded_inputs.any():
        table = table.assign(degraded=pd.array(degraded_inputs, "str"))
    if offsets := job.settings.scenario:
        table = table.assign(
            scenario="; ".join(f"{name} {offset:+g}" for name, offset in offsets.items())
        )
    return table


def _list_alerts(
    model: Model, panel: Panel, validation: Validation, table: pd.DataFrame
) -> list[Alert]:
    findings = validation.findings + find_unfamiliar_conditions(model, panel, validation.origins)
    alerts = [Alert(finding.kind, finding.message, finding.series) for finding in findings]
    names_by_message: dict[str, list[str]] = {}
    for name, failure in validation.failures.items():
        names_by_message.setdefault(str(failure), []).append(name)
    alerts += [Alert("failed", text, tuple(names)) for text, names in names_by_message.items()]
    if "reason" in table and not table["reason"].any():
        alerts.append(Alert("note", "No adjustment applies to the steps of this forecast."))
    return alerts


def _create_issue_record(result: ForecastResult) -> forecast_archive.IssueRecord:
    panel = result.panel
    inputs = {LOAD_INPUT: panel.load, **panel.known_covariates, **panel.past_covariates}
    input_ends = {}
    for name, values in inputs.items():
        steps = np.flatnonzero(~np.isnan(values).all(axis=0))
        if name in panel.vintages:
            steps = np.append(steps, panel.vintages[name].step_index)
        input_ends[name] = panel.get_time(steps.max() + 1).to_pydatetime() if len(steps) else None
    return forecast_archive.IssueRecord(
        source="replay" if result.is_replay else "live",
        issued=result.table["issued"].min().to_pydatetime(),
        created=result.created.to_pydatetime(),
        model=result.model_id,
        degraded=result.degraded_inputs,
        input_ends=input_ends,
    )
