"""Forecast origins: the series, issue time, cut-off and delivery range of each forecast."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from pipeline.timeseries.arrays import BoolArray, IntArray
from pipeline.timeseries.panel import Panel


@dataclass(frozen=True)
class Origins:
    """Forecasts to make, with one entry each. `cutoff`, `start` and `stop` are grid indices."""

    series_index: IntArray
    issue_time: IntArray  # UTC seconds
    cutoff: IntArray
    start: IntArray  # the first delivered step
    stop: IntArray  # one past the last delivered step

    def __len__(self) -> int:
        return len(self.series_index)

    def __getitem__(self, selection: IntArray | BoolArray | slice) -> Origins:
        return Origins(*(getattr(self, column.name)[selection] for column in fields(self)))

    @classmethod
    def concatenate(cls, parts: Sequence[Origins]) -> Origins:
        """Join `parts`, with a stable sort by series."""
        columns = [[getattr(part, column.name) for part in parts] for column in fields(cls)]
        origins = cls(*map(np.concatenate, columns))
        return origins[np.argsort(origins.series_index, kind="stable")]

    def shift(self, offsets: IntArray, panel: Panel) -> Origins:
        """Return the origins moved later by `offsets` steps each."""
        return Origins(
            self.series_index,
            self.issue_time + offsets * panel.step_seconds,
            self.cutoff + offsets,
            self.start + offsets,
            self.stop + offsets,
        )

    def select_spaced_issues(self, issues_per_day: int, min_stride: int) -> BoolArray:
        """Return the origins of every n-th issue time, where n is at least `min_stride`."""
        stride = min_stride
        while np.gcd(stride, 7 * issues_per_day) > 1:  # every weekday and issue time takes its turn
            stride += 1
        return np.asarray(np.unique(self.issue_time, return_inverse=True)[1] % stride == 0)

    def expand_steps(self) -> tuple[IntArray, IntArray]:
        """Return the origin index and the grid index of every delivered step, in order."""
        counts = self.stop - self.start
        origin_index = np.repeat(np.arange(len(self)), counts)
        offsets = np.arange(len(origin_index)) - np.repeat(np.cumsum(counts) - counts, counts)
        return origin_index, self.start[origin_index] + offsets
