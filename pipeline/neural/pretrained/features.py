"""The features that are computed from the pretrained network's input without weights."""

from typing import NamedTuple

import torch
from torch import Tensor

from pipeline.neural.pretrained.interface import WindowBatch
from pipeline.neural.pretrained.layout import (
    CONTEXT_DAYS,
    CUTOFF_DAY_INDEX,
    DAY_OFF,
    HISTORY_DAYS,
    HOURS_PER_DAY,
    MAX_TARGET_DAY,
    PUBLIC_HOLIDAY,
    REFERENCE_ANCHOR_INDEX,
    REFERENCE_BLOCK_DAYS,
    REFERENCE_DAYS,
    REFERENCE_YEARS,
)

WEATHER_FEATURE_COUNT = 12
POSITION_FEATURE_COUNT = 8
PAIR_FEATURE_COUNT = 12
# Indices of the weather features: anomalies of the temperature and of its 12-hour average.
TEMPERATURE_ANOMALIES = slice(0, 2)

_TEMPERATURE_TIME_CONSTANTS = (12.0, 3.0, 48.0)  # hours
_COVARIATE_TIME_CONSTANT = 8.0
_MAX_SCALED_LOAD = 12.0
_MAX_SCALED_COVARIATE = 6.0
_FALLBACK_WEIGHT = 1e-3  # of older days in a recent mean, which matters if recent days are missing


class ScaledLoad(NamedTuple):
    """Load in units of its recent spread, with the statistics that invert the scaling."""

    values: Tensor  # [batch, CONTEXT_DAYS, hour], 0 where unknown
    mask: Tensor  # the same shape, 1 where known
    center: Tensor  # [batch, 1, 1]
    scale: Tensor  # [batch, 1, 1]
    daily_change: Tensor  # [batch, 1, 1]: the mean absolute change from one day to the next
    hourly_change: Tensor  # [batch, 1, 1]: the mean absolute second difference


def compute_recent_mean(values: Tensor, mask: Tensor, day_count: int) -> Tensor:
    """Average `[batch, day, hour]` over the last `day_count` complete days and the cut-off day."""
    age = torch.arange(values.shape[1] - 1, -1, -1, device=values.device)
    weights = mask * torch.where(age <= day_count, 1.0, _FALLBACK_WEIGHT)[:, None]
    total = (values * weights).sum((1, 2), keepdim=True)
    return total / weights.sum((1, 2), keepdim=True).clamp(min=1e-6)


def scale_load(load: Tensor) -> ScaledLoad:
    """Center the load on its last week and divide it by the spread of its last four weeks."""
    mask = load.isfinite().to(load.dtype)
    load = load.nan_to_num(0, 0, 0)
    center = compute_recent_mean(load, mask, 7)
    scale = 1.25 * compute_recent_mean((load - center).abs(), mask, 28) + 0.01 * center.abs() + 1e-4
    values = ((load - center) / scale).clamp(-_MAX_SCALED_LOAD, _MAX_SCALED_LOAD) * mask
    daily = compute_recent_mean(values.diff(dim=1).abs(), mask[:, 1:] * mask[:, :-1], 28)
    triple_mask = mask[..., 2:] * mask[..., 1:-1] * mask[..., :-2]
    hourly = compute_recent_mean(values.diff(dim=2).diff(dim=2).abs(), triple_mask, 28)
    return ScaledLoad(values, mask, center, scale, daily + 0.03, hourly + 0.01)


def compute_trailing_average(values: Tensor, mask: Tensor, time_constant: float) -> Tensor:
    """Return the exponential moving average of `[..., day, hour]`, restarted in each block."""
    hour = torch.arange(HOURS_PER_DAY, device=values.device)
    day = torch.arange(values.shape[-2], device=values.device)
    block = (day // REFERENCE_BLOCK_DAYS).clamp(max=len(REFERENCE_YEARS))

    def compute_decay(hours: Tensor) -> Tensor:
        # Truncation avoids subnormal numbers, which slow matrix products down.
        is_in_range = (hours >= 0) & (hours < 12 * time_constant)
        return torch.where(is_in_range, torch.exp(-hours.abs() / time_constant), 0).to(values.dtype)

    within_day = torch.stack([values * mask, mask]) @ compute_decay(hour - hour[:, None])
    across_days = compute_decay(HOURS_PER_DAY * (day - day[:, None] - 1))
    carried = within_day[..., -1] @ (across_days * (block == block[:, None]))
    total, weight = within_day + carried[..., None] * compute_decay(hour + 1)
    return torch.div(total, weight + 1e-6)


def compute_weather_features(temperature: Tensor) -> Tensor:
    """Return `[batch, WEATHER_FEATURE_COUNT, day, hour]`. The last feature is the mask."""
    mask = temperature.isfinite().to(temperature.dtype)
    temperature = temperature.nan_to_num(0, 0, 0)
    recent = compute_recent_mean(temperature[:, :CONTEXT_DAYS], mask[:, :CONTEXT_DAYS], 7)
    anomaly = (temperature - recent) * mask
    averages = [compute_trailing_average(anomaly, mask, t) for t in _TEMPERATURE_TIME_CONSTANTS]
    half_day, three_hours, two_days = averages
    daily_mean = anomaly.sum(2, keepdim=True) / mask.sum(2, keepdim=True).clamp(min=1)
    daily_maximum = (anomaly - 100 * (1 - mask)).amax(2, keepdim=True)
    daily_minimum = (anomaly + 100 * (1 - mask)).amin(2, keepdim=True)
    spread = compute_recent_mean(anomaly[:, :CONTEXT_DAYS].abs(), mask[:, :CONTEXT_DAYS], 28) + 0.5
    features = [
        *(values / 5 for values in (anomaly, half_day, three_hours, two_days, daily_mean)),
        (daily_maximum - daily_minimum) / 10,
        *((values + recent - 15) / 10 for values in (anomaly, half_day)),
        # In the tropics one degree is a large anomaly.
        *(values / (2 * spread) for values in (three_hours, half_day)),
        spread.log() / 2,
        mask,
    ]
    return torch.stack([values.expand_as(mask) for values in features], dim=1) * mask[:, None]


def standardize_covariates(covariates: Tensor) -> tuple[Tensor, Tensor]:
    """Return each covariate's standardized anomaly from its mean by hour, and its trailing average.

    Both are `[batch, covariate, day, hour]`, and 0 where a covariate is unknown or constant.
    """
    mask = covariates.isfinite().to(covariates.dtype)
    covariates = covariates.nan_to_num(0, 0, 0)
    history = slice(REFERENCE_DAYS, CUTOFF_DAY_INDEX)
    count = mask[:, :, history].sum(2, keepdim=True)
    mean = covariates[:, :, history].sum(2, keepdim=True) / count.clamp(min=1)
    anomaly = (covariates - mean) * mask * (count > 0)
    variance = anomaly[:, :, history].square().sum((2, 3), keepdim=True)
    deviation = (variance / count.sum(3, keepdim=True).clamp(min=1)).sqrt()
    is_varying = deviation > 1e-4 * mean.abs().amax(3, keepdim=True)
    scaled = torch.where(is_varying, anomaly / deviation.clamp(min=1e-20), 0)
    scaled = scaled.clamp(-_MAX_SCALED_COVARIATE, _MAX_SCALED_COVARIATE)
    return scaled, compute_trailing_average(scaled, mask, _COVARIATE_TIME_CONSTANT)


def compute_position_features(day_count: int, like: Tensor) -> Tensor:
    """Describe each index of the day axis: `[day, POSITION_FEATURE_COUNT]`."""
    day = torch.arange(day_count, device=like.device)
    is_recent = day >= REFERENCE_DAYS
    age = (CUTOFF_DAY_INDEX - day).clamp(min=0)
    anchor_offset = (day % REFERENCE_BLOCK_DAYS - REFERENCE_ANCHOR_INDEX) * ~is_recent
    features = [
        *(torch.exp(-age / time_constant) * is_recent for time_constant in (2, 6, 18)),
        (1 - age / HISTORY_DAYS) * is_recent,
        *(day // REFERENCE_BLOCK_DAYS == block for block in range(len(REFERENCE_YEARS))),
        anchor_offset / REFERENCE_ANCHOR_INDEX,
        (day - CUTOFF_DAY_INDEX).clamp(0, MAX_TARGET_DAY) / MAX_TARGET_DAY,
    ]
    return torch.stack([values.to(like.dtype) for values in features], dim=-1)


def select_days(values: Tensor, day_index: Tensor) -> Tensor:
    """Index `[batch, day, ...]` with `[batch, ...]` day indices."""
    batch_index = torch.arange(values.shape[0], device=values.device)
    return values[batch_index.view(-1, *[1] * (day_index.ndim - 1)), day_index]


def select_channel_days(values: Tensor, day_index: Tensor) -> Tensor:
    """Index the day axis of `[batch, channel, day, hour]` with `[batch, day]` indices."""
    batch_size, channel_count = values.shape[:2]
    rows = torch.arange(batch_size * channel_count, device=values.device) * values.shape[2]
    index = rows.view(batch_size, channel_count, 1) + day_index[:, None]
    return torch.embedding(values.flatten(0, 2), index)


def compute_pair_features(window: WindowBatch, weather: Tensor) -> Tensor:
    """Compare each target day with each context day: `[batch, target, CONTEXT_DAYS, feature]`."""
    target_index = window.target_days + CUTOFF_DAY_INDEX

    def pair_values(values: Tensor) -> tuple[Tensor, Tensor]:
        return select_days(values, target_index)[:, :, None], values[:, None, :CONTEXT_DAYS]

    target, context = pair_values(window.day_features)
    target_key, context_key = pair_values(window.holiday_keys)
    target_weather, context_weather = pair_values(weather[:, TEMPERATURE_ANOMALIES].mean(3).mT)
    difference = target_weather - context_weather
    is_same_key = (target_key == context_key) & (target_key > 0)
    day = torch.arange(CONTEXT_DAYS, device=weather.device)
    days_after_first = (window.target_days - window.target_days[:, :1])[..., None]
    anchor_distance = (day % REFERENCE_BLOCK_DAYS - REFERENCE_ANCHOR_INDEX - days_after_first).abs()
    features = [
        (target[..., :7] * context[..., :7]).sum(-1),
        target[..., DAY_OFF] == context[..., DAY_OFF],
        target[..., PUBLIC_HOLIDAY] * context[..., DAY_OFF],
        (target[..., 7:] - context[..., 7:]).abs().sum(-1) / 3,
        is_same_key,
        is_same_key * target[..., PUBLIC_HOLIDAY],
        *(torch.exp(-anchor_distance / width) * (day < REFERENCE_DAYS) for width in (1, 4)),
        *difference.unbind(-1),
        *difference.abs().unbind(-1),
    ]
    return torch.stack([values.to(weather.dtype) for values in features], dim=-1)
