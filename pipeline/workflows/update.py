"""Continues training on new load, and measures the effect on days that were held out."""

import datetime as dt
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pipeline.features.training_data import TrainingData, has_history
from pipeline.forecaster import Estimator, TrainingOutputConfig
from pipeline.forecasting import ledger
from pipeline.forecasting.input_validation import Finding, validate_update_input
from pipeline.forecasting.local_days import get_day_numbers, to_date
from pipeline.forecasting.model import Model
from pipeline.forecasting.registry import create_estimator
from pipeline.ingest.faults.at_cutoff import find_confirmed_load_end
from pipeline.metrics import compute_error, select_primary_metric
from pipeline.storage.model_store import replace_model
from pipeline.timeseries.panel import Panel
from pipeline.timeseries.time_conversion import DAY

MAX_KEPT_UPDATES = 10  # besides the versions that `train` saved
_MAX_HOLDOUT_DAYS = 7


@dataclass(frozen=True)
class HoldoutScore:
    """The errors of the old weights and of a trial update, on days that neither was trained on."""

    measure: str
    error_before: float
    error_after: float
    first_date: dt.date
    last_date: dt.date

    def format_comparison(self) -> str:
        """Return the comparison as a sentence."""
        unit = "" if self.measure == "mae" else "%"
        return (
            f"{self.measure.upper()} from {self.first_date} to {self.last_date}: "
            f"{self.error_before:.3g}{unit} before and {self.error_after:.3g}{unit} after a trial "
            "update. Neither had seen those days."
        )


@dataclass(frozen=True)
class UpdateResult:
    """The updated model, which is the given one if there was nothing to learn."""

    model: Model
    holdout: HoldoutScore | None = None  # None with too few new days
    findings: tuple[Finding, ...] = ()


def count_training_versions(model: Model) -> int:
    """Count the versions from `train`: the backtest's, and one that includes the test period."""
    return model.backtest_version_count + 1


def update_model(
    model: Model, panel: Panel, run_directory: Path | None = None, show_progress: bool = False
) -> UpdateResult:
    """Add a version trained to the last usable reading. In `run_directory`, save it atomically."""
    cutoff = find_confirmed_load_end(panel)
    if model.trained_until is None or panel.get_time(cutoff) <= model.trained_until:
        return UpdateResult(model)
    first_new_step = max((model.trained_until - panel.start) // panel.step, 0)
    findings = validate_update_input(model, panel, first_new_step, cutoff)
    output = TrainingOutputConfig(show_progress=show_progress)
    estimator = create_estimator(model.settings.model.kind, model.context, output)
    holdout = _score_trial_update(model, estimator, panel, first_new_step, cutoff)
    data = TrainingData(panel, model.task, cutoff)
    versions = [*model.versions, *estimator.update(model.versions[-1], [data])]
    del versions[count_training_versions(model) : -MAX_KEPT_UPDATES]
    series = {metadata.name: metadata for metadata in (*model.series, *panel.series)}
    updated = replace(model, versions=tuple(versions), series=tuple(series.values()))
    if run_directory is not None:
        replace_model(updated, run_directory, expected=model)
    return UpdateResult(updated, holdout, tuple(findings))


def _score_trial_update(
    model: Model, estimator: Estimator, panel: Panel, first_new_step: int, cutoff: int
) -> HoldoutScore | None:
    """Update on the earlier new days, and score both versions on the later half of them."""
    day_count = min((cutoff - first_new_step) // panel.steps_per_day // 2, _MAX_HOLDOUT_DAYS)
    trial_cutoff = cutoff - day_count * panel.steps_per_day
    first_date = (panel.get_time(trial_cutoff) - DAY).date()
    origins = model.task.build_origins(panel, first_date, (panel.get_time(cutoff) + DAY).date())
    origins = origins[(origins.cutoff >= trial_cutoff) & (origins.start < cutoff)]
    origins = origins[has_history(panel, origins)]
    trial_data = TrainingData(panel, model.task, trial_cutoff)
    if not len(origins) or not len(trial_data.build_daily_origins()):
        return None
    current = model.versions[-1]
    (trial,) = estimator.update(current, [trial_data])
    before, after = (version.predict(panel, origins, "training") for version in (current, trial))
    entries = ledger.create_entries(panel, origins, before, "backtest")
    entries = entries.assign(forecast=after.median)
    entries = ledger.select_valid_entries(ledger.settle_entries(entries, panel))
    if entries.empty:
        return None
    measure = select_primary_metric(entries)
    errors = [compute_error(entries, measure, name) for name in ("median", "forecast")]
    days = get_day_numbers(panel, 0, np.array([origins.start.min(), cutoff - 1]))
    return HoldoutScore(measure, errors[0], errors[1], to_date(days[0]), to_date(days[1]))
