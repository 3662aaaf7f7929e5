"""Searches a model's settings on a validation period, before the test period."""

import datetime as dt
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import optuna
import yaml
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage
from optuna.trial import TrialState

from pipeline import metrics
from pipeline.errors import ModelError, SettingError
from pipeline.evaluation.backtest import run_backtest
from pipeline.evaluation.split import Split
from pipeline.settings.parsing import get_changed_settings, merge_settings
from pipeline.settings.training import BacktestSettings, TrainSettings
from pipeline.storage import atomic_files
from pipeline.storage.cache_keys import compute_run_key
from pipeline.storage.csv_writer import write_csv
from pipeline.timeseries.panel import Panel
from pipeline.timeseries.task import Task

TUNE_FILES = ("best.yaml", "trials.csv")
_logger = logging.getLogger(__name__)
_STARTUP_TRIAL_COUNT = 6
_FINISHED = (TrialState.COMPLETE, TrialState.PRUNED)


@dataclass(frozen=True)
class TuningResult:
    best: TrainSettings
    score: float
    first_score: float | None  # of the settings that the search started from
    metric: str
    start: dt.date  # the validation period
    end: dt.date


def tune_model(
    settings: TrainSettings,
    panel: Panel,
    output_directory: Path,
    trial_count: int,
    plugin: str | None = None,
    plugin_digest: str = "",
) -> TuningResult:
    """Run until `output_directory` has `trial_count` finished trials for this setup."""
    atomic_files.check_no_conflicts(output_directory, TUNE_FILES)
    if settings.model.kind not in ("networks", "blend", "fine_tuned"):
        raise SettingError(
            f"tune searches network settings, and model={settings.model.kind} has none."
        )
    task = Task.from_settings(settings.task)
    test_split = Split.from_settings(panel, task, settings.backtest)
    training_panel = panel.truncate_load(test_split.training.cutoff)
    split = Split.from_settings(
        training_panel, task, BacktestSettings(refit=settings.backtest.refit)
    )
    space = _build_search_space(settings)
    study = _open_study(
        output_directory, compute_run_key([settings, plugin_digest], training_panel)
    )
    if not study.get_trials(states=_FINISHED):
        study.enqueue_trial({name: getattr(settings.model, name) for name in space})

    def apply_values(values: dict[str, Any]) -> TrainSettings:
        model = msgspec.structs.replace(settings.model, **values)
        return msgspec.structs.replace(settings, model=model)

    while (finished_count := len(study.get_trials(states=_FINISHED))) < trial_count:
        # Seeded by the count, so that a resumed search continues instead of repeating itself.
        study.sampler = optuna.samplers.TPESampler(
            seed=settings.seed + finished_count, n_startup_trials=_STARTUP_TRIAL_COUNT
        )
        trial = study.ask(space)
        try:
            steps = run_backtest(apply_values(trial.params | {"kind": "networks"}), split).steps
        except ModelError as error:
            study.tell(trial, state=TrialState.PRUNED)
            _logger.info(f"Trial {finished_count + 1} of {trial_count} failed: {error}")
            continue
        metric = metrics.select_primary_metric(steps)
        score = metrics.compute_error(steps, metric)
        trial.set_user_attr("measure", metric)
        study.tell(trial, score)
        _logger.info(f"Trial {finished_count + 1} of {trial_count}: {metric.upper()} {score:.4g}")
    if not study.get_trials(states=[TrialState.COMPLETE]):
        raise ModelError("Every trial failed. Try loadahead train with the same settings.")

    kind = "networks" if settings.model.kind == "networks" else "blend"
    best = apply_values(study.best_params | {"kind": kind})
    config = merge_settings(get_changed_settings(best), {"model": {"kind": kind}})
    if kind == "blend":
        config["model"]["name"] = kind
    if plugin:
        config["plugin"] = plugin
    with atomic_files.stage_outputs(output_directory) as stage:
        text = yaml.safe_dump(config, allow_unicode=True, sort_keys=False)
        (stage / "best.yaml").write_text(text, encoding="utf-8")
        table = study.trials_dataframe(("number", "value", "params", "state"))
        write_csv(table, stage / "trials.csv")
    first_score = study.get_trials(states=_FINISHED)[0].value
    return TuningResult(
        best,
        study.best_value,
        first_score,
        study.best_trial.user_attrs["measure"],
        split.start,
        split.end,
    )


def _open_study(output_directory: Path, name: str) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    journal = output_directory / atomic_files.STATE_DIRECTORY / "trials.log"
    journal.parent.mkdir(parents=True, exist_ok=True)
    lock = JournalFileOpenLock(str(journal))  # the default lock needs symbolic links
    storage = JournalStorage(JournalFileBackend(str(journal), lock))
    return optuna.create_study(storage=storage, study_name=name, load_if_exists=True)


def _build_search_space(settings: TrainSettings) -> dict[str, BaseDistribution]:
    """Return ranges that always contain the settings that the search starts from."""
    choices = {"width": (32, 48, 64, 96), "depth": (1, 2), "lookback_days": (7, 14, 21, 28)}
    ranges = {"learning_rate": (0.002, 0.02), "weight_decay": (0.0, 1.0), "dropout": (0.0, 0.3)}
    space: dict[str, BaseDistribution] = {}
    for name, options in choices.items():
        space[name] = CategoricalDistribution(sorted({*options, getattr(settings.model, name)}))
    for name, (low, high) in ranges.items():
        start = getattr(settings.model, name)
        space[name] = FloatDistribution(min(low, start), max(high, start), log=low > 0)
    return space
