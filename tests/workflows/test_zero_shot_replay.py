import numpy as np
import pandas as pd
import pytest

from pipeline.forecasting.issue_schedule import get_due_origins
from pipeline.forecasting.registry import create_estimator
from pipeline.workflows import zero_shot
from tests.factories import ZONE, make_demand

ISSUED = "2023-01-10"
DEMAND = make_demand("2022-10-01", days=102, noise=0)[["time", "load"]].iloc[-24 * 57 :]


@pytest.fixture(autouse=True)
def _use_last_week(monkeypatch):
    monkeypatch.setattr(
        zero_shot, "create_estimator", lambda _, context: create_estimator("last_week", context)
    )


def make_wide_meters(meter_count):
    noise = np.random.default_rng(0).normal(0, 1, (len(DEMAND), meter_count))
    profile = 1000 + 200 * np.sin(np.arange(len(DEMAND)) * np.pi / 12)
    return pd.DataFrame(profile[:, None] + 10 * noise, DEMAND["time"]).add_prefix("m")


def create_model(meters, **data):
    data = {"timezone": ZONE, "country": "none", "target": list(meters.columns)} | data
    return zero_shot.create_zero_shot_model({"data": data}, meters.reset_index(), issued=ISSUED)


def test_when_there_are_many_meters_then_a_sample_calibrates_all_bands():
    meters = make_wide_meters(200)
    model, panel = create_model(meters)
    replayed = model.ledger.groupby("series")["issued"].nunique()
    assert replayed.tolist() == [28] * 35
    table = model.forecast(panel, get_due_origins(panel, model.task, ISSUED), "live").table
    table = table[~table["series"].isin(replayed.index)]
    actual = meters.tail(24)[table["series"].unique()].to_numpy().T.ravel()
    assert 0.76 < ((table["q0.1"] <= actual) & (actual <= table["q0.9"])).mean() < 0.84


def test_the_sample_has_the_total_and_does_not_depend_on_the_order_of_the_series():
    meters = make_wide_meters(150)
    first, second = (
        set(create_model(table, total="all")[0].ledger["series"])
        for table in (meters, meters.iloc[:, ::-1])
    )
    assert first == second
    assert len(first) == 36
    assert "all" in first
