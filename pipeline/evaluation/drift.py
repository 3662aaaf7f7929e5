"""Drift detection: the recent accuracy of live forecasts against the backtest's."""

import pandas as pd

from pipeline.errors import format_list
from pipeline.evaluation.live_records import Alert
from pipeline.forecasting import ledger
from pipeline.metrics import accuracy
from pipeline.timeseries.time_conversion import DAY_SECONDS

RECENT_DAYS = 14
_MIN_SPAN_DAYS = 6  # between the first and the last step, so that a week of daily steps suffices
_MAX_ERROR_RATIO = 1.5  # to the backtest's error
_COVERAGE_RANGE = (60, 97)  # percent of outcomes in the 80% band
_NEGLIGIBLE_WAPE = 1e-6


def select_recent_entries(live: pd.DataFrame, cutoff_time: int) -> pd.DataFrame:
    """Return the valid entries that settled in the `RECENT_DAYS` days before `cutoff_time`."""
    is_recent = live["available_at"].between(
        cutoff_time - RECENT_DAYS * DAY_SECONDS + 1, cutoff_time
    )
    return ledger.select_valid_entries(live[is_recent])


def summarize_recent_accuracy(recent: pd.DataFrame, model_ledger: pd.DataFrame) -> list[Alert]:
    """Return a sentence on the accuracy of the series whose `recent` entries span a week."""
    recent = _select_week_long_series(recent)
    if recent.empty:
        return []
    day_count = (recent["time"].max() - recent["time"].min()) / DAY_SECONDS
    errors = _compute_wape(recent)
    backtest_error = _compute_backtest_wape(model_ledger).reindex(errors.index).mean()
    comparison = "" if pd.isna(backtest_error) else f"; the backtest: {backtest_error:.2f}%"
    message = (
        f"Issued forecasts of the last {day_count:.0f} days were off by "
        f"{errors.mean():.2f}% (WAPE{comparison}), and the 80% band held "
        f"{_compute_coverage(recent).mean():.0f}%."
    )
    return [Alert("note", message)]


def detect_drift(recent: pd.DataFrame, model_ledger: pd.DataFrame) -> list[Alert]:
    """Return alerts for the series whose error or coverage drifted, apart from degraded days."""
    recent = _select_week_long_series(recent[recent["degraded"] == ""])
    if recent.empty:
        return []
    errors = _compute_wape(recent)
    # A backtest on observed weather is optimistic, which alone must not count as drift.
    expected_errors = _compute_backtest_wape(ledger.apply_weather_errors(model_ledger))
    limits = _MAX_ERROR_RATIO * expected_errors.reindex(errors.index)
    alerts = []
    if names := tuple(errors.index[errors > limits + _NEGLIGIBLE_WAPE]):
        message = (
            f"Accuracy has drifted for {format_list(names)}: the error is over {_MAX_ERROR_RATIO} "
            "times the backtest's. Check the inputs, then run update or train again."
        )
        alerts.append(Alert("drift", message, names))
    is_miscalibrated = ~_compute_coverage(recent).between(*_COVERAGE_RANGE)
    if names := tuple(errors.index[is_miscalibrated & (errors > _NEGLIGIBLE_WAPE)]):
        message = f"Coverage has drifted for {format_list(names)}. The bands are adapting to it."
        alerts.append(Alert("drift", message, names))
    return alerts


def _select_week_long_series(entries: pd.DataFrame) -> pd.DataFrame:
    """Return the entries of the series whose own entries span `_MIN_SPAN_DAYS`."""
    times = entries.groupby("series")["time"]
    return entries[times.transform("max") - times.transform("min") >= _MIN_SPAN_DAYS * DAY_SECONDS]


def _compute_backtest_wape(model_ledger: pd.DataFrame) -> pd.Series:
    backtest = model_ledger[model_ledger["source"] == "backtest"]
    return _compute_wape(ledger.select_valid_entries(backtest))


def _compute_wape(entries: pd.DataFrame) -> pd.Series:
    return accuracy(entries[["series", "actual", "median"]], "median", "series")["wape"].fillna(0.0)


def _compute_coverage(entries: pd.DataFrame) -> pd.Series:
    is_covered = entries["actual"].between(entries["low"], entries["high"])
    return 100 * is_covered.groupby(entries["series"]).mean()
