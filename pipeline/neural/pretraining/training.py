"""Runs pretraining, and resumes it from its last checkpoint."""

import json
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch

from pipeline.errors import SettingError
from pipeline.neural.pretrained.bundle import WEIGHTS_FILE_NAME
from pipeline.neural.pretrained.weights import save_network
from pipeline.neural.pretraining.module import PretrainingConfig, PretrainingModule
from pipeline.neural.pretraining.series_pool import Corpus

CHECKPOINT_FILE_NAME = "checkpoint.pt"

logger = logging.getLogger(__name__)


class ProgressCheckpoint(pl.Callback):
    """Logs the errors and saves the training state, every `interval` steps and at the end."""

    def __init__(self, module: PretrainingModule, path: Path, interval: int) -> None:
        self._module = module
        self._path = path
        self._interval = interval
        self._losses: list[torch.Tensor] = []
        self._start_time = time.monotonic()
        self._optimizer_states: list[dict[str, Any]] = []
        if path.exists():
            self._restore_module()

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        for optimizer, state in zip(trainer.optimizers, self._optimizer_states, strict=False):
            optimizer.load_state_dict(state)

    def on_train_batch_end(
        self, trainer: pl.Trainer, pl_module: pl.LightningModule, outputs: Any, *_: Any, **__: Any
    ) -> None:
        self._losses.append(outputs["loss"])
        if self._module.completed_steps % self._interval == 0:
            self._save_progress(trainer)

    def on_train_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if self._losses:
            self._save_progress(trainer)

    def _restore_module(self) -> None:
        state = torch.load(self._path, map_location="cpu", weights_only=True)
        if state["config"] != asdict(self._module.config):
            raise SettingError(
                f"{self._path} was written with other settings: {json.dumps(state['config'])}. "
                "Restore them to resume, or set another output_directory."
            )
        self._module.network.load_state_dict(state["network"])
        self._module.completed_steps = state["completed_steps"]
        self._optimizer_states = state["optimizers"]

    def _save_progress(self, trainer: pl.Trainer) -> None:
        module = self._module
        state = {
            "config": asdict(module.config),
            "completed_steps": module.completed_steps,
            "network": module.network.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in trainer.optimizers],
        }
        partial_path = self._path.with_suffix(".partial")
        torch.save(state, partial_path)
        partial_path.replace(self._path)
        elapsed_seconds = time.monotonic() - self._start_time
        logger.info(
            "step %d of %d: loss %.4f, %.0f windows/s, held-out WAPE %s",
            module.completed_steps,
            module.config.steps,
            torch.stack(self._losses).nanmean(),
            len(self._losses) * module.config.batch_size / elapsed_seconds,
            {name: round(error, 3) for name, error in module.compute_validation_errors().items()},
        )
        self._losses.clear()
        self._start_time = time.monotonic()


def pretrain_network(
    config: PretrainingConfig,
    corpus: Corpus,
    output_directory: Path,
    checkpoint_steps: int,
    accelerator: str,
    max_seconds: float | None = None,
) -> Path | None:
    """Train or resume, and return the weights' path, or None if `max_seconds` ran out."""
    output_directory.mkdir(parents=True, exist_ok=True)
    module = PretrainingModule(config, corpus)
    progress = ProgressCheckpoint(module, output_directory / CHECKPOINT_FILE_NAME, checkpoint_steps)
    trainer = pl.Trainer(
        accelerator=accelerator,
        devices=1,
        max_epochs=1,
        max_time=None if max_seconds is None else timedelta(seconds=max_seconds),
        callbacks=[progress],
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    if module.completed_steps < config.steps:
        with _allow_fast_matmul():
            trainer.fit(module, iter(range(module.completed_steps, config.steps)))
    if module.completed_steps < config.steps:
        return None
    path = output_directory / WEIGHTS_FILE_NAME
    save_network(module.network, path, asdict(config))
    return path


@contextmanager
def _allow_fast_matmul() -> Iterator[None]:
    """Let matrix products use oneDNN's kernels, and a lower precision where that is faster."""
    precision = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("medium")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(precision)
