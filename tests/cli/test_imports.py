"""The libraries that take seconds to import stay off the paths that do not need them."""

import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd

import pipeline
from tests.factories import LOCATION_ARGUMENTS

BLEND_DIRECTORY = Path(__file__).parents[1] / "models/format-2/blend"
SLOW_PACKAGES = {"torch", "onnx", "hydra", "sklearn", "scipy", "matplotlib", "plotly", "requests"}
SCRIPT = """
import os, sys
from pipeline.cli.main import main
assert main(sys.argv[1:]) == 0
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
print(*sys.modules)
"""


def list_imported_packages(*arguments):
    """Run the command in a new process, and return the top-level packages that it imported."""
    command = [sys.executable, "-c", SCRIPT, *arguments]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stderr
    return {name.partition(".")[0] for name in process.stdout.splitlines()[-1].split()}


def test_when_a_blend_without_graphs_is_updated_then_it_forecasts_without_torch(tmp_path):
    run_directory = shutil.copytree(BLEND_DIRECTORY, tmp_path / "run")
    data_path = run_directory / "load.csv"
    pipeline.update(run_directory, pd.read_csv(data_path).query("time < '2023-06-25'"))
    packages = list_imported_packages(
        "forecast", f"run={run_directory}", f"data.path={data_path}", "issued=2023-06-28"
    )
    assert packages & {"onnxruntime", *SLOW_PACKAGES} == {"onnxruntime"}


def test_when_a_forecast_is_zero_shot_then_it_imports_no_slow_package(
    csv_path, tmp_path, monkeypatch
):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    packages = list_imported_packages(
        "forecast",
        f"data.path={csv_path}",
        *LOCATION_ARGUMENTS,
        "issued=2023-02-20",
        f"out={tmp_path}/t",
    )
    assert packages & {"onnxruntime", *SLOW_PACKAGES} == {"onnxruntime"}
