"""The results of a backtest in plain sentences, for the console and the top of the report."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from pipeline.evaluation.summary_schema import MODEL, RunMetadata, Scores, ScoresWithFaults, Summary
from pipeline.metrics import MIN_TEST_DAYS
from pipeline.report import names
from pipeline.report.formatting import (
    capitalize_first,
    format_count,
    format_date_range,
    format_percent,
    format_score,
    is_defined,
)

_MEASURE_PHRASES = {"mape": " on average", "wape": " of the load", "mae": " on average"}
_MEASURE_DEFINITIONS = {
    "mape": "MAPE, the mean absolute percentage error",
    "wape": (
        "WAPE, the total absolute error as a share of the total load, because load at, near or "
        "below zero makes MAPE misleading"
    ),
    "mae": "MAE, the mean absolute error, because every actual is zero",
}


def build_verdict(metrics: Mapping[str, Any]) -> list[str]:
    """Return the findings of `metrics.json`, followed by the model and the error metric."""
    summary = msgspec.convert(metrics, Summary)
    sentences = build_findings(summary)
    if summary.counts.scored:
        model = describe_model(summary, msgspec.convert(metrics, RunMetadata))
        sentences.append(f"Model: {model}. Errors are {describe_measure(summary)}.")
    return sentences


def build_findings(summary: Summary) -> list[str]:
    """Return what a non-specialist must know about a backtest, the most important first."""
    period = format_date_range(summary.period.start, summary.period.end)
    if not summary.counts.scored:
        headline = f"Nothing could be scored: there is no usable actual load from {period}."
        return [headline, *_describe_exclusions(summary)]
    scores = summary.scores[MODEL]
    subject = names.describe_subject(summary)
    if summary.headline_level == "total":
        subject = f"the total ({subject})"
    return [
        f"In a test from {period}, the forecast of {subject} was off by "
        f"{_format_model_error(summary, MODEL)}{_MEASURE_PHRASES[summary.measure]}.",
        *(_describe_comparison(summary, baseline) for baseline in summary.comparisons),
        *_describe_updates(summary),
        f"The actual load was inside the 80% band {format_percent(scores['coverage80'])} of the "
        f"time, and inside the 95% band {format_percent(scores['coverage95'])}.",
        *_describe_weather(summary),
        *_describe_exclusions(summary),
        *_describe_levels(summary),
    ]


def describe_model(summary: Summary, metadata: RunMetadata) -> str:
    """Return the model's name, with the components of its blend."""
    weights = metadata.blend
    if not weights and summary.name in names.COMPONENT_NAMES:
        weights = {summary.name: 1.0}
    return ", ".join(filter(None, [summary.name, names.describe_blend(weights)]))


def describe_measure(summary: Summary) -> str:
    """Return the name and definition of the primary metric."""
    definition = _MEASURE_DEFINITIONS[summary.measure]
    if summary.measure == "mape" and (count := summary.counts.not_positive):
        return f"{definition}, which leaves out {format_count(count, 'reading')} of zero or less"
    return definition


def format_summary_error(summary: Summary, error: float | None) -> str:
    """Format a value of the summary's primary metric."""
    return format_score(error, summary.measure, summary.unit)


def _format_model_error(summary: Summary, key: str) -> str:
    return format_summary_error(summary, summary.scores[key][summary.measure])


def _describe_comparison(summary: Summary, baseline: str) -> str:
    result = summary.comparisons[baseline]
    name = names.BASELINE_NAMES[baseline]
    baseline_error = format_summary_error(summary, result.baseline_error)
    errors = f"{format_summary_error(summary, result.model_error)} against {baseline_error}"
    scope = ""
    if result.steps < summary.scores[MODEL]["steps"]:
        scope = f" on the {format_count(result.steps, 'value')} that both cover"
    if result.winner == "tie":
        return f"It ties with {name}, at {baseline_error}{scope}."
    if not is_defined(result.p_holm):
        certainty = f"Under {MIN_TEST_DAYS} days are too few to rule out chance."
    elif result.significant:
        certainty = "The gap is unlikely to be chance."
    else:
        certainty = "The gap could be chance."
    if result.winner == "rival":
        return f"It loses to {name}: {errors}{scope}. {certainty}"
    return f"It beats {name} by {format_percent(result.skill)}: {errors}{scope}. {certainty}"


def _describe_levels(summary: Summary) -> Iterator[str]:
    for level, result in summary.levels.items():
        errors = {key: scores[summary.measure] for key, scores in result.scores.items()}
        if level == summary.headline_level or not is_defined(errors[MODEL]):
            continue
        subject = f"{result.series_count:,} individual series"
        if level == "groups":
            subject = format_count(result.series_count, "group")
        better = [
            f"{names.BASELINE_NAMES[name]} ({format_summary_error(summary, errors[name])})"
            for name in summary.complete_baselines
            if is_defined(errors[name]) and errors[name] < errors[MODEL]
        ]
        sentence = (
            f"For the {subject}, the error was {format_summary_error(summary, errors[MODEL])}"
        )
        sentence += f", which is worse than {names.join_names(better)}." if better else "."
        yield sentence + _describe_faults(summary, result.with_faults, result.scores[MODEL])


def _describe_updates(summary: Summary) -> Iterator[str]:
    intraday = summary.intraday
    if intraday and intraday.day_ahead != intraday.latest:
        yield (
            "These figures cover every update. The last forecast before each day was off by "
            f"{format_summary_error(summary, intraday.day_ahead)}, and the last update before "
            "delivery "
            f"by {format_summary_error(summary, intraday.latest)}."
        )


def _describe_weather(summary: Summary) -> Iterator[str]:
    if summary.weather == "none":
        return
    baselines = [
        names.BASELINE_NAMES[baseline]
        for baseline in summary.comparisons
        if summary.get_weather(baseline) == summary.weather
    ]
    models = capitalize_first(names.join_names(["this forecast", *baselines]))
    if summary.weather == "forecast":
        yield f"{models} used only the weather forecasts that had been issued at the time."
        return
    consequence = "their scores are" if baselines else "its score is"
    sentence = f"{models} knew the weather that actually came, so {consequence} optimistic."
    if "reference" in summary.comparisons:
        sentence += " The operator's forecast is scored as it was given."
    yield sentence
    alternatives = []
    if "simulated_weather" in summary.scores:
        error = _format_model_error(summary, "simulated_weather")
        alternatives.append(
            f"With typical weather-forecast errors (simulated), the error is {error}."
        )
    if "stand_in" in summary.scores:
        error = _format_model_error(summary, "stand_in")
        alternatives.append(f"With no weather forecast at all, the error is {error}.")
    if alternatives:
        yield " ".join(alternatives)


def _describe_exclusions(summary: Summary) -> Iterator[str]:
    counts = summary.counts
    reasons = {"with no reading": counts.blank, "with a faulty reading": counts.faults}
    parts = [f"{format_count(count, 'value')} {why}" for why, count in reasons.items() if count]
    if parts:
        faults = _describe_faults(summary, summary.with_faults, summary.scores[MODEL])
        yield f"Not scored: {' and '.join(parts)}.{faults}"


def _describe_faults(summary: Summary, with_faults: ScoresWithFaults | None, scores: Scores) -> str:
    """Return a sentence with a leading space that compares `with_faults` with `scores`."""
    if with_faults is None:
        return ""
    measure = with_faults.measure
    error = format_score(with_faults.scores[MODEL][measure], measure, summary.unit)
    sentence = f" If the faulty readings are true, the error is {error}{_MEASURE_PHRASES[measure]}"
    if measure != summary.measure and is_defined(scores[measure]):
        sentence += f", against {format_score(scores[measure], measure, summary.unit)} without them"
    return f"{sentence}."
