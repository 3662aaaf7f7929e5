"""The peak and the energy of each local day, from sample paths."""

import numpy as np
import pandas as pd

from pipeline.forecasting.clipping import round_significant
from pipeline.timeseries.arrays import FloatArray, IntArray, gather_values
from pipeline.timeseries.origins import Origins
from pipeline.timeseries.panel import Panel
from pipeline.timeseries.time_conversion import (
    compute_interval_hours,
    from_epoch_seconds,
    localize_times,
)

BAND_LEVELS = (0.1, 0.9)
VALUE_COLUMNS = ("peak", "peak_q0.1", "peak_q0.9", "energy", "energy_q0.1", "energy_q0.9")
_DATE_MARGIN = pd.Timedelta(days=2)  # covers any UTC offset, and the rest of the last day


class DailySummarizer:
    """Summarizes each local day whose last step an origin delivers.

    The steps of that day before the origin's first one count with their readings.
    """

    def __init__(self, panel: Panel, origins: Origins, threshold: float | None) -> None:
        self._panel = panel
        self._threshold = threshold
        first_time = panel.get_time(int(origins.start.min(initial=len(panel))))
        last_time = panel.get_time(int(origins.stop.max(initial=0)))
        self._dates = pd.date_range(
            (first_time - _DATE_MARGIN).date(), (last_time + _DATE_MARGIN).date()
        )
        self._midnights = [  # the first step of each date, by zone
            panel.ceil_to_step(localize_times(self._dates, zone)) for zone in panel.zones
        ]

    def summarize_paths(self, origins: Origins, paths: FloatArray) -> list[dict[str, np.ndarray]]:
        """Return columns for each day, from the `[origin, position, path]` load of one issue."""
        midnights = self._midnights[self._panel.zone_index[origins.series_index[0]]]
        start = int(origins.start[0])
        stop = int(origins.stop[0])
        days = []
        for date_index in np.flatnonzero((midnights[1:] > start) & (midnights[1:] <= stop)):
            day_start, day_stop = midnights[date_index : date_index + 2]
            load = paths[:, max(day_start - start, 0) : day_stop - start]
            if day_start < start:
                load = self._prepend_readings(origins, np.arange(day_start, start), load)
            if load.shape[1]:
                columns = self._summarize_day(origins, load, day_start)
                days.append(columns | {"date": np.full(len(origins), date_index)})
        return days

    def build_table(self, days: list[dict[str, np.ndarray]]) -> pd.DataFrame:
        """Return the rows of daily.csv, sorted by series, issue time and date."""
        names = ["series", "issued", "date", *VALUE_COLUMNS[:3], "peak_time", *VALUE_COLUMNS[3:]]
        if self._threshold is not None:
            names.append("exceedance_probability")
        empty = np.zeros(0, np.int64)
        table = pd.DataFrame(
            {name: np.concatenate([empty, *(day[name] for day in days)]) for name in names}
        ).sort_values(["series", "issued", "date"], ignore_index=True)
        return table.assign(
            series=pd.array(self._panel.names, "str").take(table["series"].to_numpy()),
            issued=from_epoch_seconds(table["issued"].to_numpy()),
            date=self._dates.date[table["date"].to_numpy()],
            peak_time=self._panel.get_times(table["peak_time"].to_numpy()),
        )

    def _prepend_readings(self, origins: Origins, steps: IntArray, paths: FloatArray) -> FloatArray:
        """Extend `[origin, step, path]` load back over `steps`, interpolating unknown readings."""
        all_steps = np.broadcast_to(steps, (len(origins), len(steps)))
        readings = self._panel.gather_usable_load(origins.series_index, all_steps, origins.cutoff)
        if np.isnan(readings).any():
            known = pd.DataFrame(np.column_stack([readings, np.median(paths[:, 0], axis=1)]))
            readings = known.T.interpolate(limit_direction="both").T.to_numpy()[:, :-1]
        repeated = np.broadcast_to(readings[:, :, None], (*readings.shape, paths.shape[2]))
        return np.concatenate([repeated, paths], axis=1)

    def _summarize_day(
        self, origins: Origins, load: FloatArray, day_start: int
    ) -> dict[str, np.ndarray]:
        """Return the columns of one day from its `[origin, step, path]` load."""
        peaks = load.max(axis=1)
        first_steps = np.full(len(origins), day_start)
        factors = _compute_energy_factors(self._panel, origins.series_index, first_steps)
        energies = load.sum(axis=1) * factors[:, None]
        peak_low, peak_high, peak = np.quantile(peaks, [*BAND_LEVELS, 0.5], axis=1)
        energy_low, energy_high = np.quantile(energies, BAND_LEVELS, axis=1)
        # The mean adds up over a hierarchy and over days, which the median does not.
        energy = energies.mean(axis=1).clip(energy_low, energy_high)
        values = (peak, peak_low, peak_high, energy, energy_low, energy_high)
        columns = {
            "series": origins.series_index,
            "issued": origins.issue_time,
            "peak_time": day_start + (load == peaks[:, None]).sum(axis=2).argmax(axis=1),
            **dict(zip(VALUE_COLUMNS, map(_round_values, values), strict=True)),
        }
        if self._threshold is not None:
            columns["exceedance_probability"] = (peaks > self._threshold).mean(axis=1)
        return columns


def add_daily_actuals(daily: pd.DataFrame, panel: Panel) -> pd.DataFrame:
    """Add `actual_peak` and `actual_energy`: NaN for a day with a missing or rejected reading."""
    series_index = pd.Index(panel.names).get_indexer(pd.Index(daily["series"]))
    dates = pd.DatetimeIndex(daily["date"])
    bounds = np.zeros((2, len(daily)), np.int64)
    for zone, zone_series in panel.zones.items():
        is_in_zone = np.isin(series_index, zone_series)
        for day_offset in (0, 1):
            midnights = localize_times(dates[is_in_zone] + pd.Timedelta(days=day_offset), zone)
            bounds[day_offset, is_in_zone] = panel.ceil_to_step(midnights)
    steps = bounds[0, :, None] + np.arange((bounds[1] - bounds[0]).max(initial=1))
    is_invalid = panel.is_fault | panel.hierarchy.find_estimated_readings(panel.names, len(panel))
    load = gather_values(np.where(is_invalid, np.nan, panel.load), series_index, steps)
    is_in_day = steps < bounds[1, :, None]
    factors = _compute_energy_factors(panel, series_index, bounds[0])
    return daily.assign(
        actual_peak=load.max(axis=1, where=is_in_day, initial=-np.inf),
        actual_energy=load.sum(axis=1, where=is_in_day) * factors,
    )


def get_energy_unit(panel: Panel) -> str:
    """Return the unit of the `energy` columns, such as "MWh"; "" if the load's is unknown."""
    return f"{panel.unit}h" if panel.unit and not panel.energy_series else panel.unit


def _compute_energy_factors(panel: Panel, series_index: IntArray, steps: IntArray) -> FloatArray:
    """Return the factors from the sum of a day's readings to their energy, by its first step."""
    starts = panel.get_epoch_seconds(steps)
    durations = np.full(len(steps), panel.step_seconds)
    hours = np.stack([compute_interval_hours(starts, durations, zone) for zone in panel.zones])
    is_energy = [panel.series[index].name in panel.energy_series for index in series_index.tolist()]
    return np.where(is_energy, 1.0, hours[panel.zone_index[series_index], np.arange(len(steps))])


def _round_values(values: FloatArray) -> FloatArray:
    return round_significant(values, np.abs(values))
