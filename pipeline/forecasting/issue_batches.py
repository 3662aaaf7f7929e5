"""Groups origins by issue time, for the stages that treat several series jointly."""

from collections.abc import Iterator

import numpy as np

from pipeline.timeseries.arrays import IntArray
from pipeline.timeseries.origins import Origins
from pipeline.timeseries.panel import Panel


def iterate_issue_batches(
    panel: Panel, origins: Origins, selected: IntArray, max_step_count: int | None = None
) -> Iterator[tuple[IntArray, IntArray]]:
    """Yield the `selected` origins by time zone and issue time, as origin and step indices.

    The step indices are `[origin, position]`, into the order of `Origins.expand_steps`.
    """
    lengths = origins.stop - origins.start
    first_steps = np.cumsum(lengths) - lengths
    zone_index = panel.zone_index[origins.series_index]
    keys = np.stack([lengths, origins.start, zone_index, origins.issue_time])[:, selected]
    order = np.lexsort(keys)
    boundaries = np.flatnonzero(np.diff(keys[:, order]).any(axis=0)) + 1
    for issue in np.split(selected[order], boundaries) if len(selected) else ():
        length = lengths[issue[0]]
        size = len(issue) if max_step_count is None else max(max_step_count // length, 1)
        for start in range(0, len(issue), size):
            batch = issue[start : start + size]
            yield batch, first_steps[batch, None] + np.arange(length)
