from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from pipeline.errors import ModelError
from pipeline.features.training_data import TrainingData
from pipeline.forecaster import ModelContext
from pipeline.ingest.reader import read_panel
from pipeline.neural.pretrained.bundle import BUNDLED_WEIGHTS_PATH
from pipeline.neural.pretrained.estimator import FineTuningEstimator
from pipeline.neural.pretrained.forecaster import PretrainedForecaster
from pipeline.neural.pretrained.inference import load_bundled_network
from pipeline.neural.pretrained.inputs import WindowBuilder
from pipeline.neural.pretrained.layout import CONTEXT_DAYS, HISTORY_DAYS
from pipeline.neural.pretrained.zero_shot import ZeroShotEstimator
from pipeline.settings.data import DataSettings
from pipeline.settings.training import TaskSettings, TrainSettings
from pipeline.timeseries.task import Task
from tests.factories import ZONE, make_demand

INTRADAY = {"issue_time": ["00:00", "07:30", "16:00"]}
NEXT_STEP = {"issue_time": None}
MARKET = {"issue_time": "10:00", "delay": "2h"}


def prepare_backtest(frame, task=None, test_days=3):
    """Return the context, the training data and the origins of the last `test_days` days."""
    panel = read_panel(DataSettings(path=[], timezone=ZONE, country="ES"), frame)
    settings = TrainSettings(task=TaskSettings(**task or {}))
    task = Task.from_settings(settings.task)
    last_day = frame["time"].iloc[-1] - pd.Timedelta(days=task.days - 1)
    first_day = last_day - pd.Timedelta(days=test_days - 1)
    origins = task.build_origins(panel, first_day.date(), last_day.date())
    data = TrainingData(panel, task, int(origins.cutoff.min()))
    return ModelContext.from_training_data(settings, data), data, origins


def create_zero_shot(frame, task=None, test_days=3):
    context, data, origins = prepare_backtest(frame, task, test_days)
    return ZeroShotEstimator(context).fit(data), data.panel, origins


def compute_error(forecaster, panel, origins):
    actual = panel.load[0, origins.expand_steps()[1]]
    return np.abs(forecaster.predict(panel, origins).median - actual).mean()


def compute_weekly_naive_error(panel, origins):
    steps = origins.expand_steps()[1]
    return np.abs(panel.load[0, steps] - panel.load[0, steps - 7 * panel.steps_per_day]).mean()


def test_weights_file_is_at_most_ten_megabytes():
    assert BUNDLED_WEIGHTS_PATH.stat().st_size <= 10 * 10**6


@pytest.mark.parametrize(
    ("step", "days", "task"),
    [
        ("1h", 11, None),
        ("1h", 40, MARKET),
        ("1h", 60, {"days": 14}),
        ("5min", 30, None),
        ("45min", 30, None),
        ("30min", 30, INTRADAY),
        ("3h", 30, None),
        ("1D", 50, None),
    ],
)
def test_zero_shot_beats_last_week(step, days, task):
    frame = make_demand("2023-05-10", days, step)
    forecaster, panel, origins = create_zero_shot(frame, task)
    error = compute_error(forecaster, panel, origins)
    assert error < 0.6 * compute_weekly_naive_error(panel, origins)


def test_omitting_empty_reference_days_does_not_change_the_forecast(monkeypatch):
    # The origins run from before to after the first day on which a reference block has load.
    forecaster, panel, origins = create_zero_shot(make_demand("2023-01-01", 370), test_days=65)
    builder = WindowBuilder(forecaster.context, panel)
    windows = (builder.build_batch(origins[[index]], "issued")[0] for index in (0, -1))
    assert [window.load.shape[1] for window in windows] == [HISTORY_DAYS + 1, CONTEXT_DAYS]
    actual = forecaster.predict(panel, origins).median
    monkeypatch.setattr("pipeline.neural.pretrained.inputs.MIN_REFERENCE_AGE_DAYS", 0)
    np.testing.assert_allclose(actual, forecaster.predict(panel, origins).median, rtol=2e-5)


def test_zero_shot_without_temperature_learns_the_weekly_cycle():
    frame = make_demand("2023-05-10", 40)
    frame["load"] += 10 * (frame.pop("temperature") - 12)
    assert compute_error(*create_zero_shot(frame, test_days=7)) < 15


def test_further_covariate_lowers_the_error():
    frame = make_demand("2023-05-10", 50)
    production = np.random.default_rng(1).normal(0, 1, 50).repeat(24)
    frame["load"] += 60 * production
    forecaster, panel, origins = create_zero_shot(frame, test_days=7)
    extended = replace(panel, known_covariates={**panel.known_covariates, "x": production[None]})
    data = TrainingData(extended, forecaster.context.task, int(origins.cutoff.min()))
    context = ModelContext.from_training_data(forecaster.context.settings, data)
    error = compute_error(replace(forecaster, context=context), extended, origins)
    assert error < 0.5 * compute_error(forecaster, panel, origins)


def test_subhourly_profile_is_learned_from_the_history():
    frame = make_demand("2023-05-10", 30, "15min")
    frame["load"] += 80 * (frame["time"].dt.minute == 15)
    assert compute_error(*create_zero_shot(frame)) < 15


def test_next_step_follows_the_readings_of_the_incomplete_hour():
    frame = make_demand("2023-05-10", 20, "15min", noise=0)
    frame["load"] += np.random.default_rng(1).normal(0, 5, len(frame)).cumsum()
    forecaster, panel, origins = create_zero_shot(frame, NEXT_STEP, test_days=1)
    origins = origins[panel.get_times(origins.start).minute > 0]
    assert compute_error(forecaster, panel, origins) < 6  # the increments' mean magnitude is 4


@pytest.mark.parametrize(("step", "task"), [("30min", INTRADAY), ("20min", NEXT_STEP)])
def test_forecast_ignores_other_origins_and_later_values(step, task):
    frame = make_demand("2023-03-01", 27, step)  # the clock changes on 26 March
    forecaster, panel, origins = create_zero_shot(frame, task, test_days=2)
    expected = forecaster.predict(panel, origins)
    for index in (1, len(origins) - 2):
        origin = origins[index : index + 1]
        load = panel.load.copy()
        load[:, origin.cutoff[0] :] *= 3
        temperature = panel.known_covariates["temperature"].copy()
        temperature[:, origin.stop[0] :] += 20
        changed = replace(panel, load=load, known_covariates={"temperature": temperature})
        actual = forecaster.predict(changed, origin)
        is_same_origin = origins.expand_steps()[0] == index
        np.testing.assert_allclose(actual.median, expected.median[is_same_origin], rtol=1e-6)
        np.testing.assert_allclose(actual.scale, expected.scale[is_same_origin], rtol=1e-5)


@pytest.mark.parametrize("factor", [0, 1e-6, 1e9])
def test_forecast_scales_with_the_unit_of_load(factor):
    forecaster, panel, origins = create_zero_shot(make_demand(days=20))
    actual = forecaster.predict(replace(panel, load=factor * panel.load), origins)
    expected = factor * forecaster.predict(panel, origins).median
    np.testing.assert_allclose(actual.median, expected, rtol=1e-5)


def test_fine_tuning_returns_the_bundled_weights_on_a_short_history():
    context, data, _ = prepare_backtest(make_demand(days=25))
    forecaster = FineTuningEstimator(context).fit(data)
    assert forecaster.network is load_bundled_network()


def test_fine_tuned_forecaster_is_a_copy_that_survives_export():
    frame = make_demand(days=115)
    context, data, origins = prepare_backtest(frame, MARKET)
    zero_shot = ZeroShotEstimator(context).fit(data)
    before = zero_shot.predict(data.panel, origins).median
    tuned = FineTuningEstimator(context).fit(data)
    expected = tuned.predict(data.panel, origins).median
    restored = PretrainedForecaster.from_state(tuned.export_state(), context)

    assert not np.allclose(expected, before, rtol=1e-6)
    assert restored.trained_until == data.cutoff_time
    np.testing.assert_array_equal(restored.predict(data.panel, origins).median, expected)
    np.testing.assert_array_equal(zero_shot.predict(data.panel, origins).median, before)


def test_fine_tuning_keeps_the_callers_matmul_precision():
    context, data, _ = prepare_backtest(make_demand(days=120))
    expected = torch.backends.mkldnn.matmul.fp32_precision
    cuda_precision = torch.backends.cuda.matmul.fp32_precision
    torch.backends.cuda.matmul.fp32_precision = "tf32"
    try:
        assert FineTuningEstimator(context).fit(data).training_step_count > 0
    finally:
        torch.backends.cuda.matmul.fp32_precision = cuda_precision
    assert torch.backends.mkldnn.matmul.fp32_precision == expected


def test_state_of_another_architecture_version_is_refused():
    forecaster, _, _ = create_zero_shot(make_demand(days=12))
    state = forecaster.export_state()
    state = replace(state, config={**state.config, "architecture_version": 99})
    with pytest.raises(ModelError, match="architecture version 99"):
        PretrainedForecaster.from_state(state, forecaster.context)
