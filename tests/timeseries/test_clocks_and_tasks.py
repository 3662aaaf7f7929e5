import datetime as dt

import numpy as np
import pandas as pd
import pytest

import pipeline
from pipeline.errors import SettingError
from pipeline.settings.training import TaskSettings
from pipeline.timeseries.calendars import EPOCH, build_calendar
from pipeline.timeseries.task import Task
from tests.factories import (
    ZONE,
    assert_same_forecast,
    make_demand,
    select_issued_rows,
    to_local_time,
    train_small_model,
)


@pytest.mark.parametrize(("step", "steps_per_hour"), [("1h", 1), ("15min", 4)])
@pytest.mark.parametrize(
    ("start", "day", "hours"), [("2023-02-05", "2023-03-26", 23), ("2023-09-10", "2023-10-29", 25)]
)
def test_when_the_clock_changes_then_the_day_has_its_own_rows(
    start, day, hours, step, steps_per_hour
):
    frame = make_demand(start, 55, step)
    run = train_small_model(frame, task={"issue_time": "10:00", "delay": "2h"})
    issued = run.backtest["issued"].dt.tz_convert(ZONE)
    assert set(issued.dt.strftime("%H:%M")) == {"10:00"}
    for offset, rows in ((-1, hours), (0, 24), (1, 24)):
        time = to_local_time(pd.Timestamp(day) + pd.Timedelta(days=offset, hours=10))
        forecast = pipeline.forecast(run.model, frame, issued=time)
        assert_same_forecast(forecast, select_issued_rows(run, time))
        assert len(forecast) == rows * steps_per_hour
        assert (forecast["time"].diff().dropna() == pd.Timedelta(step)).all()
        assert forecast["time"].iloc[0] == to_local_time(
            pd.Timestamp(day) + pd.Timedelta(days=offset + 1)
        )


def test_when_the_clock_changed_then_last_week_is_on_the_local_clock(trained_run, frame):
    row = trained_run.backtest[trained_run.backtest["time"] == to_local_time("2023-03-28 09:00")]
    week_before = frame.loc[frame["time"] == to_local_time("2023-03-21 09:00"), "load"]
    assert row["last_week"].item() == week_before.item()


def test_when_the_zone_is_half_an_hour_off_then_stamps_and_days_stay():
    run = train_small_model(
        make_demand(zone="Asia/Kolkata", days=40), timezone="Asia/Kolkata", country="IN"
    )
    times = run.backtest["time"].dt.tz_convert("Asia/Kolkata")
    assert set(times.dt.minute) == {0}
    assert (times.dt.normalize() == run.backtest["issued"]).all()


def test_when_midnight_does_not_exist_then_the_day_starts_an_hour_later():
    zone = "America/Santiago"
    run = train_small_model(make_demand("2023-07-20", 50, zone=zone), timezone=zone, country="CL")
    assert len(select_issued_rows(run, to_local_time("2023-09-03 01:00", zone))) == 23
    assert run.backtest["time"].is_unique


def test_when_run_at_an_odd_time_then_stamps_match_their_hours(trained_run, frame):
    forecast = pipeline.forecast(trained_run.model, frame, issued="2023-04-03T14:20")
    assert_same_forecast(forecast, select_issued_rows(trained_run, to_local_time("2023-04-03")))


@pytest.mark.parametrize(
    "invalid", [{"delay": "2"}, {"delay": "-1h"}, {"delay": "soon"}, {"issue_time": "25:00"}]
)
def test_when_a_task_setting_is_invalid_then_it_is_named(invalid):
    with pytest.raises(SettingError, match=f"task.{next(iter(invalid))}"):
        Task.from_settings(TaskSettings(**invalid))


@pytest.mark.parametrize("date", ["2031-01-23", "2031-10-01", "2025-10-08"])
def test_when_a_korean_holiday_is_in_a_later_year_then_it_is_a_named_day_off(date):
    calendar = build_calendar("KR", (), (dt.date.fromisoformat(date) - EPOCH).days, 1)
    assert calendar.is_day_off[0] and calendar.name[0]


@pytest.mark.parametrize(
    ("country", "date", "name", "off"),
    [
        ("GB", "2023-04-10", "Easter Monday", True),
        ("GB-SCT", "2023-04-10", "", False),
        ("DE", "2023-06-08", "Corpus Christi", False),
        ("GB", "2023-07-12", "", False),
    ],
)
def test_when_regions_keep_a_holiday_then_it_counts_for_the_country_by_their_share(
    country, date, name, off
):
    calendar = build_calendar(country, (), (dt.date.fromisoformat(date) - EPOCH).days, 1)
    assert (calendar.name[0], calendar.is_day_off[0]) == (name, off)


def test_when_a_holiday_comes_after_training_then_the_forecast_dips_for_it():
    frame = make_demand("2022-01-01", 650, zone="Asia/Seoul")
    calendar = build_calendar("KR", (), (dt.date(2022, 1, 1) - EPOCH).days, 650)
    frame["load"] -= 150 * np.repeat(calendar.is_holiday, 24)
    location = {"timezone": "Asia/Seoul", "country": "KR"}
    run = train_small_model(
        frame, {"steps": 250, "width": 16}, backtest={"start": "2023-09-01"}, **location
    )
    chuseok = select_issued_rows(run, to_local_time("2023-09-28", "Asia/Seoul"))
    assert (chuseok["forecast"] - chuseok["actual"]).abs().mean() < 50


def test_when_the_user_names_special_days_then_they_are_learnt_and_saved(tmp_path):
    frame = make_demand(days=150)
    shutdown_dates = pd.date_range("2023-02-14", periods=15, freq="9D")
    frame.loc[frame["time"].dt.tz_localize(None).dt.normalize().isin(shutdown_dates), "load"] -= 200
    pd.DataFrame({"date": shutdown_dates, "name": "shutdown"}).to_csv(
        tmp_path / "days.csv", index=False
    )
    run = train_small_model(
        frame, {"steps": 200, "width": 16}, data={"special_days": str(tmp_path / "days.csv")}
    )
    (tmp_path / "days.csv").unlink()
    forecast = pipeline.forecast(run.model, frame, issued=shutdown_dates[-1].isoformat())
    expected = select_issued_rows(run, to_local_time(shutdown_dates[-1]))
    assert_same_forecast(forecast, expected)
    assert (expected["forecast"] - expected["actual"]).abs().mean() < 200 / 2


def test_when_totals_are_daily_then_a_summer_forecast_uses_yesterdays_total():
    dates = pd.date_range("2023-02-01", periods=120)
    frame = pd.DataFrame({"date": dates, "load": 500.0 + np.arange(120)})
    run = pipeline.train(frame, timezone=ZONE, country="none", model="persistence")
    assert (run.backtest["actual"] - run.backtest["forecast"] == 1).all()
    assert str(run.backtest["time"].dt.tz_convert(ZONE).iloc[-1].date()) == "2023-05-31"
