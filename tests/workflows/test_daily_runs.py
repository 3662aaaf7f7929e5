"""A month of daily runs, and the commands that maintain a run."""

import json

import numpy as np
import pandas as pd
import pytest

import pipeline
from pipeline.errors import DataError, ModelError
from pipeline.forecasting.model_input import read_model_input
from pipeline.storage import atomic_files, model_store
from pipeline.workflows.update import update_model
from tests.factories import make_demand, to_local_time
from tests.workflows.factories import blank_load_from, read_tree, set_clock

DAYS = pd.date_range("2023-04-12", periods=30)
LATE_DAY, OUTAGE_DAY, REVISED_DAY, TRIAL_DAY, ADJUSTED_DAY, KILLED_DAY = DAYS[
    [3, 8, 11, 15, 18, 23]
]
ONE_DAY = pd.Timedelta(days=1)


@pytest.fixture(scope="module")
def longer_frame():
    return make_demand(days=101)


def export_data(frame, day):
    """Return the file that the daily job gets on `day`."""
    frame = frame[
        frame["time"].between(to_local_time(day - 21 * ONE_DAY), to_local_time(day + ONE_DAY))
    ]
    frame = blank_load_from(frame, day - 2 * ONE_DAY if day == LATE_DAY else day)
    if day == OUTAGE_DAY:
        return frame[frame["time"] < to_local_time(day)]
    if day == REVISED_DAY:
        frame.loc[frame["time"] >= to_local_time(day - ONE_DAY), "load"] *= 0.96
    return frame


def interrupt_commit(stage, directory, replacing, last):
    """Stop after one staged file has moved, as a killed process would."""
    path = next(stage.glob("issued/*.csv"))
    atomic_files.add_to_manifest(directory, [f"issued/{path.name}"])
    path.replace(directory / "issued" / path.name)
    raise KeyboardInterrupt


def test_when_a_month_is_simulated_then_the_status_matches_the_issued_files(
    saved_run_directory, longer_frame, monkeypatch, run_command
):
    for number, day in enumerate(DAYS):
        set_clock(monkeypatch, day + pd.Timedelta(minutes=5))
        data = export_data(longer_frame, day)
        adjustments = None
        if day == ADJUSTED_DAY:
            adjustments = pd.DataFrame([{"date": str(day.date()), "percent": 10, "reason": "Fair"}])
        if day == TRIAL_DAY:
            contents = read_tree(saved_run_directory)
            pipeline.issue(saved_run_directory, data, scenario={"temperature": 3})
            pipeline.issue(saved_run_directory, data, dry_run=True)
            assert read_tree(saved_run_directory) == contents
        if day == KILLED_DAY:
            with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
                patch.setattr(atomic_files, "_commit_staged_files", interrupt_commit)
                pipeline.issue(saved_run_directory, data)
        pipeline.issue(saved_run_directory, data, adjustments=adjustments)
        if number % 7 == 6:
            pipeline.update(saved_run_directory, blank_load_from(longer_frame, day))
    assert run_command("status", f"run={saved_run_directory}")[0] == 0
    status = json.loads((saved_run_directory / "status.json").read_bytes())

    issued = pd.concat(
        map(pd.read_csv, sorted(saved_run_directory.glob("issued/*.csv"))), ignore_index=True
    )
    assert list(issued["issued"].str[:10].unique()) == list(DAYS.strftime("%F"))
    actual = longer_frame.set_index("time")["load"][pd.to_datetime(issued["time"])].to_numpy()
    scored = issued.assign(actual=actual)[:-24]  # the last day has no readings yet
    errors = 100 * (scored["forecast"] / scored["actual"] - 1).abs()
    coverage = 100 * scored["actual"].between(scored["q0.1"], scored["q0.9"]).mean()
    expected = {"error": errors.mean(), "coverage80": coverage, "steps": 29 * 24}
    assert status["measure"] == "mape" and status["live"] == pytest.approx(expected)
    assert status["recent"]["error"] == pytest.approx(errors[-14 * 24 :].mean())
    daily_errors = errors.groupby(scored["issued"]).mean()
    np.testing.assert_allclose([day["error"] for day in status["days"][:-1]], daily_errors)
    exceptions = {day["date"]: day["detail"] for day in status["days"] if day["state"] != "issued"}
    assert exceptions == {f"{LATE_DAY:%F}": "load", f"{OUTAGE_DAY:%F}": "temperature"}
    (adjustment,) = status["adjustments"]
    adjusted_errors = 100 * (scored["adjusted"] / scored["actual"] - 1).abs()
    assert adjustment["adjusted_error"] == pytest.approx(adjusted_errors.mean())
    assert adjustment["unadjusted_error"] == pytest.approx(
        daily_errors.iloc[DAYS.get_loc(ADJUSTED_DAY)]
    )
    assert [version["source"] for version in status["versions"]] == 2 * ["train"] + 4 * ["update"]
    assert "Fair" in (saved_run_directory / "status.html").read_text(encoding="utf-8")


def test_when_the_daily_job_stops_then_days_are_missed_and_the_load_is_stale(
    weekly_run, frame, monkeypatch
):
    assert pipeline.status(weekly_run).days == ()
    for day in ("2023-04-03", "2023-04-05"):
        set_clock(monkeypatch, f"{day} 00:05")
        pipeline.issue(weekly_run, blank_load_from(frame, day))
        assert pipeline.status(weekly_run).days[-1].error is None
    set_clock(monkeypatch, "2023-04-08 00:30")
    status = pipeline.status(weekly_run)
    assert [day.state for day in status.days] == ["issued", "missed", "issued", "missed", "missed"]
    load = status.freshness[0]
    assert (load.name, load.latest, load.is_stale) == ("load", to_local_time("2023-04-05"), True)
    assert (status.live.steps, pipeline.status(weekly_run, frame).live.steps) == (24, 48)


def test_when_an_update_is_rolled_back_then_the_model_is_as_before(
    saved_run_directory, longer_frame, run_command
):
    before = pipeline.load(saved_run_directory)
    result = pipeline.update(
        saved_run_directory, blank_load_from(longer_frame, "2023-04-20"), details=True
    )
    holdout = result.holdout
    assert (str(holdout.first_date), str(holdout.last_date)) == ("2023-04-16", "2023-04-19")
    days = pd.date_range(holdout.first_date, holdout.last_date)
    forecast = pd.concat(pipeline.issue(before, longer_frame, issued=day).table for day in days)
    actual = longer_frame.set_index("time")["load"][forecast["time"]].to_numpy()
    expected = 100 * np.abs(forecast["forecast"] / actual - 1).mean()
    assert holdout.error_before == pytest.approx(expected, rel=1e-4)
    assert holdout.error_after != holdout.error_before

    assert run_command("rollback", f"run={saved_run_directory}")[0] == 0
    assert model_store.compute_model_id(
        pipeline.load(saved_run_directory)
    ) == model_store.compute_model_id(before)
    with pytest.raises(ModelError, match="no update to undo"):
        pipeline.rollback(saved_run_directory)


def test_when_train_replaces_the_model_during_an_update_then_the_new_model_survives(
    saved_run_directory, longer_frame, weekly_model
):
    model = pipeline.load(saved_run_directory)
    panel = read_model_input(model, {}, blank_load_from(longer_frame, "2023-04-13"))
    model_store.replace_model(weekly_model, saved_run_directory, expected=model)
    with pytest.raises(ModelError, match="Another command replaced the model"):
        update_model(model, panel, saved_run_directory)
    assert pipeline.load(saved_run_directory).settings.model.kind == "last_week"


def test_when_future_rows_are_padded_with_zeros_then_update_ignores_them(trained_run, longer_frame):
    padded = blank_load_from(longer_frame, "2023-04-13").fillna({"load": 0})
    assert pipeline.update(trained_run, padded).trained_until == to_local_time("2023-04-13")


@pytest.mark.parametrize(
    ("temperature", "message"), [(255, "implausible"), (np.nan, "lacks temperature")]
)
def test_when_new_weather_is_unusable_then_update_refuses_it(
    saved_run_directory, longer_frame, temperature, message
):
    is_new = longer_frame["time"] >= to_local_time("2023-04-12")
    data = longer_frame.assign(temperature=longer_frame["temperature"].mask(is_new, temperature))
    with pytest.raises(DataError, match=message):
        pipeline.update(saved_run_directory, data)
    assert len(pipeline.load(saved_run_directory).versions) == 2
