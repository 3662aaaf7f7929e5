"""Runs the jobs of a Hydra sweep, and ranks their results."""

import hashlib
import logging
import re
import shlex
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pipeline.cli import console
from pipeline.cli.hydra_config import HydraOverrides, resolve_job_settings
from pipeline.cli.plugins import compute_plugin_digest, register_plugin
from pipeline.errors import LoadaheadError, SweepError, format_list

_logger = logging.getLogger(__name__)
_MAX_LABEL_LENGTH = 40


def run_sweep(
    overrides: HydraOverrides, swept: list[str], output_directory: Path, words: list[str]
) -> None:
    """Run each combination of the `swept` settings. `words` are the arguments of all jobs."""
    from pipeline.storage.atomic_files import check_no_conflicts
    from pipeline.workflows.compare import LEADERBOARD_FILES, compare
    from pipeline.workflows.sweep import Sweep

    sweep = Sweep(output_directory.resolve())
    check_no_conflicts(output_directory, LEADERBOARD_FILES)
    sweep.clear_outcomes()
    cause = ""
    try:
        job = partial(_run_job, sweep.output_directory, words)
        overrides.launch_sweep(job, swept, sweep.state_directory / "hydra")
    except Exception as error:  # the jobs that finished are still ranked
        cause = f"The launcher stopped: {' '.join(str(error).split()).rstrip('.')}."
    outcomes = sweep.read_outcomes()
    failures = {name: failure for name, failure in outcomes.items() if failure}
    if outcomes:
        runs = [output_directory / name for name in outcomes if name not in failures]
        is_study = "experiment=study" in words
        table = compare(runs, output_directory, failures, baselines=is_study)
        lines = console.format_leaderboard(table)
        console.log_lines("", *lines, "", f"Leaderboard: {output_directory / 'leaderboard.html'}")
    if failures:
        cause = f"These jobs failed: {format_list(failures)}."
    if cause:
        raise SweepError(f"{cause} The same command runs only what is missing.")


def format_train_command(words: Sequence[str]) -> str:
    return shlex.join(["loadahead", "train", *words])


def slugify_name(text: str) -> str:
    """Return `text` with only the characters that are safe in a directory name."""
    return re.sub(r"[^\w.-]+", "-", text).strip("-")


@console.log_to_console()  # a job may run in another process
def _run_job(
    output_directory: Path, words: list[str], values: dict[str, Any], swept: dict[str, Any]
) -> None:
    from pipeline.forecasting.training_input import read_training_panel
    from pipeline.storage.cache_keys import compute_run_key
    from pipeline.workflows.sweep import UNFINISHED_MESSAGE, Sweep
    from pipeline.workflows.train import train_model

    sweep = Sweep(output_directory)
    name = "_".join(_format_job_label(*pair) for pair in swept.items()) or "run"
    sweep.record_outcome(name, UNFINISHED_MESSAGE)
    try:
        settings = resolve_job_settings(values)
        panel = read_training_panel(settings)
        plugin_digest = compute_plugin_digest(values.get("plugin"))
        if sweep.is_done(name, compute_run_key([settings, plugin_digest], panel)):
            _logger.info(f"{name}: already done")
        else:
            register_plugin(values.get("plugin"))
            fixed = [word for word in words if word.lstrip("+").partition("=")[0] not in swept]
            command = format_train_command([*fixed, *(f"{k}={v}" for k, v in swept.items())])
            metrics = train_model(
                settings,
                panel,
                output_directory / name,
                command,
                show_progress=True,
                get_baselines=sweep.get_baselines,
                plugin_digest=plugin_digest,
            ).metrics
            metric = metrics["measure"]
            score = metrics["scores"]["model"][metric]
            result = "not scored" if score is None else f"{metric.upper()} {score:.4g}"
            _logger.info(f"{name}: {result}")
        sweep.record_outcome(name, "")
    except Exception as error:  # one job must not end the others
        sweep.record_outcome(name, str(error) or type(error).__name__)
        _logger.warning(f"{name} failed: {error}", exc_info=not isinstance(error, LoadaheadError))


def _format_job_label(name: str, value: object) -> str:
    """Return a part of a directory name that differs for different values."""
    text = str(value)
    if slugify_name(text) != text or len(text) > _MAX_LABEL_LENGTH:
        digest = hashlib.sha256(text.encode()).hexdigest()[:6]
        text = f"{slugify_name(Path(text).name)[:_MAX_LABEL_LENGTH]}-{digest}"
    return f"{name.removeprefix('model.')}-{text}"
