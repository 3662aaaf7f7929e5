"""How much a model relies on each group of inputs."""

from dataclasses import replace

import numpy as np

from pipeline.features.training_data import has_history
from pipeline.forecasting.model import Model
from pipeline.timeseries.arrays import gather_values
from pipeline.timeseries.origins import Origins
from pipeline.timeseries.panel import NEVER, Panel
from pipeline.timeseries.time_conversion import DAY

_ORIGIN_COUNT = 96
_MAX_OFFSET_WEEKS = 13  # a season; a shorter history is offset by a third of its length
_CALENDAR_OFFSET = 3 * DAY


def compute_feature_importance(model: Model, panel: Panel, origins: Origins) -> dict[str, float]:
    """Return the rise in absolute error, in percent, when an input group comes from other days.

    It is measured on a sample of `origins`, with the model's first version.
    """
    variants = _build_variants(panel)
    origins = origins[np.sort(np.random.default_rng(0).permutation(len(origins))[:_ORIGIN_COUNT])]
    origins = origins[has_history(variants["past load"], origins)]
    if not len(origins):
        return {}
    origin_index, steps = origins.expand_steps()
    series_index = origins.series_index[origin_index]
    valid_load = np.where(panel.is_fault, np.nan, panel.load)
    actual = gather_values(valid_load, series_index, steps[:, None])[:, 0]
    levels = np.bincount(series_index, np.nan_to_num(np.abs(actual))) / np.maximum(
        np.bincount(series_index), 1
    )
    scale = np.where(levels > 0, levels, np.inf)[series_index]

    def compute_error(inputs: Panel) -> float:
        median = model.versions[0].predict(inputs, origins).median
        return float(np.nansum(np.abs(median - actual) / scale))

    if not (base_error := compute_error(panel)):
        return {}
    return {name: 100 * (compute_error(one) / base_error - 1) for name, one in variants.items()}


def _build_variants(panel: Panel) -> dict[str, Panel]:
    """Return a panel for each input group, in which that group is shifted in time."""
    steps_per_week = 7 * panel.steps_per_day
    offset = steps_per_week * int(np.clip(len(panel) // steps_per_week // 3, 1, _MAX_OFFSET_WEEKS))
    variants = {
        "past load": replace(
            panel,
            load=np.roll(np.where(panel.is_fault, np.nan, panel.load), offset, axis=1),
            fault_cutoffs=np.full_like(panel.fault_cutoffs, NEVER),
            provisional_until=None,
        ),
        "calendar": replace(panel, start=panel.start - _CALENDAR_OFFSET),
    }
    for name, values in panel.known_covariates.items():
        vintages = {other: one for other, one in panel.vintages.items() if other != name}
        known = {**panel.known_covariates, name: np.roll(values, offset, axis=1)}
        variants[name] = replace(panel, known_covariates=known, vintages=vintages)
    for name, values in panel.past_covariates.items():
        past = {**panel.past_covariates, name: np.roll(values, offset, axis=1)}
        variants[name] = replace(panel, past_covariates=past)
    return variants
