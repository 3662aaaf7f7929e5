"""Scores of the daily peak and energy bands, and of the exceedance probabilities."""

import numpy as np
import pandas as pd

from pipeline import metrics
from pipeline.evaluation.summary_schema import DailyBandScores, DailyScores, ExceedanceScores
from pipeline.features.training_data import TrainingData
from pipeline.timeseries.time_conversion import DAY_SECONDS

PROBABILITY_BIN_EDGES = (0, 0.05, 0.2, 0.5, 0.8, 0.95, 1)
_DEFAULT_THRESHOLD_LEVEL = 0.9  # of the daily peaks of the last _DEFAULT_THRESHOLD_DAYS
_DEFAULT_THRESHOLD_DAYS = 365


def compute_default_threshold(data: TrainingData) -> float | None:
    """Return a high daily peak of the total or the only series; None for unrelated series."""
    panel = data.panel
    total = panel.hierarchy.total
    if total is None and len(panel.series) > 1:
        return None
    load = pd.Series(data.load[panel.names.index(total) if total else 0][::-1])
    peaks = load.groupby(load.index // panel.steps_per_day).max().dropna()
    peak = peaks.head(_DEFAULT_THRESHOLD_DAYS).quantile(_DEFAULT_THRESHOLD_LEVEL)
    return float(f"{peak:.3g}") if len(peaks) else None


def select_daily_rows(daily: pd.DataFrame, steps: pd.DataFrame, step_seconds: int) -> pd.DataFrame:
    """Return the rows of `Evaluation.daily` whose forecast in `steps` includes the day's start."""
    first_steps = steps[steps["local_seconds"] % DAY_SECONDS < step_seconds]
    day = pd.to_datetime(daily["date"]).to_numpy("datetime64[D]").astype(np.int64)
    keys = first_steps[["series", "issued", "day"]].drop_duplicates().astype({"series": str})
    return daily.assign(day=day).astype({"series": str}).merge(keys)


def score_daily(daily: pd.DataFrame, measure: str, threshold: float | None) -> DailyScores:
    """Score rows of `Evaluation.daily`, skipping days without an actual."""
    return DailyScores(
        peak=_score_band(daily, "peak", measure),
        energy=_score_band(daily, "energy", measure),
        exceedance=None if threshold is None else _score_exceedance(daily, threshold),
    )


def _score_band(daily: pd.DataFrame, quantity: str, measure: str) -> DailyBandScores:
    rows = daily.assign(actual=daily[f"actual_{quantity}"]).dropna(subset=["actual", quantity])
    is_covered = rows["actual"].between(rows[f"{quantity}_q0.1"], rows[f"{quantity}_q0.9"])
    return DailyBandScores(
        days=len(rows),
        error=metrics.compute_error(rows, measure, quantity),
        coverage80=100 * is_covered.mean(),
    )


def _pair_probabilities(daily: pd.DataFrame, threshold: float) -> pd.DataFrame:
    """Return the forecast `probability` and the boolean `outcome` of each day that has both."""
    rows = daily.reindex(columns=["exceedance_probability", "actual_peak"]).dropna()
    return pd.DataFrame(
        {"probability": rows["exceedance_probability"], "outcome": rows["actual_peak"] > threshold}
    )


def _score_exceedance(daily: pd.DataFrame, threshold: float) -> ExceedanceScores | None:
    pairs = _pair_probabilities(daily, threshold)
    if pairs.empty:
        return None
    frequency = pairs["outcome"].mean()
    return ExceedanceScores(
        threshold=threshold,
        days=len(pairs),
        expected_days=pairs["probability"].sum(),
        observed_days=pairs["outcome"].sum(),
        brier=((pairs["probability"] - pairs["outcome"]) ** 2).mean(),
        constant_brier=frequency * (1 - frequency),
    )


def compute_reliability(daily: pd.DataFrame, threshold: float) -> pd.DataFrame:
    """Return `days`, mean `probability` and outcome `frequency` for each nonempty bin.

    The index is the position of the bin's lower edge in `PROBABILITY_BIN_EDGES`.
    """
    pairs = _pair_probabilities(daily, threshold)
    bin_index = np.digitize(pairs["probability"], PROBABILITY_BIN_EDGES[1:-1])
    return pairs.groupby(pd.Index(bin_index)).agg(
        days=("outcome", "size"), probability=("probability", "mean"), frequency=("outcome", "mean")
    )
