"""Reads new data with the settings of a model's training data, and matches it to the model."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from pipeline.errors import DataError, SettingError
from pipeline.forecasting.model import Model
from pipeline.ingest import read_panel
from pipeline.settings.data import DataSettings
from pipeline.settings.parsing import merge_settings, parse_settings
from pipeline.timeseries.aggregation import add_aggregates
from pipeline.timeseries.arrays import FloatArray
from pipeline.timeseries.panel import Panel, SeriesMetadata
from pipeline.weather.model import apply_weather_model


def read_model_input(
    model: Model,
    overrides: Mapping[str, Any],
    frame: pd.DataFrame | None = None,
    weather: pd.DataFrame | None = None,
) -> Panel:
    """Read the data. `overrides` are the `data.*` settings that differ from those of training.

    A covariate that the data lacks is all NaN, which validation reports.
    """
    settings = _resolve_data_settings(model, overrides)
    if frame is None and settings.path == []:
        raise SettingError("The model was trained on a frame. Give the new data, or data.path.")
    panel = read_panel(
        settings,
        frame,
        weather,
        any_targets="target" not in overrides,
        weather_model=model.context.weather,
        forecast_days=model.task.count_forecast_days(),
    )
    if not settings.unit and model.context.weather.is_raw:
        panel = replace(panel, unit=model.settings.data.unit or panel.unit)
    statistics = model.statistics
    if panel.step_seconds != statistics.step_seconds:
        step = pd.Timedelta(seconds=statistics.step_seconds)
        raise DataError(f"The data's step is {panel.step} and the model's {step}. Unset data.step.")
    panel = replace(panel, series=_match_series(panel.series, model, settings))
    panel = add_aggregates(panel, settings.total, settings.groups, model.list_mean_loads())
    panel = apply_weather_model(panel, model.context.weather)

    def add_absent(
        covariates: Mapping[str, FloatArray], names: Iterable[str]
    ) -> dict[str, FloatArray]:
        return {**dict.fromkeys(names, np.full((1, len(panel)), np.nan)), **covariates}

    return replace(
        panel,
        known_covariates=add_absent(panel.known_covariates, statistics.known_covariates),
        past_covariates=add_absent(panel.past_covariates, statistics.past_covariates),
    )


def _resolve_data_settings(model: Model, overrides: Mapping[str, Any]) -> DataSettings:
    saved = msgspec.to_builtins(model.settings.data)
    # The reference is only ever scored, and the model itself holds the attributes.
    saved |= {"step": f"{model.statistics.step_seconds}s", "reference": None, "attributes": None}
    if model.context.weather.is_raw:  # in format 1, data.unit was a label and converted nothing
        saved["unit"] = None
    if saved["special_days"] and not Path(saved["special_days"]).is_file():
        saved["special_days"] = None
    for key in ("timezone", "country"):
        by_series = {series.name: getattr(series, key) or "none" for series in model.series}
        distinct_values = set(by_series.values())
        is_shared = len(distinct_values) == 1 and not isinstance(overrides.get(key), dict)
        saved[key] = distinct_values.pop() if is_shared else by_series
    return parse_settings(merge_settings(saved, overrides), DataSettings, "data.")


def _match_series(
    new_series: tuple[SeriesMetadata, ...], model: Model, settings: DataSettings
) -> tuple[SeriesMetadata, ...]:
    """Match series by name or else by case-folded name, and restore their saved metadata."""
    names = {series.name for series in new_series}
    trained = {
        series.name.casefold(): series for series in model.series if series.name not in names
    }
    trained |= {series.name: series for series in model.series}
    matched = []
    for series in new_series:
        saved = trained.get(series.name) or trained.get(series.name.casefold())
        if saved is not None:
            series = replace(
                series,
                name=saved.name,
                special_days=series.special_days if settings.special_days else saved.special_days,
                attributes=series.attributes if settings.attributes else saved.attributes,
            )
        matched.append(series)
    return tuple(matched)
