from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

from pipeline.cli.pretraining import compose_settings, run_pretraining
from pipeline.neural.pretrained.bundle import WEIGHTS_FILE_NAME, read_metadata
from pipeline.neural.pretrained.features import compute_trailing_average
from pipeline.neural.pretrained.inference import load_bundled_network
from pipeline.neural.pretrained.interface import WindowBatch
from pipeline.neural.pretrained.layout import (
    CUTOFF_DAY_INDEX,
    REFERENCE_DAYS,
    build_calendar_table,
)
from pipeline.neural.pretrained.regression import WindowRegression
from pipeline.neural.pretraining.augmentation import augment_example
from pipeline.neural.pretraining.corpus import read_corpus
from pipeline.neural.pretraining.module import PretrainingModule
from pipeline.neural.pretraining.sampling import WindowSampler
from pipeline.neural.pretraining.series_pool import PoolConfig, build_training_pool
from pipeline.timeseries.calendars import build_calendar
from tests.factories import make_demand

SMALL_SETTINGS = [
    "data.simulated_countries=[]",
    "data.held_out_series=[meters/held_out]",
    "checkpoint_steps=2",
    "training.steps=4",
    "training.batch_size=2",
    "training.pool_refresh_steps=3",
    "training.pool.size=2",
    "training.network={basis_width:8,feature_count:9,day_width:8,hour_width:12,hour_state_size:4}",
]


@pytest.fixture(scope="module")
def overrides(tmp_path_factory):
    directory = tmp_path_factory.mktemp("corpus")
    index = pd.DataFrame(
        {
            "file": "meters",
            "series": ["grid", "held_out", "office", "benchmark_office"],
            "kind": ["grid", "grid", "building", "building"],
            "country": "GB-ENG",
            "timezone": ["UTC", "UTC", "UTC", "America/Chicago"],
        }
    )
    index.to_csv(directory / "series.csv", index=False)
    frames = [
        make_demand(days=30 + seed, zone=None, seed=seed).assign(series=name)
        for seed, name in enumerate(index["series"])
    ]
    pd.concat(frames).to_parquet(directory / "meters.parquet")
    return [f"corpus={directory}", *SMALL_SETTINGS]


@pytest.fixture(scope="module")
def corpus(overrides):
    settings = compose_settings(overrides)
    return read_corpus(Path(settings.corpus), settings.data)


def test_bundled_weights_record_the_default_settings():
    settings = compose_settings(["corpus=any"])
    assert read_metadata()["pretraining"] == asdict(settings.training)


def test_interrupted_run_resumes_to_the_same_weights(overrides, tmp_path, monkeypatch):
    assert run_pretraining([*overrides, f"output_directory={tmp_path / 'whole'}"]) == 0
    resumed = [*overrides, f"output_directory={tmp_path / 'resumed'}"]
    training_step = PretrainingModule.training_step

    def fail_at_last_step(module, step):
        if step == 3:
            raise MemoryError
        return training_step(module, step)

    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(PretrainingModule, "training_step", fail_at_last_step)
        run_pretraining(resumed)
    assert run_pretraining([*resumed, "training.seed=1"]) == 2
    assert run_pretraining(resumed) == 0

    expected, actual = (
        load_file(tmp_path / name / WEIGHTS_FILE_NAME) for name in ("whole", "resumed")
    )
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "corpus"), (["corpus=missing"], "series.csv"), (["corpus=x", "stpes=1"], "stpes")],
)
def test_bad_settings_are_reported(arguments, message, capsys):
    assert run_pretraining(arguments) > 0
    assert message in capsys.readouterr().err


def test_pool_has_no_excluded_or_held_out_series(corpus):
    torch.manual_seed(0)
    pool = build_training_pool(corpus, PoolConfig(12, 0.5, 0.5, 0, 0, 0))
    day_counts = pool.load.isfinite().any(2).sum(1)
    assert set(day_counts.tolist()) == {30, 32}


def test_paired_series_average_only_training_series_of_their_kind(corpus):
    levels = torch.tensor([1.0, 100.0, 2.0]).repeat_interleave(corpus.series_length)  # by name
    corpus = corpus._replace(load=levels[:, None].expand(-1, 24).half())

    def draw_levels(is_building):
        torch.manual_seed(0)
        config = PoolConfig(
            16, 1, 0, pairing_probability=1, mixing_probability=0, simulated_building_share=0
        )
        pool = build_training_pool(corpus._replace(is_building=torch.tensor(is_building)), config)
        return pool.load[:, 0, 0]

    assert (draw_levels([False, False, True]) == 1).all()
    paired = draw_levels([False, False, False])
    assert ((paired > 1) & (paired < 2)).any()
    assert paired.max() <= 2


def test_windows_hide_the_load_from_the_cutoff_on(corpus):
    torch.manual_seed(0)
    pool = build_training_pool(corpus, PoolConfig(4, 0, 0, 0, 0, 0.5))
    example = WindowSampler(corpus, pool).sample_any_task(64)
    window, target = augment_example(example)
    is_future = torch.arange(24) >= example.cutoff_hour[:, None]
    assert window.load[:, CUTOFF_DAY_INDEX][is_future].isnan().all()
    assert target[:, 0].isfinite().float().mean() > 0.9
    network = load_bundled_network()
    encoded = network.encode_windows(WindowBatch(*(tensor.numpy() for tensor in window)))
    assert np.isfinite(network.decode_days(encoded, None)).all()


def test_reference_day_of_a_moving_holiday_is_that_holiday():
    first_day = (pd.Timestamp("2017-01-01") - pd.Timestamp(0)).days
    calendar = build_calendar("KR", (), first_day, 1095)
    table = build_calendar_table(first_day, calendar.name, calendar.is_holiday, calendar.is_day_off)
    dates = pd.date_range("2017-01-01", periods=1095)
    chuseok = dates.get_loc("2019-09-13")
    assert list(dates[chuseok - table.reference_lags[chuseok]].strftime("%F")) == [
        "2017-10-04",
        "2018-09-24",
    ]
    assert table.reference_lags[dates.get_loc("2019-11-13")].tolist() == [728, 364]


def test_trailing_average_equals_the_exponential_moving_average():
    values = torch.randn(REFERENCE_DAYS + 5, 24, generator=torch.Generator().manual_seed(0))
    actual = compute_trailing_average(values, torch.ones_like(values), 12)[REFERENCE_DAYS:]
    expected = pd.Series(values[REFERENCE_DAYS:].flatten()).ewm(alpha=1 - np.exp(-1 / 12)).mean()
    np.testing.assert_allclose(actual.flatten(), expected, atol=1e-5)


def test_regression_gradient_matches_finite_differences():
    torch.manual_seed(0)
    regression = WindowRegression(3).double()
    shapes = [(1, 7, 12), (1, 1, 12), (1, 1, 12), (1, 1, 1)]
    inputs = [torch.rand(shape, dtype=torch.double, requires_grad=True) for shape in shapes]
    assert torch.autograd.gradcheck(regression, inputs, atol=2e-3)
