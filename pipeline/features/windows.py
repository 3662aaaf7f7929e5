"""What a forecaster may see at an origin, gathered by index a batch at a time.

Windows are indexed by slots on the local clock, where every day has the same slots, so "the same
hour last week" holds across a clock change. The skipped hour of a short day is a gap. Both
occurrences of a long day's repeated hour share one slot, which holds the first.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.features.covariate_reader import CovariateReader, WeatherSource
from pipeline.features.imputation import impute_missing_values
from pipeline.features.slot_tables import NO_STEP, build_slot_tables
from pipeline.features.window_spec import WindowSpec
from pipeline.timeseries.arrays import BoolArray, FloatArray, IntArray, gather_values
from pipeline.timeseries.calendars import Calendar, build_calendar
from pipeline.timeseries.origins import Origins
from pipeline.timeseries.panel import NEVER, Panel


@dataclass(frozen=True)
class Windows:
    """A batch of windows, without gaps and without anything unknown at their issue times."""

    series_index: IntArray  # [batch]
    slot: IntArray  # [batch]: the horizon's first slot, counted from the extractor's `first_day`
    load: FloatArray  # [batch, lookback]
    # [batch, covariate, lookback + horizon]; NaN only if a window has no value at all
    known_covariates: FloatArray
    past_covariates: FloatArray  # [batch, covariate, lookback]; likewise
    center: FloatArray  # [batch]: the mean load of the last week
    level: FloatArray  # [batch]: the mean absolute load
    spread: FloatArray  # [batch]: the standard deviation of the load


class WindowExtractor:
    """Gathers windows from a panel, on each series' local clock."""

    def __init__(
        self,
        panel: Panel,
        spec: WindowSpec,
        known_names: Sequence[str] = (),
        past_names: Sequence[str] = (),
    ) -> None:
        self.panel = panel
        self.spec = spec
        self.known_names = known_names
        self.past_names = past_names
        self.covariates = CovariateReader(panel)
        self._margin = spec.lookback + 2 * spec.horizon + 4 * spec.steps_per_day
        self.first_day, self._slot_by_step, self._step_by_slot = build_slot_tables(
            panel.start, panel.step, len(panel), self._margin, tuple(panel.zones)
        )
        self.day_count = self._step_by_slot.shape[1] // spec.steps_per_day
        self._zone_index = panel.zone_index
        keys = [(series.country, series.special_days) for series in panel.series]
        index_by_key = {key: index for index, key in enumerate(dict.fromkeys(keys))}
        self._calendar_keys = list(index_by_key)
        self.calendar_index = np.array([index_by_key[key] for key in keys])  # [series]

    @cached_property
    def calendars(self) -> list[Calendar]:
        """The distinct calendars, from `first_day` on."""
        return [build_calendar(*key, self.first_day, self.day_count) for key in self._calendar_keys]

    def get_slots(self, series_index: IntArray, steps: IntArray) -> IntArray:
        """Return the local slot of each grid step."""
        return np.asarray(self._slot_by_step[self._zone_index[series_index], steps + self._margin])

    def get_steps(self, series_index: IntArray, slots: IntArray) -> IntArray:
        """Return the grid step of `[batch, n]` slots; far below 0 for a slot that has none."""
        steps = gather_values(self._step_by_slot, self._zone_index[series_index], slots, NO_STEP)
        return steps.astype(np.int64)

    def get_day_steps(self, series_index: IntArray, days: IntArray) -> IntArray:
        """Return `get_steps` for all slots of `[batch, day]` local days: `[batch, day, slot]`."""
        table = self._step_by_slot.reshape(-1, self.day_count, self.spec.steps_per_day)
        clipped = days.clip(0, self.day_count - 1)
        steps = table[self._zone_index[series_index, None], clipped]
        steps[days != clipped] = NO_STEP
        return np.asarray(steps)

    def get_first_slots(self, origins: Origins) -> IntArray:
        """Return the first slot of each origin's horizon."""
        if self.spec.is_intraday:
            return self.get_slots(origins.series_index, origins.cutoff)
        return self.get_slots(origins.series_index, origins.start) - self.spec.lead

    def get_window_steps(self, origins: Origins, start: int, stop: int) -> IntArray:
        """Return the grid steps of slots `start` to `stop` from each horizon's first slot."""
        view = np.lib.stride_tricks.sliding_window_view(self._step_by_slot, stop - start, axis=1)
        zone_index = self._zone_index[origins.series_index]
        return np.asarray(view[zone_index, self.get_first_slots(origins) + start])

    def locate_delivered_steps(self, origins: Origins) -> tuple[IntArray, IntArray]:
        """Return the origin index and the horizon index of every delivered step."""
        origin_index, steps = origins.expand_steps()
        slots = self.get_slots(origins.series_index[origin_index], steps)
        horizon_index = slots - self.get_first_slots(origins)[origin_index]
        return origin_index, horizon_index.clip(0, self.spec.horizon - 1)

    def starts_on_holiday(self, origins: Origins) -> BoolArray:
        """Return whether each origin's first delivered day is a public holiday."""
        day = self.get_slots(origins.series_index, origins.start) // self.spec.steps_per_day
        is_holiday = np.array([calendar.is_holiday for calendar in self.calendars])
        return np.asarray(is_holiday[self.calendar_index[origins.series_index], day])

    def gather_windows(
        self,
        origins: Origins,
        weather_source: WeatherSource = "issued",
        days_back: int = 0,
        covariate_stop: int = NEVER,
    ) -> Windows:
        """Return the origins' windows, with gaps imputed from within each window.

        `days_back` gives the windows of an earlier day, from what is known at these origins. No
        known covariate is read from grid step `covariate_stop` on.
        """
        spec = self.spec
        offset = days_back * spec.steps_per_day
        steps = self.get_window_steps(origins, -spec.lookback - offset, spec.horizon - offset)
        history = steps[:, : spec.lookback]
        load = self.panel.gather_usable_load(origins.series_index, history, origins.cutoff)
        load = impute_missing_values(load, spec.steps_per_day, period_days=7)

        is_readable = steps < covariate_stop
        if spec.is_intraday:  # the window outlasts the delivery, where the daily job has no weather
            is_readable &= steps < origins.stop[:, None]
        known = np.empty((len(origins), len(self.known_names), steps.shape[1]))
        for index, name in enumerate(self.known_names):
            values = self.covariates.gather_known(name, origins, steps, weather_source)
            values = np.where(is_readable, values, np.nan)
            known[:, index] = impute_missing_values(values, spec.steps_per_day, period_days=1)
        past = np.empty((len(origins), len(self.past_names), spec.lookback))
        for index, name in enumerate(self.past_names):
            values = self.covariates.gather_past(name, origins, history)
            past[:, index] = impute_missing_values(values, spec.steps_per_day, period_days=1)

        return Windows(
            series_index=origins.series_index,
            slot=self.get_first_slots(origins) - offset,
            load=load,
            known_covariates=known,
            past_covariates=past,
            center=load[:, -7 * spec.steps_per_day :].mean(axis=1),
            level=np.abs(load).mean(axis=1),
            spread=load.std(axis=1),
        )


def aggregate_hourly(values: FloatArray, steps_per_hour: int) -> FloatArray:
    """Return the mean of each `steps_per_hour` steps along the last axis."""
    if steps_per_hour == 1:
        return values
    hours = values.reshape(*values.shape[:-1], values.shape[-1] // steps_per_hour, steps_per_hour)
    return np.asarray(np.einsum("...i->...", hours) / steps_per_hour)
