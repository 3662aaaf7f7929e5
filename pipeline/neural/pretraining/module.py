"""The Lightning module that pretrains the network on batches that it samples on its own device."""

from dataclasses import dataclass

import pytorch_lightning as pl
import torch
from torch import Tensor

from pipeline.neural.pretrained.interface import MEDIAN_INDEX, NetworkConfig
from pipeline.neural.pretrained.network import PretrainedNetwork, compute_forecast_loss
from pipeline.neural.pretraining.augmentation import augment_example
from pipeline.neural.pretraining.sampling import WindowSampler
from pipeline.neural.pretraining.series_pool import (
    Corpus,
    PoolConfig,
    build_training_pool,
    extract_real_series,
)

_REGRESSION_LOSS_WEIGHT = 0.05
_SECOND_TARGET_WEIGHT = 0.4  # that day is further ahead, and its larger errors would dominate
_WARMUP_STEPS = 100
_DECAY_FRACTION = 0.7
_MAX_GRADIENT_NORM = 1.0
_MIN_MATRIX_SIDE = 9  # thinner weights, embeddings and biases get AdamW in place of Muon
_COVARIATE_STEP_INTERVAL = 2  # the other steps have temperature only, and are faster
_VALIDATION_BATCHES = 8
_SEEDS_PER_RUN = 10**8


@dataclass(frozen=True)
class PretrainingConfig:
    """Everything that determines the weights, apart from the corpus."""

    seed: int
    steps: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    pool_refresh_steps: int
    network: NetworkConfig
    pool: PoolConfig


class PretrainingModule(pl.LightningModule):
    """A step's batch depends only on the seed and the step's index, so a run resumes exactly."""

    def __init__(self, config: PretrainingConfig, corpus: Corpus) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.config = config
        torch.manual_seed(config.seed)
        self.network = PretrainedNetwork(config.network)
        self.completed_steps = 0
        self._corpus = corpus
        self._samplers: dict[int, WindowSampler] = {}

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        matrices: list[Tensor] = []
        others: list[Tensor] = []
        for name, weight in self.network.named_parameters():
            is_matrix = weight.ndim == 2 and min(weight.shape) >= _MIN_MATRIX_SIDE
            is_hidden = "embedding" not in name and ".output." not in name
            (matrices if is_matrix and is_hidden else others).append(weight)
        decay = self.config.weight_decay
        return [
            torch.optim.Muon(matrices, weight_decay=decay, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0, fused=True),
        ]

    def on_fit_start(self) -> None:
        self._corpus = Corpus(*(tensor.to(self.device) for tensor in self._corpus))

    def training_step(self, step: int) -> Tensor:
        sampler = self._get_sampler(step // self.config.pool_refresh_steps)
        self._seed_generator(2 * step)
        example = sampler.sample_any_task(self.config.batch_size)
        if step % _COVARIATE_STEP_INTERVAL:
            example = example.drop_covariates()
        window, target = augment_example(example)
        encoded = self.network.encoder(window)
        losses = compute_forecast_loss(
            self.network.decoder(encoded), target, encoded, _REGRESSION_LOSS_WEIGHT
        )
        loss = (losses[:, 0] + _SECOND_TARGET_WEIGHT * losses[:, 1]).mean()
        self.network.zero_grad()
        self.manual_backward(loss)
        gradients = [weight.grad for weight in self.network.parameters() if weight.grad is not None]
        norm = torch.nn.utils.get_total_norm(gradients)
        torch.nn.utils.clip_grads_with_norm_(self.network.parameters(), _MAX_GRADIENT_NORM, norm)
        if norm.isfinite():
            for optimizer in self.trainer.optimizers:
                optimizer.param_groups[0]["lr"] = self._compute_learning_rate(step)
                optimizer.step()
        self.completed_steps = step + 1
        return loss.detach()

    @torch.no_grad()
    def compute_validation_errors(self) -> dict[str, float]:
        """Return the day-ahead WAPE in percent on the held-out grids and buildings."""
        corpus = self._corpus
        errors = {}
        for name, is_kind in (("grids", ~corpus.is_building), ("buildings", corpus.is_building)):
            series = (corpus.is_held_out & is_kind).nonzero()[:, 0]
            if not len(series):
                continue
            sampler = WindowSampler(corpus, extract_real_series(corpus, series, series * 0 + 1))
            torch.manual_seed(0)
            error = 0.0
            total = 0.0
            for _ in range(_VALIDATION_BATCHES):
                window, target = sampler.sample_day_ahead(self.config.batch_size).split()
                error += float((self.network(window)[..., MEDIAN_INDEX] - target).abs().nansum())
                total += float(target.abs().nansum())
            errors[name] = 100 * error / total
        return errors

    def _get_sampler(self, pool_index: int) -> WindowSampler:
        if pool_index not in self._samplers:
            self._samplers.clear()
            self._seed_generator(2 * pool_index + 1)
            pool = build_training_pool(self._corpus, self.config.pool)
            self._samplers[pool_index] = WindowSampler(self._corpus, pool)
        return self._samplers[pool_index]

    def _seed_generator(self, index: int) -> None:
        torch.manual_seed(self.config.seed * _SEEDS_PER_RUN + index)

    def _compute_learning_rate(self, step: int) -> float:
        steps = self.config.steps
        warmup = (step + 1) / _WARMUP_STEPS
        decay = (steps - step) / (_DECAY_FRACTION * steps)
        return self.config.learning_rate * min(warmup, decay, 1)
