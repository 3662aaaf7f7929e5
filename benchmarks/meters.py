"""Writes synthetic hourly meters as a Parquet data set that is partitioned by feeder."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from pipeline.timeseries.arrays import FloatArray

ZONE = "Europe/Berlin"
COUNTRY = "DE"
END_DATE = "2025-07-08"  # exclusive
METERS_PER_FEEDER = 100
_MISSING_SHARE = 0.001
_SPIKE_SHARE = 0.0001


def write_meters(directory: Path, meter_count: int, day_count: int) -> list[str]:
    """Write `day_count` days of load and one more of temperature. Return the `data.*` settings.

    A meter's load does not depend on `meter_count`.
    """
    times = pd.date_range(end=END_DATE, periods=day_count * 24 + 1, freq="h", tz=ZONE)[:-1]
    weather_times = pd.date_range(times[0], periods=len(times) + 24, freq="h")
    anomalies = _simulate_autoregression(np.random.default_rng(0), 0.98, (len(weather_times),))
    temperature = 17 + 4 * anomalies - 4 * np.cos((weather_times.hour.to_numpy() - 3) * np.pi / 12)
    directory.mkdir(parents=True, exist_ok=True)
    weather = pd.DataFrame({"time": weather_times, "temperature": temperature.round(1)})
    weather.to_parquet(directory / "weather.parquet")
    for first in range(0, meter_count, METERS_PER_FEEDER):
        names = [f"m{index:06}" for index in range(first, meter_count)[:METERS_PER_FEEDER]]
        load = _simulate_load(np.random.default_rng([1, first]), times, temperature[: len(times)])
        table = pd.DataFrame(
            {
                "meter": np.repeat(names, len(times)),
                "time": times[np.tile(np.arange(len(times)), len(names))],
                "load": load[: len(names)].ravel(),
            }
        )
        partition = directory / "load" / f"feeder=f{first // METERS_PER_FEEDER:04}"
        partition.mkdir(parents=True, exist_ok=True)
        table.to_parquet(partition / "part.parquet")
    return [
        f"data.path={directory / 'load'}",
        f"data.weather.path={directory / 'weather.parquet'}",
        "data.series=meter",
        f"data.timezone={ZONE}",
        f"data.country={COUNTRY}",
    ]


def _simulate_load(
    rng: np.random.Generator, times: pd.DatetimeIndex, temperature: FloatArray
) -> FloatArray:
    """Return `[meter, hour]` load with opening hours, cooling, noise, gaps and spikes."""

    def draw_parameter(low: float, high: float) -> FloatArray:
        return rng.uniform(low, high, (METERS_PER_FEEDER, 1))

    shape = (METERS_PER_FEEDER, len(times))
    distance = (times.hour.to_numpy() - draw_parameter(10, 17)) / draw_parameter(3, 6)
    activity = np.exp(-(distance**4)) * np.where(times.dayofweek < 5, 1, draw_parameter(0, 1.2))
    cooling = draw_parameter(0, 0.06) * np.maximum(temperature - 18, 0)
    noise = draw_parameter(0.03, 0.3) * _simulate_autoregression(rng, 0.7, shape)
    load = np.exp(draw_parameter(0, 6) + noise) * (1 + draw_parameter(0.3, 2) * activity + cooling)
    load[rng.random(shape) < _MISSING_SHARE] = np.nan
    load[rng.random(shape) < _SPIKE_SHARE] *= 50
    return np.asarray(load.round(3))


def _simulate_autoregression(
    rng: np.random.Generator, correlation: float, shape: tuple[int, ...]
) -> FloatArray:
    """Return AR(1) processes of unit variance along the last axis."""
    return np.asarray(
        lfilter([(1 - correlation**2) ** 0.5], [1, -correlation], rng.normal(size=shape))
    )
