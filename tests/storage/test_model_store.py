import errno
import json
import os
import pickle
import shutil
import signal
import sys
import time
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pytest

import pipeline
from pipeline.errors import ModelError, OutputError, SettingError
from pipeline.storage import atomic_files, model_store, schema
from tests.factories import VALUE_COLUMNS, make_demand, train_small_model

RELEASED_MODELS = Path(__file__).parents[1] / "models"


@pytest.mark.parametrize(
    "directory", sorted(RELEASED_MODELS.glob("*/*")), ids=lambda path: path.name
)
def test_when_an_earlier_release_saved_a_model_then_it_gives_the_same_forecast(directory, tmp_path):
    data = pd.read_csv(directory / "load.csv")
    expected = pd.read_csv(directory / "forecast.csv")
    run_directory = shutil.copytree(directory, tmp_path / "run")
    forecast = pipeline.forecast(run_directory, data, issued=expected["issued"][0])
    pd.testing.assert_frame_equal(forecast[VALUE_COLUMNS], expected[VALUE_COLUMNS], rtol=1e-4)


def test_when_the_format_changes_then_a_model_of_it_is_kept_in_the_tests():
    assert list(RELEASED_MODELS.glob(f"format-{schema.FORMAT_VERSION}/*/{model_store.INDEX_FILE}"))


@pytest.mark.parametrize("pattern", ["model.json", "weights-*", "ledger-*"])
@pytest.mark.parametrize("damage", ["truncated", "deleted"])
def test_when_a_file_is_damaged_then_the_error_names_it(saved_run_directory, pattern, damage):
    path = next((saved_run_directory / "model").glob(pattern))
    if damage == "deleted":
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ModelError, match=path.name):
        pipeline.load(saved_run_directory)


def edit_index(run, change):
    index = json.loads((run / model_store.INDEX_FILE).read_bytes())
    change(index)
    (run / model_store.INDEX_FILE).write_text(json.dumps(index))


def test_when_the_format_is_newer_then_the_error_says_to_upgrade(saved_run_directory):
    edit_index(saved_run_directory, lambda index: index.update(format=99, settings=None))
    with pytest.raises(ModelError, match=r"model\.json has format 99.*Upgrade"):
        pipeline.load(saved_run_directory)


class DirectoryCreator:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_when_a_model_holds_a_pickle_then_it_is_not_run(saved_run_directory, tmp_path):
    content = pickle.dumps(DirectoryCreator(tmp_path / "ran"))
    name = f"weights-{model_store._compute_digest(content)}.safetensors"
    (saved_run_directory / "model" / name).write_bytes(content)
    edit_index(saved_run_directory, lambda index: index["versions"][0].update(file=name))
    with pytest.raises(ModelError, match="damaged"):
        pipeline.load(saved_run_directory)
    assert not (tmp_path / "ran").exists()


def test_when_a_model_names_code_then_it_is_not_imported(saved_run_directory, frame):
    edit_index(
        saved_run_directory,
        lambda index: index["versions"][0]["config"]["members"][0].update(network="this.s"),
    )
    with pytest.raises(SettingError, match="No network is registered"):
        pipeline.forecast(saved_run_directory, frame, issued="2023-04-05")
    edit_index(
        saved_run_directory, lambda index: index["settings"]["model"].update(_target_="this.s")
    )
    with pytest.raises(ModelError, match="_target_"):
        pipeline.load(saved_run_directory)
    assert "this" not in sys.modules


def test_when_a_model_says_it_was_trained_on_a_gpu_then_a_cpu_forecasts_and_updates(
    saved_run_directory,
):
    edit_index(
        saved_run_directory, lambda index: index["settings"].update(trainer={"accelerator": "gpu"})
    )
    frame = make_demand(days=80)
    assert len(pipeline.forecast(saved_run_directory, frame, issued="2023-04-05")) == 24
    assert len(pipeline.update(saved_run_directory, frame).versions) == 3


@pytest.mark.parametrize("name", ["report.html", "model/model.json", "plots"])
def test_when_a_users_file_conflicts_then_nothing_is_modified(frame, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(OutputError, match=name):
        train_small_model(frame, out=tmp_path)
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"]


def test_when_a_run_is_repeated_then_only_its_own_files_are_removed(saved_run_directory, frame):
    user_files = [
        saved_run_directory / "notes.txt",
        saved_run_directory / "plots/mine.png",
        saved_run_directory / "model/weights-old.bak",
    ]
    for path in user_files:
        path.write_text("mine")
    train_small_model(frame, out=saved_run_directory)
    assert all(path.read_text() == "mine" for path in user_files)
    assert len(list(saved_run_directory.glob("model/*.safetensors"))) == 2


def test_when_the_disk_fills_then_the_previous_model_is_complete(saved_run_directory, monkeypatch):
    def raise_disk_full(_descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = {path: path.read_bytes() for path in saved_run_directory.rglob("*") if path.is_file()}
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OutputError, match="No space left"):
        pipeline.update(saved_run_directory, make_demand(days=80))
    assert {
        path: path.read_bytes() for path in saved_run_directory.rglob("*") if path.is_file()
    } == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_when_killed_at_any_step_of_saving_then_one_model_is_complete(
    saved_run_directory, trained_run, frame
):
    models = [trained_run.model, train_small_model(frame, seed=1).model]

    def save_model(model):
        with atomic_files.stage_outputs(
            saved_run_directory, ["model/*"], last=model_store.INDEX_FILE
        ) as stage:
            model_store.write_model(model, stage)

    def kill_at_event(event_index):
        events = iter(range(10_000))

        def count_event(event, _arguments):
            if event in ("open", "os.rename", "os.remove") and next(events) == event_index:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(count_event)

    loaded_seeds = []
    for event_index in range(1000):
        child = os.fork()
        if not child:
            try:
                kill_at_event(event_index)
                save_model(models[1])
            finally:
                os._exit(0)
        kill_count = os.WIFSIGNALED(os.waitpid(child, 0)[1])
        loaded_seeds.append(pipeline.load(saved_run_directory).settings.seed)
        save_model(models[0])
        if not kill_count:
            break
    assert (
        len(loaded_seeds) > 20
        and loaded_seeds == sorted(loaded_seeds)
        and set(loaded_seeds) == {0, 1}
    )


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.usefixtures("empty_report")
def test_when_training_is_killed_at_twenty_random_moments_then_a_model_is_always_complete(
    run_command, training_arguments, frame
):
    def run_train(seed):
        return run_command("train", *training_arguments, f"seed={seed}", "out=run")[0]

    assert run_train(0) == 0
    start_time = time.perf_counter()
    assert run_train(0) == 0
    duration, kill_count = time.perf_counter() - start_time, 0
    for seed, share in enumerate(np.random.default_rng(0).random(20), 1):
        child = os.fork()
        if not child:
            try:
                run_train(seed)
            finally:
                os._exit(0)
        time.sleep(share * duration)
        os.kill(child, signal.SIGKILL)
        kill_count += os.WIFSIGNALED(os.waitpid(child, 0)[1])
        assert len(pipeline.forecast(pipeline.load("run"), frame, issued="2023-04-05")) == 24
    assert kill_count and run_train(20) == 0 and pipeline.load("run").settings.seed == 20


def test_when_a_format_1_model_is_updated_then_it_is_saved_in_the_current_format(tmp_path):
    source = RELEASED_MODELS / "format-1/issued-forecasts"
    run_directory = shutil.copytree(source, tmp_path / "run")
    data = pd.read_csv(source / "load.csv")
    expected = pd.read_csv(source / "forecast.csv")
    pipeline.update(run_directory, data)
    index = json.loads((run_directory / model_store.INDEX_FILE).read_bytes())
    assert (index["format"], len(index["versions"])) == (schema.FORMAT_VERSION, 4)
    forecast = pipeline.forecast(run_directory, data, issued=expected["issued"][0])
    pd.testing.assert_frame_equal(forecast[VALUE_COLUMNS], expected[VALUE_COLUMNS], rtol=1e-4)
    assert pipeline.compare([run_directory])["model"].tolist() == ["bilstm"]


def test_when_a_format_1_model_has_a_unit_label_then_its_input_is_not_converted():
    source = RELEASED_MODELS / "format-1/issued-forecasts"
    model = pipeline.load(source)
    data_settings = msgspec.structs.replace(model.settings.data, unit="MW")
    settings = msgspec.structs.replace(model.settings, data=data_settings)
    model = replace(model, context=replace(model.context, settings=settings))
    expected = pd.read_csv(source / "forecast.csv")
    data = pd.read_csv(source / "load.csv").assign(unit="kW")
    forecast = pipeline.forecast(model, data, issued=expected["issued"][0])
    np.testing.assert_allclose(forecast["forecast"], expected["forecast"], rtol=1e-4)
