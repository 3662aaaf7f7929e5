"""Which forecasts and which readings count in live scores and calibration."""

import numpy as np
import pandas as pd
import pytest

import pipeline
from pipeline.storage.forecast_archive import read_issue_records, read_live_ledger
from tests.factories import to_local_time
from tests.workflows.factories import blank_load_from, read_tree, set_clock


def issue_at(run, frame, day, factor=1, **settings):
    history = blank_load_from(frame, day)
    return pipeline.issue(
        run, history.assign(load=history["load"] * factor), issued=day, **settings
    )


def get_day_load(frame, day):
    return frame.loc[frame["time"].dt.strftime("%F") == day, "load"].to_numpy()


def test_when_a_day_is_revised_then_the_latest_readings_count(weekly_run, frame):
    is_provisional = frame["time"] >= to_local_time("2023-04-03")
    provisional = frame.assign(load=frame["load"].mask(is_provisional, frame["load"] * 0.97))
    issue_at(weekly_run, frame, "2023-04-03")
    issue_at(weekly_run, provisional, "2023-04-04")
    expected = get_day_load(frame, "2023-04-03")
    np.testing.assert_allclose(read_live_ledger(weekly_run)["actual"][:24], 0.97 * expected)
    issue_at(weekly_run, frame, "2023-04-05")
    np.testing.assert_allclose(read_live_ledger(weekly_run)["actual"][:24], expected)


@pytest.mark.parametrize("factors", [(1, 1000, 1), (1, 1, 0.001), (1, 1, 10)])
def test_when_the_history_changes_unit_then_the_ledger_keeps_its_own(weekly_run, frame, factors):
    for day, factor in zip(("2023-04-03", "2023-04-04", "2023-04-05"), factors, strict=True):
        result = issue_at(weekly_run, frame, day, factor)
    live = read_live_ledger(weekly_run)
    expected = np.append(get_day_load(frame, "2023-04-03"), get_day_load(frame, "2023-04-04"))
    np.testing.assert_allclose(live["actual"][:48], expected)
    np.testing.assert_allclose(live["forecast"][48:], get_day_load(frame, "2023-03-29"), rtol=1e-6)
    np.testing.assert_allclose(result.table["forecast"], factors[-1] * live["forecast"][48:])


def test_when_a_simulation_repeats_an_issue_time_then_the_later_forecast_counts(weekly_run, frame):
    issue_at(weekly_run, frame, "2023-04-05")
    later = issue_at(weekly_run, frame, "2023-04-05", 1.02)
    assert not later.is_replay
    np.testing.assert_array_equal(read_live_ledger(weekly_run)["forecast"], later.table["forecast"])


def test_when_reissued_during_delivery_then_only_later_steps_are_replaced(
    weekly_run, frame, monkeypatch
):
    history = blank_load_from(frame, "2023-04-05")
    set_clock(monkeypatch, "2023-04-05 00:05")
    first = pipeline.forecast(weekly_run, history)["forecast"]
    set_clock(monkeypatch, "2023-04-05 14:20")
    second = pipeline.forecast(weekly_run, history.assign(load=history["load"] * 1.02))["forecast"]
    live = read_live_ledger(weekly_run).sort_values("time")
    np.testing.assert_array_equal(live["forecast"], np.append(first[:15], second[15:]))
    assert live["created"].iloc[-1] == to_local_time("2023-04-05 14:20").timestamp()


@pytest.mark.parametrize("evidence", ["load", "later_forecast", "real_time_forecast"])
def test_when_a_past_time_is_replayed_then_the_ledger_is_unchanged(
    weekly_run, frame, monkeypatch, evidence
):
    live_day = {"load": "2023-04-04", "later_forecast": "2023-04-06"}.get(evidence, "2023-04-05")
    set_clock(monkeypatch, f"{live_day} 00:05")
    assert not issue_at(weekly_run, frame, live_day).is_replay
    expected = read_live_ledger(weekly_run)
    set_clock(monkeypatch, "2023-04-09")
    history = frame if evidence == "load" else blank_load_from(frame, "2023-04-05")
    assert pipeline.issue(weekly_run, history, issued="2023-04-05").is_replay
    pd.testing.assert_frame_equal(read_live_ledger(weekly_run), expected)
    assert [record.source for record in read_issue_records(weekly_run)] == ["live", "replay"]


def test_when_a_forecast_is_a_replay_then_the_command_says_so(run_command, weekly_run, csv_path):
    status, output, _ = run_command(
        "forecast", f"run={weekly_run}", f"data.path={csv_path}", "issued=2023-04-05"
    )
    assert status == 0 and "This is a replay" in output


def test_when_future_rows_are_padded_with_zeros_then_todays_forecast_is_live(
    weekly_run, frame, monkeypatch
):
    set_clock(monkeypatch, "2023-04-05 00:05")
    result = pipeline.issue(weekly_run, blank_load_from(frame, "2023-04-05").fillna({"load": 0}))
    assert not result.is_replay
    np.testing.assert_allclose(
        result.table["forecast"], get_day_load(frame, "2023-03-29"), rtol=1e-6
    )


@pytest.mark.parametrize("setting", ["dry_run=true", "scenario.temperature=+3"])
def test_when_a_forecast_is_a_trial_then_the_run_is_unchanged(
    run_command, weekly_run, frame, setting
):
    issue_at(weekly_run, frame, "2023-04-04")
    expected = read_tree(weekly_run)
    blank_load_from(frame, "2023-04-05").to_csv("latest.csv", index=False)
    arguments = [f"run={weekly_run}", "data.path=latest.csv", "issued=2023-04-05", setting]
    assert run_command("forecast", *arguments)[0] == 0
    assert read_tree(weekly_run) == expected
    assert len(pd.read_csv("runs/trial/forecast.csv")) == 24
