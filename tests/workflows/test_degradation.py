"""Forecasts from late load or incomplete weather."""

import numpy as np
import pandas as pd
import pytest

import pipeline
from pipeline.errors import DataError, StaleError
from tests.factories import ZONE, make_meters, to_local_time
from tests.workflows.factories import blank_load_from, create_linear_model, create_weekly_model

DAY = "2023-04-05"


def compute_widths(table):
    return (table["q0.9"] - table["q0.1"]).to_numpy()


def blank_temperature(frame, start, end="2024-01-01"):
    is_blank = frame["time"].between(to_local_time(start), to_local_time(end))
    return frame.assign(temperature=frame["temperature"].mask(is_blank))


@pytest.fixture(scope="module")
def complete(linear_model, frame):
    return pipeline.issue(linear_model, frame, issued=DAY).table


def test_when_load_is_two_days_late_then_the_command_writes_a_marked_forecast(
    run_command, weekly_run, frame
):
    blank_load_from(frame, "2023-04-03").to_csv("latest.csv", index=False)
    arguments = [f"run={weekly_run}", "data.path=latest.csv", f"issued={DAY}", "out=today"]
    status, _, errors = run_command("forecast", *arguments)
    assert status == 8
    assert "48 hours late" in errors and "2023-04-03T00:00+02:00" in errors
    assert list(pd.read_csv("today/forecast.csv")["degraded"]) == ["load"] * 24


@pytest.mark.parametrize("task", ["day_ahead", "market", "intraday"])
def test_when_load_is_late_then_it_is_estimated_with_its_own_weather(frame, task, tmp_path):
    model = create_linear_model(frame, task=task)
    history = blank_load_from(frame, "2023-03-26 05:00")  # the rehearsal spans a clock change
    result = pipeline.issue(model, history, issued="2023-03-28 10:00", out=tmp_path)
    late = slice(result.panel.load_end, result.origins.cutoff[0])
    errors = result.completed_panel.load[0, late] - frame["load"].to_numpy()[late]
    assert len(errors) >= 43 and np.abs(errors).mean() < 10  # the noise is 5
    (explanation,) = result.explanations
    is_explained = result.table["time"].dt.tz_convert(ZONE).dt.date == explanation.date
    expected = result.table["forecast"][is_explained].mean() - explanation.comparable_load
    assert sum(explanation.contributions.values()) == pytest.approx(expected)


def test_when_load_is_two_steps_late_then_a_next_step_forecast_is_degraded(frame, tmp_path):
    model = create_weekly_model(frame, task="next_step")
    history = blank_load_from(frame, f"{DAY} 08:00")
    results = [
        pipeline.issue(model, history, issued=f"{DAY} {hour}:00", out=tmp_path)
        for hour in ("09", "10")
    ]
    assert [result.degraded_inputs for result in results] == [[], ["load"]]


def test_when_load_is_three_days_late_then_it_is_an_error(linear_model, frame):
    with pytest.raises(StaleError, match="3 days before the cut-off"):
        pipeline.issue(linear_model, blank_load_from(frame, "2023-04-02"), issued=DAY)


def test_when_the_weather_is_an_hour_short_then_only_that_hour_widens(
    linear_model, frame, complete
):
    with pytest.warns(pipeline.DegradedWarning, match=f"temperature for {DAY}T23:00"):
        table = pipeline.forecast(
            linear_model, blank_temperature(frame, f"{DAY} 23:00"), issued=DAY
        )
    assert "degraded" not in complete and set(table["degraded"]) == {"temperature"}
    np.testing.assert_allclose(compute_widths(table)[:20], compute_widths(complete)[:20], rtol=1e-3)
    np.testing.assert_allclose(table["forecast"], complete["forecast"], rtol=0.01)


@pytest.mark.parametrize("extent", ["tomorrow", "column"])
def test_when_the_weather_is_missing_then_the_bands_match_the_larger_errors(
    linear_model, frame, complete, extent
):
    data = (
        frame.drop(columns="temperature") if extent == "column" else blank_temperature(frame, DAY)
    )
    result = pipeline.issue(linear_model, data, issued=DAY)
    assert result.degraded_inputs == ["temperature"]
    # Daily temperatures have a deviation of 4, so two days' loads differ by 57: a band of 145.
    assert compute_widths(complete).mean() < 25
    assert 80 < compute_widths(result.table).mean() < 220


def test_when_the_weather_forecast_is_13_days_old_then_it_is_degraded_and_unused(
    linear_model, frame
):
    load = blank_temperature(blank_load_from(frame, DAY), DAY)
    weather = frame.loc[frame["time"] >= to_local_time(DAY), ["time", "temperature"]]
    weather = weather.assign(issued=to_local_time("2023-03-23"))
    data = {"weather": {"issued": "issued"}}
    stale = pipeline.issue(linear_model, load, weather=weather, data=data, issued=DAY)
    assert stale.degraded_inputs == ["temperature"]
    assert any("issued 13.0 days before" in alert.message for alert in stale.alerts)
    outage = pipeline.issue(linear_model, load, issued=DAY).table
    np.testing.assert_array_equal(stale.table["forecast"], outage["forecast"])
    np.testing.assert_allclose(compute_widths(stale.table), compute_widths(outage), rtol=0.2)


def test_when_one_meter_is_late_and_one_has_a_spike_then_each_is_named(run_command, tmp_path):
    meters = make_meters("abc")
    model = create_weekly_model(meters, series="meter")
    is_late = (meters["meter"] == "b") & (meters["time"] >= to_local_time("2023-04-04"))
    is_spike = (meters["meter"] == "c") & (meters["time"] == to_local_time("2023-04-04 12:00"))
    meters["load"] = meters["load"].mask(is_late).mask(is_spike, -9999)
    result = pipeline.issue(model, meters, issued=DAY)
    assert result.table.groupby("series")["degraded"].first().to_dict() == {
        "a": "",
        "b": "load",
        "c": "",
    }
    assert result.ranked_series == ["b", "c", "a"]
    (repair,) = [alert for alert in result.alerts if alert.kind == "repair"]
    assert repair.message.startswith("c: ") and "-9999 at 2023-04-04T12:00" in repair.message


def test_when_a_scenario_has_no_weather_to_change_then_it_is_an_error(linear_model, frame):
    with pytest.raises(DataError, match="no values to change"):
        pipeline.issue(
            linear_model, blank_temperature(frame, DAY), issued=DAY, scenario={"temperature": 3}
        )


def test_when_only_todays_weather_forecast_is_given_then_late_load_is_rehearsed_with_observations(
    linear_model, frame
):
    late = blank_load_from(frame, "2023-04-03")
    weather = frame.loc[frame["time"] >= to_local_time(DAY), ["time", "temperature"]]
    weather = weather.assign(issued=to_local_time(DAY))
    data = {"weather": {"issued": "issued"}}
    load = blank_temperature(late, DAY)
    table = pipeline.issue(linear_model, load, weather=weather, data=data, issued=DAY).table
    expected = pipeline.issue(linear_model, late, issued=DAY).table
    pd.testing.assert_frame_equal(table, expected, rtol=1e-5)


def test_when_a_member_is_stale_then_its_total_is_forecast_with_an_alert():
    meters = make_meters("abcd")
    model = create_weekly_model(meters, series="meter")
    is_stale = (meters["meter"] == "b") & (meters["time"] >= to_local_time("2023-03-30"))
    result = pipeline.issue(model, meters[~is_stale], issued=DAY, data={"total": "all"})
    assert list(result.failures) == ["b"] and result.ranked_series[0] == "all"
    (alert,) = [
        alert for alert in result.alerts if alert.series == ("all",) and alert.kind == "repair"
    ]
    assert float(alert.message.split()[1].rstrip("%")) == pytest.approx(25, abs=3)
