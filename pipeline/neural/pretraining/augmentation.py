"""Degrades training windows as real input is degraded, so that the network is robust by itself."""

import torch
from torch import Tensor

from pipeline.neural.pretrained.interface import (
    FORECAST_WEATHER,
    PERSISTED_WEATHER,
    WindowBatch,
)
from pipeline.neural.pretrained.layout import (
    CONTEXT_DAYS,
    CUTOFF_DAY_INDEX,
    HISTORY_DAYS,
    HOURS_PER_DAY,
    REFERENCE_BLOCK_DAYS,
    REFERENCE_DAYS,
)
from pipeline.neural.pretraining.random_fields import RandomFields
from pipeline.neural.pretraining.sampling import MIN_HISTORY_DAYS, Example

# Shares of the windows.
_SHORT_HISTORY = 0.3
_NO_TEMPERATURE = 0.12
_COARSE_STEP = 0.03
_FORECAST_WEATHER = 0.25
_PERSISTED_WEATHER = 0.03
_LONG_GAP = 0.1
_SCATTERED_GAPS = 0.08
_CORRUPTED_LAST_READINGS = 0.05
_SCATTERED_OUTLIERS = 0.04

_COARSE_STEP_HOURS = (2, 3, 4, 6, 12, 24, 24, 24)


def augment_example(example: Example) -> tuple[WindowBatch, Tensor]:
    """Return the degraded input, and the clean target as `[batch, target, hour]`."""
    load = example.window.load
    random = RandomFields(load.shape[0], load.shape[1], load.device)
    example = _degrade_weather(random, example)
    example = _coarsen_step(random, example)
    window, target = example.split()
    lead_hours = example.get_lead_hours()[:, :CONTEXT_DAYS]
    window = window._replace(load=_corrupt_load(random, window.load, lead_hours))
    return _shorten_history(random, window), target


def _degrade_weather(random: RandomFields, example: Example) -> Example:
    """Shift the climate, drop variables, and add forecast error that grows with the lead time."""
    window = example.window
    lead_days = example.get_lead_hours() / HOURS_PER_DAY
    draw = random.draw_uniform(0, 1)
    is_persisted = draw < _PERSISTED_WEATHER
    is_forecast = ~is_persisted & (draw < _PERSISTED_WEATHER + _FORECAST_WEATHER)
    # Users also put forecasts in the column of observations.
    strength = torch.where(is_forecast, 1.0, 0.6 * random.draw_bernoulli(0.1))
    deviation = strength * random.draw_uniform(0.3, 1.5) * (0.9 + 0.2 * lead_days) * (lead_days > 0)
    error = 0.9 * random.draw_hourly_noise(6, 40) + 0.4 * random.draw_daily_profile(2, 6)
    temperature = (window.temperature - 15) * (1 + 0.1 * random.draw_normal()) + 15
    temperature = temperature + 2 * random.draw_normal() + deviation * error
    covariate_error = 0.15 * deviation * random.draw_hourly_noise(3, 20)
    covariates = window.covariates * covariate_error.exp()[:, None]

    weather = torch.cat([temperature[:, None], covariates], dim=1)
    is_known = (lead_days <= 0)[:, None]
    last_day = torch.where(
        is_known[:, :, CUTOFF_DAY_INDEX],
        weather[:, :, CUTOFF_DAY_INDEX],
        weather[:, :, CUTOFF_DAY_INDEX - 1],
    )
    weather = torch.where(is_persisted[:, None] & ~is_known, last_day[:, :, None], weather)
    has_temperature = random.draw_bernoulli(1 - _NO_TEMPERATURE)
    has_covariate = random.draw_bernoulli(random.draw_uniform(0.3, 1.3), covariates.shape[1])
    is_kept = torch.cat([has_temperature, has_covariate], dim=1)[..., None] > 0
    # Inference imputes the future weather, so a variable is either complete there or absent.
    is_kept &= weather[:, :, CUTOFF_DAY_INDEX - 1 :].isfinite().float().mean((2, 3), True) > 0.9
    weather = torch.where(is_kept, weather, torch.nan)
    quality = (FORECAST_WEATHER * is_forecast + PERSISTED_WEATHER * is_persisted).flatten()
    window = window._replace(
        temperature=weather[:, 0], covariates=weather[:, 1:], weather_quality=quality
    )
    return example._replace(window=window)


def _coarsen_step(random: RandomFields, example: Example) -> Example:
    """Replace the hours of some windows with the means of steps of up to a day."""
    window = example.window
    choice = random.draw_uniform(0, len(_COARSE_STEP_HOURS))
    step_hours = torch.ones_like(choice, dtype=torch.long)
    is_coarse = random.draw_bernoulli(_COARSE_STEP) > 0
    for index, hours in enumerate(_COARSE_STEP_HOURS):
        step_hours = torch.where(is_coarse & (choice >= index), hours, step_hours)
    step_index = random.hours.long() // step_hours
    is_same_step = (step_index == step_index.mT).float()
    values = torch.cat([window.load[:, None], window.temperature[:, None], window.covariates], 1)
    rows = values.flatten(1, 2)
    means = (rows.nan_to_num() @ is_same_step) / (rows.isfinite().float() @ is_same_step)
    values = torch.where(is_coarse, means, rows).view_as(values)
    window = window._replace(load=values[:, 0], temperature=values[:, 1], covariates=values[:, 2:])
    return Example(window, example.cutoff_hour - example.cutoff_hour % step_hours.flatten())


def _corrupt_load(random: RandomFields, load: Tensor, lead_hours: Tensor) -> Tensor:
    """Add gaps, outliers and wrong last readings."""
    shape = (CONTEXT_DAYS, HOURS_PER_DAY)
    factor = torch.where(
        random.draw_bernoulli(0.7) > 0,
        random.draw_uniform(-0.2, 0.85).clamp(min=0),
        random.draw_log_uniform(1.2, 5),
    )
    is_last = -lead_hours < random.draw_log_uniform(0.4, 4)
    is_corrupted = is_last * random.draw_bernoulli(_CORRUPTED_LAST_READINGS)
    is_outlier = random.draw_bernoulli(0.004 * random.draw_bernoulli(_SCATTERED_OUTLIERS), *shape)
    load = torch.where(is_corrupted + is_outlier > 0, load * factor, load)

    gap_end = random.draw_log_uniform(2, 1000)
    is_in_gap = (-lead_hours >= gap_end) & (-lead_hours < gap_end + random.draw_log_uniform(1, 300))
    gap_probability = random.draw_bernoulli(_SCATTERED_GAPS) * random.draw_log_uniform(0.003, 0.3)
    is_missing = is_in_gap * random.draw_bernoulli(_LONG_GAP)
    is_missing = is_missing + random.draw_bernoulli(gap_probability, *shape)
    return torch.where(is_missing > 0, torch.nan, load)


def _shorten_history(random: RandomFields, window: WindowBatch) -> WindowBatch:
    """Remove the oldest days of some windows, and one or both reference blocks of others."""
    draw = random.draw_uniform(0, 1)
    history_days = random.draw_log_uniform(MIN_HISTORY_DAYS, HISTORY_DAYS).floor()
    first_day = torch.where(draw < _SHORT_HISTORY + 0.1, REFERENCE_BLOCK_DAYS, 0)
    first_day = torch.where(draw < _SHORT_HISTORY + 0.05, REFERENCE_DAYS, first_day)
    first_day = torch.where(draw < _SHORT_HISTORY, CUTOFF_DAY_INDEX - history_days, first_day)
    return truncate_history(window, first_day)


def truncate_history(window: WindowBatch, first_day: Tensor) -> WindowBatch:
    """Make everything before index `first_day` of the day axis, `[batch, 1, 1]`, unknown."""
    day = torch.arange(window.temperature.shape[1], device=first_day.device)[:, None]
    is_removed = day < first_day
    return window._replace(
        load=torch.where(is_removed[:, :CONTEXT_DAYS], torch.nan, window.load),
        temperature=torch.where(is_removed, torch.nan, window.temperature),
        covariates=torch.where(is_removed[:, None], torch.nan, window.covariates),
    )
