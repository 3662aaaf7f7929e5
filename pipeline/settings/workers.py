"""The settings that select where shards run. They change no result, so no run saves them."""

from collections.abc import Mapping
from typing import Any

from pipeline.errors import SettingError
from pipeline.settings.parsing import parse_settings
from pipeline.settings.section import Count, Section


class WorkerSettings(Section, frozen=True, kw_only=True):
    """By default, the number of local worker processes follows from the size of the input."""

    workers: Count | None = None  # local processes; 1 runs everything in the calling process
    cluster: str | None = None  # the address of a Ray cluster

    def __post_init__(self) -> None:
        if self.cluster is not None and not self.cluster.strip():
            raise SettingError("cluster is empty. Set it to auto, or to a Ray cluster's HOST:PORT.")
        if self.cluster and self.workers:
            raise SettingError(
                f"workers={self.workers} counts local processes, and cluster={self.cluster} uses "
                "the cluster's CPUs. Remove one of them."
            )


def extract_worker_settings(values: Mapping[str, Any]) -> tuple[WorkerSettings, dict[str, Any]]:
    """Return the worker settings among `values`, and the other values."""
    others = dict(values)
    selected = {
        name: others.pop(name) for name in WorkerSettings.__struct_fields__ if name in values
    }
    return parse_settings(selected, WorkerSettings), others
