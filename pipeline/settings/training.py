"""The settings of `train`."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from pipeline.errors import SettingError
from pipeline.settings.data import DataSettings
from pipeline.settings.section import Count, Names, Section

Effort = Literal["quick", "standard", "best"]
ModelKind = Literal[
    "blend", "networks", "fine_tuned", "pretrained", "boosting", "last_week", "persistence"
]


class TaskSettings(Section, frozen=True, kw_only=True):
    """When forecasts are issued and what they cover."""

    name: str = "day_ahead"
    issue_time: Names | None = "00:00"  # None: at every step, for the next step
    delay: str = "0h"
    first_day: Annotated[int, Meta(ge=0, le=7)] | None = None
    days: Annotated[int, Meta(ge=1, le=14)] | None = None

    def __post_init__(self) -> None:
        if self.issue_time == []:
            raise SettingError("task.issue_time=[] names no time. Use null for every step.")
        if self.issue_time is None and self.delivery_period != (0, 1):
            raise SettingError(
                "task.issue_time=null forecasts the next step only, so task.days and "
                "task.first_day do not apply. Remove them, or set task.issue_time to a list."
            )

    @property
    def issue_times(self) -> list[str]:
        return [self.issue_time] if isinstance(self.issue_time, str) else self.issue_time or []

    @property
    def delivery_period(self) -> tuple[int, int]:
        """`first_day` and `days`, with the defaults that `issue_time` implies.

        One time delivers the next whole day. A list delivers until the end of tomorrow.
        """
        is_list = isinstance(self.issue_time, list)
        first_day = self.first_day
        if first_day is None:
            is_midnight = not "".join(self.issue_times).strip("0:")
            first_day = 0 if is_list or is_midnight else 1
        return first_day, self.days or (2 if is_list and first_day == 0 else 1)


class ModelSettings(Section, frozen=True, kw_only=True):
    """The forecaster and how it is fitted. `None` leaves a choice to `effort` and the data."""

    name: str = "bilstm"
    kind: ModelKind = "networks"
    network: str = "recurrent"
    cell: Literal["rnn", "gru", "lstm"] = "lstm"
    bidirectional: bool = True
    merge: Literal["concat", "sum", "mean"] = "concat"
    head: Literal["many_to_many", "many_to_one", "one_to_many"] | None = None
    attention: bool = False
    width: Count = 64
    depth: Count = 1
    dropout: Annotated[float, Meta(ge=0, lt=1)] = 0.05
    lookback_days: Annotated[int, Meta(ge=7, le=56)] = 14
    scaling: Literal["window", "minmax"] = "window"
    loss: Literal["pinball", "mse"] = "pinball"
    carry_over: Annotated[float, Meta(ge=0, le=1)] = 0.15
    members: Count | None = None
    steps: Count | None = None
    batch_size: Count | None = None
    learning_rate: Annotated[float, Meta(gt=0)] = 0.008
    weight_decay: Annotated[float, Meta(ge=0)] = 0.6
    options: dict[str, Any] = field(default_factory=dict)


class BacktestSettings(Section, frozen=True, kw_only=True):
    """The test period, in inclusive local dates."""

    start: str | None = None
    end: str | None = None
    refit: str = "never"


class TrainSettings(Section, frozen=True, kw_only=True):
    """One run of `train`."""

    data: DataSettings = field(default_factory=DataSettings)
    task: TaskSettings = field(default_factory=TaskSettings)
    model: ModelSettings = field(default_factory=ModelSettings)
    backtest: BacktestSettings = field(default_factory=BacktestSettings)
    threshold: float | None = None  # of the daily peak, whose probabilities the report checks
    effort: Effort = "standard"
    seed: Annotated[int, Meta(ge=0, lt=2**31)] = 0
    logger: Literal["csv", "tensorboard", "mlflow", "none"] = "csv"
    trainer: dict[str, Any] = field(default_factory=dict)  # TRAINER_SETTINGS


# The arguments of Lightning's Trainer that may be set. Naming them here spares a slow import.
TRAINER_SETTINGS = (
    "accelerator", "accumulate_grad_batches", "benchmark", "detect_anomaly", "deterministic",
    "devices", "enable_model_summary", "enable_progress_bar", "gradient_clip_algorithm",
    "gradient_clip_val", "limit_train_batches", "limit_val_batches", "log_every_n_steps",
    "max_epochs", "max_steps", "max_time", "num_sanity_val_steps", "precision", "profiler",
    "strategy",
)  # fmt: skip
