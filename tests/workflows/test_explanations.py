"""Explanations, unfamiliar conditions, scenarios and adjustments."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

import pipeline
from pipeline.errors import DataError, SettingError
from tests.factories import make_meters, to_local_time
from tests.workflows.factories import HOLIDAY_EFFECT, TEMPERATURE_SLOPE, create_weekly_model

DAY = "2023-04-05"
GOOD_FRIDAY = "2023-04-07"


@pytest.mark.parametrize(("day", "calendar_effect"), [(DAY, 0), (GOOD_FRIDAY, HOLIDAY_EFFECT)])
def test_when_a_forecast_is_explained_then_each_cause_has_its_true_effect(
    linear_model, frame, day, calendar_effect
):
    result = pipeline.issue(linear_model, frame, issued=day)
    (explanation,) = result.explanations
    days = frame.groupby(frame["time"].dt.date)[["load", "temperature"]].mean()
    date = dt.date.fromisoformat(day)
    assert (explanation.date, explanation.comparable_date) == (date, date - dt.timedelta(7))
    comparable = days.loc[explanation.comparable_date]
    weather_effect = TEMPERATURE_SLOPE * (days.loc[date] - comparable)["temperature"]
    expected = {"weather": weather_effect, "calendar": calendar_effect, "recent_load": 0}
    assert explanation.contributions == pytest.approx(expected, abs=0.01)
    assert explanation.comparable_load == pytest.approx(comparable["load"])
    total = explanation.comparable_load + sum(explanation.contributions.values())
    assert total == pytest.approx(result.table["forecast"].mean(), rel=1e-12)


def test_when_a_past_day_had_the_same_weather_then_it_is_the_most_similar(linear_model, frame):
    dates = frame["time"].dt.strftime("%F")
    frame = frame.copy()
    temperatures = frame.loc[dates == "2023-03-22", "temperature"].to_numpy()
    frame.loc[dates == DAY, "temperature"] = temperatures
    similar_days = pipeline.issue(linear_model, frame, issued=DAY).explanations[0].similar_days
    assert similar_days[0].date == dt.date(2023, 3, 22)
    assert similar_days[0].peak == frame.loc[dates == "2023-03-22", "load"].max()
    assert all(day.date.weekday() < 5 for day in similar_days)


def test_when_a_day_or_its_weather_is_new_to_the_model_then_an_alert_says_so(linear_model, frame):
    def list_messages(day, **settings):
        alerts = pipeline.issue(linear_model, frame, issued=day, **settings).alerts
        return [alert.message for alert in alerts if alert.kind == "unfamiliar"]

    assert list_messages("2023-04-04") == []
    assert f"{GOOD_FRIDAY} is Good Friday" in list_messages(GOOD_FRIDAY)[0]
    assert "extrapolates" in list_messages("2023-04-04", scenario={"temperature": 20})[0]


def test_when_a_scenario_is_set_then_only_the_future_weather_changes(linear_model, frame):
    base = pipeline.forecast(linear_model, frame, issued=DAY)
    warmer = pipeline.forecast(linear_model, frame, issued=DAY, **{"scenario.temperature": 3})
    np.testing.assert_allclose(
        warmer["forecast"] - base["forecast"], 3 * TEMPERATURE_SLOPE, atol=0.01
    )
    assert set(warmer["scenario"]) == {"temperature +3"}
    with pytest.raises(SettingError, match="Did you mean temperature"):
        pipeline.forecast(linear_model, frame, issued=DAY, scenario={"temprature": 3})


def test_when_adjustments_are_given_then_they_stand_beside_the_forecast(
    weekly_model, frame, tmp_path
):
    path = tmp_path / "adjustments.csv"
    path.write_text(
        "date,time,start,end,change,percent,value,reason\n"
        f"{DAY},,,,,-10,,Strike\n"
        f",,{DAY} 18:00,{DAY} 20:00,+50,,,Match\n"
        f",{DAY}T01:00Z,,,,,0,Outage\n"
        "2023-04-06,,,,7,,,Another day\n"
    )
    table = pipeline.forecast(weekly_model, frame, issued=DAY, adjustments=path)
    expected = 0.9 * pipeline.forecast(weekly_model, frame, issued=DAY)["forecast"].to_numpy()
    np.testing.assert_allclose(0.9 * table["forecast"], expected)
    expected[18:20] += 50
    expected[3] = 0
    np.testing.assert_allclose(table["adjusted"], expected, rtol=1e-6)
    assert table.set_index("time")["reason"][to_local_time(f"{DAY} 19:00")] == "Strike; Match"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"reason": ""}, "row 2.*reason"),
        ({"change": "much"}, "row 2.*column change"),
        ({"percent": 5}, "exactly one of change"),
        ({"date": "05/04/2023"}, "column date"),
        ({"series": "lod"}, "Did you mean load"),
        ({"chnage": 1}, "Did you mean change"),
    ],
)
def test_when_an_adjustment_is_invalid_then_the_error_locates_it(weekly_model, frame, row, message):
    adjustments = pd.DataFrame([{"date": DAY, "change": 5, "reason": "Strike"} | row])
    with pytest.raises(DataError, match=message):
        pipeline.forecast(weekly_model, frame, issued=DAY, adjustments=adjustments)


def test_when_a_member_is_adjusted_then_its_total_changes_too():
    meters = make_meters("ab")
    model = create_weekly_model(meters, series="meter")
    adjustments = pd.DataFrame([{"series": "a", "time": DAY, "change": 40, "reason": "Event"}])
    result = pipeline.issue(
        model, meters, issued=DAY, adjustments=adjustments, data={"total": "all"}
    )
    changes = (result.table["adjusted"] - result.table["forecast"]).groupby(result.table["series"])
    assert changes.sum().to_dict() == pytest.approx({"a": 40, "b": 0, "all": 40}, abs=0.01)
    assert result.ranked_series[0] == "all"


def test_when_a_group_is_adjusted_then_the_total_changes_and_its_members_do_not(tmp_path):
    meters = make_meters("abc")
    attributes = tmp_path / "attributes.csv"
    attributes.write_text("series,area\na,east\nb,east\nc,west\n")
    model = create_weekly_model(meters, series="meter", attributes=str(attributes))
    adjustments = pd.DataFrame(
        [{"series": "area=east", "time": DAY, "change": 40, "reason": "Event"}]
    )
    data = {"total": "all", "groups": "area"}
    table = pipeline.issue(model, meters, issued=DAY, adjustments=adjustments, data=data).table
    changes = (table["adjusted"] - table["forecast"]).groupby(table["series"]).sum()
    assert changes[changes != 0].to_dict() == pytest.approx({"area=east": 40, "all": 40}, abs=0.01)
