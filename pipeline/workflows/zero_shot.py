"""Builds a model from the bundled pretrained weights, with no training and no run directory."""

import datetime as dt
import zlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pipeline.features.covariate_reader import WeatherSource
from pipeline.features.training_data import TrainingData, has_history
from pipeline.forecaster import ModelContext
from pipeline.forecasting.error_distribution import RECENT_DAYS
from pipeline.forecasting.issue_schedule import IssueTime, get_due_origins
from pipeline.forecasting.model import Model
from pipeline.forecasting.registry import create_estimator
from pipeline.forecasting.training_input import read_training_panel
from pipeline.settings.resolution import resolve_train_settings
from pipeline.timeseries.arrays import IntArray
from pipeline.timeseries.origins import Origins
from pipeline.timeseries.panel import Panel
from pipeline.timeseries.task import Task
from pipeline.weather.model import apply_weather_model, fit_weather_model

_MAX_REPLAY_DAYS = 56
_MAX_REPLAY_ORIGINS = 1000  # over all series; it bounds the cost of calibration
# If that leaves each series under RECENT_DAYS, a sample is replayed, and its errors are pooled.
# Several weeks of a few series calibrate better than one day of many, which share their weather.
_SAMPLED_MEMBER_COUNT = 35
_SAMPLED_AGGREGATE_COUNT = 8
_MIN_HISTORY_DAYS = 7  # before a replayed origin, as before any forecast


def create_zero_shot_model(
    values: Mapping[str, Any],
    frame: pd.DataFrame | None = None,
    weather: pd.DataFrame | None = None,
    issued: IssueTime = None,
) -> tuple[Model, Panel]:
    """Read the data, and return it with a model that is calibrated on its history.

    `values` are `data` and `task` settings. Nothing after the cut-off of `issued` is used.
    """
    settings = resolve_train_settings({**values, "model": "pretrained"})
    panel = read_training_panel(settings, frame, weather)
    task = Task.from_settings(settings.task)
    due = get_due_origins(panel, task, issued)
    cutoff = int(np.clip(due.cutoff.min(), 1, len(panel)))
    weather_model = fit_weather_model(panel, cutoff)
    panel = apply_weather_model(panel, weather_model)
    data = TrainingData(panel.truncate_load(cutoff), task, cutoff)
    context = replace(ModelContext.from_training_data(settings, data), weather=weather_model)
    forecaster = create_estimator("pretrained", context).fit(data)
    origins = _select_replay_origins(data)
    # Today's forecast has only a forecast of the weather, so its past errors must include that.
    source: WeatherSource = "training" if issued else "simulated"
    return Model.from_past_origins(forecaster, context, data.panel, origins, source), panel


def _select_replay_origins(data: TrainingData) -> Origins:
    """Return the task's most recent origins whose delivery has begun by the cut-off."""
    panel = data.panel
    max_series_days = _MAX_REPLAY_ORIGINS // (len(data.task.issue_times) or panel.steps_per_day)
    series_count = len(panel.series)
    is_sampled = series_count > max(max_series_days // RECENT_DAYS, _SAMPLED_MEMBER_COUNT)
    replayed_count = _SAMPLED_MEMBER_COUNT if is_sampled else series_count
    day_count = int(np.clip(max_series_days // replayed_count, 1, _MAX_REPLAY_DAYS))
    last_date = panel.get_time(data.cutoff).date()
    first_date = last_date - dt.timedelta(day_count + 1)
    origins = data.task.build_origins(panel, first_date, last_date + dt.timedelta(1))
    first_reading = np.isnan(data.load).argmin(axis=1)[origins.series_index]
    keep = origins.cutoff - first_reading >= _MIN_HISTORY_DAYS * panel.steps_per_day
    keep &= origins.start < data.cutoff
    keep &= origins.start >= data.cutoff - day_count * panel.steps_per_day
    origins = origins[keep]
    origins = origins[has_history(panel, origins)]
    if not is_sampled:
        return origins
    sampled = _sample_series(panel, np.unique(origins.series_index))
    return origins[np.isin(origins.series_index, sampled)]


def _sample_series(panel: Panel, candidates: IntArray) -> list[int]:
    """Return some members, the total and some groups among the series at `candidates`.

    A hash of the name selects them, so the sample does not depend on the order of the series.
    """
    names = panel.names
    hierarchy = panel.hierarchy
    ranked = sorted(
        candidates.tolist(),
        key=lambda index: (names[index] != hierarchy.total, zlib.crc32(names[index].encode())),
    )
    members = [index for index in ranked if names[index] not in hierarchy.members]
    aggregates = [index for index in ranked if names[index] in hierarchy.members]
    return members[:_SAMPLED_MEMBER_COUNT] + aggregates[:_SAMPLED_AGGREGATE_COUNT]
