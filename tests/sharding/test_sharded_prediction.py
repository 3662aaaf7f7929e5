import datetime as dt
import pickle

import numpy as np
import pandas as pd
import pytest

import pipeline
from pipeline.features.training_data import TrainingData
from pipeline.forecaster import ModelContext
from pipeline.forecasting.registry import create_estimator
from pipeline.forecasting.sharded_prediction import _predict_shard, predict_in_shards
from pipeline.forecasting.training_input import read_training_panel
from pipeline.settings.resolution import resolve_train_settings
from pipeline.settings.workers import WorkerSettings
from pipeline.sharding.local_backend import LocalBackend
from pipeline.sharding.scheduler import use_workers
from pipeline.timeseries.task import Task
from tests.factories import LOCATION_ARGUMENTS, make_meters

ZONES = {"a": "Europe/Madrid", "b": "Asia/Seoul", "c": "Europe/Madrid", "d": "America/New_York"}
COUNTRIES = {"a": "ES", "b": "KR", "c": "ES", "d": "US"}


@pytest.fixture
def shard_calls(monkeypatch):
    """Runs shards in this process on pickled copies of their arguments, and lists the calls."""
    functions = []

    def map_calls(self, function, calls):
        for arguments in calls:
            functions.append(function)
            yield function(*pickle.loads(pickle.dumps(arguments)))

    monkeypatch.setattr(LocalBackend, "map_calls", map_calls)
    return functions


def read_meters(model, has_weather_forecasts=False):
    frame = make_meters(ZONES, days=45)
    frame.loc[[700, 3000], "load"] = [-9999, 1e7]
    weather = None
    if has_weather_forecasts:
        weather = frame.assign(issued=frame["time"].dt.floor("D") - pd.Timedelta(hours=30))
        weather = weather.drop(columns="load")
        frame = frame.drop(columns="temperature")
    data = {"timezone": ZONES, "country": COUNTRIES, "path": []}
    settings = resolve_train_settings({"model": model, "data": data, "effort": "quick"})
    return settings, read_training_panel(settings, frame, weather)


@pytest.mark.parametrize(
    ("model", "has_weather_forecasts"),
    [
        ("pretrained", True),
        ("boosting", False),
        ({"members": 1, "steps": 3, "width": 8}, False),
    ],
)
def test_sharded_predictions_equal_unsharded_ones(model, has_weather_forecasts, shard_calls):
    settings, panel = read_meters(model, has_weather_forecasts)
    data = TrainingData(panel, Task.from_settings(settings.task), 40 * 24)
    context = ModelContext.from_training_data(settings, data)
    forecaster = create_estimator(settings.model.kind, context).fit(data)
    origins = data.task.build_origins(panel, dt.date(2023, 3, 14), dt.date(2023, 3, 15))
    origins = origins[np.flatnonzero(origins.series_index != 0)[[5, 0, 3, 1, 4, 2]]]
    expected = forecaster.predict(panel, origins, "simulated")
    with use_workers(WorkerSettings(workers=2)):
        actual = predict_in_shards(forecaster, context, panel, origins, "simulated")
    assert len(shard_calls) == 2
    assert has_weather_forecasts == any(not one.is_shared for one in panel.vintages.values())
    np.testing.assert_array_equal(actual.median, expected.median)
    np.testing.assert_array_equal(actual.scale, expected.scale)


def test_sharded_fault_detection_equals_unsharded(shard_calls):
    _, expected = read_meters("pretrained")
    with use_workers(WorkerSettings(workers=3)):
        _, actual = read_meters("pretrained")
    assert len(shard_calls) == 3
    assert set(expected.repairs["series"]) >= {"a", "c"}
    pd.testing.assert_frame_equal(actual.repairs, expected.repairs)
    np.testing.assert_array_equal(actual.fault_cutoffs, expected.fault_cutoffs)
    np.testing.assert_array_equal(actual.provisional_until, expected.provisional_until)


@pytest.mark.usefixtures("empty_report")
def test_a_sharded_backtest_and_forecast_of_a_total_equal_unsharded_ones(
    shard_calls, run_command, tmp_path
):
    make_meters("abc", days=28).to_parquet(tmp_path / "meters", partition_cols=["meter"])
    data = ["data.path=meters", "data.total=all", "backtest.start=2023-02-26", *LOCATION_ARGUMENTS]
    tables = []
    for count in (1, 2):
        arguments = [*data, "model=last_week", f"workers={count}", f"out=run{count}"]
        assert run_command("train", *arguments)[0] == 0
        assert (_predict_shard in shard_calls) == (count > 1)
        shard_calls.clear()
        result = pipeline.issue(f"run{count}", issued="2023-02-28", workers=count, samples=2)
        assert (_predict_shard in shard_calls) == (count > 1)
        backtest = pd.read_csv(f"run{count}/backtest.csv")
        tables.append([backtest, result.table, result.daily, result.samples])
    for expected, actual in zip(*tables, strict=True):
        pd.testing.assert_frame_equal(actual, expected, check_exact=True)
