import numpy as np
import pytest

import pipeline
from pipeline.forecasting.blend_weights import BlendWeights, estimate_weights
from pipeline.timeseries.origins import Origins
from tests.factories import (
    ZONE,
    assert_same_forecast,
    make_demand,
    select_issued_rows,
    to_local_time,
    train_small_model,
)

PRIOR = np.array([0.5, 0.4, 0.1])


def make_errors(deviations):
    return np.random.default_rng(0).normal(size=(3, 2000)) * np.array(deviations)[:, None]


def test_when_errors_are_independent_then_weights_approach_the_inverse_variances():
    weights = estimate_weights(make_errors([2, 2, 1]), 5000, PRIOR)
    np.testing.assert_allclose(weights, np.array([1, 1, 4]) / 6, atol=0.05)


def test_when_validation_days_are_few_then_weights_stay_near_the_prior():
    weights = estimate_weights(make_errors([2, 2, 1]), 1, PRIOR)
    np.testing.assert_allclose(weights, PRIOR, atol=0.15)


def test_when_the_history_is_short_then_the_default_trains_no_network_from_scratch(frame):
    run = pipeline.train(frame, timezone=ZONE, country="ES")
    assert "networks" not in run.metrics["blend"] and run.metrics["blend"]["fine_tuned"] > 0.3
    assert run.metrics["scores"]["model"]["mape"] < 0.7 * run.metrics["scores"]["last_week"]["mape"]


@pytest.mark.usefixtures("empty_report")
def test_when_a_blend_is_saved_and_updated_then_it_repeats_its_backtest(tmp_path):
    frame = make_demand(days=130, step="3h")
    run = train_small_model(frame[:-56], {"kind": "blend", "steps": 60}, out=tmp_path)
    assert len(run.metrics["blend"]) > 1
    assert sum(run.metrics["blend"].values()) == pytest.approx(1)
    model = pipeline.update(tmp_path, frame)
    assert model.trained_until > frame["time"].iloc[-1]
    issued = to_local_time("2023-05-30")
    forecast = pipeline.forecast(pipeline.load(tmp_path), frame, issued=issued)
    assert_same_forecast(forecast, select_issued_rows(run, issued))


def test_when_short_lead_weights_differ_then_they_fade_with_the_lead_time(trained_run):
    panel = trained_run.evaluation.panel
    origins = Origins(*(np.array([value]) for value in (0, 0, 240, 240, 288)))
    weights = BlendWeights({"a": 0.25, "b": 0.75}, {"b": 0.0, "a": 1.0})
    step_weights = weights.compute_step_weights(panel, origins)
    np.testing.assert_allclose(step_weights[:, [0, -1]], [[1, 0.25], [0, 0.75]], atol=1e-3)
    np.testing.assert_allclose(step_weights.sum(axis=0), 1)
