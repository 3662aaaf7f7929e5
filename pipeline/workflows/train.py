"""Train, backtest and report."""

import json
import platform
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from pipeline.evaluation.backtest import (
    Backtest,
    compute_baseline_forecasts,
    compute_weather_variants,
    gather_reference_forecast,
    run_backtest,
)
from pipeline.evaluation.backtest_record import Evaluation, Weather
from pipeline.evaluation.feature_importance import compute_feature_importance
from pipeline.evaluation.notes import generate_notes
from pipeline.evaluation.split import Split
from pipeline.evaluation.summary import summarize_backtest
from pipeline.features.training_data import TrainingData
from pipeline.forecaster import Diagnostics, TrainingOutputConfig
from pipeline.forecasting import ledger
from pipeline.forecasting.model import Model
from pipeline.ingest.faults.at_cutoff import find_confirmed_load_end
from pipeline.neural.threads import limit_to_one_thread
from pipeline.report.backtest.page import PLOT_FILES, write_report
from pipeline.settings.training import TrainSettings
from pipeline.storage import atomic_files, model_store
from pipeline.storage.cache_keys import compute_run_key
from pipeline.storage.csv_writer import write_csv
from pipeline.timeseries.arrays import FloatArray
from pipeline.timeseries.panel import Panel
from pipeline.timeseries.task import Task

RESULT_FILES = ("report.html", "backtest.csv", "metrics.json", model_store.INDEX_FILE)
_PACKAGES = ("loadahead", "torch", "pytorch-lightning", "pandas", "scikit-learn", "holidays")

BaselineSource = Callable[[Split, Model], dict[str, FloatArray]]


@dataclass(frozen=True, repr=False)
class TrainingRun:
    """A fitted model and the results of its backtest."""

    model: Model
    evaluation: Evaluation
    metrics: dict[str, Any]

    def __repr__(self) -> str:
        metric = self.metrics["measure"]
        error = self.metrics["scores"]["model"][metric]
        score = "not scored" if error is None else f"{metric.upper()} {error:.3g}"
        period = f"{self.evaluation.start} to {self.evaluation.end}"
        return f"<TrainingRun {self.evaluation.name!r}: {score}, {period}>"

    @property
    def backtest(self) -> pd.DataFrame:
        """The rows of `backtest.csv`, with times in UTC."""
        return self.evaluation.steps

    def save(self, out: str | Path) -> None:
        """Write the run directory: the model, the report and the tables."""
        panel = self.evaluation.panel
        with atomic_files.stage_outputs(
            Path(out), ["model/*", "plots/*"], last=model_store.INDEX_FILE
        ) as stage:
            model_store.write_model(self.model, stage)
            write_csv(self.backtest, stage / "backtest.csv", panel.timezone_by_name)
            write_csv(panel.repairs, stage / "repairs.csv", panel.timezone_by_name)
            text = json.dumps(self.metrics, indent=2, ensure_ascii=False)
            (stage / "metrics.json").write_text(text, encoding="utf-8")
            write_report(self.evaluation, self.metrics, stage)


@limit_to_one_thread()
def train_model(
    settings: TrainSettings,
    panel: Panel,
    output_directory: Path | None = None,
    command: str = "",
    show_progress: bool = False,
    get_baselines: BaselineSource = compute_baseline_forecasts,
    plugin_digest: str = "",
) -> TrainingRun:
    """Fit, backtest and update to the end of the test period.

    With `output_directory`, training resumes from its checkpoints, and the run is saved there.
    """
    run_key = compute_run_key([settings, plugin_digest], panel)
    split = Split.from_settings(panel, Task.from_settings(settings.task), settings.backtest)
    panel = split.training.panel
    output = TrainingOutputConfig(show_progress=show_progress)
    if output_directory is not None:
        names = (*RESULT_FILES, "repairs.csv", *PLOT_FILES)
        atomic_files.check_no_conflicts(output_directory, names)
        checkpoints = output_directory / atomic_files.STATE_DIRECTORY / "checkpoints" / run_key
        output = TrainingOutputConfig(output_directory / "logs", checkpoints, show_progress)
    backtest = run_backtest(settings, split, output)
    model = backtest.model
    baselines = get_baselines(split, model)
    evaluation = _build_evaluation(backtest, split, baselines, {"key": run_key, "command": command})
    load_end = find_confirmed_load_end(panel)
    if "simulated_weather" in evaluation.steps:
        simulated = evaluation.steps["simulated_weather"].to_numpy()
        model = replace(model, ledger=ledger.add_weather_errors(model.ledger, simulated))
    if model.trained_until is not None and panel.get_time(load_end) > model.trained_until:
        data = TrainingData(panel, model.task, load_end)
        updated = backtest.estimator.update(model.versions[-1], [data])
        model = replace(model, versions=(*model.versions, *updated))
    run = TrainingRun(model, evaluation, summarize_backtest(evaluation))
    if output_directory is not None and output.checkpoint_directory:
        run.save(output_directory)
        shutil.rmtree(output.checkpoint_directory, ignore_errors=True)
    return run


def _build_evaluation(
    backtest: Backtest, split: Split, baselines: dict[str, FloatArray], metadata: dict[str, str]
) -> Evaluation:
    model = backtest.model
    panel = split.training.panel
    origins = split.origins
    weather = _classify_weather(panel)
    forecasts = dict(baselines)
    if weather == "observed":
        forecasts |= compute_weather_variants(split, model)
    for name, values in forecasts.items():
        forecasts[name] = model.clip_and_round_forecasts(values[:, None], panel, origins)[:, 0]
    reference = gather_reference_forecast(split)
    diagnostics = model.versions[0].compute_diagnostics(panel, origins)
    validation_mask = split.training.validation_mask
    assert validation_mask is not None
    return Evaluation(
        name=model.settings.model.name,
        panel=panel,
        task=model.task,
        steps=backtest.steps.assign(**forecasts, **reference),
        baselines=(*baselines, *reference),
        weather=weather,
        start=split.start,
        end=split.end,
        validation_day_count=round(validation_mask.sum(axis=1).max() / panel.steps_per_day),
        run=metadata | _collect_metadata(backtest, diagnostics, panel),
        learning_curves=diagnostics.learning_curves,
        feature_importance=compute_feature_importance(model, panel, origins),
        network_internals=diagnostics.network_internals,
        notes=tuple(generate_notes(split, model.statistics)),
        total=panel.hierarchy.total,
        aggregates=panel.hierarchy.aggregates,
        daily=backtest.daily if len(backtest.daily) else None,
        threshold=backtest.threshold,
    )


def _classify_weather(panel: Panel) -> Weather:
    if panel.known_covariates.keys() - panel.vintages.keys():
        return "observed"
    return "forecast" if panel.vintages else "none"


def _collect_metadata(backtest: Backtest, diagnostics: Diagnostics, panel: Panel) -> dict[str, Any]:
    settings = backtest.model.settings
    versions = {name: version(name) for name in _PACKAGES}
    return {
        "settings": msgspec.to_builtins(settings),
        "versions": {"python": platform.python_version(), **versions},
        "fingerprint": panel.compute_fingerprint(),
        "seed": settings.seed,
        "members": diagnostics.member_count,
        "blend": dict(diagnostics.blend_weights),
        "training_steps": diagnostics.training_step_count,
        "parameters": diagnostics.parameter_count,
        "refit": settings.backtest.refit,
        "seconds": dict(backtest.seconds),
    }
