import errno
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
import yaml

from pipeline.baselines.gradient_boosting import BoostingEstimator
from pipeline.cli import arguments
from pipeline.cli.hydra_config import HydraOverrides
from pipeline.settings.data import DataSettings
from pipeline.settings.parsing import get_setting_types, parse_settings
from pipeline.settings.presets import CONFIG_DIRECTORY
from pipeline.settings.training import TrainSettings
from tests.factories import LOCATION_ARGUMENTS, MINIMAL_TRAINING_ARGUMENTS, to_local_time

ROOT = Path(__file__).parents[2]


def test_when_trained_then_the_summary_and_the_files_are_there(
    run_command, training_arguments, tmp_path
):
    status, output, errors = run_command("train", *training_arguments)
    assert (status, errors) == (0, "")
    assert all(text in output for text in ("last week", "boosting", "optimistic", "report.html"))
    run = tmp_path / "runs/load"
    header = (
        "series,issued,time,forecast,q0.025,q0.1,q0.2,q0.3,q0.4,q0.5,q0.6,q0.7,q0.8,q0.9,q0.975"
    )
    assert (run / "backtest.csv").read_text().startswith(f"{header},actual")
    assert json.loads((run / "metrics.json").read_bytes())["scores"]["boosting"]["mape"] > 0
    assert "load-2" in run_command("train", *training_arguments, "task=market")[1]


@pytest.mark.usefixtures("empty_report")
def test_when_names_are_korean_or_bracketed_then_they_work_as_typed(run_command, frame, tmp_path):
    frame.rename(columns={"load": "Load [MW], ${x}"}).to_csv("전력 (1).csv", index=False)
    words = ["data.path=전력 (1).csv", "data.target=Load [MW], ${x}", "out=결과 [1]"]
    assert run_command("train", *words, *LOCATION_ARGUMENTS, *MINIMAL_TRAINING_ARGUMENTS)[0] == 0
    assert run_command("forecast", "run=결과 [1]", "issued=2023-04-05T00:00")[0] == 0
    assert pd.read_csv("결과 [1]/latest/forecast.csv")["series"][0] == "Load [MW], ${x}"


@pytest.mark.parametrize(
    ("word", "suggestion"),
    [
        ("modle=lstm", "model"),
        ("model=bilstn", "bilstm"),
        ("task=markt", "market"),
        ("model.haed=many_to_one", "model.head"),
        ("model.head=many_to_on", "many_to_one"),
        ("effort=quik", "quick"),
        ("trainer.max_step=3", "max_steps"),
        ("data.country=AU-VIK", "AU-VIC"),
        ("data.timezone=Europe/Madird", "Europe/Madrid"),
        ("model.width=wide", "model.width"),
        ("model=lstm,gru", "-m"),
        ("seed=1,2", "-m"),
        ("backtest.start=03/04/2023", "2024-01-31"),
        ("backtest.refit=7", "7d"),
    ],
)
def test_when_a_setting_is_wrong_then_one_line_says_what_is_right(
    run_command, training_arguments, word, suggestion
):
    others = [other for other in training_arguments if other.split("=")[0] != word.split("=")[0]]
    status, _, error = run_command("train", *others, word)
    assert status == 2 and suggestion in error and error.count("\n") == 1
    assert not Path("runs").exists()


def test_when_a_path_is_given_then_nothing_comes_from_the_sample(run_command, csv_path):
    assert "data.timezone" in run_command("train", f"data.path={csv_path}")[2]
    assert "data.country" in run_command("train", f"data.path={csv_path}", "data.timezone=UTC")[2]


@pytest.mark.parametrize("words", [["--help"], ["train", "--help"], ["train", "trainer.devcies=2"]])
def test_when_only_help_or_an_error_is_printed_then_torch_is_not_imported(words):
    command = [sys.executable, "-X", "importtime", "-m", "pipeline", *words]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    assert "train" in process.stdout or "devices" in process.stderr
    assert "pipeline.cli" in process.stderr and "torch" not in process.stderr


@pytest.mark.parametrize(
    "path", sorted(CONFIG_DIRECTORY.glob("*/*.yaml")), ids=lambda path: path.stem
)
def test_when_a_bundled_config_is_chosen_then_it_composes(path):
    choices = [arguments.Argument(path.parent.name, (path.stem,))]
    if path.stem == "open_meteo":  # it has weather settings only
        types = get_setting_types(TrainSettings)
        choices = arguments.parse_arguments([f"data.weather={path.stem}"], types)
    values, _ = HydraOverrides.from_arguments(choices, None).compose_first_job()
    assert parse_settings(values, TrainSettings) != TrainSettings() or path.stem in (
        "bilstm",
        "day_ahead",
    )


def test_when_values_are_lists_or_maps_then_their_items_stay_text():
    words = ["target=[1,NO,'a, b',Load [MW]]", "country={NO:NO,서울:KR}", "decimal=,"]
    values = arguments.nest_arguments(
        arguments.parse_arguments(words, get_setting_types(DataSettings), sweep=True)
    )
    assert values["target"] == ["1", "NO", "a, b", "Load [MW]"]
    assert (values["country"], values["decimal"]) == ({"NO": "NO", "서울": "KR"}, ",")


@pytest.mark.usefixtures("empty_report")
def test_when_a_job_fails_then_the_rest_finish_and_a_rerun_does_what_is_missing(
    run_command, training_arguments, monkeypatch
):
    fits = []
    fit = BoostingEstimator.fit
    monkeypatch.setattr(BoostingEstimator, "fit", lambda *given: fits.append(1) or fit(*given))
    words = [
        "train",
        "-m",
        *training_arguments,
        "model.learning_rate=1e30,0.01",
        "seed=0,1",
        "out=sweep",
    ]
    status, _, errors = run_command(*words)
    leaderboard = pd.read_csv("sweep/leaderboard.csv")
    assert status == 7 and "loss became" in errors and len(fits) == 1
    assert (
        list(leaderboard["status"]) == ["ok", "failed", "failed"] and leaderboard["seeds"][0] == 2
    )
    assert run_command(*words)[1].count("already done") == 2
    status, _, _ = run_command("compare", "sweep", "out=again")
    assert status == 0 and Path("again/leaderboard.html").exists()


@pytest.mark.usefixtures("empty_report")
def test_when_the_study_is_run_then_four_networks_meet_persistence(run_command, training_arguments):
    assert run_command("train", "experiment=study", *training_arguments, "out=study")[0] == 0
    leaderboard = pd.read_csv("study/leaderboard.csv")
    assert set(leaderboard["model"]) >= {"rnn", "lstm", "birnn", "bilstm", "persistence"}
    assert (
        set(leaderboard["task"]) == {"next_step"} and leaderboard["skill_persistence"].count() >= 4
    )


@pytest.mark.usefixtures("empty_report")
def test_when_tuned_then_it_resumes_ignores_the_test_period_and_train_accepts_it(
    run_command, training_arguments, frame, csv_path
):
    assert run_command("tune", *training_arguments, "trials=2", "out=tuned")[1].count("Trial") == 2
    frame.assign(
        load=frame["load"].mask(frame["time"] >= to_local_time("2023-03-29"), lambda x: x + 9)
    ).to_csv(csv_path, index=False)
    output = run_command("tune", *training_arguments, "trials=3", "out=tuned")[1]
    assert output.count("Trial") == 1 and "to 2023-03-28" in output
    assert run_command("train", "config=tuned/best.yaml", "out=best")[0] == 0
    used = json.loads(Path("best/metrics.json").read_bytes())["settings"]["model"]
    assert yaml.safe_load(Path("tuned/best.yaml").read_bytes())["model"].items() <= used.items()


RANK_RECORDER = """
import os
from pipeline.neural.networks import Recurrent

class Spy(Recurrent):
    def forward(self, inputs):
        if self.training:
            with open(f"rank-{os.environ.get('LOCAL_RANK')}.txt", "a") as file:
                print(float(inputs.load.abs().sum()), file=file)
        return super().forward(inputs)
"""


def test_when_training_goes_well_then_no_library_writes_to_stderr(training_arguments, tmp_path):
    command = [sys.executable, "-m", "pipeline", "train", *training_arguments, "out=quiet"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "Report" in process.stdout
    assert process.stderr == ""


def test_when_a_sweep_uses_ddp_then_ranks_differ_and_there_is_one_set_of_outputs(
    training_arguments, tmp_path
):
    (tmp_path / "spy.py").write_text(RANK_RECORDER)
    ddp = ["trainer.strategy=ddp", "trainer.devices=2", "plugin=spy.py:Spy", "model.network=Spy"]
    command = [
        sys.executable,
        "-m",
        "pipeline",
        "train",
        "-m",
        *training_arguments,
        *ddp,
        "seed=0,1",
        "out=ddp",
    ]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert process.returncode == 0, process.stderr
    first, second = ((tmp_path / f"rank-{rank}.txt").read_text().split() for rank in (0, 1))
    assert len(first) == len(second) >= 10 and not set(first) & set(second)
    assert process.stdout.count("Leaderboard") == 1
    assert len(list(tmp_path.glob("ddp/*/report.html"))) == 2


def test_when_the_wheel_is_built_then_it_holds_the_configs_and_the_sample(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    names = set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())
    inside = [
        "bundled/conf/train.yaml",
        "bundled/data/vic_elec.csv",
        "report/templates/report.html",
    ]
    assert {f"pipeline/{name}" for name in [*inside, "py.typed"]} <= names


PLUGIN_SOURCE = """
from pipeline.neural.networks import Recurrent

class Offset(Recurrent):
    def forward(self, inputs):
        return super().forward(inputs) + {offset}
"""
PLUGIN_ARGUMENTS = ["plugin=offset.py:Offset", "model.network=Offset"]


@pytest.mark.usefixtures("empty_report")
def test_when_a_plugin_is_edited_then_a_repeated_sweep_trains_again(
    run_command, training_arguments
):
    def run_sweep(offset):
        Path("offset.py").write_text(PLUGIN_SOURCE.format(offset=offset))
        output = run_command("train", "-m", *training_arguments, *PLUGIN_ARGUMENTS, "out=sweep")[1]
        return "already done" in output, pd.read_csv("sweep/leaderboard.csv")["error"][0]

    _, error = run_sweep(0)
    assert run_sweep(0) == (True, error)
    was_skipped, edited_error = run_sweep(10.0)
    assert not was_skipped and edited_error > 2 * error


def test_when_a_plugin_is_tuned_without_symbolic_links_then_best_yaml_keeps_it(
    run_command, training_arguments, monkeypatch
):
    def refuse_symlink(*_arguments):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "symlink", refuse_symlink)
    Path("offset.py").write_text(PLUGIN_SOURCE.format(offset=0))
    assert (
        run_command("tune", *training_arguments, *PLUGIN_ARGUMENTS, "trials=1", "out=tuned")[0] == 0
    )
    config = yaml.safe_load(Path("tuned/best.yaml").read_bytes())
    assert config["plugin"] == f"{Path('offset.py').resolve()}:Offset"
