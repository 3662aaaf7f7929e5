"""Detection of weather series that are implausible as a whole, such as one in the wrong unit.

Each `describe_` function returns a description of the fault, or None. Values are in standard units.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from pipeline.timeseries.arrays import BoolArray
from pipeline.timeseries.panel import TEMPERATURE, Panel
from pipeline.timeseries.time_conversion import DAY, DAY_SECONDS, HOUR_SECONDS, to_epoch_seconds
from pipeline.weather.normals import (
    MonthlyNormals,
    compute_afternoon_wave,
    compute_daily_amplitude,
)
from pipeline.weather.plausibility import (
    MAX_SPIKE_SECONDS,
    REJECTION_KINDS,
    find_temperature_jumps,
    is_persistent_value,
)
from pipeline.weather.variables import CLOUD, FAHRENHEIT, HUMIDITY, IRRADIANCE, VARIABLES, WIND

_MAX_REJECTED_SHARE = 0.1

_MIN_SHIFT_CELSIUS = 8.0
_MAX_MISMATCH = 0.3  # between an observed shift and a fault's, relative to the latter
_MIN_SHIFT_SECONDS = 6 * HOUR_SECONDS

_ANOMALY_DAYS = 7
_SUSPECT_ANOMALY_CELSIUS = 17.0  # a fault, if undoing a known fault brings it near the normal
_MAX_ANOMALY_CELSIUS = 28.0
_ANOMALY_CELSIUS_PER_MONTH = 5.0  # added where the normal comes from another month
_MIN_DAILY_AMPLITUDE = 1.0

_RATIO_DAYS = 14
# The least normal to compare with, and the range of a two-week mean relative to it.
_RATIO_LIMITS = {WIND: (1, 0.35, 2.3), IRRADIANCE: (40, 0.4, 2.5), CLOUD: (15, 0.025, np.inf)}
_PEAK_RATIO_RANGE = (0.012, 3.0)  # of a day's peak irradiance to the highest of the days before
_MIN_PEAK_IRRADIANCE = 150

_MIN_CONSTANT_SECONDS = 12 * HOUR_SECONDS
# The least median daily range for which a constant day is a fault.
_MIN_DAILY_RANGES = {TEMPERATURE: 2, HUMIDITY: 8}

Transform = Callable[[float], float]


def select_rejections(panel: Panel, name: str, series_name: str) -> pd.DataFrame:
    """Return the repairs that reject values of covariate `name` for a series."""
    repairs = panel.repairs[panel.repairs["column"] == name]
    return repairs[
        repairs["kind"].isin(REJECTION_KINDS) & repairs["series"].isin(["", series_name])
    ]


def find_rejected_steps(panel: Panel, name: str, series_name: str) -> BoolArray:
    """Return a mask of the steps at which a value of covariate `name` was rejected."""
    repairs = select_rejections(panel, name, series_name)
    is_rejected = np.zeros(len(panel), bool)
    if len(repairs):
        starts, stops = (
            panel.floor_to_step(pd.DatetimeIndex(repairs[key])).clip(0) for key in ("start", "end")
        )
        for start, stop in zip(starts, stops, strict=True):
            is_rejected[start:stop] = True
    return is_rejected


def describe_history_fault(panel: Panel, start: int, stop: int) -> str | None:
    """Find a change of unit or sign, or many rejected values, from step `start` up to `stop`."""
    weather = panel.weather
    times = panel.get_times(np.arange(start, stop))
    for name, rows in {**panel.known_covariates, **panel.past_covariates}.items():
        if name not in weather.variables or name in weather.optional:
            continue
        for series, values in zip(panel.series, rows[:, start:stop], strict=False):
            fault = None
            if np.isnan(values).any():
                is_rejected = find_rejected_steps(panel, name, series.name)[start:stop]
                if (share := (is_rejected & np.isnan(values)).mean()) > _MAX_REJECTED_SHARE:
                    fault = f"is implausible at {share:.0%} of the steps"
            if weather.variables[name] == TEMPERATURE and not fault:
                temperatures = pd.Series(values, times.tz_convert(series.timezone))
                fault = describe_temperature_shift(temperatures, weather.source_units.get(name))
            if fault:
                return f"Series {series.name}: {name} {fault}."
    return None


def describe_temperature_shift(temperatures: pd.Series, source_unit: str | None) -> str | None:
    """Find a sudden, lasting change that matches a change of unit or sign.

    `temperatures` has an index of local times.
    """
    temperatures = temperatures.dropna()
    local_times = pd.DatetimeIndex(temperatures.index)
    times = to_epoch_seconds(local_times)
    values = temperatures.to_numpy()
    # The first hours after a shift were rejected as a spike.
    for index in find_temperature_jumps(
        times, values, MAX_SPIKE_SECONDS + HOUR_SECONDS, _MIN_SHIFT_CELSIUS
    ):
        before = slice(
            np.searchsorted(times, times[index] - DAY_SECONDS - MAX_SPIKE_SECONDS), index
        )
        after = slice(index, np.searchsorted(times, times[index] + DAY_SECONDS))
        if times[after][-1] - times[index] < _MIN_SHIFT_SECONDS:
            continue
        amplitude = compute_daily_amplitude(
            compute_afternoon_wave(local_times[after]), values[after]
        )
        pairs = [(values[index - 1], values[index]), (values[before].mean(), values[after].mean())]
        shifts = {text: pair[0] for text, pair in _get_faults(source_unit, amplitude).items()}
        if source_unit == FAHRENHEIT:
            shifts["the values before it are °C"] = _to_fahrenheit
        for fault, apply_fault in shifts.items():
            if all(_is_explained(apply_fault, *pair) for pair in pairs):
                return (
                    f"changes from {values[index - 1]:.3g} to {values[index]:.3g} °C at "
                    f"{local_times[index].isoformat(timespec='minutes')} and stays there, as if "
                    f"{fault}"
                )
    return None


def describe_anomaly(
    variable: str, values: pd.Series, normals: MonthlyNormals, source_unit: str | None
) -> str | None:
    """Compare the means of periods of `values`, counted back from their end, with `normals`."""
    values = values.dropna()
    if values.empty or (variable != TEMPERATURE and variable not in _RATIO_LIMITS):
        return None
    length = (_ANOMALY_DAYS if variable == TEMPERATURE else _RATIO_DAYS) * DAY
    for _, period in values.groupby((values.index[-1] - values.index) // length):
        times = pd.DatetimeIndex(period.index)
        if len(times) < 2 or len(times) * times.diff().min() < length * 0.7:
            continue
        normal, normal_amplitude, month_distance = normals.interpolate_date(times[len(times) // 2])
        mean = float(period.mean())
        unit = VARIABLES[variable].standard_unit
        description = (
            f"averages {mean:.3g} {unit} from {times[0]:%Y-%m-%d} to {times[-1]:%Y-%m-%d}, where "
            f"training had {normal:.3g} {unit} in that season"
        )
        if variable != TEMPERATURE:
            min_normal, low, high = _RATIO_LIMITS[variable]
            if month_distance == 0 and normal >= min_normal and not low < mean / normal < high:
                return description
            continue
        amplitude = compute_daily_amplitude(compute_afternoon_wave(times), period.to_numpy())
        is_hourly = times.diff().min() <= DAY / 8
        if is_hourly and min(normal_amplitude, -amplitude) > _MIN_DAILY_AMPLITUDE:
            return (
                f"is warmer by night than by day from {times[0]:%Y-%m-%d}, "
                "as if its sign or its clock is wrong"
            )
        excess = abs(mean - normal) - _ANOMALY_CELSIUS_PER_MONTH * month_distance
        for fault, (_, undo_fault) in _get_faults(source_unit, amplitude).items():
            is_explained = abs(undo_fault(mean) - normal) < abs(mean - normal) / 2
            if excess > _SUSPECT_ANOMALY_CELSIUS and is_explained:
                return f"{description}, as if {fault}"
        if excess > _MAX_ANOMALY_CELSIUS:
            return description
    return None


def describe_horizon_fault(variable: str, history: pd.Series, horizon: pd.Series) -> str | None:
    """Find a horizon that is constant, or irradiance on another scale than in `history`."""
    history = history.dropna()
    horizon = horizon.dropna()
    if history.empty or horizon.empty:
        return None
    if (horizon.index[-1] - horizon.index[0]).total_seconds() < _MIN_CONSTANT_SECONDS:
        return None
    by_day = history.groupby((history.index[-1] - history.index) // DAY)
    if variable == IRRADIANCE:
        low, high = _PEAK_RATIO_RANGE
        is_comparable = history.max() > _MIN_PEAK_IRRADIANCE and by_day.ngroups >= _ANOMALY_DAYS
        if is_comparable and not low < horizon.max() / history.max() < high:
            return (
                f"peaks at {horizon.max():.3g} W/m² over the forecast, after {history.max():.3g} "
                "W/m² in the days before"
            )
    elif variable in _MIN_DAILY_RANGES and horizon.nunique() == 1:
        is_varying = (by_day.max() - by_day.min()).median() > _MIN_DAILY_RANGES[variable]
        ends = np.array([history.iloc[-1], horizon.iloc[0]])
        if is_varying and not is_persistent_value(variable, ends).all():
            return f"is {horizon.iloc[0]:.3g} at every step of the forecast"
    return None


def _get_faults(
    source_unit: str | None, amplitude: float
) -> dict[str, tuple[Transform, Transform]]:
    """Return the possible faults of a temperature series, each with its effect and the inverse."""
    faults: dict[str, tuple[Transform, Transform]] = {}
    if source_unit == FAHRENHEIT:
        faults["°C is read as °F"] = (_to_celsius, _to_fahrenheit)
    else:
        faults["°F is read as °C"] = (_to_fahrenheit, _to_celsius)
    if amplitude < 0:
        faults["its sign is flipped"] = (np.negative, np.negative)
    return faults


def _to_fahrenheit(celsius: float) -> float:
    return celsius * 1.8 + 32


def _to_celsius(fahrenheit: float) -> float:
    return (fahrenheit - 32) / 1.8


def _is_explained(apply_fault: Transform, before: float, after: float) -> bool:
    expected = apply_fault(before)
    return abs(after - expected) < _MAX_MISMATCH * abs(expected - before)
