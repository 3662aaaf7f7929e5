"""Inputs for the daily page and the status page."""

import datetime as dt

import pandas as pd

from pipeline.evaluation import live_records as records
from tests.evaluation.backtest_factories import START, add_daily_table, make_evaluation, make_panel

CREATED = dt.datetime(2024, 10, 10, 8, 5, tzinfo=dt.UTC)


def make_daily_forecast(panel=None, task="market", issue_index=1, **fields):
    """Return the `issue_index`th forecast of a synthetic backtest, with the one before it."""
    panel = make_panel(days=2) if panel is None else panel
    evaluation = add_daily_table(make_evaluation(panel, task, days=2), threshold=1250)
    steps = evaluation.steps.loc[:, :"q0.975"]
    previous_issue, issue = steps["issued"].unique()[issue_index - 1 : issue_index + 1]
    days = evaluation.daily[evaluation.daily["issued"] == issue]
    explanation = records.Explanation(
        series=panel.names[0],
        date=days["date"].iloc[-1],
        comparable_date=dt.date(2024, 10, 4),
        comparable_load=1010,
        contributions={"weather": 52.0, "calendar": 0.0, "recent_load": -21.5},
        similar_days=(
            records.SimilarDay(
                date=dt.date(2024, 9, 27), mean_load=1050, peak=1260, mean_temperature=17
            ),
            records.SimilarDay(
                date=dt.date(2024, 1, 6), mean_load=990, peak=1190, holiday="Epiphany"
            ),
        ),
    )
    defaults = {
        "steps": steps[steps["issued"] == issue],
        "previous": steps[steps["issued"] == previous_issue],
        "days": days,
        "panel": panel.truncate_load(int(panel.floor_to_step(pd.DatetimeIndex([issue]))[0])),
        "model_id": "bilstm-3f9a1c",
        "created": CREATED,
        "explanations": [explanation],
        "threshold": 1250,
    }
    return records.DailyForecast(**defaults | fields)


def make_accuracy(error, coverage80=80.0, steps=336):
    return records.Accuracy(error=error, coverage80=coverage80, steps=steps)


def make_status(**fields):
    """Return 30 days of operation with a missed day, a degraded day and two adjustments."""
    dates = [START + dt.timedelta(offset) for offset in range(30)]
    days = [
        records.DayStatus(date=date, state="issued", error=1.5 + date.day % 7 / 4) for date in dates
    ]
    days[9] = records.DayStatus(date=dates[9], state="missed")
    days[20] = records.DayStatus(
        date=dates[20], state="degraded", error=4.8, detail="The load was 30 hours late."
    )
    defaults = {
        "name": "demand",
        "created": CREATED + dt.timedelta(30),
        "timezone": "Europe/Madrid",
        "unit": "MW",
        "measure": "mape",
        "live": make_accuracy(2.21, 78.4, 696),
        "recent": make_accuracy(2.43, 74.6),
        "backtest": make_accuracy(1.89, 80.2, 8760),
        "recent_days": 14,
        "days": tuple(days),
        "adjustments": tuple(
            records.AdjustmentScore(
                date=date,
                series="demand",
                reason=reason,
                steps=6,
                adjusted_error=error,
                unadjusted_error=3.0,
            )
            for date, reason, error in ((dates[3], "Strike", 1.2), (dates[12], "Cup final", 3.4))
        ),
        "adjusted": make_accuracy(2.3, steps=12),
        "unadjusted": make_accuracy(3.0, steps=12),
        "freshness": (
            records.InputFreshness(name="load", latest=CREATED + dt.timedelta(30)),
            records.InputFreshness(name="humidity", latest=None, is_stale=True),
        ),
        "versions": (
            records.ModelVersion(model_id="bilstm-3f9a1c", source="train", trained_until=CREATED),
            records.ModelVersion(
                model_id="bilstm-77b0e2",
                source="update",
                trained_until=CREATED + dt.timedelta(7),
                is_active=True,
            ),
        ),
    }
    return records.RunStatus(**defaults | fields)
