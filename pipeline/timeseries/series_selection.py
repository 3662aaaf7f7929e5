"""Selects some series of a panel, with what a forecaster reads of them."""

from dataclasses import replace

import numpy as np

from pipeline.timeseries.arrays import IntArray
from pipeline.timeseries.covariates import Vintages
from pipeline.timeseries.panel import Panel


def select_series(panel: Panel, series_index: IntArray) -> Panel:
    """Return a panel on the same grid with the series at the ascending `series_index`.

    It has their covariates, and no hierarchy, repairs, reference or separate stations.
    """

    def select_rows[Array: np.ndarray](values: Array) -> Array:
        return values if len(values) == 1 else values.take(series_index, axis=0)

    provisional_until = panel.provisional_until
    return Panel(
        start=panel.start,
        step=panel.step,
        series=tuple(panel.series[index] for index in series_index),
        load=select_rows(panel.load),
        fault_cutoffs=select_rows(panel.fault_cutoffs),
        provisional_until=None if provisional_until is None else select_rows(provisional_until),
        known_covariates={name: select_rows(one) for name, one in panel.known_covariates.items()},
        past_covariates={name: select_rows(one) for name, one in panel.past_covariates.items()},
        vintages={
            name: _select_vintages(one, series_index) for name, one in panel.vintages.items()
        },
        unit=panel.unit,
        weather=replace(panel.weather, stations=None, uncorrected_vintages=None),
        energy_series=panel.energy_series.intersection(
            panel.series[index].name for index in series_index
        ),
    )


def _select_vintages(vintages: Vintages, series_index: IntArray) -> Vintages:
    if vintages.is_shared:
        return vintages
    is_selected = np.isin(vintages.series_index, series_index)
    return replace(
        vintages,
        series_index=np.searchsorted(series_index, vintages.series_index[is_selected]),
        step_index=vintages.step_index[is_selected],
        issue_time=vintages.issue_time[is_selected],
        value=vintages.value[is_selected],
    )
