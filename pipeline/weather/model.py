"""What is fitted to the weather on the training period, and its application to a panel."""

from collections.abc import Mapping
from dataclasses import replace

import msgspec
import numpy as np

from pipeline.errors import DataError
from pipeline.timeseries.covariates import ALL_SERIES
from pipeline.timeseries.panel import Panel
from pipeline.weather.bias import correct_bias, measure_error_scale
from pipeline.weather.history import get_history
from pipeline.weather.normals import MonthlyNormals
from pipeline.weather.series_checks import describe_history_fault
from pipeline.weather.station_weights import (
    apply_station_weights,
    fit_station_offsets,
    fit_station_weights,
)
from pipeline.weather.variable_selection import select_optional_covariates
from pipeline.weather.variables import VARIABLES


class WeatherModel(msgspec.Struct, frozen=True, kw_only=True):
    """Saved with a model, so that new weather is prepared as the training weather was."""

    covariates: list[str] = []  # the known and past covariates in use
    variables: dict[str, str] = {}  # by covariate: its key in VARIABLES, if it is one
    units: dict[str, str] = {}  # by covariate: the unit of a column that declares none
    optional: list[str] = []  # covariates that were recognized, not named by the user
    station_weights: dict[str, dict[str, float]] = {}  # by series or ALL_SERIES, then by station
    station_offsets: dict[str, dict[str, float]] = {}  # by covariate, then by station
    normals: dict[str, dict[str, MonthlyNormals]] = {}  # by covariate, then series or ALL_SERIES
    error_scales: dict[str, float] = {}  # by covariate: forecast error relative to typical error
    coordinates: dict[str, tuple[float, float]] = {}  # by series; if any, daylight is an input
    is_fetched: bool = False  # from a provider
    is_raw: bool = False  # format 1: no unit conversion, rejection or bias correction

    def get_station_names(self) -> list[str]:
        return list(self.station_weights.get(ALL_SERIES, {}))


def fit_weather_model(panel: Panel, cutoff: int) -> WeatherModel:
    """Fit station weights, select variables and record normals, from the steps before `cutoff`.

    Raises DataError if a weather series is implausible.
    """
    weather = panel.weather
    model = WeatherModel(
        covariates=[*panel.known_covariates, *panel.past_covariates],
        variables=dict(weather.variables),
        units=dict(weather.source_units),
        coordinates=dict(weather.coordinates),
        is_fetched=bool(weather.attribution),
    )
    if weather.stations is not None:
        model = msgspec.structs.replace(
            model,
            station_weights=fit_station_weights(panel, weather.stations, cutoff),
            station_offsets=fit_station_offsets(panel, weather.stations, cutoff),
        )
    panel = apply_weather_model(panel, model)
    if fault := describe_history_fault(panel, 0, cutoff):
        raise DataError(
            f"{fault} Check its unit: declare it in the header or in data.weather.units. "
            "`inspect` lists the rejected values."
        )
    selected = select_optional_covariates(panel, cutoff)
    names = [name for name in model.covariates if name not in weather.optional or name in selected]
    variables = {name: model.variables[name] for name in names if name in model.variables}
    return msgspec.structs.replace(
        model,
        covariates=names,
        variables=variables,
        units={name: unit for name, unit in model.units.items() if name in names},
        optional=selected,
        normals={name: _fit_normals(panel, name, cutoff) for name in variables},
        error_scales={
            name: round(measure_error_scale(panel, name, VARIABLES[variable], cutoff), 3)
            for name, variable in variables.items()
            if name in panel.vintages
        },
    )


def apply_weather_model(panel: Panel, model: WeatherModel) -> Panel:
    """Return `panel` with the model's covariates and station weights, and corrected forecasts.

    Applying a model twice gives the same result as applying it once.
    """

    def select_covariates[T](values: Mapping[str, T]) -> dict[str, T]:
        return {name: value for name, value in values.items() if name in model.covariates}

    uncorrected = panel.weather.uncorrected_vintages or panel.vintages
    panel = replace(
        panel,
        known_covariates=select_covariates(panel.known_covariates),
        past_covariates=select_covariates(panel.past_covariates),
        vintages=select_covariates(uncorrected),
    )
    if panel.weather.stations is not None and model.station_weights:
        panel = apply_station_weights(
            panel, panel.weather.stations, model.station_weights, model.station_offsets
        )
    corrected = {
        name: correct_bias(panel, name, VARIABLES[model.variables[name]])
        for name in panel.vintages
        if name in model.variables
    }
    weather = replace(
        panel.weather, uncorrected_vintages=panel.vintages, error_scales=model.error_scales
    )
    return replace(panel, vintages={**panel.vintages, **corrected}, weather=weather)


def _fit_normals(panel: Panel, name: str, cutoff: int) -> dict[str, MonthlyNormals]:
    history = get_history(panel, name, cutoff)
    times = panel.get_times(np.arange(cutoff))
    keys = panel.names if len(history) > 1 else [ALL_SERIES]
    normals = {
        key: MonthlyNormals.from_values(times.tz_convert(series.timezone), values, panel.step)
        for key, series, values in zip(keys, panel.series, history, strict=False)
    }
    return {key: entry for key, entry in normals.items() if entry.months}
