"""The Python API: pandas in, pandas out. Settings have the same names as on the command line."""

import datetime as dt
import os
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

import pandas as pd

from pipeline.errors import (
    DataError,
    DegradedWarning,
    IncompleteError,
    SettingError,
    format_suggestions,
)
from pipeline.forecasting.adjustments import read_adjustments
from pipeline.forecasting.model import Model
from pipeline.forecasting.model_input import read_model_input
from pipeline.forecasting.training_input import read_training_panel
from pipeline.settings.experiments import expand_experiment
from pipeline.settings.forecast import ForecastSettings
from pipeline.settings.parsing import merge_settings, parse_settings
from pipeline.settings.resolution import expand_settings, resolve_train_settings
from pipeline.settings.workers import extract_worker_settings
from pipeline.sharding.scheduler import use_workers
from pipeline.storage import model_store
from pipeline.timeseries.panel import Panel
from pipeline.workflows.forecast import ForecastJob, issue_forecast, read_forecast_input
from pipeline.workflows.forecast_output import arrange_result
from pipeline.workflows.forecast_result import ForecastResult
from pipeline.workflows.rollback import roll_back_model
from pipeline.workflows.status import compute_status, write_status
from pipeline.workflows.update import UpdateResult, update_model

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from pipeline.evaluation.live_records import RunStatus
    from pipeline.workflows.train import TrainingRun

type PathLike = str | os.PathLike[str]
type Table = pd.DataFrame | PathLike
type Weather = Table | Sequence[Table]
type ModelSource = Model | TrainingRun | PathLike

_WEATHER_PROVIDERS = ("open_meteo",)


def train(
    frame: Table | None = None,
    *,
    weather: Weather | None = None,
    out: PathLike | None = None,
    progress: bool = False,
    **settings: Any,
) -> TrainingRun:
    """Fit and backtest. Nothing is written unless `out` is given.

    `data`, `task` and `model` take a preset's name or a dict, as in `task="market"`, and dotted
    names such as `**{"task.delay": "2h"}` apply on top. `timezone` and `country` are short for the
    same keys of `data`.
    """
    from pipeline.workflows.train import train_model

    worker_settings, settings = extract_worker_settings(settings)
    values, frame, weather = _resolve_inputs(settings, frame, weather)
    if frame is not None:
        values = merge_settings(values, {"data": {"path": []}})  # None would mean the sample
    resolved = resolve_train_settings(values)
    with use_workers(worker_settings):
        panel = read_training_panel(resolved, frame, weather)
        return train_model(resolved, panel, _to_path(out) if out else None, show_progress=progress)


def experiment(
    name: str,
    frame: Table | None = None,
    *,
    weather: Weather | None = None,
    out: PathLike | None = None,
    progress: bool = False,
    **settings: Any,
) -> pd.DataFrame:
    """Train each job of a bundled experiment, such as "study", and rank them with the baselines."""
    jobs = expand_experiment(name, settings)
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = _to_path(out or temporary_directory)
        for job_name, values in jobs.items():
            train(frame, weather=weather, out=directory / job_name, progress=progress, **values)
        return compare([directory / job_name for job_name in jobs], out, baselines=True)


def compare(
    runs: TrainingRun | PathLike | Sequence[TrainingRun | PathLike],
    out: PathLike | None = None,
    *,
    baselines: bool = False,
) -> pd.DataFrame:
    """Return the leaderboard of runs or their directories, and write it to `out` if given.

    Runs that exist only in memory are saved under `out`, so that the page can link to them.
    """
    from pipeline.workflows import compare as comparison
    from pipeline.workflows.train import TrainingRun

    is_single = isinstance(runs, str) or not hasattr(runs, "__iter__")
    sources: list[Any] = [runs] if is_single else list(runs)  # type: ignore[arg-type]
    with tempfile.TemporaryDirectory() as temporary_directory:
        paths = []
        for number, source in enumerate(sources, 1):
            if isinstance(source, TrainingRun):
                paths.append(_to_path(out or temporary_directory) / f"run-{number}")
                source.save(paths[-1])
            else:
                paths.append(_to_path(source))
        return comparison.compare(paths, _to_path(out) if out else None, baselines=baselines)


def load(run: ModelSource) -> Model:
    """Return the model of a run or of its directory."""
    return _open_model(run)[0]


def forecast(
    model: ModelSource | pd.DataFrame | None = None,
    frame: Table | None = None,
    *,
    issued: str | dt.date | None = None,
    weather: Weather | None = None,
    adjustments: Table | None = None,
    out: PathLike | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Return the forecast that is due, with times in UTC. The parameters are those of `issue`.

    Alerts become warnings. If only some series can be forecast, `IncompleteError` holds those.
    """
    result = issue(
        model, frame, issued=issued, weather=weather, adjustments=adjustments, out=out, **settings
    )
    for alert in result.alerts:
        if alert.kind != "failed":
            category = DegradedWarning if alert.kind == "degraded" else UserWarning
            warnings.warn(alert.message, category, stacklevel=2)
    if result.failures:
        raise IncompleteError(list(result.failures.values()), arrange_result(result))
    return arrange_result(result)


def issue(
    model: ModelSource | pd.DataFrame | None = None,
    frame: Table | None = None,
    *,
    issued: str | dt.date | None = None,
    weather: Weather | None = None,
    adjustments: Table | None = None,
    out: PathLike | None = None,
    **settings: Any,
) -> ForecastResult:
    """Return the forecast that is due, with its daily summary, samples, alerts and explanations.

    Given a run directory, the forecast is recorded there. Without a model, the pretrained one is
    used, which needs `timezone` and `country`. `settings` are those of `loadahead forecast`.
    """
    if isinstance(model, pd.DataFrame):
        if frame is not None:
            raise SettingError("Both model and frame are tables. Pass the weather as weather=.")
        return issue(
            None,
            model,
            issued=issued,
            weather=weather,
            adjustments=adjustments,
            out=out,
            **settings,
        )
    opened, run_directory = (None, None) if model is None else _open_model(model)
    worker_settings, settings = extract_worker_settings(settings)
    values, frame, weather = _resolve_inputs(settings, frame, weather)
    input_values: dict[str, Any] = {
        name: values.pop(name) for name in ("data", "task") if name in values
    }
    job = ForecastJob(
        settings=parse_settings(values, ForecastSettings),
        issued=issued,
        adjustments=None if adjustments is None else read_adjustments(_to_table(adjustments)),
        run_directory=run_directory,
        output_directory=_to_path(out) if out else None,
    )
    with use_workers(worker_settings):
        opened, panel = read_forecast_input(opened, input_values, issued, frame, weather)
        return issue_forecast(opened, panel, job)


@overload
def update(
    model: ModelSource, frame: Table | None = None, *, details: Literal[True], **settings: Any
) -> UpdateResult: ...
@overload
def update(model: ModelSource, frame: Table | None = None, **settings: Any) -> Model: ...
def update(
    model: ModelSource,
    frame: Table | None = None,
    *,
    weather: Weather | None = None,
    details: bool = False,
    **settings: Any,
) -> Model | UpdateResult:
    """Return the model trained further on new load. Given a run directory, save it there.

    With `details`, return the model together with its `holdout` errors before and after.
    """
    opened, run_directory = _open_model(model)
    result = update_model(opened, _read_new_data(opened, frame, weather, settings), run_directory)
    for finding in result.findings:
        warnings.warn(finding.message, stacklevel=2)
    return result if details else result.model


def rollback(run: PathLike) -> Model:
    """Undo the last update of a run directory, and return its model."""
    return roll_back_model(_to_path(run))


def status(
    run: PathLike,
    frame: Table | None = None,
    *,
    weather: Weather | None = None,
    out: PathLike | None = None,
    **settings: Any,
) -> RunStatus:
    """Return the content of `status.json`, with `frame` scored too. Write the files to `out`."""
    run_directory = _to_path(run)
    model = model_store.load_model(run_directory)
    has_data = frame is not None or bool(settings)
    panel = _read_new_data(model, frame, weather, settings) if has_data else None
    run_status = compute_status(run_directory, model, panel)
    if out:
        write_status(run_status, _to_path(out))
    return run_status


def plot(
    forecasts: pd.DataFrame | ForecastResult, run: TrainingRun | ForecastResult | None = None
) -> Figure:
    """Plot a result of `issue`, or rows of a forecast or backtest after the load of `run`."""
    from pipeline.report.figures.forecast import plot_forecast
    from pipeline.workflows.train import TrainingRun

    if isinstance(forecasts, ForecastResult):
        return plot_forecast(forecasts.table, forecasts.panel, forecasts.ranked_series)
    if not isinstance(forecasts, pd.DataFrame) or not isinstance(run, TrainingRun | ForecastResult):
        raise SettingError(
            "plot takes a result of pipeline.issue, or a forecast frame and the result of "
            f"pipeline.train, not {type(forecasts).__name__} and {type(run).__name__}."
        )
    return plot_forecast(
        forecasts, run.panel if isinstance(run, ForecastResult) else run.evaluation.panel
    )


def _open_model(source: object) -> tuple[Model, Path | None]:
    """Return the model of a `ModelSource`, and its run directory if it is one."""
    model = getattr(source, "model", source)
    if isinstance(model, Model):
        return model, None
    run_directory = _to_path(source)
    return model_store.load_model(run_directory), run_directory


def _read_new_data(
    model: Model, frame: Table | None, weather: Weather | None, settings: Mapping[str, Any]
) -> Panel:
    values, frame, weather = _resolve_inputs(settings, frame, weather)
    for name in values.keys() - {"data"}:
        raise SettingError(f"There is no setting {name}. {format_suggestions(name, ['data'])}")
    return read_model_input(model, values.get("data", {}), frame, weather)


def _resolve_inputs(
    settings: Mapping[str, Any], frame: Table | None, weather: Weather | None
) -> tuple[dict[str, Any], pd.DataFrame | None, pd.DataFrame | None]:
    """Return the tree of settings, which names any input files, and the input frames."""
    values = {name: value for name, value in settings.items() if value is not None or "." in name}
    for name in values.keys() & {"timezone", "country"}:
        values[f"data.{name}"] = values.pop(name)
    table = None if frame is None else _to_table(frame)
    if isinstance(table, str):
        values["data.path"] = table
        table = None
    sources = weather if isinstance(weather, list | tuple) else [] if weather is None else [weather]
    weather_tables = [_to_table(source) for source in sources]
    weather_frames = [source for source in weather_tables if isinstance(source, pd.DataFrame)]
    if weather_frames and len(weather_frames) < len(weather_tables):
        raise DataError("weather mixes frames and paths. Pass only frames, or only paths.")
    if isinstance(weather, str) and weather in _WEATHER_PROVIDERS:
        values["data.weather.provider"] = weather
    elif weather_tables and not weather_frames:
        values["data.weather.path"] = weather_tables
    return expand_settings(values), table, pd.concat(weather_frames) if weather_frames else None


def _to_table(source: object) -> pd.DataFrame | str:
    """Return a frame unchanged, and a path as text."""
    if isinstance(source, pd.DataFrame):
        return source
    if not isinstance(source, str | os.PathLike):
        raise DataError(f"Expected a DataFrame or the path of a file, not {type(source).__name__}.")
    return str(os.fspath(source))


def _to_path(source: object) -> Path:
    if not isinstance(source, str | os.PathLike):
        raise SettingError(
            f"Expected the path of a directory, not {type(source).__name__}. To give a run a "
            "directory, call its save method."
        )
    return Path(source).expanduser()
