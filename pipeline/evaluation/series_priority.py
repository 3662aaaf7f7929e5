"""The order in which the daily page presents series."""

from collections.abc import Sequence
from typing import get_args

import pandas as pd

from pipeline.evaluation.live_records import Alert, AlertKind

FEATURED_SERIES_COUNT = 6
# Below this probability of exceeding the threshold, a series is not prioritized.
MIN_EXCEEDANCE_PROBABILITY = 0.1
ALERT_SEVERITY = {kind: rank for rank, kind in enumerate(reversed(get_args(AlertKind)))}


def find_worst_alerts(alerts: Sequence[Alert]) -> dict[str, AlertKind]:
    """Return the kind of the most severe alert for each series that has one."""
    ascending = sorted(alerts, key=lambda alert: ALERT_SEVERITY[alert.kind])
    return {name: alert.kind for alert in ascending for name in alert.series}


def rank_series(days: pd.DataFrame, alerts: Sequence[Alert], total: str | None) -> list[str]:
    """Return the series of a daily.csv table, in decreasing order of priority.

    The total is first. The rest sort by their most severe alert, then by the probability of
    exceeding the threshold, then by peak load. The first `FEATURED_SERIES_COUNT` get a chart and
    an explanation.
    """
    severities = {name: ALERT_SEVERITY[kind] for name, kind in find_worst_alerts(alerts).items()}
    columns = ["exceedance_probability", "peak"]
    maxima = days.reindex(columns=columns).groupby(days["series"], sort=False).max()
    probability = maxima["exceedance_probability"]
    sort_keys = pd.DataFrame(
        {
            "is_total": maxima.index == total,
            "severity": [severities.get(name, 0) for name in maxima.index],
            "probability": probability.where(probability >= MIN_EXCEEDANCE_PROBABILITY, 0),
            "peak": maxima["peak"].abs(),
        }
    )
    return list(sort_keys.sort_values(list(sort_keys.columns), ascending=False).index)
