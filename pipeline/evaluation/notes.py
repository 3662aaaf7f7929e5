"""Sentences about what a backtest left out."""

from collections.abc import Iterator

import numpy as np

from pipeline.errors import format_list
from pipeline.evaluation.split import Split
from pipeline.features.covariate_reader import CovariateReader
from pipeline.features.statistics import FeatureStatistics
from pipeline.timeseries.calendars import describe_uncovered_years
from pipeline.weather.series_checks import describe_history_fault

_MIN_REPORTED_MISSING_SHARE = 0.01


def generate_notes(split: Split, statistics: FeatureStatistics) -> Iterator[str]:
    """Yield a sentence for each kind of series, forecast or input that was not used."""
    panel = split.training.panel
    if split.outage_count:
        yield f"{split.outage_count} forecasts were not made: no load in the six days before."
    if unseen := [name for name in panel.names if name not in statistics.load]:
        yield f"Not trained on, as they have no load before the test period: {format_list(unseen)}."
    covariates = statistics.known_covariates | statistics.past_covariates
    if constant := [name for name, values in covariates.items() if not values.spread]:
        yield f"Not used, as absent or constant before the test period: {format_list(constant)}."
    if unused := sorted(panel.weather.optional - set(covariates)):
        yield f"Not used, as validation showed no gain from them: {format_list(unused)}."
    first_step = max(split.training.cutoff - panel.steps_per_day, 0)
    if fault := describe_history_fault(panel, first_step, len(panel)):
        yield f"{fault} The scores are unreliable: check its unit, and train again."
    if statistics.known_covariates:
        reader = CovariateReader(panel)
        for name in statistics.known_covariates:
            share = np.isnan(reader.gather_delivered(name, split.origins)).mean()
            if share > _MIN_REPORTED_MISSING_SHARE:
                yield f"{share:.0%} of the test steps have no {name}, and were forecast without it."
    years = range(panel.start.year, split.end.year + 1)
    yield from describe_uncovered_years((series.country for series in panel.series), years)
    if not any(series.country for series in panel.series):
        yield "No public holidays were used (data.country=none)."
