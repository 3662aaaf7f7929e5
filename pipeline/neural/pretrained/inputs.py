"""Builds the pretrained network's hourly windows from a panel, as known at each origin."""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from pipeline.features.covariate_reader import WeatherSource
from pipeline.features.imputation import impute_missing_values
from pipeline.forecaster import ModelContext
from pipeline.neural.pretrained.interface import (
    FORECAST_WEATHER,
    OBSERVED_WEATHER,
    PERSISTED_WEATHER,
    WindowBatch,
)
from pipeline.neural.pretrained.layout import (
    CONTEXT_DAYS,
    CUTOFF_DAY_INDEX,
    HISTORY_DAYS,
    HOURS_PER_DAY,
    MAX_REFERENCE_AGE_DAYS,
    MIN_REFERENCE_AGE_DAYS,
    REFERENCE_ANCHOR_INDEX,
    REFERENCE_BLOCK_DAYS,
    REFERENCE_DAYS,
    CalendarTable,
    build_calendar_table,
)
from pipeline.neural.pretrained.resampling import HourlyResampler
from pipeline.timeseries.arrays import BoolArray, FloatArray, IntArray
from pipeline.timeseries.calendars import SpecialDays, build_calendar
from pipeline.timeseries.holiday_names import encode_holidays, get_holiday_key
from pipeline.timeseries.origins import Origins
from pipeline.timeseries.panel import NEVER, TEMPERATURE, Panel

# Weather is imputed from this day of the window on. Older days without it are left out of the fit.
_FIRST_IMPUTED_DAY = CUTOFF_DAY_INDEX - 7


class OriginDays(NamedTuple):
    """Local days of each origin, on the extractor's day axis."""

    cutoff_day: IntArray  # [origin]
    cutoff_slot: IntArray  # [origin]: the first unknown step of that day
    first_target: IntArray  # [origin]: the first delivered day, counted from `cutoff_day`
    last_target: IntArray

    def list_target_days(self) -> IntArray:
        """Return `[origin, target]` for origins that all have the same target offsets."""
        return self.cutoff_day[:, None] + np.arange(self.first_target[0], self.last_target[0] + 1)


class WindowBuilder:
    """Gathers `WindowBatch`es under the extractor's rules for faults and weather vintages."""

    def __init__(self, context: ModelContext, panel: Panel) -> None:
        self.panel = panel
        self.extractor = context.create_extractor(panel, HISTORY_DAYS)
        self.resampler = HourlyResampler(panel.steps_per_day)
        first_day = self.extractor.first_day - MAX_REFERENCE_AGE_DAYS
        day_count = self.extractor.day_count + MAX_REFERENCE_AGE_DAYS
        keys = dict.fromkeys((series.country, series.special_days) for series in panel.series)
        self._calendars = [build_calendar(*key, first_day, day_count) for key in keys]
        tables = [_build_table(*key, first_day, day_count) for key in keys]
        self._table = CalendarTable(*map(np.stack, zip(*tables, strict=True)))
        self._first_load_steps = np.isnan(panel.load).argmin(axis=1)
        self._holiday_codes: dict[tuple[str, ...], IntArray] = {}

    def locate_days(self, origins: Origins) -> OriginDays:
        """Return the cut-off's and the delivery's local days."""
        steps_per_day = self.panel.steps_per_day
        cutoff, first, last = (
            self.extractor.get_slots(origins.series_index, steps)
            for steps in (origins.cutoff, origins.start, origins.stop - 1)
        )
        cutoff_day, cutoff_slot = np.divmod(cutoff, steps_per_day)
        # A clock that goes back at midnight may put a later step on an earlier day.
        first_target = (first // steps_per_day - cutoff_day).clip(min=0)
        last_target = np.maximum(last // steps_per_day - cutoff_day, first_target)
        return OriginDays(cutoff_day, cutoff_slot, first_target, last_target)

    def split_batches(self, origins: Origins, batch_size: int) -> Iterator[IntArray]:
        """Yield indices of at most `batch_size` origins whose windows have the same shape."""
        days = self.locate_days(origins)
        group = days.first_target * (days.last_target.max(initial=0) + 1) + days.last_target
        group = 2 * group + self._may_have_reference_load(origins)
        for value in np.unique(group):
            indices = np.flatnonzero(group == value)
            yield from np.split(indices, range(batch_size, len(indices), batch_size))

    def get_steps(self, origins: Origins, days: IntArray) -> IntArray:
        """Return the grid steps of `[batch, day]` local days, as `[batch, day * step]`."""
        return self.extractor.get_day_steps(origins.series_index, days).reshape(len(days), -1)

    def get_day_features(self, origins: Origins, days: IntArray) -> FloatArray:
        return self._table.features[self._index_calendar(origins, days)]

    def get_holiday_codes(
        self, vocabulary: tuple[str, ...], origins: Origins, days: IntArray
    ) -> IntArray:
        """Return each day's index in `vocabulary`, counted from 1, or 0 if it has none."""
        if vocabulary not in self._holiday_codes:
            codes = [encode_holidays(vocabulary, calendar) for calendar in self._calendars]
            self._holiday_codes[vocabulary] = np.stack(codes)
        return self._holiday_codes[vocabulary][self._index_calendar(origins, days)]

    def gather_load(self, origins: Origins, days: IntArray) -> FloatArray:
        """Return the load that is usable at each cut-off, as `[batch, day, step]`."""
        steps = self.get_steps(origins, days)
        load = self.panel.gather_usable_load(origins.series_index, steps, origins.cutoff)
        return load.reshape(*days.shape, -1)

    def build_batch(
        self, origins: Origins, weather_source: WeatherSource, covariate_stop: int = NEVER
    ) -> tuple[WindowBatch[np.ndarray], FloatArray]:
        """Return one batch of `split_batches`, and its unit of load as `[batch, 1, 1]`.

        No covariate is read from grid step `covariate_stop` on, or after an origin's delivery.
        """
        located = self.locate_days(origins)
        target_days = located.list_target_days()
        first_target = target_days[:, :1]
        lags = self._table.reference_lags[self._index_calendar(origins, first_target)][:, 0]
        block = np.arange(REFERENCE_BLOCK_DAYS) - REFERENCE_ANCHOR_INDEX
        reference = ((first_target - lags)[..., None] + block).reshape(len(origins), -1)
        recent = located.cutoff_day[:, None] + np.arange(-HISTORY_DAYS, located.last_target[0] + 1)
        days = np.hstack([reference, recent])

        first_day = 0 if self._may_have_reference_load(origins).any() else REFERENCE_DAYS
        load = self.gather_load(origins, days[:, first_day:CONTEXT_DAYS])
        load = self.resampler.convert_to_hours(load)
        complete_hours = located.cutoff_slot * HOURS_PER_DAY // self.panel.steps_per_day
        load[:, -1][np.arange(HOURS_PER_DAY) >= complete_hours[:, None]] = np.nan
        count = (~np.isnan(load)).sum(axis=(1, 2), keepdims=True)
        unit = np.nansum(np.abs(load), axis=(1, 2), keepdims=True) / count.clip(min=1)
        weather, quality = self._gather_weather(origins, days, weather_source, covariate_stop)
        calendar_index = self._index_calendar(origins, days)
        window = WindowBatch[np.ndarray](
            load=(load / np.where(unit > 0, unit, 1)).astype(np.float32),
            temperature=weather[:, 0].astype(np.float32),
            covariates=weather[:, 1:].astype(np.float32),
            day_features=self._table.features[calendar_index],
            holiday_keys=self._table.holiday_keys[calendar_index],
            target_days=target_days - located.cutoff_day[:, None],
            weather_quality=quality,
        )
        return window, unit

    def _may_have_reference_load(self, origins: Origins) -> BoolArray:
        """Return whether each origin's load begins early enough to reach a reference block."""
        history_steps = origins.start - self._first_load_steps[origins.series_index]
        return history_steps >= MIN_REFERENCE_AGE_DAYS * self.panel.steps_per_day

    def _index_calendar(self, origins: Origins, days: IntArray) -> tuple[IntArray, IntArray]:
        calendar_index = self.extractor.calendar_index[origins.series_index]
        return calendar_index[:, None], days + MAX_REFERENCE_AGE_DAYS

    def _gather_weather(
        self, origins: Origins, days: IntArray, source: WeatherSource, covariate_stop: int
    ) -> tuple[FloatArray, IntArray]:
        """Return `[batch, covariate, day, hour]` with the temperature first, and its quality."""
        known_names = self.extractor.known_names
        names = [TEMPERATURE, *(name for name in known_names if name != TEMPERATURE)]
        steps = self.get_steps(origins, days)
        is_unreadable = steps >= np.minimum(origins.stop, covariate_stop)[:, None]
        weather = np.full((len(origins), len(names), days.shape[1], HOURS_PER_DAY), np.nan)
        quality = np.full(len(origins), OBSERVED_WEATHER)
        for index, name in enumerate(names):
            if name not in known_names:
                continue
            values = self.extractor.covariates.gather_known(name, origins, steps, source)
            values[is_unreadable] = np.nan
            if name == TEMPERATURE:
                is_future = ~is_unreadable & (steps >= origins.cutoff[:, None])
                missing_count = np.count_nonzero(is_future & np.isnan(values), axis=1)
                if name in self.panel.vintages or source == "simulated":
                    quality[:] = FORECAST_WEATHER
                quality[2 * missing_count > np.count_nonzero(is_future, axis=1)] = PERSISTED_WEATHER
            hourly = self.resampler.convert_to_hours(values.reshape(*days.shape, -1))
            recent = hourly[:, _FIRST_IMPUTED_DAY:].reshape(len(origins), -1).copy()
            recent = impute_missing_values(recent, HOURS_PER_DAY, period_days=1)
            hourly[:, _FIRST_IMPUTED_DAY:] = recent.reshape(len(origins), -1, HOURS_PER_DAY)
            # A covariate that has been missing for a week cannot inform the forecast.
            hourly[np.isnan(recent).all(axis=1)] = np.nan
            weather[:, index] = hourly
        return weather, quality


@lru_cache(maxsize=64)
def _build_table(
    country: str | None, special_days: SpecialDays, first_day: int, day_count: int
) -> CalendarTable:
    calendar = build_calendar(country, special_days, first_day, day_count)
    keys = np.frompyfunc(cache(get_holiday_key), 1, 1)(calendar.name)
    return build_calendar_table(first_day, keys, calendar.is_holiday, calendar.is_day_off)
