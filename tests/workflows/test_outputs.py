"""The files of a forecast, and the inputs that the Python API accepts."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pipeline
from pipeline.errors import OutputError
from pipeline.settings.experiments import expand_experiment
from pipeline.settings.resolution import resolve_train_settings
from tests.factories import ZONE, make_meters, to_local_time
from tests.workflows.factories import blank_load_from, create_weekly_model

DAY = "2023-04-05"


def test_when_distributions_are_requested_then_they_are_written_and_printed(
    run_command, weekly_run, csv_path
):
    arguments = [
        "forecast",
        f"run={weekly_run}",
        f"data.path={csv_path}",
        f"issued={DAY}",
        "out=today",
    ]
    status, output, _ = run_command(
        *arguments, "quantiles=[0.01,0.99]", "samples=20", "threshold=10"
    )
    assert status == 0 and f"load, {DAY}: peak" in output and "energy" in output
    assert {"q0.01", "q0.99"} < set(pd.read_csv("today/forecast.csv"))
    assert pd.read_csv("today/daily.csv")["exceedance_probability"].tolist() == [1]
    assert len(pd.read_parquet("today/samples.parquet")) == 20 * 24

    assert (
        run_command(*arguments, "output.format=json", "output.metadata=true", "data.unit=MW")[0]
        == 0
    )
    names = {path.name for path in Path("today").glob("[!.]*")}
    assert names == {"forecast.json", "forecast.html", "daily.csv", "plots"}
    record = json.loads(Path("today/forecast.json").read_bytes())[0]
    assert (record["time"], record["unit"]) == (f"{DAY}T00:00:00+02:00", "MW")
    assert record["model"] == pipeline.status(weekly_run).versions[-1].model_id
    assert abs(pd.Timestamp(record["created"]) - pd.Timestamp.now("UTC")) < pd.Timedelta("10min")


def test_when_weather_has_issue_times_then_the_page_charts_the_forecast_temperature(
    linear_model, frame, tmp_path
):
    observed = frame[frame["time"] < to_local_time(DAY)]
    times = pd.date_range(to_local_time(DAY), periods=24, freq="h")
    weather = pd.DataFrame(
        {
            "time": times,
            "issued": times[0] - pd.Timedelta("6h"),
            "temperature": np.arange(24) / 4 + 12,
        }
    )

    def read_temperature_path(weather):
        pipeline.issue(linear_model, observed, issued=DAY, weather=weather, out=tmp_path)
        page = (tmp_path / "forecast.html").read_text()
        return re.search(r'<path[^>]*data-label="Temperature"[^>]*>', page)[0]

    assert read_temperature_path(weather) != read_temperature_path(
        weather.assign(temperature=weather["temperature"] + 1)
    )


def test_when_the_layout_is_wide_then_each_series_has_a_column(tmp_path):
    meters = make_meters(["b", "=a"])
    model = create_weekly_model(meters, series="meter")
    output = {"layout": "wide", "clock": "utc", "stamps": "end"}
    pipeline.forecast(model, meters, issued=DAY, out=tmp_path, output=output, quantiles=0.99)
    wide = pd.read_csv(tmp_path / "forecast.csv")
    assert set(wide) == {"issued", "time", "b", "b q0.99", "'=a", "'=a q0.99"}
    assert wide["time"][0] == "2023-04-04T23:00:00+00:00"
    long = pipeline.forecast(model, meters, issued=DAY, out=tmp_path, output={"format": "parquet"})
    np.testing.assert_array_equal(wide["b"], long.loc[long["series"] == "b", "forecast"])
    times = pd.read_parquet(tmp_path / "forecast.parquet")["time"]
    assert (str(times.dt.tz), times[0]) == (ZONE, to_local_time(DAY))


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("data.path=", "data.path is empty"),
        ("run=", "Set run="),
        ("task=market", "task cannot be set"),
        ("output.format=xls", "output.format cannot be"),
        ("scenario.temperature=warm", "scenario"),
        ("quantiles=[1.5]", "level 1.5"),
        ("adjustments=", "adjustments is empty"),
    ],
)
def test_when_a_forecast_setting_is_invalid_then_the_error_names_it(
    run_command, weekly_run, csv_path, argument, message
):
    status, _, errors = run_command(
        "forecast", f"run={weekly_run}", f"data.path={csv_path}", f"issued={DAY}", argument
    )
    assert status == 2 and message in errors


@pytest.mark.parametrize("content", [b"", b"{}", b"[1]", b"\xff"])
def test_when_the_manifest_is_damaged_then_no_file_of_the_user_is_replaced(
    weekly_run, frame, content
):
    (weekly_run / ".loadahead").mkdir()
    (weekly_run / ".loadahead/files.json").write_bytes(content)
    assert len(pipeline.forecast(weekly_run, frame, issued=DAY)) == 24
    (weekly_run / ".loadahead/files.json").write_bytes(content)
    (weekly_run / "daily.csv").write_text("mine")
    with pytest.raises(OutputError, match=r"daily\.csv"):
        pipeline.forecast(weekly_run, frame, issued=DAY, out=weekly_run)


def test_when_a_path_or_a_run_replaces_a_frame_or_a_directory_then_it_works(
    trained_run, frame, csv_path
):
    expected = pipeline.forecast(trained_run.model, frame, issued=DAY)
    pd.testing.assert_frame_equal(pipeline.forecast(trained_run, csv_path, issued=DAY), expected)
    assert pipeline.load(trained_run) is pipeline.update(trained_run, csv_path) is trained_run.model
    leaderboard = pipeline.compare(trained_run, baselines=True)
    assert sorted(leaderboard["kind"]).count("baseline") == len(leaderboard) - 1 > 0


@pytest.mark.parametrize(
    "call",
    [
        lambda model, frame: pipeline.forecast(model, frame["load"]),
        lambda model, frame: pipeline.forecast(3, frame),
        lambda model, frame: pipeline.forecast(model, frame, issued=DAY, treshold=3),
        lambda model, frame: pipeline.update(model, frame, task="market"),
        lambda model, frame: pipeline.load(frame),
        lambda model, frame: pipeline.status(model),
        lambda model, frame: pipeline.compare(model),
        lambda model, frame: pipeline.plot(frame, "runs/a"),
    ],
)
def test_when_an_argument_has_the_wrong_type_or_name_then_it_is_a_loadahead_error(
    weekly_model, frame, call
):
    with pytest.raises(pipeline.LoadaheadError):
        call(weekly_model, frame)


def test_when_there_is_no_model_then_a_week_of_history_gives_a_zero_shot_forecast(frame):
    week = blank_load_from(frame[frame["time"] >= to_local_time("2023-03-29")], DAY)
    result = pipeline.issue(week, timezone=ZONE, country="ES", issued=DAY)
    actual = frame.loc[frame["time"].isin(result.table["time"]), "load"]
    np.testing.assert_allclose(result.table["forecast"], actual, rtol=0.1)
    assert repr(result) == f"<ForecastResult: 1 series, 24 steps, issued {DAY}T00:00+02:00>"
    assert {"forecast", "issue", "train", "status"} < set(dir(pipeline))


def test_when_the_study_is_expanded_then_overrides_apply_over_its_settings():
    jobs = expand_experiment("study", {"model.width": 8, "model": {"steps": 3}, "timezone": "UTC"})
    assert list(jobs) == ["model-rnn", "model-lstm", "model-birnn", "model-bilstm"]
    assert jobs["model-birnn"].pop("timezone") == "UTC"
    settings = resolve_train_settings(jobs["model-birnn"])
    assert (settings.task.name, settings.model.network) == ("next_step", "textbook")
    assert (settings.model.cell, settings.model.width, settings.model.steps) == ("rnn", 8, 3)
