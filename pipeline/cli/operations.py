"""The commands of the daily job: `forecast`, `update`, `rollback` and `status`."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.cli import arguments, console
from pipeline.cli.plugins import register_plugin
from pipeline.errors import DEGRADED_EXIT_CODE, IncompleteError, SettingError
from pipeline.settings.forecast import ForecastSettings
from pipeline.settings.parsing import get_setting_types, parse_settings
from pipeline.settings.training import TaskSettings

if TYPE_CHECKING:
    from pipeline.forecasting.model import Model

_RUN_TYPES = arguments.DATA_TYPES | {"run": str}
_FORECAST_TYPES = {
    **_RUN_TYPES,
    **get_setting_types(ForecastSettings),
    **{f"task.{name}": kind for name, kind in get_setting_types(TaskSettings).items()},
    **dict.fromkeys(["task", "out", "issued", "adjustments", "plugin"], str),
}
_ZERO_SHOT_DIRECTORY = Path("runs/forecast")
_TRIAL_DIRECTORY = Path("runs/trial")


def run_forecast(argv: Sequence[str]) -> int:
    values = arguments.parse_settings_tree(argv, _FORECAST_TYPES)
    names = values.keys() & ForecastSettings.__struct_fields__
    settings = parse_settings({name: values[name] for name in names}, ForecastSettings)
    if "run" not in values and not values.keys() & {"data", "issued"}:
        raise SettingError(
            "Set run= to the directory that train wrote. To forecast without training, set "
            "data.path, data.timezone and data.country."
        )
    run_directory = _get_run_directory(values) if "run" in values else None
    default_directory = run_directory / "latest" if run_directory else _ZERO_SHOT_DIRECTORY
    default_directory = _TRIAL_DIRECTORY if settings.is_trial else default_directory
    from pipeline.cli.forecast_summary import print_forecast_summary
    from pipeline.forecasting.adjustments import read_adjustments
    from pipeline.storage.model_store import load_model
    from pipeline.workflows.forecast import ForecastJob, issue_forecast, read_forecast_input

    adjustments = values.get("adjustments")
    job = ForecastJob(
        settings=settings,
        issued=values.get("issued"),
        adjustments=None if adjustments is None else read_adjustments(adjustments),
        run_directory=run_directory,
        output_directory=Path(values.get("out") or default_directory).expanduser(),
    )
    register_plugin(values.get("plugin"))
    input_values: dict[str, Any] = {
        name: values[name] for name in ("data", "task") if name in values
    }
    model = load_model(run_directory) if run_directory else None
    result = issue_forecast(*read_forecast_input(model, input_values, job.issued), job)
    print_forecast_summary(result, job)
    if result.failures:
        raise IncompleteError(list(result.failures.values()), result.table)
    return DEGRADED_EXIT_CODE if result.degraded_inputs else 0


def run_update(argv: Sequence[str]) -> None:
    values = arguments.parse_settings_tree(argv, _RUN_TYPES | {"plugin": str})
    run_directory = _get_run_directory(values)
    from pipeline.forecasting.model_input import read_model_input
    from pipeline.storage.model_store import load_model
    from pipeline.workflows.update import update_model

    register_plugin(values.get("plugin"))
    model = load_model(run_directory)
    if model.trained_until is None:
        console.log_lines("The model has no fitted parameters, so there is nothing to update.")
        return
    panel = read_model_input(model, values.get("data", {}))
    result = update_model(model, panel, run_directory, show_progress=True)
    first_new_step = (model.trained_until - panel.start) // panel.step
    console.log_lines(*console.format_repairs(panel, first_new_step))
    console.log_warnings(
        *console.limit_lines([finding.message for finding in result.findings], "notes")
    )
    if result.model is model:
        console.log_lines(f"The data has no new load. The model stays {_describe_version(model)}.")
        return
    console.log_lines(
        result.holdout.format_comparison()
        if result.holdout
        else "Too few new days to measure the effect.",
        f"The model is now {_describe_version(result.model)}. rollback undoes this update.",
    )


def run_rollback(argv: Sequence[str]) -> None:
    run_directory = _get_run_directory(arguments.parse_values(argv, {"run": str}))
    from pipeline.workflows.rollback import roll_back_model

    model = roll_back_model(run_directory)
    console.log_lines(f"The last update was undone. The model is now {_describe_version(model)}.")


def run_status(argv: Sequence[str]) -> None:
    values = arguments.parse_settings_tree(argv, _RUN_TYPES | {"out": str})
    run_directory = _get_run_directory(values)
    from pipeline.forecasting.model_input import read_model_input
    from pipeline.report.live.status_verdict import build_status_verdict
    from pipeline.storage.model_store import load_model
    from pipeline.workflows.status import STATUS_PAGE, compute_status, write_status

    model = load_model(run_directory)
    panel = read_model_input(model, values["data"]) if "data" in values else None
    status = compute_status(run_directory, model, panel)
    output_directory = Path(values.get("out") or run_directory).expanduser()
    write_status(status, output_directory)
    console.log_lines(
        *build_status_verdict(status), "", f"Status: {output_directory / STATUS_PAGE}"
    )


def _get_run_directory(values: Mapping[str, Any]) -> Path:
    if not values.get("run"):
        raise SettingError("Set run= to the directory that train wrote.")
    return Path(values["run"]).expanduser()


def _describe_version(model: Model) -> str:
    from pipeline.storage.model_store import compute_model_id

    assert model.trained_until is not None
    time = model.trained_until.tz_convert(model.series[0].timezone).isoformat(timespec="minutes")
    return f"trained until {time} (model {compute_model_id(model)})"


COMMANDS: dict[str, Callable[[Sequence[str]], int | None]] = {
    "update": run_update,
    "rollback": run_rollback,
    "status": run_status,
}
