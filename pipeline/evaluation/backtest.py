"""Runs the daily job over the test period, for the model and for the baselines."""

import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from pipeline.evaluation.daily_scores import compute_default_threshold
from pipeline.evaluation.split import Split
from pipeline.features.covariate_reader import WeatherSource
from pipeline.features.training_data import TrainingData
from pipeline.forecaster import Estimator, ModelContext, Prediction, TrainingOutputConfig
from pipeline.forecasting import ledger
from pipeline.forecasting.blend import BlendForecaster
from pipeline.forecasting.daily_summary import add_daily_actuals
from pipeline.forecasting.model import Model
from pipeline.forecasting.registry import create_estimator
from pipeline.forecasting.request import ForecastRequest
from pipeline.forecasting.sharded_prediction import predict_in_shards
from pipeline.settings.training import TrainSettings
from pipeline.timeseries.arrays import FloatArray, gather_values
from pipeline.timeseries.origins import Origins

# Each further pass of a network over every hourly issue would take as long as the training.
_COMPARED_ISSUES_PER_DAY = 3


@dataclass(frozen=True)
class Backtest:
    model: Model
    estimator: Estimator
    steps: pd.DataFrame  # the forecast table, with `actual` and `fault`
    daily: pd.DataFrame  # the daily summary, with `actual_peak` and `actual_energy`
    threshold: float | None  # of `daily["exceedance_probability"]`
    seconds: Mapping[str, float]  # "fit" and "backtest"


def run_backtest(
    settings: TrainSettings, split: Split, output: TrainingOutputConfig | None = None
) -> Backtest:
    """Fit on the training period, then forecast each test origin from what was known at it."""
    data = split.training
    panel = data.panel
    threshold = (
        compute_default_threshold(data) if settings.threshold is None else settings.threshold
    )
    request = ForecastRequest(threshold=threshold)
    context = replace(ModelContext.from_training_data(settings, data), weather=split.weather)
    estimator = create_estimator(settings.model.kind, context, output)
    start_time = time.perf_counter()
    model = Model.from_forecaster(estimator.fit(data), context, data)
    versions = model.versions
    if split.refit_cutoffs and model.trained_until is not None:
        datasets = [TrainingData(panel, data.task, cutoff) for cutoff in split.refit_cutoffs]
        versions += tuple(estimator.update(versions[0], datasets))
    model = replace(model, versions=versions, backtest_version_count=len(versions))
    fitted_time = time.perf_counter()
    forecast = model.forecast(panel, split.origins, "backtest", request)
    entries = forecast.entries
    model = replace(model, ledger=pd.concat([model.ledger, entries], ignore_index=True))
    is_valid = entries.index.isin(ledger.select_valid_entries(entries).index)
    steps = forecast.table.assign(
        actual=entries["actual"], fault=entries["actual"].notna() & ~is_valid
    )
    daily = add_daily_actuals(forecast.daily, panel)
    seconds = {"fit": fitted_time - start_time, "backtest": time.perf_counter() - fitted_time}
    return Backtest(model, estimator, steps, daily, threshold, seconds)


def compute_baseline_forecasts(split: Split, model: Model) -> dict[str, FloatArray]:
    """Return each baseline's forecast of the test steps, fitted on the model's training data."""
    data = split.training
    version = model.versions[0]
    fitted = version.candidates if isinstance(version, BlendForecaster) else {}

    def predict_baseline(kind: str) -> FloatArray:
        forecaster = fitted.get(kind) or create_estimator(kind, model.context).fit(data)
        if kind != "pretrained":
            return forecaster.predict(data.panel, split.origins).median
        return _predict_sampled_issues(
            split, partial(predict_in_shards, forecaster, model.context, data.panel)
        )

    naive_kinds = ["last_week", "persistence"] if data.task.is_next_step else ["last_week"]
    kinds = [*naive_kinds, "boosting"]
    if model.settings.model.kind != "pretrained":
        kinds.append("pretrained")
    with ThreadPoolExecutor(2) as pool:
        # The context holds the selected workers.
        futures = {kind: pool.submit(copy_context().run, predict_baseline, kind) for kind in kinds}
        return {kind: future.result() for kind, future in futures.items()}


def compute_weather_variants(split: Split, model: Model) -> dict[str, FloatArray]:
    """Return the model's forecasts of the test steps without the observed future weather."""
    panel = split.training.panel
    sources: dict[str, WeatherSource] = {"stand_in": "stand_in"}
    if panel.weather.variables.keys() - panel.vintages.keys():
        sources["simulated_weather"] = "simulated"
    return {
        name: _predict_sampled_issues(split, partial(model.predict, panel, weather_source=source))
        for name, source in sources.items()
    }


def _predict_sampled_issues(split: Split, predict: Callable[[Origins], Prediction]) -> FloatArray:
    """Return the medians of at most about three issues a day, and NaN for the other test steps."""
    origins = split.origins
    issues_per_day = max(len(split.training.task.issue_times), 1)
    min_stride = -(-issues_per_day // _COMPARED_ISSUES_PER_DAY)
    is_sampled = origins.select_spaced_issues(issues_per_day, min_stride)
    is_sampled_step = is_sampled.repeat(origins.stop - origins.start)
    medians = np.full(len(is_sampled_step), np.nan)
    medians[is_sampled_step] = predict(origins[is_sampled]).median
    return medians


def gather_reference_forecast(split: Split) -> dict[str, FloatArray]:
    """Return the forecast that `data.reference` names, if it has any value in the test period."""
    reference = split.training.panel.reference
    if reference is None:
        return {}
    origin_index, steps = split.origins.expand_steps()
    series_index = split.origins.series_index[origin_index]
    values = gather_values(reference, series_index, steps[:, None])[:, 0]
    return {} if np.isnan(values).all() else {"reference": values}
