"""Finds regimes, special days and temperatures that a model's training data did not contain."""

import numpy as np

from pipeline.errors import format_list
from pipeline.features.covariate_reader import CovariateReader
from pipeline.forecasting.input_validation import Finding
from pipeline.forecasting.local_days import get_day_numbers, get_series_calendar, to_date
from pipeline.forecasting.model import Model
from pipeline.forecasting.regimes import describe_regime_changes, find_regime_changes
from pipeline.timeseries.calendars import describe_uncovered_years
from pipeline.timeseries.holiday_names import encode_holidays
from pipeline.timeseries.origins import Origins
from pipeline.timeseries.panel import TEMPERATURE, Panel

_RANGE_TOLERANCE = 0.05  # as a share of the range of training


def find_unfamiliar_conditions(model: Model, panel: Panel, origins: Origins) -> list[Finding]:
    """Return a finding for each condition that the model cannot have learned."""
    findings = _find_regime_changes(panel, origins) + _find_uncovered_years(panel, origins)
    if model.trained_until is not None:
        findings += _find_special_days(model, panel, origins)
        findings += _find_temperatures(model, panel, origins)
    return findings


def _find_regime_changes(panel: Panel, origins: Origins) -> list[Finding]:
    indices = [change.origin_index for change in find_regime_changes(panel, origins)]
    if not indices:
        return []
    changed = origins[np.array(indices)]
    messages = describe_regime_changes(panel, changed)
    return [
        Finding("unfamiliar", message, (panel.series[series_index].name,))
        for message, series_index in zip(messages, changed.series_index, strict=True)
    ]


def _find_uncovered_years(panel: Panel, origins: Origins) -> list[Finding]:
    years = range(
        panel.get_time(origins.start.min()).year, panel.get_time(origins.stop.max() - 1).year + 1
    )
    messages = describe_uncovered_years({series.country for series in panel.series}, years)
    return [Finding("note", message, ()) for message in messages]


def _find_special_days(model: Model, panel: Panel, origins: Origins) -> list[Finding]:
    groups: dict[object, list[int]] = {}
    for index, series_index in enumerate(origins.series_index):
        series = panel.series[series_index]
        groups.setdefault((series.timezone, series.country, series.special_days), []).append(index)
    findings = []
    for indices in groups.values():
        origin = origins[indices[0] : indices[0] + 1]
        series_index = origin.series_index[0]
        first_day, last_day = get_day_numbers(
            panel, series_index, origin.expand_steps()[1][[0, -1]]
        )
        calendar = get_series_calendar(panel, series_index, first_day, last_day)
        is_new = (calendar.name != "") & (encode_holidays(model.statistics.holidays, calendar) == 0)
        names = tuple(panel.series[index].name for index in origins.series_index[indices])
        for offset in np.flatnonzero(is_new):
            treatment = (
                "like other holidays" if calendar.is_holiday[offset] else "without its effect"
            )
            message = (
                f"{format_list(names)}: {to_date(first_day + offset)} is {calendar.name[offset]}, "
                f"which the training data did not contain. It is forecast {treatment}."
            )
            findings.append(Finding("unfamiliar", message, names))
    return findings


def _find_temperatures(model: Model, panel: Panel, origins: Origins) -> list[Finding]:
    trained = model.statistics.known_covariates.get(TEMPERATURE)
    if trained is None:
        return []
    values = CovariateReader(panel).gather_delivered(TEMPERATURE, origins)
    excess = np.maximum(values - trained.high, trained.low - values)
    is_outside = excess > _RANGE_TOLERANCE * (trained.high - trained.low)
    if not is_outside.any():
        return []
    series_index = origins.series_index[origins.expand_steps()[0][is_outside]]
    names = tuple(panel.series[index].name for index in np.unique(series_index))
    message = (
        f"{format_list(names)}: The temperature reaches {values[np.nanargmax(excess)]:.1f}, "
        f"outside the {trained.low:.1f} to {trained.high:.1f} of the training data. "
        "The model extrapolates."
    )
    return [Finding("unfamiliar", message, names)]
