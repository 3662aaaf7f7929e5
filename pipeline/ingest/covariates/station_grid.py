"""The stations' readings on the grid, and their assignment to series."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from pipeline.errors import DataError, SettingError, format_list, format_suggestions
from pipeline.ingest import headers
from pipeline.ingest.alignment.grid import Grid
from pipeline.ingest.covariates.sampling import Samples, SamplingMethod, sample_readings
from pipeline.ingest.covariates.selection import UNNAMED_STATION, CovariateSelector
from pipeline.ingest.covariates.weather_files import StationReadings
from pipeline.ingest.repairs import RepairLog
from pipeline.ingest.summary import ReadSummary
from pipeline.timeseries.arrays import FloatArray, find_runs
from pipeline.timeseries.covariates import ALL_SERIES, StationData, Vintages
from pipeline.timeseries.panel import TEMPERATURE, Panel
from pipeline.weather.stations import combine_stations

_NO_SAMPLES = Samples(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0), 0)


class StationGrid:
    """Stations named after the series serve those. Any others are combined with weights."""

    def __init__(
        self,
        readings: StationReadings,
        selector: CovariateSelector,
        series_names: Sequence[str],
        grid: Grid,
    ) -> None:
        self._readings = readings
        self._selector = selector
        self._series_names = series_names
        self._grid = grid
        # By covariate, then by station.
        self._observations: dict[str, dict[str, Samples]] = defaultdict(dict)
        self._forecasts: dict[str, dict[str, Samples]] = defaultdict(dict)
        for series in readings.series:
            is_forecast = series.issued is not None
            for name, values in series.columns.items():
                if name in selector.known or name in selector.past:
                    samples = self._forecasts if is_forecast else self._observations
                    samples[name][series.name] = sample_readings(
                        series.timestamps,
                        series.issued,
                        values,
                        grid,
                        self._get_method(name, is_forecast),
                        average_long_steps=not selector.is_raw,
                    )
        if TEMPERATURE in self._forecasts:  # their observations must not stand in for forecasts
            for name in selector.optional:
                self._forecasts.setdefault(name, {})

    def find_last_step(self) -> int:
        """Return the last step with a value of a known covariate that is not optional."""
        return max(
            (
                int(samples.steps.max(initial=0))
                for source in (self._observations, self._forecasts)
                for name, by_station in source.items()
                if name in self._selector.known and name not in self._selector.optional
                for samples in by_station.values()
            ),
            default=0,
        )

    def find_covariates_without_overlap(self, stop: int) -> list[str]:
        """Return the observed covariates that have no forecasts and no value before step `stop`."""
        return [
            name
            for name, by_station in self._observations.items()
            if name not in self._forecasts
            and not any((samples.steps < stop).any() for samples in by_station.values())
        ]

    def add_to_panel(self, panel: Panel, summary: ReadSummary) -> Panel:
        """Return `panel` with the stations' values, wherever they have one, as its covariates."""
        delays = {
            name: max((samples.interval - 1) // self._grid.step for samples in by_station.values())
            for name, by_station in self._observations.items()
            if self._get_method(name, is_forecast=False) != "hold" and not self._selector.is_raw
        }
        weather = replace(
            panel.weather,
            observation_delays={name: delay for name, delay in delays.items() if delay > 0},
            attribution=self._readings.attribution,
        )
        panel = replace(panel, weather=weather)
        names = self._readings.station_names
        summary.add_entry("weather source", map(" ".join, weather.attribution.items()))
        summary.add_entry("weather stations", names)
        if (assigned := self._assign_stations(summary)) is not None:
            return self._copy_stations(panel, assigned)
        trained_names = self._selector.model.get_station_names() if self._selector.model else []
        if set(trained_names) & set(names):  # a station that is missing altogether is estimated
            names = list(dict.fromkeys([*names, *trained_names]))
        stations = StationData(
            names=tuple(names),
            observations={
                name: _to_array(
                    [self._observations.get(name, {}).get(s) for s in names], len(panel)
                )
                for name in self._observations | self._forecasts
            },
            forecasts={
                name: _to_vintages([by_station.get(s) for s in names], len(panel))
                for name, by_station in self._forecasts.items()
            },
            weights=self._get_weights(names),
            has_given_weights=self._selector.settings.weather.weights is not None,
        )
        panel = replace(panel, weather=replace(weather, stations=stations))
        weights = np.array([stations.get_weights(name) for name in panel.names])
        return combine_stations(panel, stations, weights)

    def log_station_gaps(self, panel: Panel, repairs: RepairLog) -> None:
        """Log where a station's temperature is estimated from the other stations."""
        stations = panel.weather.stations
        if stations is None or TEMPERATURE not in stations.observations:
            return
        is_missing = np.isnan(stations.observations[TEMPERATURE][:, : panel.load_end])
        is_estimated = is_missing & ~is_missing.all(axis=0) & ~is_missing.all(axis=1)[:, None]
        for station, row in zip(stations.names, is_estimated, strict=True):
            detail = f"station {station} was estimated from the other stations"
            for first, stop in zip(*find_runs(row), strict=True):
                start, known, end = map(self._grid.get_time, (first, first + 1, stop))
                repairs.add_interval("", TEMPERATURE, "station gap", start, end, known, detail)

    def _get_method(self, name: str, is_forecast: bool) -> SamplingMethod:
        if name in self._selector.past:
            return "hold"
        is_preceding_mean = (name, is_forecast) in self._readings.preceding_means
        return "preceding" if is_preceding_mean else "interpolate"

    def _assign_stations(self, summary: ReadSummary) -> Sequence[str] | None:
        """Return one station for all series, or one for each, or None if they need weights."""
        names = self._readings.station_names
        model = self._selector.model
        if self._selector.settings.weather.weights is not None:
            if len(names) > 1 or (names and names != [UNNAMED_STATION]):
                return None
            if model is None:
                raise SettingError("data.weather.weights needs weather with named stations.")
        if model and set(names) & set(model.get_station_names()) - {UNNAMED_STATION}:
            return None
        unmatched = [name for name in self._series_names if name not in names]
        if len(unmatched) == len(self._series_names) or self._readings.prior_weights:
            return None if len(names) > 1 else names
        if unmatched:
            raise DataError(
                f"{format_list(summary['weather files'])} has weather for {format_list(names)}, "
                f"but none for series {format_list(unmatched)}. Name a station after each series, "
                "or after none to have the stations weighted."
            )
        return self._series_names

    def _copy_stations(self, panel: Panel, stations: Sequence[str]) -> Panel:
        """Use `stations[i]` for series i, or the unnamed station for what that station lacks."""
        known = dict(panel.known_covariates)
        past = dict(panel.past_covariates)
        for name, by_station in self._observations.items():
            covariates = known if name in known else past
            values = _to_array(_select_samples(by_station, stations), len(panel))
            covariates[name] = np.where(np.isnan(values), covariates[name], values)
        vintages = {}
        for name, by_station in self._forecasts.items():
            rows = _select_samples(by_station, stations)
            lacking = [station for station, row in zip(stations, rows, strict=True) if row is None]
            if lacking and name not in self._selector.optional:
                raise DataError(
                    f"Of the weather stations, {format_list(lacking)} has no {name} with issue "
                    "times and others do. Give forecasts for every station, or for none."
                )
            vintages[name] = _to_vintages(rows, len(panel))
        return replace(panel, known_covariates=known, past_covariates=past, vintages=vintages)

    def _get_weights(self, names: list[str]) -> Mapping[str, FloatArray]:
        """Return the given weights, or the provider's, or equal ones for the observed stations."""
        given = self._selector.settings.weather.weights
        if given is None:
            observed = self._observations.get(TEMPERATURE) or names
            weights = np.array([name in observed for name in names], float)
            return self._readings.prior_weights or {ALL_SERIES: weights / weights.sum()}
        weights = np.zeros(len(names))
        for key, weight in given.items():
            if matches := headers.match_columns(key, names):
                weights[np.isin(names, matches)] = weight
            else:
                raise SettingError(
                    f"data.weather.weights names {key!r}, which is not a station of the weather. "
                    f"{format_suggestions(key, names)}"
                )
        if not weights.sum():
            raise SettingError(f"data.weather.weights gives no weight to {format_list(names)}.")
        return {ALL_SERIES: weights / weights.sum()}


def _select_samples(
    by_station: dict[str, Samples], stations: Sequence[str]
) -> list[Samples | None]:
    return [by_station.get(station, by_station.get(UNNAMED_STATION)) for station in stations]


def _to_array(rows: Sequence[Samples | None], step_count: int) -> FloatArray:
    values = np.full((len(rows), step_count), np.nan)
    for index, samples in enumerate(rows):
        if samples is not None:
            is_inside = samples.steps < step_count
            values[index, samples.steps[is_inside]] = samples.values[is_inside]
    return values


def _to_vintages(rows: Sequence[Samples | None], step_count: int) -> Vintages:
    parts = [_NO_SAMPLES if samples is None else samples for samples in rows]
    steps = np.concatenate([part.steps for part in parts])
    is_inside = steps < step_count
    return Vintages(
        series_index=np.repeat(np.arange(len(parts)), [len(p.steps) for p in parts])[is_inside],
        step_index=steps[is_inside],
        issue_time=np.concatenate([p.issue_times for p in parts])[is_inside].astype("M8[s]"),
        value=np.concatenate([part.values for part in parts])[is_inside],
        is_shared=len(rows) == 1,
    )
