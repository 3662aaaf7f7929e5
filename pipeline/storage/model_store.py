"""The saved model: JSON, safetensors and Parquet. Loading it runs no code.

`model.json` names the other files by their content, and is replaced last and atomically. So a
reader finds the complete old model or the complete new one, however a writer ends.
"""

import datetime as dt
import hashlib
import io
import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import safetensors.numpy

from pipeline.errors import ModelError, SettingError
from pipeline.features.statistics import FeatureStatistics
from pipeline.forecaster import ForecasterState, ModelContext
from pipeline.forecasting.model import Model
from pipeline.forecasting.registry import restore_forecaster
from pipeline.settings.parsing import parse_settings
from pipeline.settings.training import TrainSettings
from pipeline.storage import atomic_files, schema
from pipeline.storage.migration import migrate_format_1, migrate_ledger
from pipeline.timeseries.holiday_names import update_holiday_names
from pipeline.timeseries.panel import SeriesMetadata
from pipeline.weather.model import WeatherModel

MODEL_DIRECTORY = "model"
INDEX_FILE = f"{MODEL_DIRECTORY}/model.json"
_FILE_NAME_PATTERN = re.compile(r"[a-z]+-([0-9a-f]{16})\.[a-z]+")
_REMEDY = "Restore it, or train again."


def write_model(model: Model, run_directory: Path) -> None:
    """Write the model into a staging directory. Commit that with `last=INDEX_FILE`."""
    directory = run_directory / MODEL_DIRECTORY
    directory.mkdir()
    ledger = model.ledger.to_parquet(index=False)
    record = schema.ModelRecord(
        format=schema.FORMAT_VERSION,
        settings=msgspec.to_builtins(model.settings),
        series=_convert_fields(model.series, list[schema.SeriesRecord]),
        statistics=_convert_fields(model.statistics, schema.StatisticsRecord),
        weather=_convert_fields(model.context.weather, schema.WeatherRecord),
        versions=[_write_state(one.export_state(), directory) for one in model.versions],
        backtest_version_count=model.backtest_version_count,
        calibration=model.calibration,
        holidays_version=version("holidays"),
        ledger=_write_file(directory, "ledger", ledger, "parquet"),
    )
    (run_directory / INDEX_FILE).write_bytes(msgspec.json.format(msgspec.json.encode(record)))


def replace_model(model: Model, run_directory: Path, expected: Model) -> None:
    """Replace the saved model atomically, unless it is no longer `expected`."""
    with atomic_files.stage_outputs(run_directory, ["model/*"], last=INDEX_FILE) as stage:
        if compute_model_id(load_model(run_directory)) != compute_model_id(expected):
            raise ModelError(
                f"Another command replaced the model in {run_directory} while this one ran. "
                "That model was kept. Run this command again."
            )
        atomic_files.add_to_manifest(run_directory, _list_model_files(run_directory))
        write_model(model, stage)


def load_model(run_directory: Path) -> Model:
    """Open the model of a run directory."""
    path = run_directory / INDEX_FILE
    if not path.is_file():
        raise ModelError(f"There is no model at {path}. Set run= to a directory that train wrote.")
    content = _read_bytes(path)
    try:
        return _restore_model(_decode_record(content, path), path.parent)
    except (
        ValueError,
        TypeError,
        LookupError,
        SettingError,
        msgspec.MsgspecError,
        safetensors.SafetensorError,
    ) as error:
        raise ModelError(f"{path} is damaged ({error}). {_REMEDY}") from None
    except ModelError:
        # An update may have replaced the model, and removed the old files, while they were read.
        if _read_bytes(path) != content:
            return load_model(run_directory)
        raise


def compute_model_id(model: Model, version_index: int = -1) -> str:
    """Return a digest of one version's parameters, which stays the same when it is saved."""
    digest = hashlib.sha256()
    pending = [model.versions[version_index].export_state()]
    while pending:
        state = pending.pop()
        digest.update(msgspec.json.encode([state.kind, state.trained_until]))
        for name in sorted(state.arrays):
            digest.update(state.arrays[name].tobytes())
        pending += state.components
    digest.update(msgspec.json.encode([model.task.describe(), model.statistics.day_count]))
    return digest.hexdigest()[:12]


def _decode_record(content: bytes, path: Path) -> schema.ModelRecord:
    format_version = msgspec.json.decode(content, type=schema.Header).format
    if format_version == 1:
        return migrate_format_1(content)
    if format_version != schema.FORMAT_VERSION:
        raise ModelError(
            f"{path} has format {format_version}, and this loadahead reads formats 1 to "
            f"{schema.FORMAT_VERSION}. Upgrade loadahead, or train the model again."
        )
    return msgspec.json.decode(content, type=schema.ModelRecord)


def _restore_model(record: schema.ModelRecord, directory: Path) -> Model:
    if not record.versions:
        raise ValueError("it lists no version")
    settings = parse_settings(record.settings, TrainSettings)
    context = ModelContext(
        settings,
        _restore_statistics(record),
        _convert_fields(record.weather, WeatherModel),
    )
    read_arrays = cache(partial(_read_arrays, directory))  # versions may share a file
    states = [_read_state(one, read_arrays) for one in record.versions]
    ledger = pd.read_parquet(io.BytesIO(_read_verified_file(directory, record.ledger)))
    return Model(
        context,
        series=_convert_fields(record.series, tuple[SeriesMetadata, ...]),
        versions=tuple(restore_forecaster(state, context) for state in states),
        ledger=migrate_ledger(ledger),
        backtest_version_count=record.backtest_version_count,
        calibration=record.calibration,
    )


def _restore_statistics(record: schema.ModelRecord) -> FeatureStatistics:
    """Return the statistics, with the holiday names that the installed library uses."""
    statistics = _convert_fields(record.statistics, FeatureStatistics)
    trained_until = record.versions[0].trained_until
    if trained_until is None or record.holidays_version == version("holidays"):
        return statistics
    keys = [(series.country, series.special_days) for series in record.series]
    last_date = trained_until.date()
    first_date = last_date - dt.timedelta(statistics.day_count)
    names = update_holiday_names(statistics.holidays, keys, first_date, last_date)
    return replace(statistics, holidays=names)


def _convert_fields[T](value: object, target: type[T]) -> T:
    """Convert between a runtime class and its schema struct, by field name."""
    return msgspec.convert(msgspec.to_builtins(value), target)


def _write_state(state: ForecasterState, directory: Path) -> schema.ForecasterRecord:
    file = None
    if state.arrays:
        content = safetensors.numpy.save(dict(state.arrays))
        file = _write_file(directory, "weights", content, "safetensors")
    seconds = state.trained_until
    trained_until = None if seconds is None else dt.datetime.fromtimestamp(seconds, dt.UTC)
    components = [_write_state(component, directory) for component in state.components]
    return schema.ForecasterRecord(state.kind, trained_until, dict(state.config), file, components)


def _read_arrays(directory: Path, name: str) -> dict[str, np.ndarray]:
    return safetensors.numpy.load(_read_verified_file(directory, name))


def _read_state(
    record: schema.ForecasterRecord, read_arrays: Callable[[str], dict[str, np.ndarray]]
) -> ForecasterState:
    arrays = {} if record.file is None else read_arrays(record.file)
    time = record.trained_until
    trained_until = None if time is None else int(time.timestamp())
    components = [_read_state(component, read_arrays) for component in record.components]
    return ForecasterState(record.kind, trained_until, record.config, arrays, components)


def _list_model_files(run_directory: Path) -> list[str]:
    """Return the files of a run directory whose names mark them as a model's."""
    names = [path.name for path in (run_directory / MODEL_DIRECTORY).iterdir()]
    matching = filter(_FILE_NAME_PATTERN.fullmatch, names)
    return [INDEX_FILE, *(f"{MODEL_DIRECTORY}/{name}" for name in matching)]


def _write_file(directory: Path, prefix: str, content: bytes, suffix: str) -> str:
    name = f"{prefix}-{_compute_digest(content)}.{suffix}"
    (directory / name).write_bytes(content)
    return name


def _read_verified_file(directory: Path, name: str) -> bytes:
    match = _FILE_NAME_PATTERN.fullmatch(name)
    if not match:
        raise ValueError(f"{name!r} is not the name of a model's file")
    content = _read_bytes(directory / name)
    if _compute_digest(content) != match[1]:
        raise ModelError(f"{directory / name} is damaged or truncated. {_REMEDY}")
    return content


def _read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ModelError(f"Cannot read {path}: {error.strerror}. {_REMEDY}") from None


def _compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
