"""The pretrained network: the window encoder, and a BiLSTM along the hours of each target day."""

import torch
from torch import Tensor, nn
from torch.nn.functional import silu, softplus

from pipeline.neural.pretrained.decoder_inputs import (
    CANDIDATE_COUNT,
    CORRECTION_COUNT,
    HOUR_FEATURE_COUNT,
    REGRESSION_COUNT,
)
from pipeline.neural.pretrained.encoder import WindowEncoder
from pipeline.neural.pretrained.interface import (
    QUANTILE_LEVELS,
    EncodedDays,
    NetworkConfig,
    WindowBatch,
)
from pipeline.neural.pretrained.layout import HOURS_PER_DAY

_QUANTILE_LOSS_WEIGHTS = (0.25, 0.4, 2.0, 0.4, 0.25)


class FeedForward(nn.Module):
    """A residual block with one hidden layer."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.SiLU(), nn.Linear(2 * width, width)
        )

    def forward(self, hidden: Tensor) -> Tensor:
        output: Tensor = hidden + self.layers(hidden)
        return output


class DayDecoder(nn.Module):
    """Mixes the candidate forecasts, and adds gated residuals and the quantile offsets."""

    def __init__(self, context_size: int, width: int, state_size: int) -> None:
        super().__init__()
        self.context_layers = nn.Sequential(nn.Linear(context_size, width), FeedForward(width))
        self.hour_embedding = nn.Parameter(0.1 * torch.randn(HOURS_PER_DAY, width))
        self.hour_layer = nn.Linear(HOUR_FEATURE_COUNT, width)
        self.input_block = FeedForward(width)
        self.lstm = nn.LSTM(width, state_size, batch_first=True, bidirectional=True)
        self.projection = nn.Linear(2 * state_size, width)
        self.output_block = FeedForward(width)
        self.output_sizes = [CANDIDATE_COUNT, CORRECTION_COUNT, 1, len(QUANTILE_LEVELS) - 1]
        self.output = nn.Linear(width, sum(self.output_sizes))
        with torch.no_grad():
            self.output.weight.mul_(0.1)
            self.output.bias.zero_()
            self.output.bias[CANDIDATE_COUNT - REGRESSION_COUNT : CANDIDATE_COUNT] = 2

    def forward(self, encoded: EncodedDays, embedding: Tensor | None = None) -> Tensor:
        """Return quantiles in the window's unit: `[batch, target, hour, quantile]`.

        `embedding`, which broadcasts to `[batch, target, hour, width]`, is added to the input.
        """
        hidden = self.hour_layer(encoded.hour_features) + self.hour_embedding
        hidden = hidden + self.context_layers(encoded.context)[:, :, None]
        if embedding is not None:
            hidden = hidden + embedding
        hidden = self.input_block(hidden)
        states = self.lstm(silu(hidden).flatten(0, 1))[0]
        hidden = self.output_block(hidden + self.projection(states).view_as(hidden))
        logits, gates, offset, increments = self.output(hidden).split(self.output_sizes, dim=-1)
        mixture = (logits + 30 * (encoded.candidate_mask - 1)).softmax(-1)
        unit = encoded.residual_scale[..., None]
        median = (mixture * encoded.candidates).sum(-1, keepdim=True) + unit * offset
        median = median + (0.3 * gates * encoded.corrections).sum(-1, keepdim=True)
        below, above = (unit * softplus(increments + 1)).chunk(2, dim=-1)
        offsets = [-below.cumsum(-1).flip(-1), torch.zeros_like(median), above.cumsum(-1)]
        scaled = median + torch.cat(offsets, dim=-1)
        quantiles: Tensor = scaled * encoded.scale[..., None] + encoded.center[..., None]
        return quantiles


class PretrainedNetwork(nn.Module):
    """Forecasts whole local days. A target day's forecast does not depend on later target days."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config
        self.encoder = WindowEncoder(config.basis_width, config.feature_count, config.day_width)
        self.decoder = DayDecoder(
            self.encoder.context_size, config.hour_width, config.hour_state_size
        )

    def forward(self, window: WindowBatch) -> Tensor:
        """Return `[batch, target, hour, quantile]`."""
        quantiles: Tensor = self.decoder(self.encoder(window))
        return quantiles


def compute_forecast_loss(
    quantiles: Tensor, target: Tensor, encoded: EncodedDays, regression_weight: float = 0.0
) -> Tensor:
    """Return each target day's loss, `[batch, target]`. NaN in `target` is not scored.

    The pinball loss is divided by the window's mean daily change and passed through `log1p`, so
    that noisy series do not dominate. The first hours after the last reading, whose errors are
    small, weigh up to three times as much. `regression_weight` adds the regressions' own error.
    """
    is_scored = target.isfinite() & (encoded.lead_hours > 0)
    target = target.nan_to_num(0, 0, 0)[..., None]
    unit = (encoded.scale * encoded.daily_change)[..., None]
    error = (target - quantiles) / unit
    losses = torch.zeros_like(error[..., 0])
    for index, (level, weight) in enumerate(
        zip(QUANTILE_LEVELS, _QUANTILE_LOSS_WEIGHTS, strict=True)
    ):
        losses = losses + weight * (level * error[..., index] + (-error[..., index]).relu())
    if regression_weight:
        fits = encoded.candidates[..., -REGRESSION_COUNT:] * encoded.scale[..., None]
        fit_error = (target - encoded.center[..., None] - fits).abs() / unit
        losses = losses + regression_weight * fit_error.mean(-1)
    weights = is_scored * (1 + 2 * torch.exp((1 - encoded.lead_hours.clamp(min=1)) / 1.5))
    return torch.log1p((losses * weights).sum(-1) / HOURS_PER_DAY)
