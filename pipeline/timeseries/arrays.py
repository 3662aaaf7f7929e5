"""Array type aliases and index operations."""

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.floating]
IntArray = NDArray[np.integer]
BoolArray = NDArray[np.bool_]


def gather_values(
    values: FloatArray | IntArray | BoolArray,
    series_index: IntArray,
    steps: IntArray,
    fill_value: float = np.nan,
) -> FloatArray:
    """Return `values[series_index, steps]` for `[batch, n]` steps; `fill_value` off the grid.

    An array with one row is shared by all series.
    """
    length = values.shape[1]
    cells = series_index[:, None] * length + steps if len(values) > 1 else steps
    gathered = values.reshape(-1).take(cells, mode="clip")
    return np.where((steps >= 0) & (steps < length), gathered, fill_value)


def find_runs(flags: BoolArray) -> tuple[IntArray, IntArray]:
    """Return the start and the exclusive end of each run of true values."""
    padded = np.zeros(len(flags) + 2, bool)
    padded[1:-1] = flags
    (edges,) = (padded[1:] != padded[:-1]).nonzero()
    return edges[::2], edges[1::2]


def count_in_ranges(
    flags: BoolArray, series_index: IntArray, start: IntArray, stop: IntArray
) -> IntArray:
    """Count the true values of `flags[series_index, start:stop]` for each range."""
    length = flags.shape[1]
    totals = np.zeros((len(flags), length + 1), np.int32)
    np.cumsum(flags, axis=1, out=totals[:, 1:])
    before_stop = totals[series_index, stop.clip(0, length)]
    before_start = totals[series_index, start.clip(0, length)]
    return np.asarray(before_stop - before_start)
