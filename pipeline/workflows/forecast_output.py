"""Writes the files of a forecast: the tables, the plot and the daily page."""

from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.evaluation.live_records import DailyForecast
from pipeline.evaluation.series_priority import FEATURED_SERIES_COUNT
from pipeline.features.covariate_reader import CovariateReader
from pipeline.settings.forecast import ForecastSettings
from pipeline.storage import atomic_files, forecast_writer
from pipeline.storage.csv_writer import write_csv
from pipeline.timeseries.panel import TEMPERATURE
from pipeline.timeseries.time_conversion import from_epoch_seconds
from pipeline.workflows.forecast_result import ForecastResult

DAILY_PAGE = "forecast.html"
_DAILY_FILE = "daily.csv"
_SAMPLES_FILE = "samples.parquet"
_PLOT_FILE = "plots/forecast.png"


def list_output_files(settings: ForecastSettings) -> list[str]:
    """Return the files that `write_outputs` writes."""
    names = [
        forecast_writer.get_forecast_file_name(settings.output),
        _DAILY_FILE,
        DAILY_PAGE,
        _PLOT_FILE,
    ]
    return [*names, _SAMPLES_FILE] if settings.samples else names


def arrange_result(result: ForecastResult) -> pd.DataFrame:
    """Return the forecast as `output.*` lays it out, with times in UTC."""
    metadata = {"unit": result.panel.unit, "model": result.model_id, "created": result.created}
    return forecast_writer.arrange_forecast(result.table, result.panel, result.settings, metadata)


def write_outputs(result: ForecastResult, live: pd.DataFrame | None, directory: Path) -> None:
    """Replace an earlier forecast's files in `directory`. `live` has the preceding forecasts."""
    from pipeline.report.live.daily_page import write_daily_page
    from pipeline.report.live.forecast_plot import render_forecast_png

    panel = result.panel
    output = result.settings.output
    file_name = forecast_writer.get_forecast_file_name(output)
    with atomic_files.stage_outputs(directory, ["forecast.*", _SAMPLES_FILE], file_name) as stage:
        forecast_writer.write_forecast(arrange_result(result), panel, output, stage / file_name)
        daily = result.daily
        samples = result.samples
        offset = panel.step * int(output.stamps == "end")
        if len(daily):
            daily = daily.assign(peak_time=daily["peak_time"] + offset)
        write_csv(daily, stage / _DAILY_FILE, forecast_writer.get_output_zones(panel, output))
        if samples is not None:
            samples = samples.assign(time=samples["time"] + offset) if offset else samples
            samples.to_parquet(stage / _SAMPLES_FILE, index=False)
        (stage / _PLOT_FILE).parent.mkdir()
        plot = render_forecast_png(result.table, panel, result.ranked_series)
        (stage / _PLOT_FILE).write_bytes(plot)
        write_daily_page(_build_page_content(result, live), stage / DAILY_PAGE)


def _build_page_content(result: ForecastResult, live: pd.DataFrame | None) -> DailyForecast:
    reasons = result.table["reason"].unique() if "reason" in result.table else []
    return DailyForecast(
        steps=_add_temperature(result),
        days=result.daily,
        panel=result.panel,
        model_id=result.model_id,
        created=result.created,
        previous=None if live is None else _select_previous_forecast(result, live),
        explanations=result.explanations,
        alerts=result.alerts,
        total=result.total,
        aggregates=result.panel.hierarchy.aggregates,
        threshold=result.settings.threshold,
        scenario=result.settings.scenario,
        is_dry_run=result.settings.dry_run,
        adjustment_reasons=[reason for reason in reasons if reason],
    )


def _add_temperature(result: ForecastResult) -> pd.DataFrame:
    """Return the forecast with the featured series' temperature, as the model was given it."""
    if TEMPERATURE not in result.panel.known_covariates:
        return result.table
    is_featured = result.table["series"].isin(result.ranked_series[:FEATURED_SERIES_COUNT])
    origin_index = np.unique(result.origins.expand_steps()[0][is_featured])
    values = np.full(len(is_featured), np.nan)
    reader = CovariateReader(result.panel)
    values[is_featured] = reader.gather_delivered(TEMPERATURE, result.origins[origin_index])
    return result.table.assign(**{TEMPERATURE: values})


def _select_previous_forecast(result: ForecastResult, live: pd.DataFrame) -> pd.DataFrame | None:
    """Return the featured series' last live forecast with an earlier issue time."""
    entries = live[live["series"].isin(result.ranked_series[:FEATURED_SERIES_COUNT])]
    entries = entries[entries["issued"] < result.origins.issue_time.min()]
    entries = entries[entries["issued"] == entries.groupby("series")["issued"].transform("max")]
    if entries.empty:
        return None
    entries = entries.sort_values(["series", "time"], ignore_index=True)
    times = {name: from_epoch_seconds(entries[name].to_numpy()) for name in ("issued", "time")}
    return entries.assign(**times)[["series", "issued", "time", "forecast"]]
