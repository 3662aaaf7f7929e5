"""Samples training batches. They depend only on a seed key, so that training can resume."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pipeline.errors import DataError
from pipeline.features.training_data import TrainingData
from pipeline.neural.input_encoder import InputEncoder
from pipeline.neural.inputs import Inputs
from pipeline.neural.networks import convert_to_tensors
from pipeline.timeseries.arrays import FloatArray, gather_values
from pipeline.timeseries.origins import Origins
from pipeline.timeseries.time_conversion import DAY

_HALF_LIFE_DAYS = 3 * 365
_RECENT_SHARE = 0.3  # of an update's windows; the rest prevent forgetting of other seasons
_MISSING_WEATHER_WEIGHT = 0.1  # days without a covariate teach the wrong response
_HOLIDAY_WEIGHT = 3  # each holiday occurs once a year
# Windows at other hours than the issue time augment the data. Their share is
# _SHIFTED_DAY_COUNT / days, and at most _MAX_SHIFTED_SHARE.
_SHIFTED_DAY_COUNT = 600
_MAX_SHIFTED_SHARE = 0.4
_MAX_GATHERED_READINGS = 120_000  # more would not fit the processor's cache
_RELATIVE_LOAD_RANGE = (2 / 3, 3 / 2)  # bounds the loss weights of loads near zero


class Batch(NamedTuple):
    inputs: Inputs
    target: Tensor  # [batch, horizon step], scaled
    weight: Tensor  # the same shape; sums to about 1, and is 0 where there is no target


class BatchSampler:
    """Samples windows, with more weight on recent days, holidays and the task's issue time."""

    def __init__(
        self,
        data: TrainingData,
        encoder: InputEncoder,
        batch_size: int,
        recent_half_life_days: float | None = None,
    ) -> None:
        self._data = data
        self._encoder = encoder
        self._batch_size = batch_size
        self.days = data.build_daily_origins()
        if not len(self.days):
            raise DataError(
                "No series has a week of load followed by a day to learn from, before "
                f"{data.panel.get_time(data.cutoff):%Y-%m-%d %H:%M} UTC."
            )
        self._cumulative = np.cumsum(self._compute_probabilities(recent_half_life_days))

    def sample_batches(self, seed_key: Sequence[int], count: int = 1) -> Iterator[Batch]:
        """Yield `count` batches. Several are gathered at once, which is faster."""
        rng = np.random.default_rng(seed_key)
        spec = self._encoder.extractor.spec
        batch_readings = self._batch_size * (spec.lookback + spec.horizon)
        chunk_size = max(_MAX_GATHERED_READINGS // batch_readings, 1)
        for done_count in range(0, count, chunk_size):
            batch_count = min(chunk_size, count - done_count)
            inputs, target, weight = self.build_batch(self.sample_origins(rng, batch_count))
            for start in range(0, batch_count * self._batch_size, self._batch_size):
                rows = slice(start, start + self._batch_size)
                batch_inputs = Inputs(*(tensor[rows] for tensor in inputs))
                yield Batch(batch_inputs, target[rows], weight[rows] * batch_count)

    def sample_origins(self, rng: np.random.Generator, batch_count: int) -> Origins:
        """Return the origins of `batch_count` batches."""
        spec = self._encoder.extractor.spec
        # Stratified sampling spreads each batch over all seasons and series.
        strata = np.arange(self._batch_size) + rng.random((batch_count, self._batch_size))
        points = strata.ravel() / self._batch_size
        days = self.days[np.searchsorted(self._cumulative, points * self._cumulative[-1])]
        if self._data.task.is_intraday:
            return self._data.sample_intraday_origins(days, rng)
        offsets = rng.integers(0, spec.steps_per_day, len(days))
        if not self._data.task.is_next_step:
            share = min(_MAX_SHIFTED_SHARE, _SHIFTED_DAY_COUNT / len(self.days))
            is_shifted = rng.random(len(days)) < share
            offsets = offsets // spec.steps_per_hour * spec.steps_per_hour * is_shifted
        return days.shift(offsets, self._data.panel)

    def build_batch(self, origins: Origins, validation: bool = False) -> Batch:
        """Return one batch, with the training or the `validation` targets of `origins`."""
        extractor = self._encoder.extractor
        windows = self._data.gather_windows(extractor, origins)
        arrays, scaling = self._encoder.encode_windows(windows)
        inputs = convert_to_tensors(arrays)
        load = self._data.gather_targets(extractor, origins, validation)
        target = scaling.scale_load(load)
        # A constant lookback gives no scale in which to measure an error.
        is_counted = ~np.isnan(target) & (windows.spread > 0)[:, None]
        # Errors are scored in percent, so low hours get more weight.
        relative = (np.abs(load) / (windows.level[:, None] + 1e-12)).clip(*_RELATIVE_LOAD_RANGE)
        target_count = max(int(is_counted.sum()), 1)
        weight = (np.where(is_counted, 1 / relative, 0) / target_count).astype(np.float32)
        return Batch(inputs, torch.from_numpy(np.nan_to_num(target)), torch.from_numpy(weight))

    def _compute_probabilities(self, recent_half_life_days: float | None) -> FloatArray:
        panel = self._data.panel
        days = self.days
        age = (days.start.max() - days.start) * (panel.step / DAY)
        weights = 0.5 ** (age / _HALF_LIFE_DAYS)
        weights[self._encoder.extractor.starts_on_holiday(days)] *= _HOLIDAY_WEIGHT
        for name, values in panel.known_covariates.items():
            if name not in panel.vintages:
                first_values = gather_values(values, days.series_index, days.start[:, None])[:, 0]
                weights[np.isnan(first_values)] *= _MISSING_WEATHER_WEIGHT
        weights /= weights.sum()
        if recent_half_life_days is not None:
            recent = 0.5 ** (age / recent_half_life_days)
            weights = (1 - _RECENT_SHARE) * weights + _RECENT_SHARE * recent / recent.sum()
        return np.asarray(weights)
