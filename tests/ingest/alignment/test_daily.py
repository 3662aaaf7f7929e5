import numpy as np
import pandas as pd
import pytest

from pipeline.settings.training import TaskSettings
from pipeline.timeseries.task import Task
from tests.ingest.factories import (
    list_repairs,
    make_load,
    read_input,
)


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Santiago", "Australia/Adelaide"])
@pytest.mark.parametrize("layout", ["dates", "offsets"])
@pytest.mark.parametrize(("start", "days"), [("2023-01-01", 365), ("2023-07-01", 21)])
def test_when_totals_are_daily_then_each_is_on_its_own_local_date(zone, layout, start, days):
    dates = pd.date_range(start, periods=days, name="date")
    totals = np.random.default_rng(0).normal(24_000, 500, days).round()
    if layout == "offsets" and zone == "America/Santiago":
        zone = (
            "America/Chicago"  # Santiago skips a midnight, so it cannot be written with an offset
        )
    index = dates.tz_localize(zone) if layout == "offsets" else dates
    panel = read_input(pd.Series(totals, index, name="kWh"), timezone=zone)
    assert panel.step == pd.Timedelta(days=1)
    assert panel.get_times().tz_convert(zone).date.tolist() == dates.date.tolist()
    assert (panel.load[0].tolist(), list_repairs(panel)) == (totals.tolist(), [])


@pytest.mark.parametrize(("quantity", "method"), [("power", "mean"), ("energy", "sum")])
def test_when_hours_are_resampled_to_days_then_each_is_a_local_day(quantity, method):
    load = make_load(20, "2023-10-20", "Europe/Berlin")
    panel = read_input(load, timezone="Europe/Berlin", step="1d", quantity=quantity)
    assert panel.get_times()[-1] == pd.Timestamp("2023-11-08", tz="Europe/Berlin")
    np.testing.assert_allclose(panel.load[0], load.groupby(load.index.date).agg(method))


def test_when_a_daily_forecast_is_issued_at_midnight_then_it_knows_yesterday_in_every_season():
    dates = pd.date_range("2023-01-01", periods=365, name="date")
    totals = pd.Series(np.random.default_rng(0).normal(24_000, 500, 365), dates, name="kWh")
    panel = read_input(totals, timezone="Europe/Berlin")
    task = Task.from_settings(TaskSettings())
    origins = task.build_origins(panel, dates[30].date(), dates[-1].date())
    assert origins.cutoff.tolist() == origins.start.tolist() == list(range(30, 365))


@pytest.mark.parametrize(
    ("name", "settings", "is_energy"),
    [
        ("load", {}, True),
        ("peak load", {}, False),
        ("load (MW)", {}, False),
        ("load", {"quantity": "power"}, False),
    ],
)
def test_daily_values_without_a_unit_are_energy(name, settings, is_energy):
    dates = pd.date_range("2023-03-01", periods=40, name="date")
    totals = pd.Series(np.random.default_rng(0).normal(24_000, 500, 40), dates, name=name)
    panel = read_input(totals, timezone="Europe/Berlin", **settings)
    assert bool(panel.energy_series) == is_energy


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Santiago", "Australia/Adelaide"])
def test_when_daily_energy_is_converted_to_power_then_each_day_has_its_own_length(zone):
    hours = pd.date_range("2023-01-01", "2024-01-01", freq="h", tz=zone, inclusive="left")
    hour_counts = pd.Series(1, hours).groupby(hours.tz_localize(None).normalize()).sum()
    power = np.random.default_rng(0).normal(1000, 20, len(hour_counts)).round()
    totals = (hour_counts * power).rename("kWh").rename_axis("date")
    assert set(hour_counts) == {23, 24, 25}
    np.testing.assert_allclose(read_input(totals, timezone=zone, unit="kW").load[0], power)
