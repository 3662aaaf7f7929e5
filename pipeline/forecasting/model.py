"""A fitted model, and the one path by which both the backtest and the daily job forecast."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pipeline.errors import ModelError, format_list
from pipeline.features.covariate_reader import WeatherSource
from pipeline.features.statistics import FeatureStatistics
from pipeline.features.training_data import TrainingData
from pipeline.forecaster import Forecaster, ModelContext, Prediction
from pipeline.forecasting import ledger
from pipeline.forecasting.calibration import CalibrationMethod, calibrate_distributions
from pipeline.forecasting.clipping import compute_lower_bounds, round_significant
from pipeline.forecasting.day_types import classify_steps
from pipeline.forecasting.distributions import Distributions
from pipeline.forecasting.ledger import Source
from pipeline.forecasting.reconciliation import reconcile_entries
from pipeline.forecasting.regimes import follow_regime_changes
from pipeline.forecasting.request import ForecastRequest
from pipeline.forecasting.sampling import sample_distributions, select_backtest_issues
from pipeline.forecasting.sharded_prediction import predict_in_shards
from pipeline.neural.threads import limit_to_one_thread
from pipeline.settings.training import TrainSettings
from pipeline.timeseries.arrays import BoolArray, FloatArray, IntArray
from pipeline.timeseries.origins import Origins
from pipeline.timeseries.panel import Panel, SeriesMetadata
from pipeline.timeseries.task import Task
from pipeline.timeseries.time_conversion import from_epoch_seconds

_EMPTY = Prediction(np.zeros(0), np.zeros(0))


class ForecastOutput(NamedTuple):
    """The result of `Model.forecast`. The first two have an entry for each delivered step."""

    table: pd.DataFrame  # the rows of forecast.csv
    entries: pd.DataFrame  # the rows for the ledger
    daily: pd.DataFrame  # the rows of daily.csv
    samples: pd.DataFrame | None  # the rows of samples.parquet, if requested


@dataclass(frozen=True, repr=False)
class Model:
    """A forecast is a pure function of this, the data and the issue time."""

    context: ModelContext
    series: tuple[SeriesMetadata, ...]
    versions: tuple[Forecaster, ...]  # oldest first
    ledger: pd.DataFrame
    backtest_version_count: int = 1
    calibration: CalibrationMethod = "skewed"

    def __repr__(self) -> str:
        name = self.settings.model.name
        return f"<Model {name!r}: {len(self.series)} series, {self.task.describe()}>"

    @property
    def settings(self) -> TrainSettings:
        return self.context.settings

    @property
    def statistics(self) -> FeatureStatistics:
        return self.context.statistics

    @property
    def task(self) -> Task:
        return self.context.task

    @property
    def lookback_days(self) -> int:
        return self.versions[-1].lookback_days

    @property
    def trained_until(self) -> pd.Timestamp | None:
        """The end of the load that the newest version was fitted on; None if it used none."""
        seconds = self.versions[-1].trained_until
        return None if seconds is None else pd.Timestamp(seconds, unit="s", tz="UTC")

    @classmethod
    def from_forecaster(
        cls, forecaster: Forecaster, context: ModelContext, data: TrainingData
    ) -> Model:
        """Return a model whose ledger holds forecasts of the validation steps of `data`."""
        origins = data.build_validation_origins()
        model = cls.from_past_origins(forecaster, context, data.panel, origins, "training")
        return replace(model, ledger=model.ledger[data.is_validation_step(origins)])

    @classmethod
    def from_past_origins(
        cls,
        forecaster: Forecaster,
        context: ModelContext,
        panel: Panel,
        origins: Origins,
        weather_source: WeatherSource = "issued",
    ) -> Model:
        """Return a model whose ledger holds the settled forecasts of `origins`."""
        prediction = _EMPTY
        if len(origins):
            prediction = predict_in_shards(forecaster, context, panel, origins, weather_source)
        entries = _create_entries(panel, origins, prediction, "backtest")
        entries = entries.assign(
            **classify_steps(panel, origins, context.statistics, weather_source)
        )
        entries = ledger.settle_entries(entries, panel)
        lower_bounds = compute_lower_bounds(context.statistics, panel, origins)
        entries = reconcile_entries(panel, origins, entries, entries, lower_bounds)
        return cls(context, panel.series, (forecaster,), entries)

    def forecast(
        self,
        panel: Panel,
        origins: Origins,
        source: Source,
        request: ForecastRequest | None = None,
    ) -> ForecastOutput:
        """Run the stages in order: predict, reconcile, calibrate, sample, clip, tabulate.

        In a backtest, earlier origins calibrate later ones from the time their actuals are known.
        """
        request = request or ForecastRequest()
        request.check_sample_size(int((origins.stop - origins.start).sum()))
        entries = _create_entries(panel, origins, self.predict(panel, origins), source)
        entries = entries.assign(**classify_steps(panel, origins, self.statistics, "issued"))
        if source == "backtest":
            entries = ledger.settle_entries(entries, panel)
        lower_bounds = compute_lower_bounds(self.statistics, panel, origins)
        if panel.hierarchy.members:
            history = self._build_history(entries, source)
            with limit_to_one_thread():
                entries = reconcile_entries(panel, origins, entries, history, lower_bounds)
        history = self._build_history(entries, source)
        knots = self._calibrate_entries(entries, history, panel, request.scale_factors)
        distributions = Distributions(origins, knots, lower_bounds)
        seed = self.settings.seed
        is_summarized = self._select_summarized_origins(origins, source)
        with limit_to_one_thread():  # the matrices are small, and idle threads busy-wait
            daily, samples = sample_distributions(
                panel, distributions, history, request, seed, is_summarized
            )
        quantiles = distributions.compute_quantiles(request.levels)
        table = _tabulate_forecast(entries, quantiles, request.levels)
        return ForecastOutput(table, entries, daily, samples)

    def predict(
        self, panel: Panel, origins: Origins, weather_source: WeatherSource = "issued"
    ) -> Prediction:
        """Predict each origin with the newest version that has seen no load after its cut-off."""
        version_index = self.find_versions(panel.get_epoch_seconds(origins.cutoff)).clip(0)
        step_versions = np.repeat(version_index, origins.stop - origins.start)
        median = np.empty(len(step_versions))
        scale = np.empty(len(step_versions))
        for index in np.unique(version_index).tolist():
            selected = origins[version_index == index]
            version = self.versions[index]
            prediction = predict_in_shards(version, self.context, panel, selected, weather_source)
            median[step_versions == index] = prediction.median
            scale[step_versions == index] = prediction.scale
        return Prediction(median, scale)

    def list_mean_loads(self) -> list[tuple[SeriesMetadata, float]]:
        """Return each series with its mean load in training, or 0 if it had none."""
        load = self.statistics.load
        return [(one, load[one.name].mean if one.name in load else 0.0) for one in self.series]

    def find_versions(self, cutoff_times: IntArray) -> IntArray:
        """Return the newest version not trained past each cut-off (UTC seconds), or -1."""
        if self.trained_until is None:
            return np.zeros_like(cutoff_times)
        limits = [version.trained_until or 0 for version in self.versions]
        return np.searchsorted(limits, cutoff_times, "right") - 1

    def clip_and_round_forecasts(
        self, values: FloatArray, panel: Panel, origins: Origins
    ) -> FloatArray:
        """Round `[step, n]` forecasts, and clip them at zero for load that was never negative."""
        values = np.maximum(values, compute_lower_bounds(self.statistics, panel, origins))
        return round_significant(values, np.abs(values).max(axis=1, keepdims=True))

    def _build_history(self, entries: pd.DataFrame, source: Source) -> pd.DataFrame:
        """Return the ledger rows whose errors may inform the new `entries`."""
        if source == "backtest":
            return ledger.merge_ledgers(self.ledger, entries)
        # A time within the test period repeats the backtest. A later one has a weather forecast.
        backtest_end = self.ledger["issued"][self.ledger["source"] == "backtest"].max()
        is_after_backtest = entries["issued"].min() > backtest_end
        return ledger.apply_weather_errors(self.ledger) if is_after_backtest else self.ledger

    def _calibrate_entries(
        self,
        entries: pd.DataFrame,
        history: pd.DataFrame,
        panel: Panel,
        scale_factors: FloatArray | None,
    ) -> FloatArray:
        """Return `[step, knot]` quantiles."""
        if scale_factors is not None:
            entries = entries.assign(scale=entries["scale"] * scale_factors)
        rows_per_day = self.task.count_rows_per_day(panel.step)
        knots = calibrate_distributions(
            entries, history, rows_per_day, self.calibration, self.task.is_intraday
        )
        _check_quantiles(knots, entries)
        return knots

    def _select_summarized_origins(self, origins: Origins, source: Source) -> BoolArray:
        """Return the origins that get a daily summary, which needs a forecast to a day's end."""
        if source == "backtest" and not self.task.is_next_step:
            return select_backtest_issues(origins, len(self.task.issue_times))
        return np.full(len(origins), not self.task.is_next_step)


def _create_entries(
    panel: Panel, origins: Origins, prediction: Prediction, source: Source
) -> pd.DataFrame:
    """Return the ledger rows of a prediction, overridden where a site has shut down or reopened."""
    median, scale = follow_regime_changes(panel, origins, prediction.median, prediction.scale)
    return ledger.create_entries(panel, origins, Prediction(median, scale), source)


def _check_quantiles(quantiles: FloatArray, entries: pd.DataFrame) -> None:
    is_invalid = ~np.isfinite(quantiles).all(axis=1) | (np.diff(quantiles, axis=1) < 0).any(axis=1)
    if is_invalid.any():
        raise ModelError(
            f"The forecast for series {format_list(entries['series'][is_invalid].unique())} has "
            f"non-finite or decreasing quantiles in {is_invalid.sum()} rows. No output was "
            "written. Train the model again."
        )


def _tabulate_forecast(
    entries: pd.DataFrame, quantiles: FloatArray, levels: tuple[float, ...]
) -> pd.DataFrame:
    table = pd.DataFrame(quantiles, columns=[f"q{level}" for level in levels])
    table.insert(0, "series", entries["series"])
    table.insert(1, "issued", from_epoch_seconds(entries["issued"].to_numpy()))
    table.insert(2, "time", from_epoch_seconds(entries["time"].to_numpy()))
    table.insert(3, "forecast", table["q0.5"])
    return table
