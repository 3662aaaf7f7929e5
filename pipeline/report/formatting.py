"""Number and date formats for the verdict, the figures and the pages."""

import datetime as dt
import math
from collections.abc import Sequence
from typing import TypeGuard

import pandas as pd

from pipeline.metrics import SIGNIFICANCE_LEVEL

MISSING = "–"
_MAX_DECIMALS = 6
_MIN_SHOWN_P_VALUE = 0.001
# The smallest magnitude at which each scale applies, its divisor, and its suffix.
_TICK_SCALES = ((1e9, 1e9, "G"), (1e6, 1e6, "M"), (1e5, 1e3, "k"), (0, 1, ""))


def is_defined(value: float | None) -> TypeGuard[float]:
    """Return whether `value` is a finite number."""
    return value is not None and math.isfinite(value)


def capitalize_first(text: str) -> str:
    """Return `text` with its first character in upper case, and the rest unchanged."""
    return text[:1].upper() + text[1:]


def format_number(value: float | None, sign: str = "", digits: int = 3) -> str:
    """Format with at least `digits` significant digits and no exponent. `sign` may be "+"."""
    if not is_defined(value):
        return MISSING
    if round(value, _MAX_DECIMALS) == 0:
        return "0"
    decimals = digits - 1 - math.floor(math.log10(abs(value)))
    return f"{value:{sign},.{min(max(decimals, 0), _MAX_DECIMALS)}f}"


def format_percent(value: float | None, decimals: int = 1, sign: str = "") -> str:
    """Format a value that is already in percent."""
    return f"{value:{sign}z,.{decimals}f}%" if is_defined(value) else MISSING


def format_amount(value: float | None, unit: str, sign: str = "") -> str:
    """Format a number with its unit, which may be empty."""
    return f"{format_number(value, sign)} {unit}".rstrip() if is_defined(value) else MISSING


def format_score(value: float | None, measure: str, unit: str) -> str:
    """Format an error: in `unit` for `mae`, and in percent for `mape` and `wape`."""
    return format_amount(value, unit) if measure == "mae" else format_percent(value, 2)


def format_axis_label(label: str, unit: str) -> str:
    """Return `label` with a nonempty `unit` in parentheses."""
    return f"{label} ({unit})" if unit else label


def format_measure_label(measure: str, unit: str) -> str:
    """Return the axis label of an error metric."""
    return format_axis_label(measure.upper(), unit if measure == "mae" else "%")


def format_tick_labels(values: Sequence[float], magnitude: float) -> list[str]:
    """Format tick values with the one suffix (k, M or G) that suits `magnitude`."""
    divisor, suffix = next(scale[1:] for scale in _TICK_SCALES if magnitude >= scale[0])
    return [f"{round(value / divisor, 10):z,.6g}{suffix if value else ''}" for value in values]


def format_p_value(p_value: float | None) -> str:
    """Format a p-value to three decimals."""
    if not is_defined(p_value):
        return MISSING
    return f"< {_MIN_SHOWN_P_VALUE}" if p_value < _MIN_SHOWN_P_VALUE else f"{p_value:.3f}"


def format_significance(p_value: float | None) -> str:
    """Return the outcome of a significance test in plain words."""
    if not is_defined(p_value):
        return "too few days to tell"
    return "unlikely to be chance" if p_value < SIGNIFICANCE_LEVEL else "could be chance"


def format_count(count: int, noun: str) -> str:
    """Format a count with a noun whose plural ends in "s"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_date(date: dt.date) -> str:
    """Format as "5 Dec 2014"."""
    return f"{date.day} {date:%b %Y}"


def format_weekday_date(date: dt.date) -> str:
    """Format as "Fri 5 Dec 2014"."""
    return f"{date:%a} {format_date(date)}"


def format_date_range(first: dt.date, last: dt.date) -> str:
    """Format two inclusive dates."""
    return f"{format_date(first)} to {format_date(last)}"


def format_temperature_range(lowest: float, highest: float) -> str:
    """Format as "12 to 31°"."""
    return f"{lowest:z.0f} to {highest:z.0f}°" if is_defined(lowest) else MISSING


def format_band(lower: float, upper: float) -> str:
    """Format as "4,120 to 4,480"; empty if the band is undefined."""
    return f"{format_number(lower)} to {format_number(upper)}" if is_defined(lower) else ""


def format_local_time(time: dt.datetime | None, timezone: str) -> str:
    """Format a zoned time as "5 Dec 2014 10:00" in `timezone`."""
    if time is None:
        return MISSING
    local_time = pd.Timestamp(time).tz_convert(timezone)
    return f"{format_date(local_time)} {local_time:%H:%M}"


def format_probability(probability: float) -> str:
    """Format a probability in whole percent, without implying certainty."""
    text = format_percent(100 * probability, 0)
    return {"0%": "under 1%", "100%": "over 99%"}.get(text, text)
