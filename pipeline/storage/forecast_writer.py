"""Writes a forecast in the format, layout and time convention of `output.*`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.errors import SettingError, format_list
from pipeline.settings.forecast import ForecastSettings, OutputSettings
from pipeline.storage.csv_writer import format_times, write_csv
from pipeline.timeseries.panel import Panel

_TIME_COLUMNS = ("issued", "time")
_MARK_COLUMNS = ("adjusted", "reason", "degraded", "scenario")


def get_forecast_file_name(output: OutputSettings) -> str:
    """Return the name of the forecast file."""
    return f"forecast.{output.format}"


def get_output_zones(panel: Panel, output: OutputSettings) -> dict[str, str]:
    """Return the time zone in which each series is written."""
    return panel.timezone_by_name if output.clock == "local" else dict.fromkeys(panel.names, "UTC")


def arrange_forecast(
    table: pd.DataFrame, panel: Panel, settings: ForecastSettings, metadata: Mapping[str, Any]
) -> pd.DataFrame:
    """Return the forecast with the stamps, layout and metadata columns of `settings.output`."""
    output = settings.output
    metadata = metadata if output.metadata else {}
    if output.stamps == "end":
        table = table.assign(time=table["time"] + panel.step)
    if output.layout == "wide":
        quantile_columns = [f"q{level}" for level in settings.quantile_levels]
        table = _pivot_forecast(table, quantile_columns, [*_TIME_COLUMNS, *metadata])
    return table.assign(**metadata)


def write_forecast(table: pd.DataFrame, panel: Panel, output: OutputSettings, path: Path) -> None:
    """Write the result of `arrange_forecast`.

    A wide table or a Parquet column has one time zone, which is UTC if the series have several.
    """
    zones: dict[str, str] | None = get_output_zones(panel, output)
    time_columns = [
        name for name, dtype in table.dtypes.items() if isinstance(dtype, pd.DatetimeTZDtype)
    ]
    if output.layout == "wide" or output.format == "parquet":
        zone = (
            next(iter(panel.zones)) if output.clock == "local" and len(panel.zones) == 1 else "UTC"
        )
        table = table.assign(
            **{str(name): table[name].dt.tz_convert(zone) for name in time_columns}
        )
        zones = None
    match output.format:
        case "csv":
            write_csv(table, path, zones)
        case "parquet":
            table.to_parquet(path, index=False)
        case "json":
            texts = {
                str(name): pd.array(format_times(table, table[name], zones), "str")
                for name in time_columns
            }
            table.assign(**texts).to_json(path, orient="records", force_ascii=False)


def _pivot_forecast(
    table: pd.DataFrame, quantile_columns: Sequence[str], reserved_names: Sequence[str]
) -> pd.DataFrame:
    """Return a row for each step, with the columns `<series>` and `<series> <column>`."""
    columns = list(dict.fromkeys(["forecast", *quantile_columns, *table.filter(_MARK_COLUMNS)]))
    series_names = table["series"].unique()
    wide = pd.DataFrame(table.set_index([*_TIME_COLUMNS, "series"])[columns].unstack("series"))
    keys = [(column, name) for name in series_names for column in columns]
    names = pd.Index(
        [name if column == "forecast" else f"{name} {column}" for column, name in keys]
    )
    conflicts = names[names.duplicated() | names.isin(reserved_names)]
    if len(conflicts):
        raise SettingError(
            f"output.layout=wide would have two columns named {format_list(conflicts)}. Rename "
            "that series, or use output.layout=long."
        )
    return wide.reindex(columns=keys).set_axis(names, axis=1).reset_index()
