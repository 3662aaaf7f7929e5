"""The data of the interactive day browser, encoded compactly for embedding in the page."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

import numpy as np
import pandas as pd

from pipeline.evaluation.annotated_steps import get_valid_actuals
from pipeline.evaluation.intraday import select_day_ahead_steps, select_latest_steps
from pipeline.evaluation.summary_schema import WEATHER_VARIANTS
from pipeline.forecasting.local_days import to_date
from pipeline.report import formatting, names, palette
from pipeline.report.backtest.context import ReportContext
from pipeline.timeseries.arrays import FloatArray, IntArray
from pipeline.timeseries.panel import TEMPERATURE, Panel
from pipeline.timeseries.quantiles import BANDS
from pipeline.timeseries.time_conversion import to_epoch_seconds

MAX_VALUE_COUNT = 2_900_000  # 7.7 MB of text, which keeps the whole page under 15 MB
_MAX_SERIES_COUNT = 200
_ENTRY_OVERHEAD = 14  # the size of one page's or column's metadata, counted in values
_MISSING_CODE = 65535
# The 16-bit range spans at least this fraction of a column's magnitude, and at least _MIN_SPAN.
_MIN_RELATIVE_SPAN = 0.01
_MIN_SPAN = 1e-3


@dataclass(frozen=True)
class DayBrowser:
    """The JSON for `day_browser.js`, and the part of the backtest that it contains."""

    data: dict[str, Any]
    series_names: frozenset[str]
    first_day: int
    note: str  # states what was left out

    def get_url(self, series: str, day: int | None = None) -> str:
        """Return the URL fragment that opens `day`, or the series' worst; empty if left out."""
        if series not in self.series_names or (day is not None and day < self.first_day):
            return ""
        date = "worst" if day is None else f"{to_date(day):%Y-%m-%d}"
        return f"#{urlencode({'series': series, 'day': date})}"


def build_day_browser(context: ReportContext, series_order: Sequence[str]) -> DayBrowser:
    """Include as many series as fit, in `series_order`, or else the latest days of the first."""
    panel = context.evaluation.panel
    steps = context.all_steps
    if context.summary.intraday:
        keys = ["series_index", "step_index"]
        latest = select_latest_steps(steps).set_index(keys)["forecast"].rename("latest")
        steps = select_day_ahead_steps(steps).join(latest, on=keys)
    candidates = (*context.summary.comparisons, *WEATHER_VARIANTS, "latest")
    other_columns = [name for name in candidates if name in steps]
    band_columns = [column for band in palette.BAND_COLORS for column in BANDS[band]]
    columns = ["actual", "forecast", *band_columns, *other_columns]
    columns += [TEMPERATURE] * (TEMPERATURE in steps)

    included, first_day = _fit_size_limit(steps, series_order, len(columns))
    limits = []
    if len(included) < len(series_order):
        limits.append(f"the first {len(included):,} of {len(series_order):,} series in the table")
    if first_day > steps["first_day"].min():
        limits.append(f"the days from {formatting.format_date(to_date(first_day))}")
    note = f"To keep the page small, it holds {' and '.join(limits)}. backtest.csv has everything."

    steps = steps[steps["series"].isin(included) & (steps["first_day"] >= first_day)]
    steps = steps.assign(actual=get_valid_actuals(steps))
    rows_by_series = steps.groupby("series", observed=True)
    data = {
        "start": int(panel.start.timestamp()),
        "step": panel.step_seconds,
        "unit": panel.unit,
        "metric": context.slice_metric,
        "otherColumns": [
            [name, names.COLUMN_LABELS[name], name not in WEATHER_VARIANTS]
            for name in other_columns
        ],
        "bands": [[band, *BANDS[band], color] for band, color in palette.BAND_COLORS.items()],
        "colors": palette.COLUMN_COLORS,
        "showsIssueTime": not context.evaluation.task.is_next_step,
        "defaultSeries": included[0],
        "series": [
            _encode_series(rows_by_series.get_group(name), panel, columns)
            for name in names.sort_naturally(included)
        ],
    }
    return DayBrowser(data, frozenset(included), first_day, note if limits else "")


def _fit_size_limit(
    steps: pd.DataFrame, series_order: Sequence[str], column_count: int
) -> tuple[Sequence[str], int]:
    """Return the series and the first day that keep the data within `MAX_VALUE_COUNT`."""
    pages = steps.groupby(["series", "first_day"], observed=True)["step_index"]
    page_sizes = (pages.max() - pages.min() + 1) * column_count + _ENTRY_OVERHEAD
    series_sizes = page_sizes.groupby("series", observed=True).sum()
    series_sizes = series_sizes.loc[list(series_order)] + _ENTRY_OVERHEAD * column_count
    series_count = int((series_sizes.cumsum() <= MAX_VALUE_COUNT).sum())
    if series_count:
        return series_order[: min(series_count, _MAX_SERIES_COUNT)], int(steps["first_day"].min())
    newest_first = page_sizes.loc[series_order[0]].iloc[::-1].cumsum()
    page_count = max(int((newest_first <= MAX_VALUE_COUNT).sum()), 1)
    return series_order[:1], int(newest_first.index[page_count - 1])


def _encode_series(steps: pd.DataFrame, panel: Panel, columns: Sequence[str]) -> dict[str, Any]:
    """Encode one series. Each page is `[day, first step index, step count, issue time]`."""
    series = panel.series[steps["series_index"].iloc[0]]
    step_index = steps["step_index"].to_numpy()
    days, first_row, page_index = np.unique(
        steps["first_day"].to_numpy(), return_index=True, return_inverse=True
    )
    first_step = step_index[first_row]
    step_count = np.maximum.reduceat(step_index, first_row) - first_step + 1
    value_index = (np.cumsum(step_count) - step_count - first_step)[page_index] + step_index
    issued = pd.DatetimeIndex(steps["issued"].iloc[first_row]).tz_convert(series.timezone)
    local_issue_time = to_epoch_seconds(issued.tz_localize(None))

    # The browser's time zone database may differ from ours, so the UTC offsets are embedded.
    times, row_index = np.unique(
        to_epoch_seconds(pd.DatetimeIndex(steps["time"])), return_index=True
    )
    utc_offset = steps["local_seconds"].to_numpy()[row_index] - times
    is_new_offset = np.r_[True, np.diff(utc_offset) != 0]
    holidays = steps.loc[steps["holiday"].notna(), ["day", "holiday"]].drop_duplicates()
    return {
        "name": series.name,
        "timezone": series.timezone,
        "utcOffsets": np.column_stack([times, utc_offset])[is_new_offset].tolist(),
        "pages": np.column_stack([days, first_step, step_count, local_issue_time]).tolist(),
        "holidays": dict(zip(holidays["day"].tolist(), holidays["holiday"].tolist(), strict=True)),
        "columns": {
            name: _encode_column(steps[name].to_numpy(float), value_index) for name in columns
        },
    }


def _encode_column(values: FloatArray, value_index: IntArray) -> tuple[int, int, str]:
    """Return `(base, exponent, 16-bit codes)`, where a value is `(base + code) * 10 ** exponent`.

    With a power of ten as the scale, every digit that the browser shows agrees with the file.
    """
    is_finite = np.isfinite(values)
    finite_values = values[is_finite]
    codes = np.full(value_index.max() + 1, _MISSING_CODE, "<u2")
    base = 0
    exponent = 0
    if len(finite_values):
        magnitude = float(np.abs(finite_values).max())
        span = max(float(np.ptp(finite_values)), _MIN_RELATIVE_SPAN * magnitude, _MIN_SPAN)
        exponent = int(np.ceil(np.log10(span / (_MISSING_CODE - 2))))
        rounded = np.round(finite_values / 10.0**exponent)
        base = int(rounded.min())
        codes[value_index[is_finite]] = rounded - base
    return base, exponent, base64.b64encode(codes.tobytes()).decode()
