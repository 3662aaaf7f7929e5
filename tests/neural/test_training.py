import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor as Trees
from threadpoolctl import ThreadpoolController, threadpool_limits

import pipeline
from pipeline.errors import ModelError
from pipeline.features.training_data import TrainingData
from pipeline.neural.input_encoder import InputEncoder
from pipeline.neural.training import callbacks, module
from pipeline.neural.training.batches import BatchSampler
from pipeline.timeseries.quantiles import QUANTILE_COLUMNS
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


def test_when_the_seed_is_the_same_then_so_are_the_numbers_on_any_cores(frame, monkeypatch):
    first = train_small_model(frame, {"members": 2})
    monkeypatch.setattr("os.process_cpu_count", lambda: 1)
    pd.testing.assert_frame_equal(
        first.backtest, train_small_model(frame, {"members": 2}).backtest, rtol=0
    )
    other = train_small_model(frame, {"members": 2}, seed=1)
    assert (other.backtest["forecast"] != first.backtest["forecast"]).any()
    one, two = first.model.versions[0].members
    assert not np.array_equal(one.weights["context.weight"], two.weights["context.weight"])


def test_when_trained_for_one_step_then_quantiles_are_in_order(frame):
    run = train_small_model(frame, trainer={"max_steps": 1})
    assert run.metrics["training_steps"] == 1
    assert (np.diff(run.backtest[list(QUANTILE_COLUMNS)], axis=1) > 0).all()


@pytest.mark.parametrize("value", [0.0, 74.0, -3.5])
def test_when_the_series_is_constant_then_so_is_the_forecast(frame, value):
    assert (
        (
            train_small_model(frame.assign(load=value)).backtest[[*VALUE_COLUMNS, "boosting"]]
            == value
        )
        .all()
        .all()
    )


def test_when_a_reading_is_a_spike_then_training_is_as_if_it_were_blank(frame):
    def train_with_value(value):
        return train_small_model(
            frame.assign(load=frame["load"].mask(frame.index == 900, value))
        ).backtest

    assert_same_forecast(train_with_value(-99_913_317), train_with_value(np.nan))


@pytest.mark.parametrize("kind", ["zero at night", "net of solar"])
def test_when_load_is_zero_or_negative_then_it_is_forecast_sensibly(frame, kind):
    night = ~frame["time"].dt.hour.between(7, 19)
    load = frame["load"].mask(night, 0) if kind == "zero at night" else frame["load"] - 1000
    run = train_small_model(frame.assign(load=load), {"steps": 100, "width": 16})
    assert run.metrics["measure"] != "mape"
    assert run.metrics["scores"]["model"]["mae"] < run.metrics["scores"]["last_week"]["mae"]
    assert (run.backtest["q0.025"].min() < 0) == (kind == "net of solar")


def test_when_a_short_history_meets_a_new_season_then_the_window_tells_the_weathers_effect():
    frame = make_demand(days=70)
    # From the sixth week on it is 15 degrees warmer, and heat raises the load instead.
    warm = frame["time"] >= to_local_time("2023-03-08")
    frame["load"] += 20 * (frame["temperature"] - 12) * warm
    frame["temperature"] += 15 * warm
    run = train_small_model(frame, {"steps": 100, "width": 16}, backtest={"start": "2023-03-08"})
    late = run.backtest[run.backtest["time"] >= to_local_time("2023-03-29")]
    errors = late[["forecast", "last_week"]].sub(late["actual"], axis=0).abs().mean()
    assert errors["forecast"] < 0.6 * errors["last_week"]


@pytest.mark.parametrize("head", ["many_to_many", "many_to_one", "one_to_many"])
def test_when_the_history_is_long_then_it_learns_without_priors_and_does_not_leak(head):
    frame = make_demand("2022-06-01", 400, "3h")
    small = {"head": head, "steps": 100, "width": 12, "learning_rate": 0.02}
    run = train_small_model(frame, small, backtest={"start": "2023-06-05"})
    scores, issued = run.metrics["scores"], to_local_time("2023-06-20")
    assert not run.model.statistics.is_short_history
    assert scores["model"]["mae"] < 0.5 * scores["last_week"]["mae"]
    corrupted = frame.assign(load=frame["load"].where(frame["time"] < issued, -5e6))
    forecast = pipeline.forecast(run.model, corrupted, issued=issued)
    assert_same_forecast(forecast, select_issued_rows(run, issued))


@pytest.mark.parametrize(
    ("effort", "head", "recurrent"),
    [
        ("standard", None, [True, False, True]),
        ("quick", None, [True, True, True]),
        ("standard", "many_to_many", [True, True, True]),
        ("best", "many_to_one", [False, False, False]),
    ],
)
def test_when_no_head_is_named_then_members_alternate_except_at_quick(
    frame, effort, head, recurrent
):
    run = train_small_model(
        frame, {"members": 3, "head": head}, effort=effort, backtest={"refit": "7d"}
    )
    for version in run.model.versions:
        names = [" ".join(member.weights) for member in version.members]
        assert ["head.recurrence" in name for name in names] == recurrent


def test_when_windows_are_sampled_then_a_public_holiday_comes_three_times_as_often():
    run = train_small_model(make_demand("2023-03-01", 90))
    panel = run.evaluation.panel
    batches = BatchSampler(
        TrainingData(panel, run.model.task, panel.load_end),
        InputEncoder(run.model.context, panel),
        4000,
    )
    origins = batches.sample_origins(np.random.default_rng(0), 1)
    days = pd.Series(
        panel.get_times(origins.start).tz_convert(ZONE).strftime("%m-%d")
    ).value_counts()
    assert days["05-01"] / days["05-03"] == pytest.approx(3, rel=0.25)


def test_when_boosting_runs_then_it_keeps_to_one_thread(frame, monkeypatch):
    threads = []

    def record_threads(method):
        def call_method(*arguments):
            pools = ThreadpoolController().select(user_api="openmp").info()
            threads.append(max(pool["num_threads"] for pool in pools))
            return method(*arguments)

        return call_method

    monkeypatch.setattr(Trees, "fit", record_threads(Trees.fit))
    with threadpool_limits(2, "openmp"):
        train_small_model(frame)
    assert threads == [1]


def test_when_a_series_starts_with_a_single_reading_then_its_later_forecasts_are_plausible():
    table = make_meters(["whole", "new"])
    absent = (table["meter"] == "new") & (table["time"] < to_local_time("2023-03-28 23:00"))
    rows = train_small_model(table[~absent], data={"series": "meter"}).backtest
    second_week = rows[(rows["series"] == "new") & (rows["time"] >= to_local_time("2023-04-05"))]
    assert len(second_week) == 7 * 24
    assert second_week[VALUE_COLUMNS].stack().between(200, 2500).all()


def test_when_the_loss_is_not_a_number_then_no_model_is_written(frame, tmp_path):
    with pytest.raises(ModelError, match="learning_rate"):
        train_small_model(frame, {"learning_rate": 1e30, "steps": 20}, out=tmp_path)
    assert not (tmp_path / "model").exists()


@pytest.mark.usefixtures("empty_report")
def test_when_training_is_interrupted_then_it_resumes_to_the_same_numbers(
    frame, tmp_path, monkeypatch
):
    monkeypatch.setattr(callbacks, "CHECKPOINT_SECONDS", 0)
    completed_steps, compute_factor = [], module.compute_learning_rate_factor

    def interrupt_once(step, steps):
        if step == 70 and 70 not in completed_steps:
            completed_steps.append(step)
            raise OSError("no space left on device")
        completed_steps.append(step)
        return compute_factor(step, steps)

    monkeypatch.setattr(module, "compute_learning_rate_factor", interrupt_once)
    with pytest.raises(OSError, match="no space"):
        train_small_model(frame, {"steps": 120}, out=tmp_path)
    before = len(completed_steps)
    resumed = train_small_model(frame, {"steps": 120}, out=tmp_path)
    assert completed_steps[before] == 50
    assert_same_forecast(resumed.backtest, train_small_model(frame, {"steps": 120}).backtest)
    assert not list(tmp_path.rglob("*.ckpt"))


@pytest.mark.parametrize(("logger", "file"), [("csv", "metrics.csv"), ("tensorboard", "events*")])
@pytest.mark.usefixtures("empty_report")
def test_when_a_logger_is_chosen_then_it_gets_the_losses(frame, tmp_path, logger, file):
    train_small_model(frame, out=tmp_path, logger=logger)
    (log,) = (tmp_path / "logs").rglob(file)
    assert b"held_out_loss" in log.read_bytes()


@pytest.mark.usefixtures("empty_report")
def test_when_members_log_to_mlflow_at_once_then_each_has_its_run(frame, tmp_path):
    train_small_model(frame, {"members": 2}, out=tmp_path, logger="mlflow")
    with closing(sqlite3.connect(tmp_path / "logs/mlflow.db")) as store:
        runs = store.execute("select distinct run_uuid from metrics where key = 'train_loss'")
        assert len(runs.fetchall()) == 2


def test_when_the_cell_is_plain_then_its_gradient_fades_into_the_past(frame):
    model = {"network": "textbook", "cell": "rnn", "bidirectional": False}
    inside = train_small_model(frame, model, task="next_step").evaluation.network_internals
    assert inside["hours_back"][[0, -1]].tolist() == [48, 1]
    assert inside["gradient"][0] < inside["gradient"][-1] / 1000


def test_when_there_is_attention_then_each_hours_weights_sum_to_one(frame):
    attention = train_small_model(frame, {"attention": True}).evaluation.network_internals[
        "attention"
    ]
    np.testing.assert_allclose(attention.sum(axis=1), np.ones(24), atol=1e-5)
