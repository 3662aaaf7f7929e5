"""The list of warnings at the top of the daily page and the status page."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from pipeline.evaluation.live_records import Alert
from pipeline.evaluation.series_priority import ALERT_SEVERITY

ALERT_LABELS = {
    "failed": "No forecast",
    "degraded": "Degraded",
    "drift": "Drift",
    "unfamiliar": "Unfamiliar",
    "repair": "Repaired",
    "note": "Note",
}
_MAX_LISTED_ALERTS = 8


class AlertItem(NamedTuple):
    label: str
    message: str
    is_serious: bool


def build_alert_items(alerts: Sequence[Alert]) -> list[AlertItem]:
    """Return the most severe alerts, then one item that counts the rest."""
    ranked = sorted(alerts, key=lambda alert: -ALERT_SEVERITY[alert.kind])
    items = [
        AlertItem(ALERT_LABELS[alert.kind], alert.message, _is_serious(alert))
        for alert in ranked[:_MAX_LISTED_ALERTS]
    ]
    if omitted := ranked[_MAX_LISTED_ALERTS:]:
        counts = Counter(ALERT_LABELS[alert.kind].lower() for alert in omitted)
        message = ", ".join(f"{label} {count:,}" for label, count in counts.items())
        items.append(AlertItem(f"{len(omitted):,} more", f"{message}.", _is_serious(omitted[0])))
    return items


def _is_serious(alert: Alert) -> bool:
    """Return whether an alert calls for action, and is not merely informative."""
    return ALERT_SEVERITY[alert.kind] >= ALERT_SEVERITY["drift"]
