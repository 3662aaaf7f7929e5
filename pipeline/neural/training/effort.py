"""Ensemble size, step counts and regularization, from `effort` and the amount of data.

`day_count` is the number of training days, summed over all series.
"""

from typing import NamedTuple

import msgspec

from pipeline.forecaster import ModelContext
from pipeline.settings.training import ModelSettings

UPDATE_RATE_RATIO = 0.03  # of the learning rate; a higher one undoes the decay of the first fit

_MEMBER_COUNTS = {"quick": 2, "standard": 2, "best": 4}
_STEPS_PER_ROOT_DAY = {"quick": 17, "standard": 64, "best": 80}
_MIN_STEP_COUNT = 100
_OVERFIT_DAY_COUNT = 250  # below this, the step count falls in proportion to the data
_MAX_DAY_COUNT = 16_000  # above this, the step count stops growing
_DECAY_REFERENCE_DAYS = 600
_MIN_DECAY_RATIO = 0.15
_MAX_DECAY_RATIO = 1.7
_WEEKLY_UPDATE_SHARE = 0.02  # of the first fit's steps
_MAX_UPDATE_DAYS = 175
_MIN_UPDATE_STEP_COUNT = 8


class TrainingPlan(NamedTuple):
    member_count: int
    step_count: int


class _Recipe(NamedTuple):
    """The defaults that depend on what the ensemble is used for."""

    heads: tuple[str, ...]  # that the members take in turn
    batch_size: int
    step_ratio: float = 1.0
    half_ensemble_day_count: int = 0  # below this, more members gain too little


# Two heads have less correlated errors than one. A quick sweep compares pure architectures.
_STANDALONE = _Recipe(("many_to_many", "many_to_one"), 32)
_QUICK = _Recipe(("many_to_many",), 32)
# Beside the fine-tuned network, which is many-to-many, a many-to-one head adds the most. It is so
# small that fewer and larger batches are faster. It learns little from the days of other issue
# times or series, so those cases add a many-to-many member.
_BLEND = _Recipe(("many_to_one",), 96, 0.2, 1500)
_INTRADAY_BLEND = _Recipe(("many_to_many", "many_to_one"), 48, 0.4)
_MULTI_SERIES_BLEND = _Recipe(("many_to_many", "many_to_one"), 64, 0.4)


def plan_training(context: ModelContext, day_count: int) -> TrainingPlan:
    """Return the ensemble size and each member's steps, unless `settings.model` sets them."""
    settings = context.settings
    recipe = _select_recipe(context)
    step_count = _STEPS_PER_ROOT_DAY[settings.effort] * min(day_count, _MAX_DAY_COUNT) ** 0.5
    step_count *= recipe.step_ratio * min(day_count / _OVERFIT_DAY_COUNT, 1) ** 0.5
    member_count = _MEMBER_COUNTS[settings.effort]
    if day_count < recipe.half_ensemble_day_count:
        member_count //= 2
    return TrainingPlan(
        settings.model.members or member_count,
        settings.model.steps or max(int(round(step_count, -1)), _MIN_STEP_COUNT),
    )


def get_batch_size(context: ModelContext) -> int:
    return context.settings.model.batch_size or _select_recipe(context).batch_size


def get_member_settings(context: ModelContext, member_index: int) -> ModelSettings:
    """Return one member's architecture."""
    model = context.settings.model
    heads = _select_recipe(context).heads
    return msgspec.structs.replace(model, head=model.head or heads[member_index % len(heads)])


def compute_weight_decay(model: ModelSettings, day_count: int) -> float:
    """Return `model.weight_decay`, scaled in inverse proportion to the amount of data."""
    ratio = min(max(_DECAY_REFERENCE_DAYS / day_count, _MIN_DECAY_RATIO), _MAX_DECAY_RATIO)
    return model.weight_decay * ratio


def compute_update_step_count(trained_step_count: int, new_days: float) -> int:
    """Return an update's steps: 2% of the first fit's for a week, and 10% for half a year."""
    share = _WEEKLY_UPDATE_SHARE * (min(new_days, _MAX_UPDATE_DAYS) / 7) ** 0.5
    return max(round(share * trained_step_count), min(trained_step_count, _MIN_UPDATE_STEP_COUNT))


def _select_recipe(context: ModelContext) -> _Recipe:
    if context.settings.model.kind != "blend":
        return _QUICK if context.settings.effort == "quick" else _STANDALONE
    if context.task.is_intraday:
        return _INTRADAY_BLEND
    return _MULTI_SERIES_BLEND if len(context.statistics.load) > 1 else _BLEND
