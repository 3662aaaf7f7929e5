"""Drift detection on ledgers of several series."""

import numpy as np
import pandas as pd

from pipeline.evaluation import drift
from pipeline.forecasting.ledger import NEVER_REJECTED


def make_entries(series, day_count, error, source="live"):
    """Hourly entries with an actual of 100, and a coverage of 80% for an `error` under 5."""
    times = 3600 * np.arange(24 * day_count)
    columns = {"series": series, "time": times, "available_at": times, "source": source}
    low = np.where(np.arange(len(times)) % 5, 95 + error, 200)
    values = {"actual": 100.0, "median": 100.0 + error, "low": low, "high": 105.0 + error}
    return pd.DataFrame(columns | values | {"rejected_at": NEVER_REJECTED, "degraded": ""})


BACKTEST = pd.concat([make_entries("a", 14, 2, "backtest"), make_entries("b", 14, 4, "backtest")])


def test_when_a_series_has_under_a_week_of_entries_then_it_has_not_drifted():
    def list_drifted_series(day_count):
        entries = [make_entries("a", 14, 2), make_entries("b", day_count, 30)]
        alerts = drift.detect_drift(pd.concat(entries, ignore_index=True), BACKTEST)
        return [alert.series for alert in alerts]

    assert list_drifted_series(1) == []
    assert list_drifted_series(7) == [("b",), ("b",)]


def test_when_only_some_series_are_forecast_then_the_backtest_error_is_of_those():
    (alert,) = drift.summarize_recent_accuracy(make_entries("a", 14, 2), BACKTEST)
    assert "2.00% (WAPE; the backtest: 2.00%)" in alert.message
