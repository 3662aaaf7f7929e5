"""The forecaster that is a weighted mean of others, and its estimator."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial

import msgspec
import numpy as np

from pipeline.features.covariate_reader import WeatherSource
from pipeline.features.training_data import TrainingData
from pipeline.forecaster import Diagnostics, Estimator, Forecaster, ForecasterState, Prediction
from pipeline.forecasting.blend_weights import BlendWeights, fit_blend_weights
from pipeline.sharding.processes import start_job
from pipeline.timeseries.origins import Origins
from pipeline.timeseries.panel import Panel

# Trees cannot be updated incrementally, and their scale is not a forecast of their error.
_BOOSTING = "boosting"


@dataclass(frozen=True)
class BlendForecaster:
    """Averages the medians and scales of its components, which are keyed by `model.kind`."""

    components: Mapping[str, Forecaster]
    weights: BlendWeights  # in the order of `components`
    trained_until: int | None
    # Everything that was fitted, also without a weight, for reuse as a baseline. Not saved.
    candidates: Mapping[str, Forecaster] = field(default_factory=dict)

    @classmethod
    def from_state(
        cls, state: ForecasterState, components: Sequence[Forecaster]
    ) -> BlendForecaster:
        weights = msgspec.convert(state.config, BlendWeights)
        return cls(
            dict(zip(weights.weights, components, strict=True)), weights, state.trained_until
        )

    @property
    def lookback_days(self) -> int:
        return max(component.lookback_days for component in self.components.values())

    def predict(
        self, panel: Panel, origins: Origins, weather_source: WeatherSource = "issued"
    ) -> Prediction:
        predictions = [
            component.predict(panel, origins, weather_source)
            for component in self.components.values()
        ]
        weights = self.weights.compute_step_weights(panel, origins)
        median = np.average([one.median for one in predictions], 0, weights)
        if len(predictions) > 1:
            weights[[kind == _BOOSTING for kind in self.components]] = 0
        return Prediction(median, np.average([one.scale for one in predictions], 0, weights))

    def export_state(self) -> ForecasterState:
        states = [component.export_state() for component in self.components.values()]
        config = msgspec.to_builtins(self.weights)
        return ForecasterState("blend", self.trained_until, config, components=states)

    def compute_diagnostics(self, panel: Panel, origins: Origins) -> Diagnostics:
        """Return the diagnostics of the first component, with the sizes of all."""
        parts = [one.compute_diagnostics(panel, origins) for one in self.components.values()]
        return replace(
            parts[0],
            parameter_count=sum(part.parameter_count for part in parts),
            member_count=sum(part.member_count for part in parts),
            blend_weights=self.weights.weights,
        )


@dataclass(frozen=True)
class BlendEstimator:
    """Fits each candidate, and weights it by its errors on the validation days."""

    create_estimator: Callable[[str], Estimator]  # by kind; imports the estimator's libraries
    prior_weights: Mapping[str, float]

    def fit(self, data: TrainingData) -> BlendForecaster:
        candidates = self._run_estimators(
            list(self.prior_weights), lambda _, estimator: estimator.fit(data)
        )
        weights = fit_blend_weights(candidates, self.prior_weights, data)
        components = {kind: candidates[kind] for kind in weights.weights}
        return BlendForecaster(components, weights, data.cutoff_time, candidates)

    def update(
        self, forecaster: BlendForecaster, datasets: Sequence[TrainingData]
    ) -> list[BlendForecaster]:
        """Update the neural components. The trees and the weights stay as they are."""
        updates = self._run_estimators(
            [kind for kind in forecaster.components if kind != _BOOSTING],
            lambda kind, estimator: estimator.update(forecaster.components[kind], datasets),
        )
        return [
            BlendForecaster(
                {**forecaster.components, **{kind: one[index] for kind, one in updates.items()}},
                forecaster.weights,
                data.cutoff_time,
            )
            for index, data in enumerate(datasets)
        ]

    def _run_estimators[T](
        self, kinds: Sequence[str], job: Callable[[str, Estimator], T]
    ) -> dict[str, T]:
        """Run `job` for the first kind in this process, and for the others in child processes."""
        getters: dict[str, Callable[[], T]] = {}
        with ExitStack() as stack:
            # The trees come last, so they start while the others' libraries are being imported.
            for kind in reversed(kinds):
                run_job = partial(job, kind, self.create_estimator(kind))
                is_first = kind == kinds[0]
                getters[kind] = run_job if is_first else stack.enter_context(start_job(run_job))
            return {kind: getters[kind]() for kind in kinds}
