"""The feature table of the gradient boosting forecaster."""

from typing import NamedTuple

import numpy as np

from pipeline.baselines.windowed import LOOKBACK_DAYS
from pipeline.features.calendar_features import (
    DAY_OFF_INDEX,
    FIRST_WEEKDAY_INDEX,
    build_calendar_features,
)
from pipeline.features.window_spec import LATEST_AND_WEEKLY_LAGS
from pipeline.features.windows import Windows, aggregate_hourly
from pipeline.forecaster import MIN_SCALE, ModelContext
from pipeline.timeseries.arrays import FloatArray, IntArray
from pipeline.timeseries.panel import Panel

_DAY_TYPE_LAGS = [0, 1, 6]  # indices of the lags whose day type is a feature


class FeatureTable(NamedTuple):
    """A row for each step. The trees forecast `(load - offset) / scale`."""

    values: FloatArray  # [row, feature]
    offset: FloatArray
    scale: FloatArray


class BoostingFeatures:
    """Builds same-hour lags, calendar features and covariate features for one panel."""

    def __init__(self, context: ModelContext, panel: Panel) -> None:
        self.extractor = context.create_extractor(panel, LOOKBACK_DAYS)
        self._is_next_step = context.task.is_next_step
        self._calendar = build_calendar_features(self.extractor, context.statistics.day_count)

    def build_table(
        self, windows: Windows, origin_index: IntArray, horizon_index: IntArray
    ) -> FeatureTable:
        """Return a row for each pair of an origin index and a horizon index."""
        spec = self.extractor.spec
        steps_per_day = spec.steps_per_day
        origin_column = origin_index[:, None]
        lag_offsets = spec.compute_lag_offsets()[horizon_index]
        lag_steps = spec.lookback + horizon_index[:, None] - lag_offsets
        main_lag_steps = lag_steps[:, LATEST_AND_WEEKLY_LAGS]
        scale = np.where(windows.spread > 0, windows.level, MIN_SCALE)
        load = (windows.load - windows.center[:, None]) / scale[:, None]
        lags = load[origin_column, lag_steps]
        main_lags = lags[:, LATEST_AND_WEEKLY_LAGS]
        last = load[origin_index, -1]
        earlier_steps = -1 - np.array([1, steps_per_day, 7 * steps_per_day])
        # Trees cannot extrapolate, so they forecast the difference from a naive forecast.
        naive = last if self._is_next_step else main_lags.mean(axis=1)
        slot = windows.slot[origin_index] + horizon_index
        day = slot // steps_per_day
        calendar_index = self.extractor.calendar_index[windows.series_index[origin_index]]
        calendar = self._calendar[calendar_index, day]
        lag_days = day[:, None] - lag_offsets[:, _DAY_TYPE_LAGS] // steps_per_day
        groups = {
            "lags": lags - naive[:, None],
            "naive forecast": naive,
            "last reading": last,
            "last reading's changes": last[:, None] - load[origin_column, earlier_steps],
            "horizon index": horizon_index,
            "time of day": slot % steps_per_day,
            "lag slopes": main_lags - load[origin_column, main_lag_steps - 1],
            "last day's mean": load[:, -steps_per_day:].mean(axis=1)[origin_index],
            "variation": (windows.spread / scale)[origin_index],
            "calendar": calendar[:, :FIRST_WEEKDAY_INDEX],
            "weekday": calendar[:, FIRST_WEEKDAY_INDEX:].argmax(axis=1),
            "lag day off": self._calendar[calendar_index[:, None], lag_days, DAY_OFF_INDEX],
        }
        columns = [*groups.values()]
        known = aggregate_hourly(np.nan_to_num(windows.known_covariates), spec.steps_per_hour)
        for values in known.transpose(1, 0, 2):
            columns += self._build_covariate_columns(
                values, origin_index, horizon_index, main_lag_steps
            )
        for values in np.nan_to_num(windows.past_covariates).transpose(1, 0, 2):
            columns += [values[origin_index, -1], values[origin_column, main_lag_steps]]
        scale = scale[origin_index]
        offset = windows.center[origin_index] + scale * naive
        return FeatureTable(np.column_stack(columns), offset, scale)

    def _build_covariate_columns(
        self,
        values: FloatArray,
        origin_index: IntArray,
        horizon_index: IntArray,
        lag_steps: IntArray,
    ) -> list[FloatArray]:
        """Return the levels of a `[window, hour]` covariate, and its changes since the lags."""
        spec = self.extractor.spec
        hours_per_day = spec.steps_per_day // spec.steps_per_hour
        past_hours = spec.lookback // spec.steps_per_hour
        hour = horizon_index // spec.steps_per_hour
        at_target = (origin_index, past_hours + hour)
        at_lags = (origin_index[:, None], lag_steps // spec.steps_per_hour)
        columns = [
            np.tensordot(values, spec.compute_smoothing_weights(), 1)[origin_index, hour],
            _slide_windows(values, hours_per_day, hours_per_day // 2)[:, past_hours:].max(axis=-1)[
                origin_index, hour
            ],
            values[:, :past_hours].mean(axis=1)[origin_index],
        ]
        for span in (1, -(-hours_per_day // 4), hours_per_day):
            mean = np.einsum("...i->...", _slide_windows(values, span, span - 1)) / span  # trailing
            columns += [mean[at_target], mean[at_target][:, None] - mean[at_lags]]
        return columns


def _slide_windows(values: FloatArray, length: int, past_count: int) -> FloatArray:
    """Return `[row, hour, length]` windows from `past_count` hours back, mirrored at the ends."""
    padded = np.pad(values, ((0, 0), (past_count, length - 1 - past_count)), "symmetric")
    return np.lib.stride_tricks.sliding_window_view(padded, length, axis=1)
