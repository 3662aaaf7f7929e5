"""The data that an estimator may train on, and the origins that it yields."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from pipeline.features.windows import WindowExtractor, Windows
from pipeline.timeseries.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    count_in_ranges,
    gather_values,
)
from pipeline.timeseries.origins import Origins
from pipeline.timeseries.panel import NEVER, Panel
from pipeline.timeseries.task import Task
from pipeline.timeseries.time_conversion import DAY

_VALIDATION_SPAN_DAYS = 380
_HISTORY_DAYS = 6  # within the shortest lookback of 7 days, also across a clock change
# The day's first issue is the day-ahead forecast of an intraday task, and gets this much more
# training. With an equal share, hourly issues make it 7% worse than a day-ahead model.
_FIRST_ISSUE_SHARE = 0.3
_DAILY_TASK = Task("daily", (pd.Timedelta(0),), pd.Timedelta(0), first_day=0, days=1)


@dataclass(frozen=True)
class TrainingData:
    """The load before `cutoff`. Steps in `validation_mask` are inputs, but never targets."""

    panel: Panel
    task: Task
    cutoff: int
    validation_mask: BoolArray | None = None  # [series, step]

    @cached_property
    def load(self) -> FloatArray:
        load = self.panel.get_usable_load(self.cutoff)
        load[self.panel.hierarchy.find_estimated_readings(self.panel.names, load.shape[1])] = np.nan
        return load

    @cached_property
    def target_mask(self) -> BoolArray:
        """`[series, step]`: the readings that may serve as training targets."""
        is_observed = ~np.isnan(self.load)
        if self.validation_mask is None:
            return is_observed
        return is_observed & ~self.validation_mask[:, : self.cutoff]

    @cached_property
    def day_count(self) -> int:
        """The number of steps with load in any series, in days."""
        return int((~np.isnan(self.load)).any(axis=0).sum() * (self.panel.step / DAY))

    @property
    def cutoff_time(self) -> int:
        """The cut-off in UTC seconds."""
        return int(self.panel.get_time(self.cutoff).timestamp())

    def build_daily_origins(self) -> Origins:
        """Return an origin for each series and day that has targets and a week of history."""
        panel = self.panel
        task = self.task
        days = _DAILY_TASK.build_origins(
            panel, panel.get_time(0).date(), panel.get_time(self.cutoff).date()
        )
        lead = 0 if task.is_intraday else task.count_lead_steps(panel.step)
        if not task.first_day and not task.is_next_step and not task.is_intraday:
            # A forecast for the rest of the day starts at its issue time, not at midnight.
            offset = task.days * panel.steps_per_day - task.count_delivery_steps(panel.step)
            days = days.shift(np.full(len(days), offset), panel)
        week = 7 * panel.steps_per_day
        cutoff = days.start - lead
        series_index = days.series_index
        is_observed = ~np.isnan(self.load)
        keep = count_in_ranges(self.target_mask, series_index, days.start, days.stop) > 0
        keep &= count_in_ranges(is_observed, series_index, cutoff - week, cutoff) > week // 2
        keep &= cutoff - week >= is_observed.argmax(axis=1)[series_index]
        issue_time = days.issue_time - lead * panel.step_seconds + int(task.delay.total_seconds())
        return replace(days, issue_time=issue_time, cutoff=cutoff)[keep]

    def sample_intraday_origins(self, days: Origins, rng: np.random.Generator) -> Origins:
        """Move each of `build_daily_origins` to a random issue time of an intraday task."""
        choices = self.task.get_cutoff_offsets(self.panel.step)
        offsets: IntArray = rng.choice(choices, len(days))
        offsets[rng.random(len(days)) < _FIRST_ISSUE_SHARE] = min(choices)
        stop = days.start + (self.task.first_day + self.task.days) * self.panel.steps_per_day
        return replace(days.shift(offsets, self.panel), stop=stop)

    def build_validation_origins(self) -> Origins:
        """Return the task's forecasts that deliver a step of `validation_mask`."""
        panel = self.panel
        first_step = max(self.cutoff - _VALIDATION_SPAN_DAYS * panel.steps_per_day, 0)
        origins = self.task.build_origins(
            panel, panel.get_time(first_step).date(), panel.get_time(self.cutoff).date()
        )
        if self.validation_mask is None:
            return origins[:0]
        counts = count_in_ranges(
            self.validation_mask, origins.series_index, origins.start, origins.stop
        )
        origins = origins[counts > 0]
        return origins[has_history(panel, origins)]

    def is_validation_step(self, origins: Origins) -> BoolArray:
        """Return whether each delivered step of `origins` is in `validation_mask`."""
        assert self.validation_mask is not None
        origin_index, steps = origins.expand_steps()
        series_index = origins.series_index[origin_index]
        return gather_values(self.validation_mask, series_index, steps[:, None], 0)[:, 0] > 0

    def gather_windows(self, extractor: WindowExtractor, origins: Origins) -> Windows:
        """Return training windows, which read no covariate from the cut-off on."""
        return extractor.gather_windows(origins, "training", covariate_stop=self.cutoff)

    def gather_targets(
        self, extractor: WindowExtractor, origins: Origins, validation: bool = False
    ) -> FloatArray:
        """Return `[batch, horizon]` load; NaN except at training (or `validation`) targets."""
        spec = extractor.spec
        steps = extractor.get_window_steps(origins, 0, spec.horizon)
        steps[:, spec.lead + spec.length :] = -1
        if spec.is_intraday:
            steps[steps >= origins.stop[:, None]] = -1
        is_target = gather_values(self.target_mask, origins.series_index, steps, 0) > 0
        load = gather_values(self.load, origins.series_index, steps)
        return np.where(is_target != validation, load, np.nan)


def has_history(panel: Panel, origins: Origins) -> BoolArray:
    """Return whether each origin has any usable load in the six days before its cut-off."""
    span = _HISTORY_DAYS * panel.steps_per_day
    is_valid = ~np.isnan(panel.load) & (panel.fault_cutoffs == NEVER)
    if panel.provisional_until is not None:
        is_valid &= panel.provisional_until == 0
    found = (
        count_in_ranges(is_valid, origins.series_index, origins.cutoff - span, origins.cutoff) > 0
    )
    # Whether a flagged reading is usable depends on the cut-off.
    for index in np.flatnonzero(~found):
        origin = origins[index : index + 1]
        steps = origin.cutoff[:, None] + np.arange(-span, 0)
        load = panel.gather_usable_load(origin.series_index, steps, origin.cutoff)
        found[index] = not np.isnan(load).all()
    return found
