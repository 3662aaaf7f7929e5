import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pipeline.forecasting.calibration import calibrate_distributions
from pipeline.forecasting.day_types import DayType, classify_steps
from pipeline.forecasting.ledger import NEVER_REJECTED
from pipeline.timeseries.quantiles import KNOT_LEVELS, interpolate_quantiles
from pipeline.timeseries.time_conversion import DAY_SECONDS, HOUR_SECONDS
from tests.forecasting.synthetic import build_origins, make_model, make_panel


def make_ledger(errors, name="a"):
    """Return daily forecasts of 0 with a scale of 1, which have these `[day, hour]` errors."""
    day, hour = np.divmod(np.arange(errors.size), 24)
    issued = day * DAY_SECONDS
    time = issued + hour * HOUR_SECONDS
    return pd.DataFrame(
        {
            "series": name,
            "issued": issued,
            "cutoff": issued,
            "time": time,
            "available_at": time + HOUR_SECONDS,
            "rejected_at": NEVER_REJECTED,
            "median": 0.0,
            "scale": 1.0,
            "actual": errors.ravel(),
            "source": "backtest",
            "local_hour": hour,
            "day_type": DayType.ORDINARY.value,
        }
    )


def draw_errors(day_count, seed=0):
    return np.random.default_rng(seed).normal(size=(day_count, 24))


def compute_quantiles(entries, history, levels, **options):
    return interpolate_quantiles(calibrate_distributions(entries, history, 24, **options), levels)


def is_in_band(entries, history=None):
    low, high = compute_quantiles(entries, entries if history is None else history, (0.1, 0.9)).T
    return entries["actual"].between(low, high)


def select_days(ledger, first_day, last_day=None):
    days = ledger["issued"] // DAY_SECONDS
    return days.between(first_day, first_day if last_day is None else last_day)


def test_when_errors_grow_with_lead_and_differ_by_series_then_each_band_holds():
    spread = np.linspace(2, 8, 24)
    parts = [
        make_ledger(draw_errors(300) * spread),
        make_ledger(draw_errors(300, 1) * 10 * spread, "b"),
    ]
    ledger = pd.concat(parts, ignore_index=True)
    is_inside = is_in_band(ledger)[select_days(ledger, 30, 300)]
    coverage = is_inside.groupby([ledger["series"], ledger["local_hour"] // 6]).mean()
    assert len(coverage) == 8
    assert coverage.between(0.75, 0.85).all()


def test_when_many_rows_a_day_are_thinned_then_every_lead_time_keeps_its_own_band():
    lead_days = 14  # each hour has 14 forecasts, so taking every second row would skip the odd days
    parts = []
    for lead_day in range(lead_days):
        part = make_ledger(draw_errors(100, lead_day) * (1 + 2 * (lead_day % 2)))
        issued = part["issued"] - lead_day * DAY_SECONDS
        parts.append(part.assign(issued=issued, cutoff=issued, is_odd=lead_day % 2))
    ledger = pd.concat(parts, ignore_index=True)
    entries = ledger[select_days(ledger, 70, 85)]
    knots = calibrate_distributions(entries, ledger, 24 * lead_days)
    is_inside = entries["actual"].between(*interpolate_quantiles(knots, (0.1, 0.9)).T)
    assert is_inside.groupby(entries["is_odd"]).mean().between(0.72, 0.88).all()


def test_when_every_step_is_issued_apart_then_bands_hold_at_each_hour():
    ledger = make_ledger(draw_errors(300) * np.where(np.arange(24) < 12, 1, 3))
    ledger = ledger.assign(issued=ledger["time"], cutoff=ledger["time"])
    is_inside = is_in_band(ledger)[select_days(ledger, 60, 300)]
    assert is_inside.groupby(ledger["local_hour"] < 12).mean().between(0.76, 0.84).all()


def test_when_clouds_skew_the_daytime_errors_then_both_tails_hold_by_day_and_by_night():
    sun = np.sin((np.arange(24) - 6) / 12 * np.pi).clip(0)
    clouds = np.random.default_rng(1).beta(0.6, 2, (400, 1))
    ledger = make_ledger(draw_errors(400) + 25 * sun * (clouds - np.median(clouds)))
    ledger["scale"] = 1 + 6 * sun[ledger["local_hour"]]
    entries = ledger[select_days(ledger, 60, 400)]
    quantiles = compute_quantiles(entries, ledger, (0.1, 0.5, 0.9, 0.975))
    assert (quantiles[:, 1] == 0).all()
    is_below = pd.DataFrame(entries[["actual"]].to_numpy() < quantiles)
    for _, shares in is_below.groupby(sun[entries["local_hour"]] > 0.3).mean().iterrows():
        assert shares[[0, 2]].tolist() == pytest.approx([0.1, 0.9], abs=0.035)
        assert shares[3] == pytest.approx(0.975, abs=0.012)


def test_when_holidays_err_twice_as_much_then_their_bands_hold():
    is_holiday = np.arange(400) % 10 == 0
    ledger = make_ledger(draw_errors(400) * np.where(is_holiday, 2, 1)[:, None])
    ledger["day_type"] = DayType.HOLIDAY * is_holiday.repeat(24)
    coverage = is_in_band(ledger)[select_days(ledger, 120, 400)].groupby(ledger["day_type"]).mean()
    assert coverage.between(0.74, 0.84).all()


def test_when_steps_are_classified_then_holidays_their_neighbours_and_hot_days_are_found():
    temperature = np.full((1, 24 * 20), 15.0)
    temperature[0, [24 * 2 + 15, 24 * 10 + 20]] = 35
    panel = make_panel(
        {"a": np.ones(24 * 20)},
        "America/New_York",
        "US",
        known_covariates={"temperature": temperature},
    )
    model = make_model(panel, {"a": 1})
    origins = build_origins(model, panel, 9, 16)  # day 14 is Martin Luther King Jr. Day
    columns = classify_steps(panel, origins, model.statistics, "issued")
    assert columns["local_hour"].tolist() == list(range(24)) * 8
    expected = [
        "ORDINARY",
        "HOT",
        "ORDINARY",
        "ORDINARY",
        "NEAR_HOLIDAY",
        "HOLIDAY",
        "NEAR_HOLIDAY",
        "ORDINARY",
    ]
    assert [DayType(code).name for code in columns["day_type"]] == np.repeat(expected, 24).tolist()


@pytest.mark.parametrize("day_count", [0, 1, 3, 10])
def test_when_the_ledger_is_short_and_the_scale_is_fair_then_the_band_holds(day_count):
    rng = np.random.default_rng(day_count)
    coverages = []
    for _ in range(40):
        errors = rng.normal(size=(day_count, 1)) + rng.normal(size=(day_count, 24))
        spread = 1 / stats.norm.ppf(0.9)
        ledger = make_ledger(np.vstack([errors * spread / np.sqrt(2), np.zeros(24)]))
        band = compute_quantiles(ledger[-24:], ledger, (0.1, 0.9))
        coverages.append(np.diff(stats.norm.cdf(band / spread)).mean())
    assert 0.76 < np.mean(coverages) < 0.84


def test_when_a_series_is_new_then_it_uses_the_errors_of_the_others():
    history = make_ledger(5 * draw_errors(100))
    entries = make_ledger(5 * draw_errors(130, 1), "new")
    assert is_in_band(entries[select_days(entries, 100, 130)], history).mean() == pytest.approx(
        0.8, abs=0.05
    )


def test_when_live_forecasts_err_more_than_the_backtest_then_bands_follow_them():
    ledger = make_ledger(draw_errors(250) * np.repeat([1.0, 3.0], [200, 50])[:, None])
    ledger.loc[select_days(ledger, 200, 250), "source"] = "live"
    assert is_in_band(ledger)[select_days(ledger, 215, 245)].mean() == pytest.approx(0.8, abs=0.04)


def test_when_the_newest_errors_are_old_then_a_calm_last_week_no_longer_narrows_the_bands():
    spread = np.repeat([1.0, 0.25, 1.0], [113, 7, 60])[:, None]
    ledger = make_ledger(draw_errors(180) * spread)
    history = ledger[select_days(ledger, 0, 119)]
    soon, late = (
        compute_quantiles(ledger[select_days(ledger, day)], history, (0.9,)).mean()
        for day in (120, 179)
    )
    assert soon < 0.6 * late
    assert late == pytest.approx(stats.norm.ppf(0.9), rel=0.1)


@pytest.mark.parametrize("method", ["skewed", "symmetric"])
def test_when_rows_are_not_yet_known_then_they_do_not_count(method):
    ledger = make_ledger(draw_errors(60))
    entries = ledger[select_days(ledger, 40)]
    changed = ledger.copy()
    changed.loc[select_days(ledger, 40, 60), "actual"] = 50
    np.testing.assert_array_equal(
        calibrate_distributions(entries, changed, 24, method),
        calibrate_distributions(entries, ledger[select_days(ledger, 0, 39)], 24, method),
    )


def test_when_an_actual_is_later_rejected_then_it_counts_only_until_that_is_known():
    clean = make_ledger(draw_errors(60))
    is_stuck = select_days(clean, 40, 44)
    faulty = clean.copy()
    faulty.loc[is_stuck, ["actual", "rejected_at"]] = 50, 46 * DAY_SECONDS
    blank = clean.assign(actual=clean["actual"].mask(is_stuck))

    def compute_upper_bound(history, day):
        return compute_quantiles(clean[select_days(clean, day)], history, (0.9,))

    assert (compute_upper_bound(faulty, 45) > 1.2 * compute_upper_bound(blank, 45)).all()
    np.testing.assert_array_equal(compute_upper_bound(faulty, 46), compute_upper_bound(blank, 46))


@pytest.mark.parametrize("level", [0.0, 1000.0])
def test_when_a_constant_load_starts_to_vary_then_those_days_do_not_affect_the_bands(level):
    usual = make_ledger(draw_errors(40))
    is_constant = select_days(usual, 0, 29)
    history = usual.copy()
    history.loc[is_constant, ["median", "scale", "actual"]] = level, 1e-12 + 1e-10 * level, level
    history.loc[select_days(usual, 29), "actual"] = level + 500
    entries = usual[select_days(usual, 39)]
    np.testing.assert_array_equal(
        compute_quantiles(entries, history, (0.1, 0.975)),
        compute_quantiles(entries, usual[~is_constant], (0.1, 0.975)),
    )


@pytest.mark.parametrize("seed", range(10))
def test_when_errors_are_degenerate_then_knots_are_finite_and_ordered(seed):
    rng = np.random.default_rng(seed)
    values = rng.choice([0, 0, 0, 1, -1, 900, np.nan], rng.integers(1, 5))
    ledger = make_ledger(rng.choice(values, (rng.integers(1, 30), 24)))
    knots = calibrate_distributions(ledger, ledger, 24)
    assert np.isfinite(knots).all()
    assert (np.diff(knots) >= 0).all()


def test_when_knots_are_normal_then_any_level_is_exact():
    levels = [1e-4, 0.01, 0.25, 0.5, 0.99, 0.9999]
    knots = stats.norm(100, 10).ppf(KNOT_LEVELS)
    np.testing.assert_allclose(
        interpolate_quantiles(knots, levels), stats.norm(100, 10).ppf(levels)
    )
