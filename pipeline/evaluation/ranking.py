"""Groups runs into leaderboard entries, and ranks the entries that are comparable."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pipeline import metrics
from pipeline.evaluation.run_labels import build_labels, get_run_settings
from pipeline.evaluation.saved_runs import SavedRun
from pipeline.evaluation.summary_schema import MODEL, Summary

_AVERAGED_METRICS = ("mape", "wape", "mae", "rmse", "pinball", "coverage80", "coverage95")


@dataclass(frozen=True)
class Entry:
    """A leaderboard row: runs that differ only in their seed, or a baseline scored in `runs`."""

    label: str
    runs: Sequence[SavedRun]
    baseline: str | None = None

    @property
    def column(self) -> str:
        """The entry's column in `backtest.csv`."""
        return self.baseline or "forecast"

    @property
    def weather(self) -> str | None:
        """The kind of weather that the entry was given, or None if it is unknown."""
        return self.runs[0].summary.get_weather(self.baseline or MODEL)

    @cached_property
    def errors(self) -> pd.Series[float]:
        """The primary metric of each run."""
        return self.get_scores(self.runs[0].summary.measure)

    @property
    def fit_seconds(self) -> pd.Series[float]:
        """The training time of each run. It is not recorded for baselines."""
        runs = [] if self.baseline else self.runs
        return pd.Series([run.metadata.seconds.get("fit") for run in runs], dtype=float)

    def get_scores(self, metric: str) -> pd.Series[float]:
        """Return one metric of each run, with NaN where it is absent."""
        key = self.baseline or MODEL
        return pd.Series([run.summary.scores[key].get(metric) for run in self.runs], dtype=float)

    def compute_daily_losses(self) -> pd.Series[float]:
        """Return the mean of the runs' daily losses, not the loss of their mean forecast."""
        return _average_losses([run.compute_daily_losses(self.column) for run in self.runs])

    def compare_with_baseline(self, baseline: str) -> tuple[float, float]:
        """Return the mean skill over `baseline` and its p-value; NaN if no run includes it."""
        runs = [run for run in self.runs if baseline in run.summary.comparisons]
        if self.baseline or not runs:
            return np.nan, np.nan
        results = [run.summary.comparisons[baseline] for run in runs]
        if all(result.winner == "tie" for result in results):
            return 0.0, 1.0
        skills = pd.Series([result.skill for result in results], dtype=float)
        daily_losses = [
            _average_losses([run.compute_daily_losses(column, baseline) for run in runs])
            for column in ("forecast", baseline)
        ]
        return skills.mean(), metrics.compute_diebold_mariano_p_value(*daily_losses)


@dataclass(frozen=True)
class ComparisonGroup:
    """The entries for one data set, test period and task, best first."""

    entries: Sequence[Entry]

    @property
    def summary(self) -> Summary:
        """The summary of the first run, for the fields that all entries share."""
        return self.entries[0].runs[0].summary

    @property
    def run_entries(self) -> list[Entry]:
        """The entries that are not baselines."""
        return [entry for entry in self.entries if not entry.baseline]

    @cached_property
    def baseline_errors(self) -> dict[str, float]:
        """Each baseline's error, averaged over the runs that include it."""
        errors = [
            {name: result.baseline_error for name, result in run.summary.comparisons.items()}
            for entry in self.run_entries
            for run in entry.runs
        ]
        return {str(name): float(error) for name, error in pd.DataFrame(errors).mean().items()}

    @cached_property
    def standings(self) -> pd.DataFrame:
        """The group's rows of `leaderboard.csv`."""
        leader_losses = self.entries[0].compute_daily_losses()
        p_values = [np.nan] + [
            metrics.compute_diebold_mariano_p_value(entry.compute_daily_losses(), leader_losses)
            for entry in self.entries[1:]
        ]
        table = pd.DataFrame(
            [self._build_row(rank, entry) for rank, entry in enumerate(self.entries, 1)]
        )
        table = table.assign(p_value=p_values, p_holm=metrics.apply_holm_correction(p_values))
        table["kind"] = ["baseline" if entry.baseline else "run" for entry in self.entries]
        # The correction counts every pair of an entry and a baseline.
        unadjusted = table[[f"p_holm_{baseline}" for baseline in self.baseline_errors]]
        adjusted = metrics.apply_holm_correction(unadjusted.to_numpy(float).ravel().tolist())
        return table.drop(columns=list(unadjusted)).join(
            pd.DataFrame(np.reshape(adjusted, unadjusted.shape), columns=unadjusted.columns)
        )

    def _build_row(self, rank: int, entry: Entry) -> dict[str, Any]:
        summary = self.summary
        metadata = entry.runs[0].metadata
        results = {name: entry.compare_with_baseline(name) for name in self.baseline_errors}
        return {
            "rank": rank,
            "model": entry.label,
            "seeds": None if entry.baseline else len(entry.runs),
            "measure": summary.measure,
            "error": entry.errors.mean(),
            "error_sd": entry.errors.std(),
            "error_min": entry.errors.min(),
            "error_max": entry.errors.max(),
            **{metric: entry.get_scores(metric).mean() for metric in _AVERAGED_METRICS},
            **{f"skill_{name}": skill for name, (skill, _) in results.items()},
            **{f"p_holm_{name}": p_value for name, (_, p_value) in results.items()},
            "parameters": None if entry.baseline else metadata.parameters,
            "fit_seconds": entry.fit_seconds.mean(),
            "weather": entry.weather,
            "task": summary.task.name,
            "start": summary.period.start.isoformat(),
            "end": summary.period.end.isoformat(),
            "fingerprint": metadata.fingerprint,
            "runs": "; ".join(run.directory.as_posix() for run in entry.runs),
        }


def group_comparable_runs(
    runs: Sequence[SavedRun], include_baselines: bool = False
) -> list[ComparisonGroup]:
    """Return the groups of runs that share their data, test period and task, largest first."""
    groups = []
    for comparable in sorted(_group_items(runs, _get_comparison_key), key=len, reverse=True):
        seed_groups = _group_items(comparable, lambda run: frozenset(get_run_settings(run).items()))
        labels = build_labels([seed_group[0] for seed_group in seed_groups])
        entries = [Entry(*pair) for pair in zip(labels, seed_groups, strict=True)]
        if include_baselines:
            # A run of `model=pretrained` already represents the baseline of that name.
            entries += [
                entry for entry in _build_baseline_entries(comparable) if entry.label not in labels
            ]
        entries.sort(
            key=lambda entry: (np.nan_to_num(entry.errors.mean(), nan=np.inf), entry.label)
        )
        groups.append(ComparisonGroup(entries))
    return groups


def _build_baseline_entries(runs: Sequence[SavedRun]) -> list[Entry]:
    """Return an entry for each complete baseline, with one run for each distinct result."""
    results: dict[str, dict[float, SavedRun]] = {}
    for run in runs:
        for name in run.summary.complete_baselines:
            error = run.summary.comparisons[name].baseline_error
            results.setdefault(name, {}).setdefault(error, run)
    return [Entry(name, list(by_error.values()), name) for name, by_error in results.items()]


def _average_losses(losses: Sequence[pd.Series[float]]) -> pd.Series[float]:
    return pd.concat(losses, axis=1).mean(axis=1)


def _group_items[T](items: Iterable[T], get_key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(get_key(item), []).append(item)
    return list(groups.values())


def _get_comparison_key(run: SavedRun) -> Hashable:
    summary = run.summary
    return (
        run.metadata.fingerprint,
        summary.task.description,
        summary.period,
        summary.measure,
        summary.total if summary.headline_level == "total" else summary.aggregates,
    )
