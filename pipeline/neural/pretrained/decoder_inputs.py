"""The decoder's input: regression forecasts, analog days and the last readings, by target hour."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from pipeline.neural.pretrained.features import (
    TEMPERATURE_ANOMALIES,
    WEATHER_FEATURE_COUNT,
    ScaledLoad,
    compute_recent_mean,
)
from pipeline.neural.pretrained.interface import PERSISTED_WEATHER, EncodedDays, WindowBatch
from pipeline.neural.pretrained.layout import CONTEXT_DAYS, CUTOFF_DAY_INDEX, DAY_OFF, HOURS_PER_DAY

REGRESSION_COUNT = 3
ATTENTION_HEADS = 8
_RECENT_LAG_DAYS = 4  # the cut-off day and the three before it
_WEEKLY_LAG_COUNT = 2
_ANALOG_COUNT = _RECENT_LAG_DAYS + _WEEKLY_LAG_COUNT + ATTENTION_HEADS
_LAST_READING_LAGS = (0, 1, 2, 3, 5, 24, 25, 168)  # hours before the last reading
_LEAD_TIME_CONSTANTS = (1.5, 5, 16)  # hours

CANDIDATE_COUNT = _ANALOG_COUNT + REGRESSION_COUNT
CORRECTION_COUNT = _ANALOG_COUNT + len(_LAST_READING_LAGS) + 1
HOUR_FEATURE_COUNT = (
    WEATHER_FEATURE_COUNT + 2 * CANDIDATE_COUNT + CORRECTION_COUNT + 5 * _ANALOG_COUNT + 6
)
WINDOW_FEATURE_COUNT = (2 + REGRESSION_COUNT) * len(_LAST_READING_LAGS) + 4


class WindowFit(NamedTuple):
    """The encoder's results. The day axis holds the context days and then the target days."""

    load: ScaledLoad
    mask: Tensor  # [batch, CONTEXT_DAYS, hour]: the hours that were fitted
    weather: Tensor  # [batch, WEATHER_FEATURE_COUNT, day, hour]
    day_features: Tensor  # [batch, day, feature]
    fitted: Tensor  # [batch, REGRESSION_COUNT, day, hour]; the first is the initial regression
    attention: Tensor  # [batch, target, ATTENTION_HEADS, CONTEXT_DAYS]
    context: Tensor  # [batch, target, feature]


class _Analogs(NamedTuple):
    """Weighted means over context days, each `[batch, target, hour, analog]`."""

    coverage: Tensor  # the total weight of the days on which the hour is known
    load: Tensor
    residual: Tensor
    deviation: Tensor  # the absolute residual
    disagreement: Tensor  # between the two final regressions
    temperature: Tensor
    day_off: Tensor


class _LastReadings(NamedTuple):
    """The hours at `_LAST_READING_LAGS`."""

    lead_hours: Tensor  # [batch, target, hour]
    load: Tensor  # [batch, lag]
    mask: Tensor  # [batch, lag]
    residuals: Tensor  # [batch, lag, regression]
    corrections: Tensor  # [batch, lag + 1]: the residuals, and the last 24 hours' mean residual


def build_decoder_inputs(window: WindowBatch, fit: WindowFit) -> EncodedDays:
    """Describe each target hour in units of the regressions' recent residuals."""
    load = fit.load
    residuals = (load.values[:, None] - fit.fitted[:, :, :CONTEXT_DAYS]) * fit.mask[:, None]
    residual = residuals[:, 1:].mean(1)
    residual_scale = compute_recent_mean(residual.abs(), fit.mask, 14).detach() + 0.02
    unit = residual_scale[..., None]
    analogs = _average_analog_days(fit, residuals, residual, window.target_days)
    last = _gather_last_readings(fit, residuals, residual, window.target_days)

    target_fits = fit.fitted[:, :, CONTEXT_DAYS:].movedim(1, -1)
    baseline = target_fits[..., 1:].mean(-1, keepdim=True)
    candidates = torch.cat([analogs.load, target_fits], dim=-1)
    candidate_mask = pad((analogs.coverage > 1e-2).to(unit.dtype), (0, REGRESSION_COUNT), value=1)
    last_corrections = last.corrections[:, None, None].expand(*baseline.shape[:-1], -1)
    corrections = torch.cat([analogs.residual, last_corrections], dim=-1)
    weather = fit.weather[:, :, CONTEXT_DAYS:].movedim(1, -1)
    temperature = weather[..., TEMPERATURE_ANOMALIES].mean(-1, keepdim=True)
    day_off = fit.day_features[:, CONTEXT_DAYS:, None, DAY_OFF, None]
    hour_features = [
        weather,
        candidates.asinh(),
        ((candidates - baseline) / unit).asinh() * candidate_mask / 2,
        (corrections / unit).asinh(),
        analogs.coverage,
        (analogs.deviation / unit).asinh(),
        (analogs.disagreement / unit).asinh(),
        (analogs.temperature - temperature) * analogs.coverage,
        (analogs.day_off - day_off) * analogs.coverage,
        _encode_lead_time(last.lead_hours.clamp(min=0).to(unit.dtype)),
        ((last.load[:, :1, None, None] - baseline) / unit).asinh() / 2,
    ]
    quality = torch.arange(PERSISTED_WEATHER + 1, device=unit.device)
    window_features = [
        (last.residuals / residual_scale).asinh().flatten(1),
        last.load.asinh(),
        last.mask,
        residual_scale[:, 0].log() / 2,
        (window.weather_quality[:, None] == quality).to(unit.dtype),
    ]
    shared = torch.cat(window_features, dim=1)[:, None].expand(-1, baseline.shape[1], -1)
    return EncodedDays(
        hour_features=torch.cat(hour_features, dim=-1),
        context=torch.cat([fit.context, shared], dim=-1),
        candidates=candidates,
        candidate_mask=candidate_mask,
        corrections=corrections,
        lead_hours=last.lead_hours,
        residual_scale=residual_scale,
        daily_change=load.daily_change,
        center=load.center,
        scale=load.scale,
    )


def _average_analog_days(
    fit: WindowFit, residuals: Tensor, residual: Tensor, target_days: Tensor
) -> _Analogs:
    mask = fit.mask
    weights = torch.cat([_build_lag_weights(target_days).to(mask.dtype), fit.attention], dim=2)
    channels = [
        torch.ones_like(mask),
        fit.load.values,
        residual,
        residual.abs(),
        residuals[:, 2] - residuals[:, 1],
        fit.weather[:, TEMPERATURE_ANOMALIES, :CONTEXT_DAYS].mean(1),
        fit.day_features[:, :CONTEXT_DAYS, DAY_OFF, None].expand_as(mask),
    ]
    sums = weights.flatten(1, 2)[:, None] @ (torch.stack(channels, dim=1) * mask[:, None])
    sums = torch.unflatten(sums, 2, weights.shape[1:3]).permute(1, 0, 2, 4, 3)
    return _Analogs(sums[0], *(sums[1:] / (sums[0] + 1e-4)).unbind())


def _build_lag_weights(target_days: Tensor) -> Tensor:
    """Select the latest days and the latest same weekdays: `[batch, target, lag, CONTEXT_DAYS]`."""
    device = target_days.device
    recent = torch.arange(_RECENT_LAG_DAYS, device=device).expand(*target_days.shape, -1)
    weeks = torch.arange(1, _WEEKLY_LAG_COUNT + 1, device=device)
    ages = torch.cat([recent, 7 * weeks - (target_days % 7)[..., None]], dim=-1)
    return torch.eq(torch.arange(CONTEXT_DAYS, device=device), CUTOFF_DAY_INDEX - ages[..., None])


def _gather_last_readings(
    fit: WindowFit, residuals: Tensor, residual: Tensor, target_days: Tensor
) -> _LastReadings:
    mask = fit.mask.flatten(1)
    position = torch.arange(CONTEXT_DAYS * HOURS_PER_DAY, device=mask.device)
    last_position = (position * (fit.load.mask.flatten(1) > 0)).amax(1, keepdim=True)
    index = torch.cat([(last_position - lag).clamp(min=0) for lag in _LAST_READING_LAGS], dim=1)
    last_residuals = (
        residuals.flatten(2).gather(2, index[:, None].expand(-1, REGRESSION_COUNT, -1)).mT
    )
    is_in_last_day = (position > last_position - HOURS_PER_DAY) * mask
    last_day_total = (residual.flatten(1) * is_in_last_day).sum(1, keepdim=True)
    last_day_mean = last_day_total / is_in_last_day.sum(1, keepdim=True).clamp(min=1)
    target_position = (target_days[..., None] + CUTOFF_DAY_INDEX) * HOURS_PER_DAY
    return _LastReadings(
        lead_hours=target_position + position[:HOURS_PER_DAY] - last_position[..., None],
        load=fit.load.values.flatten(1).gather(1, index),
        mask=mask.gather(1, index),
        residuals=last_residuals,
        corrections=torch.cat([last_residuals[..., 1:].mean(-1), last_day_mean], dim=1),
    )


def _encode_lead_time(lead_hours: Tensor) -> Tensor:
    is_future = (lead_hours > 0).to(lead_hours.dtype)
    decays = (torch.exp(-lead_hours / hours) * is_future for hours in _LEAD_TIME_CONSTANTS)
    return torch.stack([*decays, lead_hours.log1p() / 3, is_future], dim=-1)
