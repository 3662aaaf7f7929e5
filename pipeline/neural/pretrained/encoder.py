"""The pretrained network's encoder: regressions inside a window, and a BiLSTM over its days."""

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot, pad, silu

from pipeline.neural.pretrained.decoder_inputs import (
    ATTENTION_HEADS,
    WINDOW_FEATURE_COUNT,
    WindowFit,
    build_decoder_inputs,
)
from pipeline.neural.pretrained.features import (
    PAIR_FEATURE_COUNT,
    POSITION_FEATURE_COUNT,
    WEATHER_FEATURE_COUNT,
    ScaledLoad,
    compute_pair_features,
    compute_position_features,
    compute_recent_mean,
    compute_weather_features,
    scale_load,
    select_channel_days,
    select_days,
    standardize_covariates,
)
from pipeline.neural.pretrained.interface import EncodedDays, WindowBatch
from pipeline.neural.pretrained.layout import (
    CONTEXT_DAYS,
    CUTOFF_DAY_INDEX,
    DAY_FEATURE_COUNT,
    DAY_OFF,
    HOURS_PER_DAY,
    REFERENCE_DAYS,
)
from pipeline.neural.pretrained.regression import COLUMNS_PER_COVARIATE, WindowRegression

_SUMMARY_COUNT = 9
_SCORER_WIDTH = 64
_DAY_INPUT_COUNT = DAY_FEATURE_COUNT + POSITION_FEATURE_COUNT


class DayScorer(nn.Module):
    """Scores each context day for each target day."""

    def __init__(self, key_size: int, query_size: int, score_count: int) -> None:
        super().__init__()
        self.key = nn.Linear(key_size, _SCORER_WIDTH)
        self.query = nn.Linear(query_size, _SCORER_WIDTH, bias=False)
        self.pair = nn.Linear(PAIR_FEATURE_COUNT, _SCORER_WIDTH, bias=False)
        self.output = nn.Linear(_SCORER_WIDTH, score_count)

    def forward(self, keys: Tensor, queries: Tensor, pairs: Tensor) -> Tensor:
        """Return `[batch, target, CONTEXT_DAYS, score]`."""
        hidden = self.key(keys)[:, None] + self.query(queries)[:, :, None] + self.pair(pairs)
        scores: Tensor = 3 * self.output(silu(hidden))
        return scores


class WindowEncoder(nn.Module):
    """Fits regressions inside the window, and retrieves analog days by lag and by attention.

    The first regression's residuals go through a BiLSTM, a day at a step. Its states weight the
    days for two more regressions, so that outliers and obsolete regimes count less.
    """

    def __init__(self, basis_width: int, feature_count: int, day_width: int) -> None:
        super().__init__()
        query_size = _DAY_INPUT_COUNT + _SUMMARY_COUNT
        key_size = day_width + _DAY_INPUT_COUNT
        self.context_size = 2 * day_width + query_size + WINDOW_FEATURE_COUNT
        self.hour_embedding = nn.Parameter(0.3 * torch.randn(2, HOURS_PER_DAY, basis_width))
        self.day_layers = nn.Sequential(
            nn.Linear(query_size, basis_width), nn.SiLU(), nn.Linear(basis_width, basis_width)
        )
        self.weather_layer = nn.Linear(WEATHER_FEATURE_COUNT, basis_width, bias=False)
        self.basis_layer = nn.Linear(basis_width, feature_count)
        self.covariate_gates = nn.Linear(feature_count, COLUMNS_PER_COVARIATE)
        self.initial_scorer = DayScorer(_DAY_INPUT_COUNT, query_size, 1)
        self.initial_regression = WindowRegression(feature_count)
        self.day_token = nn.Linear(4 * HOURS_PER_DAY + query_size + 1, day_width)
        self.lstm = nn.LSTM(day_width, day_width // 2, batch_first=True, bidirectional=True)
        self.weight_scorer = DayScorer(key_size, query_size + day_width, 2)
        self.level_regression = WindowRegression(feature_count)
        self.autocorrelation = nn.Linear(day_width, 1)
        self.differenced_regression = WindowRegression(feature_count)
        self.attention_scorer = DayScorer(key_size, query_size + day_width, ATTENTION_HEADS)

    def forward(self, window: WindowBatch) -> EncodedDays:
        first_day = CONTEXT_DAYS - window.load.shape[1]  # of the regressions' rows
        load = scale_load(pad(window.load, (0, 0, first_day, 0), value=torch.nan))
        weather = compute_weather_features(window.temperature)
        pairs = compute_pair_features(window, weather)
        target_count = window.target_days.shape[1]
        context_index = torch.arange(CONTEXT_DAYS, device=weather.device)
        # From here on, the day axis holds the context days and then the target days.
        day_index = torch.cat(
            [context_index.expand(weather.shape[0], -1), window.target_days + CUTOFF_DAY_INDEX], 1
        )
        positions = compute_position_features(weather.shape[2], weather)[day_index]
        days = torch.cat([select_days(window.day_features, day_index), positions], dim=-1)
        weather = select_channel_days(weather, day_index)
        has_weather = weather[:, -1, :CONTEXT_DAYS]
        has_any_weather = has_weather.amax((1, 2), keepdim=True)
        summary = _summarize_window(load, has_any_weather)
        queries = torch.cat([days, summary.expand(-1, days.shape[1], -1)], dim=-1)
        design = self._compute_basis(weather[:, :, first_day:], queries[:, first_day:])
        if window.covariates.shape[1]:
            columns = self._build_covariate_columns(
                window.covariates, day_index[:, first_day:], design
            )
            design = torch.cat([design, columns], dim=1)
        # An hour without temperature cannot be regressed on it, unless no hour has any.
        row_mask = load.mask * (1 + has_weather - has_any_weather)

        def fit(
            regression: WindowRegression,
            scores: Tensor,
            mask: Tensor,
            autocorrelation: Tensor | None = None,
        ) -> Tensor:
            weights = scores.clamp(-10, 5).exp()[..., None] * mask
            padded = (
                pad(values[:, first_day:].flatten(1)[:, None], (0, target_count * HOURS_PER_DAY))
                for values in (load.values, weights)
            )
            fitted: Tensor = regression(design, *padded, autocorrelation)
            return pad(fitted.view(fitted.shape[0], -1, HOURS_PER_DAY), (0, 0, first_day, 0))

        context_days = days[:, :CONTEXT_DAYS]
        target_queries = queries[:, CONTEXT_DAYS:]
        scores = self.initial_scorer(context_days, target_queries[:, :1], pairs[:, :1])
        initial_fit = fit(self.initial_regression, scores[:, 0, :, 0], row_mask)
        residual = (load.values - initial_fit[:, :CONTEXT_DAYS]) * row_mask
        initial_scale = compute_recent_mean(residual.abs(), row_mask, 28).detach() + 0.02
        residual = residual / initial_scale
        states = self._encode_days(load, residual, initial_scale, weather, queries)
        # The forward half at the cut-off day, and the backward half at the day before it.
        half = states.shape[-1] // 2
        state = torch.cat([states[:, -1:, :half], states[:, -2:-1, half:]], dim=-1)
        keys = torch.cat([states, context_days], dim=-1)
        target_queries = torch.cat([target_queries, state.expand(-1, target_count, -1)], dim=-1)
        scores = self.weight_scorer(keys, target_queries[:, :1], pairs[:, :1])[:, 0]
        robust_mask = row_mask / (1 + (residual.detach() / 4).square())
        autocorrelation = torch.sigmoid(self.autocorrelation(state) + 1.5)
        fits = [
            initial_fit,
            fit(self.level_regression, scores[..., 0], robust_mask),
            fit(self.differenced_regression, scores[..., 1] + 1, robust_mask, autocorrelation),
        ]
        logits = self.attention_scorer(keys, target_queries, pairs).mT
        attention = (logits - 30 * (row_mask.amax(2) == 0)[:, None, None]).softmax(-1)
        context = torch.cat([target_queries, attention[:, :, -2:].mean(2) @ states], dim=-1)
        fitted = torch.stack(fits, dim=1)
        return build_decoder_inputs(
            window, WindowFit(load, row_mask, weather, days, fitted, attention, context)
        )

    def _compute_basis(self, weather: Tensor, queries: Tensor) -> Tensor:
        """Return the regressions' features, `[batch, feature_count, day * hour]`."""
        day_type = queries[..., DAY_OFF].long()
        # One product adds the hour embedding of the day's type, without a gather's slow gradient.
        hours = one_hot(day_type, 2).to(weather.dtype) @ self.hour_embedding.flatten(1)
        hidden = (
            torch.unflatten(hours, -1, (HOURS_PER_DAY, -1)) + self.day_layers(queries)[:, :, None]
        )
        hidden = hidden.flatten(1, 2) + self.weather_layer(weather.flatten(2).mT)
        return silu(_apply_to_channels(self.basis_layer, silu(hidden).mT))

    def _build_covariate_columns(
        self, covariates: Tensor, day_index: Tensor, basis: Tensor
    ) -> Tensor:
        """Multiply each covariate by learned gates: `[batch, column, day * hour]`."""
        anomaly, average = (
            select_channel_days(values, day_index) for values in standardize_covariates(covariates)
        )
        values = torch.stack([anomaly, anomaly, anomaly, average], dim=2).flatten(3)
        gates = _apply_to_channels(self.covariate_gates, basis) + 0.5
        return (values * gates[:, None]).flatten(1, 2)

    def _encode_days(
        self, load: ScaledLoad, residual: Tensor, scale: Tensor, weather: Tensor, queries: Tensor
    ) -> Tensor:
        """Run the BiLSTM over the context days: `[batch, CONTEXT_DAYS, day_width]`."""
        tokens = [
            load.values.asinh(),
            load.mask,
            residual.asinh(),
            weather[:, 0, :CONTEXT_DAYS],
            queries[:, :CONTEXT_DAYS],
            scale.log().expand(-1, CONTEXT_DAYS, 1) / 2,
        ]
        states: Tensor = self.lstm(silu(self.day_token(torch.cat(tokens, dim=-1))))[0]
        return states


def _apply_to_channels(layer: nn.Linear, values: Tensor) -> Tensor:
    """Apply `layer` along the second axis of `[batch, channel, row]`."""
    return layer.weight[None] @ values + layer.bias[:, None]


def _summarize_window(load: ScaledLoad, has_weather: Tensor) -> Tensor:
    """Describe the window's noise, length and weekly cycle: `[batch, 1, _SUMMARY_COUNT]`."""
    history_days = load.mask[:, REFERENCE_DAYS:].mean(2, keepdim=True).sum(1, keepdim=True)
    weekly_mask = load.mask[:, 7:] * load.mask[:, :-7]
    weekly_change = (load.values[:, 7:] - load.values[:, :-7]).abs()
    reference_coverage = torch.unflatten(load.mask[:, :REFERENCE_DAYS], 1, (2, -1)).mean((2, 3))
    relative_spread = load.scale / (load.center.abs() + load.scale)
    features = [
        load.daily_change.log() / 2,
        load.hourly_change.log() / 2,
        compute_recent_mean(weekly_change, weekly_mask, 28).asinh(),
        relative_spread.log() / 2,
        (history_days + 1).log() - 3,
        reference_coverage[:, None],
        has_weather,
        load.mask[:, -1:].mean(2, keepdim=True),
    ]
    return torch.cat(features, dim=-1)
