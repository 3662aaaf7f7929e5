"""Covariate values as they stood at an issue time."""

from typing import Literal

import numpy as np

from pipeline.features.vintage_index import VintageIndex
from pipeline.timeseries.arrays import FloatArray, IntArray, gather_values
from pipeline.timeseries.origins import Origins
from pipeline.timeseries.panel import TEMPERATURE, Panel
from pipeline.timeseries.time_conversion import DAY_SECONDS, HOUR_SECONDS
from pipeline.weather.forecast_error import simulate_forecasts
from pipeline.weather.variables import VARIABLES

# The source of known covariates after the cut-off:
# - "issued": the latest forecast issued by the issue time; observations if there are no forecasts.
# - "training": as "issued", and simulated forecasts where the archive of forecasts has none.
# - "simulated": as "training", also for weather that has no archive at all.
# - "stand_in": none, so that imputation repeats the last known day.
WeatherSource = Literal["issued", "training", "simulated", "stand_in"]

STALE_FORECAST_SECONDS = 48 * HOUR_SECONDS
# An older weather forecast is little better than the last known day, and counts as missing.
_EXPIRED_FORECAST_SECONDS = 5 * DAY_SECONDS


class CovariateReader:
    """Reads a panel's covariates without anything that was unknown at the issue time."""

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        self._indices = {
            name: VintageIndex(vintages, len(panel)) for name, vintages in panel.vintages.items()
        }

    def gather_known(
        self, name: str, origins: Origins, steps: IntArray, source: WeatherSource
    ) -> FloatArray:
        """Return a known covariate at `[batch, n]` grid steps, with NaN where it is missing."""
        observed = gather_values(self.panel.known_covariates[name], origins.series_index, steps)
        is_past = steps < origins.cutoff[:, None]
        if source == "stand_in":
            return np.where(is_past, observed, np.nan)
        if name not in self._indices:
            if source == "simulated":
                future = np.s_[:, np.flatnonzero(~is_past.all(axis=0))]
                simulated = self._simulate_forecasts(name, origins, steps[future], observed[future])
                observed[future] = np.where(is_past[future], observed[future], simulated)
            return observed

        observed_until = origins.cutoff - self.panel.weather.observation_delays.get(name, 0)
        is_observed = (steps < observed_until[:, None]) & ~np.isnan(observed)
        # Most of a window is observed, and needs no search.
        columns = np.flatnonzero(~is_observed.all(axis=0))
        steps = steps[:, columns]
        issued, ages = self._indices[name].find_latest(origins, steps)
        if name == TEMPERATURE or name in self.panel.weather.variables:
            issued[(ages > _EXPIRED_FORECAST_SECONDS) & ~is_past[:, columns]] = np.nan
        if source != "issued":
            simulated = self._simulate_forecasts(name, origins, steps, observed[:, columns])
            issued = np.where(np.isnan(issued), simulated, issued)
        observed[:, columns] = np.where(is_observed[:, columns], observed[:, columns], issued)
        return observed

    def gather_delivered(self, name: str, origins: Origins) -> FloatArray:
        """Return a known covariate as issued, for each step of `origins.expand_steps`."""
        origin_index, steps = origins.expand_steps()
        return self.gather_known(name, origins[origin_index], steps[:, None], "issued")[:, 0]

    def gather_past(self, name: str, origins: Origins, steps: IntArray) -> FloatArray:
        """Return a past covariate at `[batch, n]` grid steps, with NaN from the cut-off on."""
        values = gather_values(self.panel.past_covariates[name], origins.series_index, steps)
        return np.where(steps < origins.cutoff[:, None], values, np.nan)

    def gather_forecast_ages(self, name: str, origins: Origins, steps: IntArray) -> FloatArray:
        """Return the age in seconds of each step's latest forecast, or NaN if it has none."""
        if name not in self._indices:
            return np.full(steps.shape, np.nan)
        return self._indices[name].find_latest(origins, steps)[1]

    def _simulate_forecasts(
        self, name: str, origins: Origins, steps: IntArray, observed: FloatArray
    ) -> FloatArray:
        """Add typical forecast error to `observed`. A covariate that is not weather gets none."""
        weather = self.panel.weather
        if name not in weather.variables:
            return observed
        valid_times = self.panel.get_epoch_seconds(steps)
        variable = VARIABLES[weather.variables[name]]
        scale = weather.error_scales.get(name, 1.0)
        return simulate_forecasts(variable, observed, origins.issue_time, valid_times, scale)
