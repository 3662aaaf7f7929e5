"""The schema of `metrics.json`. A value that is undefined is None."""

import datetime as dt
from typing import Any, Literal

from msgspec import Struct, field

Score = float | None
Scores = dict[str, Any]  # one row of `metrics.accuracy`
Level = Literal["total", "groups", "series"]

Weather = Literal["none", "observed", "forecast"]
MODEL = "model"  # the key of the model's own scores, beside the baselines'
# The model's forecasts under weather inputs other than the observed values.
WEATHER_VARIANTS = ("simulated_weather", "stand_in")
_WEATHERLESS_BASELINES = ("last_week", "persistence")
# A baseline is ranked or plotted beside the model only if it covers this share of its steps.
_MIN_BASELINE_COVERAGE = 0.95


class TaskSummary(Struct, frozen=True):
    name: str
    description: str
    days: int


class Period(Struct, frozen=True):
    """Inclusive local dates."""

    start: dt.date
    end: dt.date


class Counts(Struct, frozen=True):
    """Row counts of the whole backtest: `steps` is the sum of `scored`, `blank` and `faults`."""

    series: int
    forecasts: int
    steps: int
    scored: int
    blank: int
    faults: int
    not_positive: int  # scored steps whose actual is zero or negative


class Comparison(Struct, frozen=True, kw_only=True):
    """The model against one baseline, on the steps that both cover."""

    model_error: Score = field(name="model")
    baseline_error: float = field(name="rival")
    winner: Literal["model", "rival", "tie"]
    skill: Score
    p_value: Score
    steps: int
    p_holm: Score = None
    significant: bool = False


class ScoresWithFaults(Struct, frozen=True):
    """Scores that include the actuals flagged as faults, with a metric that suits those actuals."""

    measure: str
    scores: dict[str, Scores]


class LevelScores(Struct, frozen=True):
    """The scores of the model and each baseline at one level of a hierarchy."""

    series_count: int
    scores: dict[str, Scores]
    with_faults: ScoresWithFaults | None = None


class IntradayScores(Struct, frozen=True):
    """The primary metric by forecast age, for a task with several issue times a day."""

    day_ahead: Score  # the last forecast issued before each day began
    latest: Score  # the last forecast issued before each step began
    by_lead_hours: dict[str, dict[str, Score]]  # lead time, then model or baseline


class DailyBandScores(Struct, frozen=True):
    """The scores of a daily quantity: the peak or the energy."""

    days: int
    error: Score  # in the primary metric
    coverage80: Score


class ExceedanceScores(Struct, frozen=True):
    """The forecast probabilities of exceeding the threshold, against the outcomes."""

    threshold: float
    days: int
    expected_days: float  # the sum of the probabilities
    observed_days: int
    brier: float
    constant_brier: float  # of always forecasting the observed frequency


class DailyScores(Struct, frozen=True):
    peak: DailyBandScores
    energy: DailyBandScores
    exceedance: ExceedanceScores | None = None


class Summary(Struct, frozen=True, kw_only=True):
    """The results of a backtest.

    `scores`, `comparisons`, `with_faults`, `intraday` and `daily` cover only the series at
    `headline_level`, so that a hierarchy's levels are never pooled.
    """

    name: str
    task: TaskSummary
    period: Period
    weather: Weather
    unit: str
    measure: str
    scores: dict[str, Scores]
    comparisons: dict[str, Comparison]
    counts: Counts
    series: dict[str, Scores]
    importance: dict[str, Score] = {}
    notes: tuple[str, ...] = ()
    with_faults: ScoresWithFaults | None = None
    total: str | None = None
    aggregates: tuple[str, ...] = ()
    headline_level: Level = "series"
    levels: dict[Level, LevelScores] = {}
    intraday: IntradayScores | None = None
    daily: DailyScores | None = None
    weather_attribution: dict[str, str] = {}

    @property
    def complete_baselines(self) -> list[str]:
        """The baselines that cover nearly all of the model's steps."""
        min_steps = _MIN_BASELINE_COVERAGE * self.scores[MODEL]["steps"]
        return [name for name, result in self.comparisons.items() if result.steps >= min_steps]

    @property
    def whole_day_horizon(self) -> int:
        """The days that one forecast covers; 1 after `intraday.select_day_ahead_steps`."""
        return 1 if self.intraday else self.task.days

    def get_weather(self, key: str) -> str | None:
        """Return the kind of weather behind `scores[key]`, or None if it is unknown."""
        if key == "reference":
            return None
        if key in WEATHER_VARIANTS:
            return key
        return "none" if key in _WEATHERLESS_BASELINES else self.weather


class RunMetadata(Struct, frozen=True, kw_only=True):
    """How a run was made: the keys of `metrics.json` that come from `Evaluation.run`."""

    settings: dict[str, Any]
    fingerprint: str
    seconds: dict[str, float]
    parameters: int = 0
    command: str = ""
    versions: dict[str, str] = {}
    seed: int | None = None
    members: int = 0
    training_steps: int = 0
    refit: str = "never"
    blend: dict[str, float] = {}
