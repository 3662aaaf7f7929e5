import msgspec
import pandas as pd
import pytest

import pipeline
from pipeline.evaluation.summary_schema import Summary
from pipeline.report.backtest.score_tables import build_key_figures
from tests.factories import (
    ZONE,
    assert_same_forecast,
    make_demand,
    select_issued_rows,
    to_local_time,
    train_small_model,
)


@pytest.mark.parametrize(("start", "day"), [("2023-02-15", "03-26"), ("2023-09-20", "10-29")])
def test_when_forecasts_are_hourly_then_each_equals_the_backtests_rows(start, day):
    frame = make_demand(start, 43, "30min")
    task = {"name": "intraday", "delay": "30min"}
    run = train_small_model(frame, task=task, backtest={"start": f"2023-{day[:3]}25"})
    sampled = run.backtest.dropna(subset=["pretrained", "stand_in", "simulated_weather"])
    assert sampled["issued"].dt.hour.nunique() > 6 and len(sampled) < len(run.backtest) / 8
    run.metrics["comparisons"]["pretrained"]["baseline_error"] = 0.0
    assert "pretrained" in build_key_figures(msgspec.convert(run.metrics, Summary))[1].note
    assert run.model.ledger["weather_error"].tail(len(sampled)).notna().mean() > 0.8
    midnight = to_local_time(f"2023-{day}")
    issue_times = run.backtest["issued"].drop_duplicates()
    # The evening before the clock change, and the hours around it.
    selected = issue_times[(issue_times - midnight).between(*pd.to_timedelta(["-1h", "4h"]))]
    assert len(selected) >= 5
    for issued in selected:
        end = issued.tz_convert(ZONE).tz_localize(None).normalize() + pd.Timedelta(days=2)
        known = frame[frame["time"] < to_local_time(end)].copy()
        known.loc[known["time"] >= issued - pd.Timedelta("30min"), "load"] *= 100
        forecast = pipeline.forecast(run.model, known, issued=issued)
        assert_same_forecast(forecast, select_issued_rows(run, issued))
        assert forecast["time"].iloc[0] == issued
        assert forecast["time"].iloc[-1] == to_local_time(end) - pd.Timedelta("30min")


@pytest.mark.parametrize(
    ("task", "issued", "first", "row_count"),
    [
        ({"name": "market", "first_day": 0}, "04-05 10:00", "04-05 10:00", 14),
        ({"issue_time": ["06:00", "12:30"]}, "04-05 12:30", "04-05 13:00", 35),
        ({"name": "market", "issue_time": ["10:00", "14:00"]}, "04-05 14:00", "04-06 00:00", 24),
    ],
)
def test_when_a_task_is_adjusted_then_it_delivers_what_it_says(
    frame, task, issued, first, row_count
):
    run = train_small_model(frame, {"steps": 60}, task=task)
    forecast = pipeline.forecast(run.model, frame, issued=to_local_time(f"2023-{issued}"))
    assert_same_forecast(forecast, select_issued_rows(run, to_local_time(f"2023-{issued}")))
    assert (forecast["time"].iloc[0], len(forecast)) == (to_local_time(f"2023-{first}"), row_count)
    assert run.metrics["scores"]["model"]["mape"] < 0.7 * run.metrics["scores"]["last_week"]["mape"]
