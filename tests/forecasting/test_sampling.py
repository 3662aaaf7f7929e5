import datetime as dt
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from msgspec import structs

from pipeline.errors import SettingError
from pipeline.forecasting.daily_summary import add_daily_actuals, get_energy_unit
from pipeline.forecasting.request import ForecastRequest
from pipeline.forecasting.sampling import select_backtest_issues
from pipeline.timeseries.quantiles import QUANTILE_COLUMNS
from tests.forecasting.synthetic import (
    build_origins,
    make_autocorrelated_noise,
    make_model,
    make_panel,
)

DAY_COUNT = 200
STEP_COUNT = 24 * DAY_COUNT
SHAPE = 100 + 10 * np.sin((np.arange(STEP_COUNT) - 12) * 2 * np.pi / 24)  # peaks at 18:00


@pytest.fixture(scope="module")
def backtest():
    """The errors of a and b correlate by 0.8 and persist. Those of c are independent."""
    first, second = (make_autocorrelated_noise(STEP_COUNT, 0.9, seed) for seed in (0, 1))
    errors = {
        "a": first,
        "b": 0.8 * first + 0.6 * second,
        "c": make_autocorrelated_noise(STEP_COUNT, 0, 2),
    }
    panel = make_panel({name: SHAPE + error for name, error in errors.items()})
    model = make_model(panel, dict.fromkeys(errors, SHAPE))
    origins = build_origins(model, panel, 7, DAY_COUNT - 1)
    output = model.forecast(panel, origins, "backtest", ForecastRequest(threshold=111))
    return panel, replace(model, ledger=output.entries), output


def forecast_last_day(backtest, series=slice(None), **options):
    panel, model, _ = backtest
    origins = build_origins(model, panel, DAY_COUNT - 1)[series]
    return model.forecast(panel, origins, "live", ForecastRequest(**options))


def test_when_paths_are_drawn_then_they_keep_the_correlations_and_the_bands(backtest):
    output = forecast_last_day(backtest, sample_count=1000)
    assert list(output.samples) == ["series", "issued", "time", "sample", "load"]
    paths = output.samples["load"].to_numpy().reshape(3, 24, 1000)
    expected = output.table[list(QUANTILE_COLUMNS)].to_numpy()
    shares = (paths.reshape(72, 1, -1) < expected[:, :, None]).mean(axis=2)
    np.testing.assert_allclose(shares[:, [1, 5, 9]], np.tile([0.1, 0.5, 0.9], (72, 1)), atol=0.002)
    a, b, c = (paths - paths.mean(axis=2, keepdims=True)) / paths.std(axis=2, keepdims=True)
    assert (a * b).mean() == pytest.approx(0.8, abs=0.1)
    assert (a * c).mean() == pytest.approx(0, abs=0.1)
    assert (a[1:] * a[:-1]).mean() == pytest.approx(0.9, abs=0.05)
    assert (c[1:] * c[:-1]).mean() == pytest.approx(0, abs=0.1)


def test_when_the_seed_is_the_same_then_so_are_a_series_paths_whatever_else_is_forecast(backtest):
    samples = forecast_last_day(backtest, sample_count=5).samples
    expected = samples.query("series == 'b'").reset_index(drop=True)
    alone = forecast_last_day(backtest, slice(1, 2), sample_count=5).samples
    pd.testing.assert_frame_equal(alone, expected)
    panel, model, output = backtest
    context = replace(model.context, settings=structs.replace(model.settings, seed=1))
    reseeded_backtest = (panel, replace(model, context=context), output)
    reseeded = forecast_last_day(reseeded_backtest, sample_count=5).samples
    assert (reseeded["load"] != samples["load"]).mean() > 0.9


def test_when_days_are_summarized_then_bands_and_probabilities_match_the_outcomes(backtest):
    panel, _, output = backtest
    daily = add_daily_actuals(output.daily, panel)
    for name in ("peak", "energy"):
        is_inside = daily[f"actual_{name}"].between(daily[f"{name}_q0.1"], daily[f"{name}_q0.9"])
        assert is_inside.mean() == pytest.approx(0.8, abs=0.05)
    frequency = (daily["actual_peak"] > 111).mean()
    assert daily["exceedance_probability"].mean() == pytest.approx(frequency, abs=0.05)
    assert (daily["peak_time"].dt.hour == 18).mean() > 0.7


def test_when_a_day_is_forecast_again_then_its_summary_is_the_backtests(backtest):
    output = forecast_last_day(backtest, threshold=111, sample_count=200)
    daily = backtest[2].daily
    expected = daily[daily["issued"] == daily["issued"].max()].reset_index(drop=True)
    pd.testing.assert_frame_equal(output.daily, expected)
    peaks = output.samples.groupby(["series", "sample"])["load"].max()
    np.testing.assert_allclose(peaks.groupby("series").median(), expected["peak"], rtol=1e-6)


def test_when_more_levels_are_requested_then_the_default_ones_stay_the_same(backtest):
    default = forecast_last_day(backtest).table
    table = forecast_last_day(backtest, quantiles=(0.999, 0.01, 0.25, 0.5)).table
    pd.testing.assert_frame_equal(table[default.columns], default)
    quantiles = table.filter(regex="^q")
    assert quantiles.columns[[0, 4, -1]].tolist() == ["q0.01", "q0.25", "q0.999"]
    assert (np.diff(quantiles) > 0).all()


def test_when_scale_factors_are_given_then_bands_widen_and_the_ledger_does_not(backtest):
    default = forecast_last_day(backtest)
    factors = np.repeat([1.0, 2.0, 1.0], 24)
    output = forecast_last_day(backtest, scale_factors=factors)
    widths, usual = (one.table["q0.9"] - one.table["q0.1"] for one in (output, default))
    np.testing.assert_allclose(widths / usual, factors, rtol=1e-3)
    pd.testing.assert_frame_equal(output.entries, default.entries)


@pytest.mark.parametrize(("is_energy", "energy", "unit"), [(False, 46, "kWh"), (True, 184, "kWh")])
def test_when_a_day_has_23_hours_then_energy_follows_the_quantity(is_energy, energy, unit):
    panel = make_panel(
        {"a": np.full(96 * 90, 2.0)},
        "Europe/Madrid",
        step="15min",
        unit="kWh" if is_energy else "kW",
        energy_series=frozenset("a" * is_energy),
    )
    model = make_model(panel, {"a": 2}, scale=1e-12)
    output = model.forecast(panel, build_origins(model, panel, 83), "live")
    daily = add_daily_actuals(output.daily, panel)
    assert daily["date"].tolist() == [dt.date(2023, 3, 26)]
    assert daily.loc[0, ["peak", "energy", "actual_energy"]].tolist() == [2, energy, energy]
    assert get_energy_unit(panel) == unit


@pytest.mark.parametrize(("day", "hours"), [(82, 24), (83, 23), (84, 24), (300, 25)])
def test_when_readings_are_daily_mean_power_then_energy_follows_the_local_day(day, hours):
    panel = make_panel({"a": np.full(310, 2.0)}, "Europe/Madrid", step="1D", unit="kW")
    model = make_model(panel, {"a": 2}, scale=1e-12)
    output = model.forecast(panel, build_origins(model, panel, day), "live")
    daily = add_daily_actuals(output.daily, panel)
    assert daily.loc[0, ["energy", "actual_energy"]].tolist() == [2 * hours] * 2


def test_when_part_of_today_has_passed_then_its_known_readings_count():
    load = np.full(24 * 12, 10.0)
    load[24 * 10 + np.array([3, 5, 13])] = 50, np.nan, 1000  # the last is after the cut-off
    panel = make_panel({"a": load})
    model = make_model(panel, {"a": 10}, scale=1e-12, task="intraday")
    daily = model.forecast(panel, build_origins(model, panel, 10)[12:13], "live").daily
    assert daily[["peak", "energy"]].to_numpy().tolist() == [[50, 280], [10, 240]]
    assert daily["peak_time"][0].hour == 3


@pytest.mark.parametrize(
    ("task", "day_count"), [("week_ahead", 7), ("market", 1), ("next_step", 0)]
)
def test_when_a_task_delivers_whole_days_then_each_has_a_row(task, day_count):
    panel = make_panel({"a": SHAPE})
    model = make_model(panel, {"a": SHAPE}, task=task)
    origins = build_origins(model, panel, 20)[-1:]
    output = model.forecast(panel, origins, "live", ForecastRequest(sample_count=3))
    assert len(output.daily) == day_count
    assert len(output.samples) == 3 * len(output.table)


def test_when_a_backtest_is_intraday_then_its_summary_samples_every_issue_time():
    panel = make_panel({"a": SHAPE})
    origins = build_origins(make_model(panel, {"a": SHAPE}, task="intraday"), panel, 7, 60)
    selected = origins[select_backtest_issues(origins, 24)]
    assert len(selected) <= 54
    assert len(np.unique(selected.start % 24)) == 24


@pytest.mark.parametrize(
    "options",
    [{"quantiles": (1.0,)}, {"quantiles": (np.nan,)}, {"sample_count": -1}, {"threshold": np.inf}],
)
def test_when_a_request_is_out_of_range_then_it_is_refused(options):
    with pytest.raises(SettingError):
        ForecastRequest(**options)
