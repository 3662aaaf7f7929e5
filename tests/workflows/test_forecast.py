import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import pipeline
from pipeline.errors import DataError, IncompleteError, ModelError, StaleError
from tests.factories import (
    VALUE_COLUMNS,
    ZONE,
    assert_same_forecast,
    make_demand,
    make_meters,
    select_issued_rows,
    to_local_time,
    train_small_model,
)
from tests.workflows.factories import blank_load_from

DAY = "2023-04-05"


def test_when_a_new_process_forecasts_then_it_writes_the_backtests_rows(
    saved_run_directory, csv_path, tmp_path
):
    arguments = [
        "forecast",
        f"run={saved_run_directory}",
        f"data.path={csv_path}",
        f"issued={DAY}",
        f"out={tmp_path}/t",
    ]
    command = [sys.executable, "-X", "importtime", "-m", "pipeline", *arguments]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "onnxruntime" in process.stderr
    assert not any(name in process.stderr for name in ("torch", "hydra", "sklearn", "matplotlib"))
    forecast = pd.read_csv(tmp_path / "t/forecast.csv", dtype=str)
    backtest = pd.read_csv(saved_run_directory / "backtest.csv", dtype=str)
    rows = backtest[backtest["issued"] == f"{DAY}T00:00:00+02:00"].reset_index(drop=True)
    assert list(forecast.columns) == ["series", "issued", "time", *VALUE_COLUMNS]
    assert_same_forecast(forecast, rows)
    assert (tmp_path / "t/plots/forecast.png").stat().st_size > 5000


def test_when_the_data_is_current_then_todays_forecast_is_issued(trained_run):
    today = pd.Timestamp.now(ZONE).tz_localize(None).normalize()
    frame = blank_load_from(make_demand(today - pd.Timedelta(days=20), 22), today)
    forecast = pipeline.forecast(trained_run.model, frame)
    assert forecast["time"].iloc[0] == forecast["issued"].iloc[0] == to_local_time(today)


def test_when_the_latest_forecast_is_in_the_past_then_nothing_is_written(
    run_command, saved_run_directory, csv_path
):
    status, _, error = run_command(
        "forecast", f"run={saved_run_directory}", f"data.path={csv_path}", "out=t"
    )
    assert status == StaleError.exit_code
    assert "2023-04-12T00:00" in error and "issued=" in error
    assert (
        not (saved_run_directory / "issued").exists()
        and not (saved_run_directory.parent / "t").exists()
    )


@pytest.mark.parametrize("first_missing", ["2023-03-26", "2023-03-01"])
def test_when_the_load_is_old_then_it_is_an_error(trained_run, frame, first_missing):
    with pytest.raises(StaleError, match=first_missing):
        pipeline.forecast(trained_run.model, blank_load_from(frame, first_missing), issued=DAY)


def test_when_the_last_reading_is_late_then_it_is_filled_in_with_a_warning(trained_run, frame):
    with pytest.warns(UserWarning, match="filled in"):
        forecast = pipeline.forecast(
            trained_run.model, blank_load_from(frame, "2023-04-04 23:00"), issued=DAY
        )
    expected = select_issued_rows(trained_run, to_local_time(DAY))
    np.testing.assert_allclose(forecast["forecast"], expected["forecast"], rtol=0.03)


def test_when_trained_on_a_frame_and_given_no_data_then_the_sample_is_not_used(
    run_command, saved_run_directory
):
    status, _, error = run_command("forecast", f"run={saved_run_directory}", f"issued={DAY}")
    assert status == 2 and "data.path" in error


def test_when_all_weights_have_seen_the_day_then_it_is_an_error(trained_run, frame):
    with pytest.raises(ModelError, match="2023-03-20"):
        pipeline.forecast(trained_run.model, frame, issued="2023-03-10")


def test_when_the_history_is_in_kilowatts_then_so_is_the_forecast(trained_run, frame):
    forecast = pipeline.forecast(
        trained_run.model, frame.assign(load=frame["load"] * 1000), issued=DAY
    )
    expected = select_issued_rows(trained_run, to_local_time(DAY))[VALUE_COLUMNS]
    np.testing.assert_allclose(forecast[VALUE_COLUMNS], 1000 * expected, rtol=1e-5)


@pytest.fixture(scope="module", params=["long", "wide"])
def multi_series_run(request):
    """A run on three series, and a function that gives a long table the layout of its data."""

    def arrange_table(table):
        if request.param == "long":
            return table
        wide = table.pivot(index="time", columns="meter", values="load")
        return wide[table["meter"].unique()].reset_index()

    data = {"series": "meter"} if request.param == "long" else {"target": ["a", "b", "c"]}
    return train_small_model(
        arrange_table(make_meters("abc")), {"steps": 30}, data=data
    ), arrange_table


def test_when_series_are_reordered_or_left_out_then_each_is_matched_by_name(multi_series_run):
    run, arrange_table = multi_series_run
    table = make_meters("abc")
    subset = pd.concat([table[table["meter"] == name] for name in "ca"])
    forecast = pipeline.forecast(run.model, arrange_table(subset), issued=DAY)
    expected = select_issued_rows(run, to_local_time(DAY))
    assert_same_forecast(
        forecast.sort_values(["series", "time"], ignore_index=True),
        expected[expected["series"] != "b"].reset_index(drop=True),
    )


def test_when_a_new_series_is_a_hundredth_the_size_then_so_is_its_forecast():
    run = train_small_model(make_meters("abc"), {"steps": 30}, data={"series": "meter"})
    table = make_meters("abcd")
    table.loc[table["meter"] == "d", "load"] /= 100
    with pytest.warns(UserWarning, match="d is a series that the model was not trained on"):
        forecast = pipeline.forecast(run.model, table, issued=DAY).query("series == 'd'")
    actual = table[(table["meter"] == "d") & table["time"].isin(forecast["time"])]["load"]
    np.testing.assert_allclose(forecast["forecast"], actual, rtol=0.15)
    assert (forecast["q0.9"] - forecast["q0.1"]).between(0.01, 3).all()


def test_when_one_series_is_stale_then_the_others_are_still_forecast(
    multi_series_run, tmp_path, run_command
):
    run, arrange_table = multi_series_run
    table = make_meters("abc")
    table.loc[(table["meter"] == "b") & (table["time"] > to_local_time("2023-03-26")), "load"] = (
        np.nan
    )
    arrange_table(table).to_csv("latest.csv", index=False)
    run.save("run")
    arguments = ["run=run", "data.path=latest.csv", f"issued={DAY}", "out=t"]
    status, _, error = run_command("forecast", *arguments)
    assert status == IncompleteError.exit_code and "series b end at" in error
    assert set(pd.read_csv(tmp_path / "t/forecast.csv")["series"]) == {"a", "c"}


def test_when_weather_forecasts_are_poor_then_drift_is_reported_and_bands_widen(
    saved_run_directory, trained_run, recwarn
):
    frame = make_demand(days=90)
    rng = np.random.default_rng(0)
    for day in pd.date_range("2023-04-12", periods=17):
        history = blank_load_from(frame, day)[
            frame["time"] >= to_local_time(day - pd.Timedelta(days=15))
        ].copy()
        history.loc[history["load"].isna(), "temperature"] += rng.choice([-8, 8])
        forecast = pipeline.forecast(saved_run_directory, history, issued=day.isoformat())
    assert any("Accuracy has drifted" in str(note.message) for note in recwarn)
    assert len(list(saved_run_directory.glob("issued/*.csv"))) == 17
    uncalibrated = pipeline.forecast(trained_run.model, history, issued=day.isoformat())
    widths = [(table["q0.9"] - table["q0.1"]).mean() for table in (forecast, uncalibrated)]
    assert widths[0] > 2 * widths[1]


@pytest.mark.usefixtures("empty_report")
def test_when_a_run_is_trained_again_then_its_issued_forecasts_stay(saved_run_directory, frame):
    pipeline.forecast(saved_run_directory, frame, issued=DAY)
    pipeline.forecast(
        saved_run_directory, frame.assign(temperature=frame["temperature"] + 1), issued=DAY
    )
    contents = {path: path.read_bytes() for path in saved_run_directory.glob("issued/*.csv")}
    train_small_model(frame, out=saved_run_directory)
    assert len(contents) == 2 and all(path.read_bytes() == contents[path] for path in contents)


def test_when_the_backtest_refits_then_it_rehearses_update_exactly(frame):
    run = train_small_model(frame, backtest={"start": "2023-03-20", "refit": "7d"})
    first_week = train_small_model(frame, backtest={"start": "2023-03-20", "end": "2023-03-26"})
    model = pipeline.update(first_week.model, frame[frame["time"] < to_local_time("2023-04-03")])
    forecast = pipeline.forecast(model, frame, issued="2023-04-03")
    expected = select_issued_rows(run, to_local_time("2023-04-03"))
    np.testing.assert_allclose(forecast["forecast"], expected["forecast"], rtol=1e-6)
    assert_same_forecast(pipeline.forecast(run.model, frame, issued="2023-04-03"), expected)
    stale = pipeline.forecast(first_week.model, frame, issued="2023-04-03")
    assert not np.allclose(stale["forecast"], expected["forecast"], rtol=1e-4)


def test_when_a_run_was_copied_without_hidden_files_then_the_daily_job_continues(
    saved_run_directory, frame
):
    pipeline.forecast(saved_run_directory, frame, issued=DAY)
    shutil.rmtree(saved_run_directory / ".loadahead")
    pipeline.forecast(saved_run_directory, frame, issued=DAY)
    assert pipeline.update(
        saved_run_directory, make_demand(days=80)
    ).trained_until == to_local_time("2023-04-22")


def test_when_the_temperature_turns_to_fahrenheit_then_it_is_an_error():
    frame = make_demand(days=440)
    run = train_small_model(frame, backtest={"start": "2024-04-01"})
    with pytest.raises(DataError, match="Check its unit"):
        fahrenheit = frame.assign(temperature=frame["temperature"] * 1.8 + 32)
        pipeline.forecast(run.model, fahrenheit, issued="2024-04-05")


def test_when_updated_then_the_backtests_weights_stay(
    run_command, saved_run_directory, trained_run, frame
):
    make_demand(days=80).to_csv("more.csv", index=False)
    assert (
        "now trained until 2023-04-22"
        in run_command("update", f"run={saved_run_directory}", "data.path=more.csv")[1]
    )
    assert (
        "no new load"
        in run_command("update", f"run={saved_run_directory}", "data.path=more.csv")[1]
    )
    assert len(json.loads((saved_run_directory / "model/model.json").read_bytes())["versions"]) == 3
    forecast = pipeline.forecast(saved_run_directory, frame, issued=DAY)
    assert_same_forecast(forecast, select_issued_rows(trained_run, to_local_time(DAY)))
