"""The kinds of forecaster: how each is fitted, and how each is restored from saved state.

Imports are local, so that a command loads only the libraries that its model needs.
"""

from functools import partial

from pipeline.errors import ModelError
from pipeline.forecaster import (
    Estimator,
    Forecaster,
    ForecasterState,
    ModelContext,
    TrainingOutputConfig,
)
from pipeline.forecasting.blend import BlendEstimator, BlendForecaster
from pipeline.forecasting.blend_weights import compute_prior_weights


def create_estimator(
    kind: str, context: ModelContext, output: TrainingOutputConfig | None = None
) -> Estimator:
    """Return the estimator for a value of `model.kind`."""
    output = output or TrainingOutputConfig()
    match kind:
        case "blend":
            create_candidate = partial(create_estimator, context=context, output=output)
            return BlendEstimator(create_candidate, compute_prior_weights(context))
        case "pretrained":
            from pipeline.neural.pretrained.zero_shot import ZeroShotEstimator

            return ZeroShotEstimator(context, output)
        case "fine_tuned":
            from pipeline.neural.pretrained.estimator import FineTuningEstimator

            return FineTuningEstimator(context, output)
        case "networks":
            from pipeline.neural.estimator import NetworkEstimator

            return NetworkEstimator(context, output)
        case "boosting":
            from pipeline.baselines.gradient_boosting import BoostingEstimator

            return BoostingEstimator(context)
        case "last_week" | "persistence":
            from pipeline.baselines.naive import NaiveForecaster

            return NaiveForecaster(context, kind)
    raise _create_unknown_kind_error(kind)


def restore_forecaster(state: ForecasterState, context: ModelContext) -> Forecaster:
    """Return the forecaster that exported `state`."""
    match state.kind:
        case "blend":
            components = [restore_forecaster(one, context) for one in state.components]
            return BlendForecaster.from_state(state, components)
        case "pretrained":
            from pipeline.neural.pretrained.forecaster import PretrainedForecaster

            return PretrainedForecaster.from_state(state, context)
        case "networks":
            from pipeline.neural.ensemble import NetworkEnsemble

            return NetworkEnsemble.from_state(state, context)
        case "boosting":
            from pipeline.baselines.gradient_boosting import BoostingForecaster

            return BoostingForecaster.from_state(state, context)
        case "last_week" | "persistence":
            from pipeline.baselines.naive import NaiveForecaster

            return NaiveForecaster(context, state.kind)
    raise _create_unknown_kind_error(state.kind)


def _create_unknown_kind_error(kind: str) -> ModelError:
    return ModelError(
        f"There is no forecaster of kind {kind!r}. Upgrade loadahead, or train again."
    )
