"""What a backtest scores, leaves out and reports."""

import numpy as np
import pandas as pd
import pytest

import pipeline
from pipeline.errors import DataError
from tests.factories import (
    VALUE_COLUMNS,
    assert_same_forecast,
    make_demand,
    make_meters,
    select_issued_rows,
    to_local_time,
    train_small_model,
)


def test_when_values_are_absent_then_they_are_repaired_and_never_scored(frame):
    incomplete = frame.copy()
    incomplete.loc[:5, "temperature"] = np.nan
    incomplete.loc[[500, 1600], "load"] = np.nan
    run = train_small_model(incomplete.drop([700, 1610]))
    assert run.backtest[[*VALUE_COLUMNS, "boosting", "last_week"]].notna().all().all()
    assert run.metrics["counts"]["blank"] == 2
    assert run.metrics["counts"]["scored"] == len(run.backtest) - 2
    assert set(frame["time"][[500, 700, 1600, 1610]]) <= set(run.evaluation.panel.repairs["start"])


def test_when_weather_starts_only_in_the_test_period_then_it_is_left_out_and_said(frame):
    def train_with_weather(shift):
        late = (frame["temperature"] + shift).where(frame["time"] >= to_local_time("2023-03-29"))
        return train_small_model(frame.assign(temperature=late))

    run = train_with_weather(0)
    assert any("temperature" in note for note in run.evaluation.notes)
    # The bands may differ, as they are calibrated on hot days separately.
    warmer = train_with_weather(20).backtest["forecast"]
    assert run.backtest["forecast"].tolist() == pytest.approx(warmer.tolist(), rel=2e-6)


def test_when_a_model_is_backtested_then_its_exceedance_probabilities_are_checked(frame):
    run = train_small_model(frame)
    scores = run.metrics["daily"]["exceedance"]
    training = frame[frame["time"] < run.backtest["issued"].min()]
    peaks = training.resample("D", on="time")["load"].max()
    assert scores["threshold"] == pytest.approx(peaks.quantile(0.9), rel=0.02)
    assert scores["days"] == 14
    scores = train_small_model(frame, threshold=1).metrics["daily"]["exceedance"]
    assert scores["expected_days"] == scores["observed_days"] == 14


def test_when_history_is_too_short_then_the_error_says_how_much_is_needed():
    with pytest.raises(DataError, match="at least 28 days"):
        train_small_model(make_demand(days=20))
    assert len(train_small_model(make_demand(days=28)).backtest) > 0


def test_when_series_start_late_or_end_early_then_each_is_scored_on_its_own_steps():
    table = make_meters(["whole", "late", "early"])
    absent = (table["meter"] == "late") & (table["time"] < to_local_time("2023-04-01"))
    absent |= (table["meter"] == "early") & (table["time"] >= to_local_time("2023-04-05"))
    run = train_small_model(table[~absent], data={"series": "meter"})
    steps = {name: scores["steps"] for name, scores in run.metrics["series"].items()}
    assert steps == {"whole": 14 * 24, "late": 10 * 24, "early": 7 * 24}


def test_when_series_have_their_own_zones_then_each_is_issued_at_its_own_midnight(tmp_path):
    zones = {"madrid": "Europe/Madrid", "seoul": "Asia/Seoul"}
    parts = [make_demand(zone=zone).assign(meter=name) for name, zone in zones.items()]
    table = pd.concat(part.assign(time=part["time"].dt.tz_convert("UTC")) for part in parts)
    (tmp_path / "sites.csv").write_text("series,kind,area\nmadrid,city,600\nseoul,port,605\n")
    data = {"series": "meter", "attributes": str(tmp_path / "sites.csv")}
    run = train_small_model(
        table, data=data, timezone=zones, country={"madrid": "ES", "seoul": "KR"}
    )
    assert run.model.statistics.categories == ["kind=city", "kind=port"]
    forecast = pipeline.forecast(run.model, table, issued="2023-04-05")
    for name, zone in zones.items():
        own = forecast[forecast["series"] == name].reset_index(drop=True)
        assert_same_forecast(own, select_issued_rows(run, to_local_time("2023-04-05", zone)))


def test_when_the_weather_ends_before_the_test_period_does_then_the_run_says_so(frame):
    early = frame["temperature"].where(frame["time"] < to_local_time("2023-04-05"))
    notes = train_small_model(frame.assign(temperature=early)).evaluation.notes
    assert any(note.startswith("50% of the test steps have no temperature") for note in notes)


def test_when_the_operator_has_a_forecast_then_it_is_scored_and_never_an_input(frame, trained_run):
    operator = frame.assign(operator=frame["load"] * 1.01)
    settings = {"data": {"reference": "operator"}, "backtest": {"start": "2023-03-20"}}
    run = train_small_model(operator, {"steps": 60}, **settings)
    assert run.metrics["scores"]["reference"]["mape"] == pytest.approx(1)
    assert_same_forecast(run.backtest, trained_run.backtest)


def test_when_temperature_drives_the_load_then_the_report_finds_it(trained_run):
    assert trained_run.evaluation.feature_importance["temperature"] > 50
    scores = trained_run.metrics["scores"]
    assert scores["stand_in"]["mape"] > 1.5 * scores["model"]["mape"]
    assert scores["boosting"]["mape"] < 0.6 * scores["last_week"]["mape"]
