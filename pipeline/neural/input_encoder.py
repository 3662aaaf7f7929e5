"""Encodes windows as the scaled arrays that a network reads."""

import numpy as np

from pipeline.features.calendar_features import DAY_OFF_INDEX, build_calendar_features
from pipeline.features.statistics import ValueStatistics
from pipeline.features.window_spec import LATEST_AND_WEEKLY_LAGS, WindowSpec
from pipeline.features.windows import Windows, aggregate_hourly
from pipeline.forecaster import ModelContext
from pipeline.neural.covariate_effects import CovariateEffects
from pipeline.neural.inputs import CLOCK_FEATURES, HOLIDAY_CODE_COUNT, Inputs, Shape
from pipeline.neural.scaling import LoadScaler, Scaling
from pipeline.timeseries.arrays import FloatArray, IntArray
from pipeline.timeseries.holiday_names import encode_holidays
from pipeline.timeseries.origins import Origins
from pipeline.timeseries.panel import TEMPERATURE, Panel
from pipeline.weather.daylight import compute_daylight

# Named `[batch, position, feature]` arrays. Saved weights depend on their order.
FeatureGroups = dict[str, FloatArray]
_LEAD_DECAY_PER_DAY = 6
# Weather other than temperature has a small effect, which a network overfits from full inputs.
_SECONDARY_SCALE = 0.5
_WEEK_HOURS = 168


class InputEncoder:
    """Encodes the windows of one panel."""

    def __init__(self, context: ModelContext, panel: Panel) -> None:
        self.statistics = statistics = context.statistics
        self.extractor = context.create_extractor(panel, context.settings.model.lookback_days)
        self.scaler = LoadScaler(statistics, panel.names, context.settings.model.scaling)
        self._spec = spec = self.extractor.spec
        self._calendar = build_calendar_features(self.extractor, statistics.day_count)
        self._holiday_codes = self._build_holiday_codes()
        codes = {name: code for code, name in enumerate(statistics.load, 1)}
        self._series_codes = np.array([codes.get(name, 0) for name in panel.names])
        attributes = [statistics.encode_attributes(series) for series in panel.series]
        self._attributes = np.array(attributes, np.float32)

        lag_offsets = spec.compute_lag_offsets()  # [horizon step, lag]
        hourly_offsets = lag_offsets[:: spec.steps_per_hour]
        self._lag_steps = spec.lookback + np.arange(spec.horizon)[:, None] - lag_offsets
        self._lag_hours = self._lag_steps[:: spec.steps_per_hour] // spec.steps_per_hour
        self._lag_days = hourly_offsets // spec.steps_per_day
        # The last reading's time of day on each lag's day, a week later if outside the window.
        shift_steps = spec.lookback - 1 - hourly_offsets
        self._shift_steps = np.maximum(shift_steps % (7 * spec.steps_per_day), shift_steps)

        self._smoothing_weights = spec.compute_smoothing_weights()
        has_effects = statistics.is_short_history and statistics.known_covariates
        self._effects = CovariateEffects(spec) if has_effects else None
        self._clock = _build_clock_features(spec)
        self._lead = _build_lead_features(spec)
        secondary_names = context.weather.variables.keys() - {TEMPERATURE}
        names = statistics.known_covariates
        self._is_secondary = np.array([name in secondary_names for name in names], bool)
        self._coordinates = (
            None if statistics.is_short_history else _list_coordinates(context, panel)
        )

    def encode_windows(self, windows: Windows) -> tuple[Inputs[np.ndarray], Scaling]:
        """Return the network's inputs, and the scaling that maps its outputs back to load."""
        spec = self._spec
        scaling = self.scaler.compute_scaling(windows)
        load = scaling.scale_load(windows.load)
        hourly_load = aggregate_hourly(load, spec.steps_per_hour)
        past_hours = hourly_load.shape[1]
        known = self._standardize_covariates(
            windows.known_covariates, self.statistics.known_covariates
        )
        # The next season's level is outside the range of a short history.
        if self.statistics.is_short_history:
            known -= known[..., :past_hours].mean(axis=-1, keepdims=True)

        calendar_index = self.extractor.calendar_index[windows.series_index][:, None]
        slots = windows.slot[:, None] + np.arange(0, spec.horizon, spec.steps_per_hour)
        days = slots // spec.steps_per_day
        lags = load[:, self._lag_steps]
        shifts = load[:, -1, None, None] - load[:, self._shift_steps]
        lag_days = days[..., None] - self._lag_days
        history = self._build_history_features(windows, hourly_load, known)
        horizon: FeatureGroups = {
            "load lags": hourly_load[:, self._lag_hours],
            "load shifts": shifts[..., LATEST_AND_WEEKLY_LAGS],
            "lag day off": self._calendar[calendar_index[..., None], lag_days, DAY_OFF_INDEX],
            "calendar": self._calendar[calendar_index, days],
            "clock": self._clock[slots % spec.steps_per_day],
            "lead": np.broadcast_to(self._lead, (len(load), *self._lead.shape)),
            **self._build_covariate_features(known, past_hours),
        }
        if self._coordinates is not None:
            horizon["daylight"] = self._build_daylight(self._coordinates, windows, slots)
        if self._effects is not None:
            # Each lag is adjusted to the covariates of the hour that it forecasts.
            effect = self._estimate_effect(self._effects, windows, hourly_load, known)
            adjustments = effect[:, past_hours:, None] - effect[:, self._lag_hours]
            lags += adjustments.repeat(spec.steps_per_hour, axis=1)
            shift_hours = self._shift_steps // spec.steps_per_hour
            shifts -= effect[:, past_hours - 1, None, None] - effect[:, shift_hours]
            horizon["lag adjustments"] = adjustments
            horizon["adjusted load shifts"] = shifts[..., LATEST_AND_WEEKLY_LAGS]
        is_day_off = horizon["calendar"][..., DAY_OFF_INDEX, None]
        arrays = {
            "load": load,
            "history": np.concatenate([*history.values()], axis=-1),
            "horizon": np.concatenate([*horizon.values()], axis=-1),
            "clock": horizon["clock"],
            "lags": lags,
            "shifts": shifts,
            "likeness": (horizon["lag day off"] == is_day_off).astype(np.float32),
            "holidays": self._holiday_codes[calendar_index, days],
            "series": self._series_codes[windows.series_index],
            "attributes": self._attributes[windows.series_index],
        }
        contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        return Inputs(**contiguous), scaling

    def infer_shape(self, origins: Origins) -> Shape:
        """Return the sizes of the inputs, measured on the first of `origins`."""
        inputs, _ = self.encode_windows(self.extractor.gather_windows(origins[:1]))
        return Shape(
            lookback=self._spec.lookback,
            horizon=self._spec.horizon,
            group=self._spec.steps_per_hour,
            history_features=inputs.history.shape[-1],
            horizon_features=inputs.horizon.shape[-1],
            lags=inputs.lags.shape[-1],
            holiday_codes=HOLIDAY_CODE_COUNT * len(self.statistics.holidays) + 1,
            series_codes=len(self.statistics.load) + 1,
            attributes=inputs.attributes.shape[-1],
            short_history=self.statistics.is_short_history,
        )

    def _build_history_features(
        self, windows: Windows, hourly_load: FloatArray, known: FloatArray
    ) -> FeatureGroups:
        """Return the features of each lookback day."""
        spec = self._spec
        batch_size, past_hours = hourly_load.shape
        day_count = spec.lookback // spec.steps_per_day
        past = self._standardize_covariates(
            windows.past_covariates, self.statistics.past_covariates
        )
        channels: FloatArray = np.concatenate(
            [hourly_load[:, None], known[:, ~self._is_secondary, :past_hours], past], axis=1
        )
        by_day = channels.reshape(batch_size, channels.shape[1], day_count, -1)
        midday = windows.slot[:, None] + spec.steps_per_day // 2
        days = midday // spec.steps_per_day + np.arange(-day_count, 0)
        calendar_index = self.extractor.calendar_index[windows.series_index][:, None]
        return {
            "hourly values": by_day.transpose(0, 2, 1, 3).reshape(batch_size, day_count, -1),
            "calendar": self._calendar[calendar_index, days],
        }

    def _build_covariate_features(self, known: FloatArray, past_hours: int) -> FeatureGroups:
        """Return each known covariate's features for each horizon hour."""
        groups: FeatureGroups = {}
        for index, name in enumerate(self.statistics.known_covariates):
            values = known[:, index]
            future = values[:, past_hours:, None]
            means = np.tensordot(values, self._smoothing_weights, 1).astype(np.float32)
            if self._is_secondary[index]:
                lags = values[:, self._lag_hours]
                last_week = values[:, None, max(past_hours - _WEEK_HOURS, 0) : past_hours]
                changes = [
                    future - lags[..., :1],
                    future - lags.mean(axis=-1, keepdims=True),
                    means[..., 1:2] - last_week.mean(axis=-1, keepdims=True),
                ]
                groups[f"{name}: value"] = _SECONDARY_SCALE * future
                groups[f"{name}: changes"] = _SECONDARY_SCALE * np.concatenate(changes, axis=-1)
                continue
            groups[f"{name}: value"] = future
            groups[f"{name}: square"] = future**2
            groups[f"{name}: trailing means"] = means
            groups[f"{name}: lags"] = values[:, self._lag_hours]
        return groups

    def _build_daylight(
        self, coordinates: FloatArray, windows: Windows, slots: IntArray
    ) -> FloatArray:
        """Return the daylight in the middle of each horizon hour, `[batch, hour, 1]`."""
        panel = self.extractor.panel
        steps = self.extractor.get_steps(windows.series_index, slots)
        times = panel.get_epoch_seconds(steps) + self._spec.steps_per_hour * panel.step_seconds // 2
        latitude, longitude = coordinates[windows.series_index].T[..., None]
        # The hour that summer time skips has no step, and is at night.
        daylight = np.where(steps >= 0, compute_daylight(times, latitude, longitude), -1)
        return daylight[..., None].astype(np.float32)

    def _estimate_effect(
        self, effects: CovariateEffects, windows: Windows, load: FloatArray, known: FloatArray
    ) -> FloatArray:
        spec = self._spec
        slots = windows.slot[:, None] + np.arange(-spec.lookback, spec.horizon, spec.steps_per_hour)
        calendar_index = self.extractor.calendar_index[windows.series_index][:, None]
        is_day_off = self._calendar[calendar_index, slots // spec.steps_per_day, DAY_OFF_INDEX]
        return effects.estimate_effect(load, known, is_day_off, slots // spec.steps_per_hour)

    def _standardize_covariates(
        self, values: FloatArray, scales: dict[str, ValueStatistics]
    ) -> FloatArray:
        """Return `[batch, covariate, step]` values as hourly standard scores."""
        steps_per_hour = self._spec.steps_per_hour
        scores = np.empty((*values.shape[:2], values.shape[2] // steps_per_hour), np.float32)
        for index, scale in enumerate(scales.values()):
            scores[:, index] = scale.standardize_values(
                aggregate_hourly(values[:, index], steps_per_hour)
            )
        return scores

    def _build_holiday_codes(self) -> IntArray:
        """Return `[calendar, day, 3]`. A holiday that training did not see gets the code 0."""
        vocabulary = self.statistics.holidays
        by_day = np.array([encode_holidays(vocabulary, one) for one in self.extractor.calendars])
        adjacent = [np.roll(by_day, offset, axis=1) for offset in (0, 1, -1)]
        stacked = np.stack(adjacent, axis=-1)
        return np.asarray(np.where(stacked > 0, stacked + np.arange(3) * len(vocabulary), 0))


def _list_coordinates(context: ModelContext, panel: Panel) -> FloatArray | None:
    """Return `[series, 2]` coordinates, or None if the model was trained without any."""
    if not context.weather.coordinates:
        return None
    coordinates = {**panel.weather.coordinates, **context.weather.coordinates}
    default = next(iter(context.weather.coordinates.values()))
    return np.array([coordinates.get(name, default) for name in panel.names])


def _build_clock_features(spec: WindowSpec) -> FloatArray:
    harmonics = np.arange(CLOCK_FEATURES // 2) + 1
    angle = 2 * np.pi * np.outer(np.arange(spec.steps_per_day) / spec.steps_per_day, harmonics)
    return np.hstack([np.sin(angle), np.cos(angle)]).astype(np.float32)


def _build_lead_features(spec: WindowSpec) -> FloatArray:
    steps = np.arange(0, spec.horizon, spec.steps_per_hour, dtype=np.float32)
    days = steps[:, None] / spec.steps_per_day
    return np.hstack([days / max(float(days.max()), 1), np.exp(-days * _LEAD_DECAY_PER_DAY)])
