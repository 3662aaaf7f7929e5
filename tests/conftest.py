import gc
import shutil
from typing import get_args

import pytest
from threadpoolctl import threadpool_limits

from pipeline.baselines import gradient_boosting
from pipeline.cli.main import main
from pipeline.settings.training import Effort
from tests.factories import (
    LOCATION_ARGUMENTS,
    MINIMAL_TRAINING_ARGUMENTS,
    make_demand,
    train_small_model,
)


def pytest_collection_finish():
    """Exclude the imported libraries' objects from garbage collection, as the command does."""
    gc.freeze()
    gc.set_threshold(200_000, 20, 100)


@pytest.fixture(autouse=True)
def _limit_threads():
    """Tests run in parallel, and OpenMP threads busy-wait when they share a core."""
    import sklearn.ensemble  # noqa: F401

    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session", autouse=True)
def _reduce_tree_count():
    """Every training fits the boosting baseline, whose full size would slow the suite."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gradient_boosting, "_TREE_COUNTS", dict.fromkeys(get_args(Effort), 60))
        yield


@pytest.fixture
def empty_report(monkeypatch):
    """Skips the report's figures, in tests that train many times and read no report."""
    monkeypatch.setattr(
        "pipeline.workflows.train.write_report",
        lambda _evaluation, _metrics, directory: (directory / "report.html").touch(),
    )


@pytest.fixture(scope="session")
def frame():
    return make_demand()


@pytest.fixture(scope="session")
def trained_run(frame):
    """A run whose test period holds the spring clock change."""
    return train_small_model(frame, {"steps": 60}, backtest={"start": "2023-03-20"})


@pytest.fixture(scope="session")
def _shared_run_directory(trained_run, tmp_path_factory):
    directory = tmp_path_factory.mktemp("saved")
    trained_run.save(directory)
    return directory


@pytest.fixture
def saved_run_directory(_shared_run_directory, tmp_path):
    """A private copy of a run directory."""
    return shutil.copytree(_shared_run_directory, tmp_path / "run")


@pytest.fixture
def csv_path(frame, tmp_path):
    frame.to_csv(tmp_path / "load.csv", index=False)
    return tmp_path / "load.csv"


@pytest.fixture
def training_arguments(csv_path):
    """The arguments of a very short training on a small file."""
    return [f"data.path={csv_path}", *LOCATION_ARGUMENTS, *MINIMAL_TRAINING_ARGUMENTS]


@pytest.fixture
def run_command(capsys, tmp_path, monkeypatch):
    """Runs the command in this process and an empty directory; returns status, stdout, stderr."""
    monkeypatch.chdir(tmp_path)

    def run_main(*words):
        status = main([str(word) for word in words])
        return status, *capsys.readouterr()

    return run_main
