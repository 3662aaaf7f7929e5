"""Reads demand and weather, aligns them on one grid, and lists the repairs."""

import os
from dataclasses import replace

import msgspec
import numpy as np
import pandas as pd

from pipeline.errors import DataError, SettingError, format_list
from pipeline.ingest.alignment import load_resampling
from pipeline.ingest.alignment.grid import Grid, choose_grid, format_step
from pipeline.ingest.alignment.sampling_intervals import SamplingIntervals, infer_sampling_intervals
from pipeline.ingest.covariates.joining import CovariateJoiner
from pipeline.ingest.covariates.selection import CovariateSelector
from pipeline.ingest.faults.flagging import flag_faults
from pipeline.ingest.files.sources import check_path
from pipeline.ingest.parsing.localization import format_local_time
from pipeline.ingest.repairs import RepairLog
from pipeline.ingest.series.demand import DemandReader
from pipeline.ingest.series.metadata import SeriesMetadataResolver
from pipeline.ingest.series.raw_series import LOAD, REFERENCE, RawSeries
from pipeline.ingest.summary import ReadSummary
from pipeline.settings.data import DataSettings
from pipeline.settings.file import FileSettings
from pipeline.settings.presets import RESOURCE_DIRECTORY, load_preset
from pipeline.timeseries.panel import Panel
from pipeline.weather.model import WeatherModel

TableSource = pd.DataFrame | str | os.PathLike[str] | None
# Every publisher's preset sets one of these, and none of them applies to the sample.
_PUBLISHER_SETTINGS = ("encoding", "dayfirst", "stamps")


def read_panel(
    settings: DataSettings,
    frame: TableSource = None,
    weather: TableSource = None,
    *,
    need_country: bool = True,
    any_targets: bool = False,
    weather_model: WeatherModel | None = None,
    forecast_days: int = 2,
) -> Panel:
    """Read `frame`, or else `settings.path`, or else the bundled sample.

    `weather` replaces `settings.weather.path`. Both may be a DataFrame or a path. Only holidays
    need the country. With `any_targets`, it is enough that some of `settings.target` exist.
    `weather_model` fixes the covariates and their units. A provider is asked for forecasts with
    lead times of up to `forecast_days`.
    """
    settings, frame = _resolve_source(settings, frame, "data.")
    weather_settings, weather = _resolve_source(settings.weather, weather, "data.weather.")
    settings = msgspec.structs.replace(settings, weather=weather_settings)
    if frame is None and settings.path is None:
        settings = _apply_sample_defaults(settings)
    try:
        return _build_panel(
            settings, frame, weather, need_country, any_targets, weather_model, forecast_days
        )
    except MemoryError:
        raise DataError(
            f"{settings.path or 'The frame'} does not fit in memory. "
            "Give fewer series, a shorter history or a coarser step."
        ) from None


def _resolve_source[S: FileSettings](
    settings: S, source: object, prefix: str
) -> tuple[S, pd.DataFrame | None]:
    """Return the settings and the frame, with a path in `source` moved to `settings.path`."""
    if isinstance(source, pd.DataFrame):
        return settings, source
    if isinstance(source, str | os.PathLike):
        settings = msgspec.structs.replace(settings, path=os.fspath(source))
    elif source is not None:
        argument = "frame" if prefix == "data." else "weather"
        raise DataError(
            f"`{argument}` has the type {type(source).__name__}. Give a pandas DataFrame or a path."
        )
    if isinstance(settings.path, str):
        check_path(settings.path, f"{prefix}path")
    return settings, None


def _apply_sample_defaults(settings: DataSettings) -> DataSettings:
    """Return the settings with the sample's path, and its preset for each unset value."""
    if any(getattr(settings, name) is not None for name in _PUBLISHER_SETTINGS):
        raise SettingError("These data settings describe a file of your own. Set data.path to it.")
    preset = load_preset("data", "sample")
    defaults = {name: value for name, value in preset.items() if getattr(settings, name) is None}
    path = str(RESOURCE_DIRECTORY / "data" / "vic_elec.csv")
    return msgspec.structs.replace(settings, path=path, **defaults)


def _build_panel(
    settings: DataSettings,
    frame: pd.DataFrame | None,
    weather: pd.DataFrame | None,
    need_country: bool,
    any_targets: bool,
    weather_model: WeatherModel | None,
    forecast_days: int,
) -> Panel:
    resolver = SeriesMetadataResolver(settings, need_country=need_country)
    covariates = CovariateSelector(settings, weather_model)
    summary = ReadSummary()
    repairs = RepairLog()
    demand_reader = DemandReader(settings, resolver, covariates, summary, repairs, any_targets)
    raw_series = demand_reader.read_series(frame)
    if settings.total or settings.groups:
        _check_common_unit(raw_series)
    metadata = resolver.resolve_series([series.name for series in raw_series])

    grid, raw_series, intervals = _align_series(raw_series, settings.step, repairs)
    joiner = CovariateJoiner(
        covariates, raw_series, metadata, weather, grid, summary, forecast_days
    )
    grid = joiner.grid
    load = np.empty((len(raw_series), grid.length))
    reference = np.empty(load.shape) if settings.reference else None
    for index, (series, sampling) in enumerate(zip(raw_series, intervals, strict=True)):
        load[index] = load_resampling.resample_load(series, LOAD, sampling, grid)
        if reference is not None:
            reference[index] = load_resampling.resample_load(series, REFERENCE, sampling, grid)
        if not settings.quantity:
            load_resampling.check_quantity(series, load[index], sampling, grid)
        load_resampling.log_resampling(series, sampling, grid, repairs)
    fault_cutoffs, provisional_until = flag_faults(raw_series, load, grid, repairs, settings.zeros)
    if np.isnan(load).all():
        raise DataError(f"{format_list(summary['files'])} does not fill one step. Check data.step.")

    units = {series.unit for series in raw_series}
    panel = Panel(
        start=pd.Timestamp(grid.origin, unit="s", tz="UTC"),
        step=pd.Timedelta(seconds=grid.step),
        series=metadata,
        load=load,
        fault_cutoffs=fault_cutoffs,
        provisional_until=provisional_until,
        reference=reference,
        energy_series=frozenset(series.name for series in raw_series if series.is_energy),
        unit=settings.unit or (units.pop() if len(units) == 1 else ""),
    )
    panel = joiner.join_covariates(panel, repairs)
    panel = replace(panel, repairs=repairs.build_table(grid.origin, grid.step))
    summary.add_entry(
        "quantity", ("energy" if series.is_energy else "power" for series in raw_series)
    )
    _summarize_panel(panel, grid, summary)
    return replace(panel, read_summary=summary.format_entries())


def _check_common_unit(raw_series: list[RawSeries]) -> None:
    """Raise DataError if the series declare different units, which cannot be summed."""
    names_by_unit = {series.unit: series.name for series in raw_series if series.unit}
    if len(names_by_unit) > 1:
        examples = format_list(f"{name} is in {unit}" for unit, name in names_by_unit.items())
        raise DataError(
            f"data.total and data.groups sum the series, but {examples}. "
            "Set data.unit to convert them to one unit."
        )


def _align_series(
    raw_series: list[RawSeries], requested_step: str | None, repairs: RepairLog
) -> tuple[Grid, list[RawSeries], list[SamplingIntervals]]:
    """Return the common grid, the series without off-grid rows, and their sampling intervals."""
    inferred = [
        infer_sampling_intervals(
            series.timestamps[~np.isnan(series.primary_values)], marks_end=series.marks_end
        )
        for series in raw_series
    ]
    grid = choose_grid(raw_series, inferred, requested_step)
    default = SamplingIntervals(np.array([grid.origin]), np.array([grid.step]), 0)
    intervals = [sampling or default for sampling in inferred]
    aligned = [
        load_resampling.drop_off_grid_rows(series, sampling, grid, repairs)
        for series, sampling in zip(raw_series, intervals, strict=True)
    ]
    return grid, aligned, intervals


def _summarize_panel(panel: Panel, grid: Grid, summary: ReadSummary) -> None:
    zone = panel.series[0].timezone
    bounds = (format_local_time(grid.get_time(index), zone) for index in (0, panel.load_end))
    summary.add_entry("series", panel.names if panel.names != summary["load"] else [])
    summary.add_entry("zone", panel.zones)
    summary.add_entry("step", [format_step(grid.step)])
    summary.add_entry("span", [" to ".join(bounds)])
    summary.add_entry("unit", [panel.unit])
