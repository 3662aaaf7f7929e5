"""The forecaster that runs the pretrained network, as it ships or fine-tuned."""

from dataclasses import dataclass, field

import msgspec
import numpy as np
import pandas as pd

from pipeline.errors import ModelError
from pipeline.features.covariate_reader import WeatherSource
from pipeline.forecaster import MIN_SCALE, Diagnostics, ForecasterState, ModelContext, Prediction
from pipeline.neural.pretrained.bundle import ARCHITECTURE_VERSION
from pipeline.neural.pretrained.day_identifiers import DayIdentifierLookup
from pipeline.neural.pretrained.inference import FrozenNetwork
from pipeline.neural.pretrained.inputs import WindowBuilder
from pipeline.neural.pretrained.interface import MEDIAN_INDEX, NetworkConfig
from pipeline.neural.pretrained.layout import DAY_OFF, HISTORY_DAYS, HOURS_PER_DAY
from pipeline.neural.pretrained.resampling import PROFILE_DAYS, add_subhourly_detail
from pipeline.neural.threads import map_batches
from pipeline.timeseries.arrays import FloatArray, IntArray
from pipeline.timeseries.origins import Origins
from pipeline.timeseries.panel import Panel

KIND = "pretrained"
BATCH_SIZE = 8  # larger batches leave the processor's cache, and are slower


class _Config(msgspec.Struct):
    architecture_version: int
    network: NetworkConfig
    has_adapter: bool
    training_step_count: int


@dataclass(frozen=True)
class PretrainedForecaster:
    """Forecasts hourly means with the network, and converts them to the panel's step."""

    context: ModelContext
    network: FrozenNetwork
    trained_until: int | None = None
    training_step_count: int = 0
    learning_curves: pd.DataFrame = field(default_factory=pd.DataFrame)  # not saved

    @classmethod
    def from_state(cls, state: ForecasterState, context: ModelContext) -> PretrainedForecaster:
        config = msgspec.convert(state.config, _Config)
        if config.architecture_version != ARCHITECTURE_VERSION:
            raise ModelError(
                f"The saved pretrained network has architecture version "
                f"{config.architecture_version}, and this release reads {ARCHITECTURE_VERSION}. "
                "Use the release that saved it, or train it again."
            )
        network = FrozenNetwork(config.network, dict(state.arrays))
        if network.has_adapter != config.has_adapter:
            raise ValueError(f"has_adapter={config.has_adapter} does not match the weights")
        return cls(context, network, state.trained_until, config.training_step_count)

    @property
    def lookback_days(self) -> int:
        return HISTORY_DAYS

    def export_state(self) -> ForecasterState:
        network = self.network
        config = _Config(
            ARCHITECTURE_VERSION, network.config, network.has_adapter, self.training_step_count
        )
        values = msgspec.to_builtins(config)
        return ForecasterState(KIND, self.trained_until, values, network.weights)

    def predict(
        self, panel: Panel, origins: Origins, weather_source: WeatherSource = "issued"
    ) -> Prediction:
        builder = WindowBuilder(self.context, panel)
        lookup = None
        if self.network.has_adapter:
            lookup = DayIdentifierLookup(self.context.statistics, builder)
        hourly_origins, hourly_index = _merge_origins_by_hour(builder, origins)
        lengths = origins.stop - origins.start
        offsets = np.cumsum(lengths) - lengths
        result = np.empty((2, lengths.sum()))
        # The origins of each hourly origin are a range of `order`.
        order = np.argsort(hourly_index, kind="stable")
        bounds = np.searchsorted(hourly_index[order], np.arange(len(hourly_origins) + 1))

        def predict_batch(indices: IntArray) -> None:
            hourly = self._predict_hours(builder, lookup, hourly_origins[indices], weather_source)
            members = np.concatenate([order[bounds[one] : bounds[one + 1]] for one in indices])
            batch = origins[members]
            hourly = np.repeat(hourly, bounds[indices + 1] - bounds[indices], axis=1)
            origin_index, steps = batch.expand_steps()
            positions = (offsets[members] - batch.start)[origin_index] + steps
            result[:, positions] = _convert_to_delivered_steps(builder, batch, *hourly)

        map_batches(predict_batch, builder.split_batches(hourly_origins, BATCH_SIZE))
        return Prediction(result[0], np.maximum(result[1], MIN_SCALE))

    def compute_diagnostics(self, panel: Panel, origins: Origins) -> Diagnostics:
        return Diagnostics(
            parameter_count=sum(weight.size for weight in self.network.weights.values()),
            member_count=1,
            training_step_count=self.training_step_count,
            learning_curves=self.learning_curves,
        )

    def _predict_hours(
        self,
        builder: WindowBuilder,
        lookup: DayIdentifierLookup | None,
        origins: Origins,
        weather_source: WeatherSource,
    ) -> FloatArray:
        """Return the median and half the 80% interval, stacked: `[2, batch, target, hour]`."""
        window, unit = builder.build_batch(origins, weather_source)
        identifiers = None
        if lookup is not None:
            days = builder.locate_days(origins).list_target_days()
            identifiers = lookup.identify_days(origins, days)
        quantiles = self.network.decode_days(self.network.encode_windows(window), identifiers)
        low, median, high = (unit * quantiles[..., MEDIAN_INDEX + one] for one in (-1, 0, 1))
        return np.stack([median, (high - low) / 2])


def _merge_origins_by_hour(builder: WindowBuilder, origins: Origins) -> tuple[Origins, IntArray]:
    """Return the origins at which the network runs, and each origin's index among them.

    A forecast of one step within the cut-off's hour reads the network's forecast from the start of
    that hour, so that the network runs once an hour however short the step is.
    """
    panel = builder.panel
    steps_per_hour, remainder = divmod(panel.steps_per_day, HOURS_PER_DAY)
    if remainder or steps_per_hour == 1:
        return origins, np.arange(len(origins))
    days = builder.locate_days(origins)
    is_merged = (origins.stop - origins.start == 1) & (days.last_target == 0)
    moved = origins.shift(-(days.cutoff_slot % steps_per_hour) * is_merged, panel)
    columns = np.stack([moved.series_index, moved.issue_time, moved.cutoff, moved.start])
    _, first, inverse = np.unique(
        np.vstack([columns, moved.stop]), axis=1, return_index=True, return_inverse=True
    )
    return moved[first], inverse


def _convert_to_delivered_steps(
    builder: WindowBuilder, origins: Origins, hourly_median: FloatArray, hourly_scale: FloatArray
) -> FloatArray:
    """Return the median and scale of each delivered step, stacked."""
    resampler = builder.resampler
    located = builder.locate_days(origins)
    target_days = located.list_target_days()
    scale = resampler.repeat_hours(hourly_scale)
    if resampler.is_subhourly:
        days = located.cutoff_day[:, None] + np.arange(-PROFILE_DAYS, 1)
        features = builder.get_day_features(origins, np.hstack([days, target_days]))
        median, step_scale = add_subhourly_detail(
            resampler,
            hourly_median,
            builder.gather_load(origins, days),
            features[..., DAY_OFF] > 0,
            int(located.first_target[0]),
            located.cutoff_slot,
        )
        scale = np.hypot(scale, step_scale)
    else:
        median = resampler.convert_to_steps(hourly_median)
    origin_index, steps = origins.expand_steps()
    slots = builder.extractor.get_slots(origins.series_index[origin_index], steps)
    slot_index = (slots - target_days[origin_index, 0] * resampler.steps_per_day).clip(min=0)
    return np.stack([median, scale]).reshape(2, len(origins), -1)[:, origin_index, slot_index]
