"""The covariates' effect on the load, estimated within each window.

A network trained on a few months has not seen the weather of the next season. The last two weeks
are close to it, so a small regression on them supplies the response.
"""

import numpy as np

from pipeline.features.window_spec import WindowSpec
from pipeline.timeseries.arrays import FloatArray, IntArray

_SPAN_HOURS = (1, 6, 32)
_DECAY_DAYS = 10
_RIDGE_PENALTY = 5.0


class CovariateEffects:
    """Ridge regression of load differences between days of one type on covariate differences."""

    def __init__(self, spec: WindowSpec) -> None:
        self._past_hours = spec.lookback // spec.steps_per_hour
        self._hours_per_day = spec.steps_per_day // spec.steps_per_hour
        self._weights = spec.compute_smoothing_weights(_SPAN_HOURS, 0)

    def estimate_effect(
        self, load: FloatArray, covariates: FloatArray, is_day_off: FloatArray, hours: IntArray
    ) -> FloatArray:
        """Return the effect at each hour of the window, `[batch, hour]`, in the scale of `load`.

        `load` covers the lookback. The centered `covariates` `[batch, covariate, hour]`,
        `is_day_off` and the local `hours` cover the horizon too.
        """
        terms = self._build_terms(covariates, hours)
        gram = np.tile(_RIDGE_PENALTY * np.eye(terms.shape[-1]), (len(load), 1, 1))
        moment = np.zeros((*gram.shape[:2], 1))
        for lag in (self._hours_per_day, 7 * self._hours_per_day):
            later = slice(lag, self._past_hours)
            earlier = slice(0, self._past_hours - lag)
            age = np.arange(self._past_hours - lag)[::-1] / self._hours_per_day
            weight = (is_day_off[:, later] == is_day_off[:, earlier]) * np.exp(-age / _DECAY_DAYS)
            difference = terms[:, later] - terms[:, earlier]
            weighted = (difference * weight[..., None]).mT
            gram += weighted @ difference
            moment += weighted @ (load[:, later] - load[:, earlier])[..., None]
        return np.asarray((terms @ np.linalg.solve(gram, moment))[..., 0], np.float32)

    def _build_terms(self, covariates: FloatArray, hours: IntArray) -> FloatArray:
        """Return trailing means, their smooth absolute values, and time-of-day interactions."""
        # In float32, the product's rounding would depend on the size of the batch.
        means = np.tensordot(covariates, self._weights, 1).astype(np.float32).transpose(0, 2, 1, 3)
        angle = 2 * np.pi * (hours % self._hours_per_day)[..., None, None] / self._hours_per_day
        interactions = [means[..., :1] * harmonic(angle) / 2 for harmonic in (np.sin, np.cos)]
        terms = np.concatenate([means, np.sqrt(means**2 + 0.25), *interactions], axis=-1)
        return terms.reshape(*hours.shape, -1)
