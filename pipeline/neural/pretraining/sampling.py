"""Cuts batches of windows and their targets from a pool, on the pool's device."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from pipeline.neural.pretrained.features import select_days
from pipeline.neural.pretrained.interface import OBSERVED_WEATHER, WindowBatch
from pipeline.neural.pretrained.layout import (
    CONTEXT_DAYS,
    CUTOFF_DAY_INDEX,
    HISTORY_DAYS,
    HOURS_PER_DAY,
    MAX_TARGET_DAY,
    REFERENCE_ANCHOR_INDEX,
    REFERENCE_BLOCK_DAYS,
)
from pipeline.neural.pretraining.series_pool import POOL_DAYS, Corpus, SeriesPool

MIN_HISTORY_DAYS = 6


class Example(NamedTuple):
    """Windows whose load continues after the cut-off, up to the last possible target."""

    window: WindowBatch
    cutoff_hour: Tensor  # [batch]: the first unknown hour of the cut-off day

    def split(self) -> tuple[WindowBatch, Tensor]:
        """Return the network's input, and the target days' load as `[batch, target, hour]`."""
        load = self.window.load
        target = select_days(load, self.window.target_days + CUTOFF_DAY_INDEX)
        context = torch.where(self.get_lead_hours() > 0, torch.nan, load)[:, :CONTEXT_DAYS]
        return self.window._replace(load=context), target

    def drop_covariates(self) -> Self:
        return self._replace(window=self.window._replace(covariates=self.window.covariates[:, :0]))

    def get_lead_hours(self) -> Tensor:
        """Return `[batch, day, hour]`: 1 for the first unknown hour, and 0 for the last known."""
        load = self.window.load
        position = torch.arange(load[0].numel(), device=load.device).view(load.shape[1:])
        return position + 1 - (CUTOFF_DAY_INDEX * HOURS_PER_DAY + self.cutoff_hour)[:, None, None]


class WindowSampler:
    """Draws every series of the pool equally often, and then any of its usable days."""

    def __init__(self, corpus: Corpus, pool: SeriesPool) -> None:
        self._corpus = corpus
        self._pool = pool
        is_usable = pool.load.isfinite().sum(2) >= HOURS_PER_DAY // 2
        is_usable &= pool.load.nan_to_num().diff(dim=2).abs().amax(2) > 0
        has_history = is_usable.roll(1, 1) & is_usable.roll(MIN_HISTORY_DAYS, 1)
        is_usable &= has_history
        is_usable[:, :MIN_HISTORY_DAYS] = False
        weights = is_usable / is_usable.sum(1, keepdim=True).clamp(min=1).double()
        self._cumulative_weights = weights.flatten().cumsum(0)

    def sample_day_ahead(self, batch_size: int) -> Example:
        """Draw windows that are cut off at midnight and forecast that day."""
        zeros = torch.zeros(batch_size, dtype=torch.long, device=self._pool.load.device)
        return Example(self._gather_windows(zeros[:, None], zeros), zeros)

    def sample_any_task(self, batch_size: int) -> Example:
        """Draw windows with random cut-off hours and two target days each."""
        device = self._pool.load.device

        def draw_integers(low: int, high: int) -> Tensor:
            return torch.randint(low, high + 1, (batch_size,), device=device)

        task, second_task, clock = torch.rand(3, batch_size, device=device)
        cutoff_hour = torch.where(task < 0.45, 0, draw_integers(0, HOURS_PER_DAY - 1))
        first = torch.where(task < 0.97, (task > 0.85).long(), draw_integers(2, MAX_TARGET_DAY - 1))
        gap = torch.where(second_task < 0.55, 1, draw_integers(1, 6))
        gap = torch.where(second_task < 0.87, gap, draw_integers(1, MAX_TARGET_DAY))
        target_days = torch.stack([first, (first + gap).clamp(max=MAX_TARGET_DAY)], dim=1)
        # Daily routines differ by country, and a file's clock may be UTC.
        clock_shift = torch.where(clock < 0.3, draw_integers(-2, 2), 0)
        clock_shift = torch.where(clock < 0.02, draw_integers(-9, 9), clock_shift)
        return Example(self._gather_windows(target_days, clock_shift), cutoff_hour)

    def _gather_windows(self, target_days: Tensor, clock_shift: Tensor) -> WindowBatch:
        pool = self._pool
        corpus = self._corpus
        device = pool.load.device
        draw = torch.rand(len(target_days), device=device, dtype=torch.double)
        flat_index = torch.searchsorted(
            self._cumulative_weights, draw * self._cumulative_weights[-1]
        )
        series = (flat_index // POOL_DAYS)[:, None]
        cutoff_day = (flat_index % POOL_DAYS)[:, None]
        calendar = pool.calendar[series]
        last_calendar_day = corpus.holiday_keys.shape[1] - 1
        first_target = cutoff_day + target_days[:, :1]
        first_target_day = (pool.first_day[series] + first_target).clamp(max=last_calendar_day)
        anchors = first_target - corpus.reference_lags[calendar, first_target_day][:, 0]
        block = torch.arange(REFERENCE_BLOCK_DAYS, device=device) - REFERENCE_ANCHOR_INDEX
        recent = cutoff_day + torch.arange(-HISTORY_DAYS, MAX_TARGET_DAY + 1, device=device)
        day = torch.cat([(anchors[..., None] + block).flatten(1), recent], dim=1)

        hour = day[..., None] * HOURS_PER_DAY + torch.arange(HOURS_PER_DAY, device=device)
        hour = hour + clock_shift[:, None, None]
        is_inside = (hour >= 0) & (hour < POOL_DAYS * HOURS_PER_DAY)
        index = (series[..., None], hour * is_inside)
        load = torch.where(is_inside, pool.load.flatten(1)[index].float(), torch.nan)
        weather = pool.weather.flatten(1, 2)[index].float()
        weather = torch.where(is_inside[..., None], weather, torch.nan).permute(0, 3, 1, 2)
        calendar_day = (pool.first_day[series] + day).clamp(0, last_calendar_day)
        return WindowBatch(
            load,
            weather[:, 0],
            weather[:, 1:],
            corpus.day_features[calendar, calendar_day].float(),
            corpus.holiday_keys[calendar, calendar_day],
            target_days,
            torch.full_like(clock_shift, OBSERVED_WEATHER),
        )
