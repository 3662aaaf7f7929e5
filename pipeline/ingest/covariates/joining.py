"""Joins the covariates of the load files, weather files and provider on the grid."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from pipeline.errors import DataError, SettingError, format_list
from pipeline.ingest import limits
from pipeline.ingest.alignment import grid as grids
from pipeline.ingest.alignment.grid import Grid
from pipeline.ingest.covariates.rejection import Rejection, reject_implausible_values
from pipeline.ingest.covariates.selection import CovariateSelector
from pipeline.ingest.covariates.station_grid import StationGrid
from pipeline.ingest.covariates.weather_files import StationReadings, read_weather_files
from pipeline.ingest.parsing.localization import format_local_time
from pipeline.ingest.repairs import RepairLog
from pipeline.ingest.series.raw_series import LOAD, RawSeries
from pipeline.ingest.summary import ReadSummary
from pipeline.timeseries.arrays import FloatArray
from pipeline.timeseries.covariates import WeatherData
from pipeline.timeseries.panel import TEMPERATURE, Panel, SeriesMetadata
from pipeline.weather.locations import compute_center, get_location_setting, resolve_locations
from pipeline.weather.variables import VARIABLES

_MAX_WEATHER_LAG = pd.Timedelta(days=31)  # between the end of the load and the first weather


class CovariateJoiner:
    """Reads the weather, converts units and rejects implausible values.

    `grid` is the given grid, extended to the last load or the last known covariate.
    """

    def __init__(
        self,
        selector: CovariateSelector,
        load_series: Sequence[RawSeries],
        metadata: Sequence[SeriesMetadata],
        weather_frame: pd.DataFrame | None,
        grid: Grid,
        summary: ReadSummary,
        forecast_days: int,
    ) -> None:
        self._selector = selector
        self._summary = summary
        load_end = max(_find_last_step(series, LOAD, grid) for series in load_series) + 1
        period = (grid.origin, grid.get_time(load_end))
        readings = _read_stations(selector, metadata, weather_frame, period, forecast_days, summary)
        selector.check_names_found(summary["files"], summary["weather files"])
        self._coordinates = _find_coordinates(selector, metadata, readings)

        converted = selector.units.convert_series([*load_series, *readings.series])
        self._load_series = converted[: len(load_series)]
        readings.series = converted[len(load_series) :]
        self._drop_unusable_optional(readings)
        self._rejections: list[tuple[str, Rejection]] = []  # with the series, or "" for all
        self._reject_in_load_series(grid)
        self._reject_in_stations(readings, grid)
        self._stations = StationGrid(readings, selector, [entry.name for entry in metadata], grid)

        last_steps = [
            _find_last_step(series, name, grid)
            for series in self._load_series
            for name in selector.known
            if name in series.columns and name not in selector.optional
        ]
        length = max(load_end - 1, self._stations.find_last_step(), *last_steps) + 1
        row_count = max(len(load_series), len(readings.station_names))
        size = f"{row_count:,} series by {length:,} steps of {grids.format_step(grid.step)}"
        subject = f"{format_list(load_series[0].files)}, with {size},"
        limits.check_limit(limits.MAX_POINTS, row_count * length, subject, "readings")
        self.grid = replace(grid, length=length)

    def join_covariates(self, panel: Panel, repairs: RepairLog) -> Panel:
        """Return `panel`, which is on `self.grid`, with its covariates. Log their repairs."""
        selector = self._selector
        values = {
            name: _stack_rows(grids.resample_column(s, name, self.grid) for s in self._load_series)
            for name in (*selector.known, *selector.past)
        }
        variables = {name: v for name, v in selector.units.variables.items() if name in values}
        units = {name: u for name, u in selector.units.source_units.items() if name in variables}
        panel = replace(
            panel,
            known_covariates={name: values[name] for name in selector.known},
            past_covariates={name: values[name] for name in selector.past},
            weather=WeatherData(
                variables, units, frozenset(selector.optional), coordinates=self._coordinates
            ),
        )
        if selector.model is None:
            self._check_overlap(panel)
        panel = self._stations.add_to_panel(panel, self._summary)
        for series_name, rejection in self._rejections:
            repairs.add_interval(series_name, *rejection)
        for name, rows in {**panel.known_covariates, **panel.past_covariates}.items():
            if name not in selector.optional and not (
                name in panel.vintages and np.isnan(rows).all()
            ):
                self._log_gaps(panel, name, rows, repairs)
        self._stations.log_station_gaps(panel, repairs)
        standard_units = {name: VARIABLES[variables[name]].standard_unit for name in units}
        self._summary.add_entry(
            "converted",
            [
                f"{n} from {units[n]} to {unit}"
                for n, unit in standard_units.items()
                if unit != units[n]
            ],
        )
        return panel

    def _drop_unusable_optional(self, readings: StationReadings) -> None:
        """Drop recognized columns that are not weather, or that lack forecasts."""
        selector = self._selector
        forecast_names = {n for s in readings.series if s.issued is not None for n in s.columns}
        for name in list(selector.optional):
            lacks_forecasts = TEMPERATURE in forecast_names and name not in forecast_names
            if name not in selector.units.variables or (lacks_forecasts and not selector.model):
                selector.optional.remove(name)
                del selector.known[name]
                selector.units.variables.pop(name, None)
                self._summary.add_entry("not used", [name])
        # A model works without these, so they are present even if every value is missing.
        for name in selector.model.optional if selector.model else []:
            if selector.model and name not in selector.known:
                selector.known[name] = None
                selector.optional.add(name)
                selector.units.variables[name] = selector.model.variables[name]

    def _reject_in_load_series(self, grid: Grid) -> None:
        variables = self._selector.units.variables
        results = [reject_implausible_values(s, variables, grid) for s in self._load_series]
        self._load_series = [series for series, _ in results]
        if len(results) > 1 and all(found == results[0][1] for _, found in results):
            self._rejections += [("", rejection) for rejection in results[0][1]]
        else:
            self._rejections += [(s.name, rejection) for s, found in results for rejection in found]

    def _reject_in_stations(self, readings: StationReadings, grid: Grid) -> None:
        series_names = {series.name for series in self._load_series}
        for index, series in enumerate(readings.series):
            source = f"station {series.name}: " if len(readings.station_names) > 1 else ""
            source += "" if series.issued is None else "forecast "
            readings.series[index], found = reject_implausible_values(
                series, self._selector.units.variables, grid, source
            )
            owner = series.name if series.name in series_names else ""
            self._rejections += [(owner, rejection) for rejection in found]

    def _check_overlap(self, panel: Panel) -> None:
        """Raise if the weather files have a covariate only for another period than the load's."""
        stop = panel.load_end + _MAX_WEATHER_LAG // panel.step
        rejected_names = {rejection.column for _, rejection in self._rejections}
        for name in self._stations.find_covariates_without_overlap(stop):
            if name not in self._selector.optional and name not in rejected_names:
                zone = panel.series[0].timezone
                first, last = (self.grid.get_time(step) for step in (0, panel.load_end - 1))
                raise DataError(
                    f"{format_list(self._summary['weather files']) or 'The provider'} has no "
                    f"{name} for the load's span, {format_local_time(first, zone)} to "
                    f"{format_local_time(last, zone)}, or the month after it. "
                    "Check data.weather.path."
                )

    def _log_gaps(self, panel: Panel, name: str, rows: FloatArray, repairs: RepairLog) -> None:
        """Log the missing values within each load's span, except those logged as rejected."""
        loads = dict(zip(panel.names, panel.load, strict=True))
        if len(rows) < len(loads):
            loads = {"": np.fmax.reduce(panel.load, axis=0)}
        for (series_name, load), row in zip(loads.items(), rows, strict=True):
            row = row.copy()
            for owner, rejection in self._rejections:
                if rejection.column == name and owner in {"", series_name}:
                    times = np.array([rejection.start, rejection.end])
                    row[slice(*((times - self.grid.origin) // self.grid.step).clip(0))] = 0
            first, stop = grids.find_observed_range(load)
            grids.log_gaps(series_name, name, row[first:stop], first, self.grid, repairs)


def _read_stations(
    selector: CovariateSelector,
    metadata: Sequence[SeriesMetadata],
    frame: pd.DataFrame | None,
    period: tuple[int, int],
    forecast_days: int,
    summary: ReadSummary,
) -> StationReadings:
    """Return the weather from the files or from the provider, whichever the settings give."""
    settings = selector.settings.weather
    has_files = frame is not None or bool(settings.path)
    if selector.model is None and has_files and settings.provider:
        raise SettingError(
            f"Give either data.weather={settings.provider} or weather files, not both."
        )
    if selector.model is None and not settings.provider and (settings.url or settings.cache):
        raise SettingError("data.weather.url and data.weather.cache need data.weather=open_meteo.")
    # If a model's settings have both, the one that its training did not use was given later.
    if settings.provider and not (has_files and selector.model and selector.model.is_fetched):
        from pipeline.ingest.covariates.fetching import fetch_weather  # imports the HTTP client

        return fetch_weather(selector, metadata, period, forecast_days)
    if not has_files:
        return StationReadings()
    zones = {series.name: series.timezone for series in metadata}
    return read_weather_files(frame, zones, selector, summary)


def _find_coordinates(
    selector: CovariateSelector, metadata: Sequence[SeriesMetadata], readings: StationReadings
) -> dict[str, tuple[float, float]]:
    """Return the center of each series' locations, for the series that have any."""
    settings = selector.settings
    locations = readings.locations
    if not settings.weather.provider:  # otherwise a city may be one that only the provider knows
        located = [s for s in metadata if get_location_setting(settings, s) is not None]
        locations = {series.name: resolve_locations(settings, series) for series in located}
    return {name: compute_center(own) for name, own in locations.items()}


def _find_last_step(series: RawSeries, column: str, grid: Grid) -> int:
    last_time = series.timestamps[~np.isnan(series.columns[column])].max(initial=0)
    return max(int(last_time - series.marks_end - grid.origin) // grid.step, 0)


def _stack_rows(rows: Iterable[FloatArray]) -> FloatArray:
    """Return `[series, step]`, or `[1, step]` if all rows are equal."""
    kept: list[FloatArray] = []
    for row in rows:
        kept.append(kept[0] if kept and np.array_equal(row, kept[0], equal_nan=True) else row)
    return np.array(kept[:1] if all(row is kept[0] for row in kept) else kept)
