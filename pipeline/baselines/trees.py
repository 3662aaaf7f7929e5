"""Regression trees as plain arrays, so that they are saved and evaluated without scikit-learn.

Evaluation follows QuickScorer (Lucchese et al., 2015). Each tree's leaves are the bits of one word,
from left to right. A split that sends a row right clears the leaves of its left subtree, and the
row's leaf is the lowest bit that remains.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.timeseries.arrays import FloatArray, IntArray

MAX_LEAF_COUNT = 64
_ALL_LEAVES = np.iinfo(np.uint64).max
_ROWS_PER_BLOCK = 64  # the masks of this many rows fit the processor's cache


@dataclass(frozen=True)
class TreeEnsemble:
    """The splits of all trees, with one entry each, and the trees' leaf values."""

    tree_index: IntArray
    feature_index: IntArray
    threshold: FloatArray  # a row goes right when its feature is greater
    left_leaves: NDArray[np.uint64]  # the bits of the left subtree
    leaf_values: FloatArray  # [tree, leaf]
    intercept: FloatArray  # [1]

    @classmethod
    def from_regressor(cls, regressor: Any) -> TreeEnsemble:
        """Convert a fitted HistGradientBoostingRegressor with at most MAX_LEAF_COUNT leaves."""
        splits: list[tuple[int, int, float, int]] = []
        leaf_values = np.zeros((len(regressor._predictors), MAX_LEAF_COUNT))

        def visit_node(tree_index: int, nodes: Any, node_index: int, first_leaf: int) -> int:
            """Record a subtree whose leaves start at `first_leaf`; return the next free leaf."""
            node = nodes[node_index]
            if node["is_leaf"]:
                leaf_values[tree_index, first_leaf] = node["value"]
                return first_leaf + 1
            middle = visit_node(tree_index, nodes, node["left"], first_leaf)
            left_leaves = (1 << middle) - (1 << first_leaf)
            splits.append((tree_index, node["feature_idx"], node["num_threshold"], left_leaves))
            return visit_node(tree_index, nodes, node["right"], middle)

        for tree_index, (predictor,) in enumerate(regressor._predictors):
            visit_node(tree_index, predictor.nodes, 0, 0)
        table: Any = np.array(splits, "i4,i4,f8,u8")
        trees, features, thresholds, masks = (table[name].copy() for name in table.dtype.names)
        intercept = regressor._baseline_prediction.ravel()
        return cls(trees, features, thresholds, masks, leaf_values, intercept)

    def predict(self, features: FloatArray) -> FloatArray:
        """Return the sum of all trees for each row of `[row, feature]`."""
        tree_count = len(self.leaf_values)
        lookups = [
            self._build_lookup(index, features[:, index])
            for index in np.unique(self.feature_index).tolist()
        ]
        tree_offsets = np.arange(tree_count) * MAX_LEAF_COUNT
        totals = np.empty(len(features))
        for start in range(0, len(features), _ROWS_PER_BLOCK):
            rows = slice(start, start + _ROWS_PER_BLOCK)
            leaves = np.full((len(totals[rows]), tree_count), _ALL_LEAVES, np.uint64)
            for masks, bins in lookups:
                leaves &= masks[bins[rows]]
            leaf_index = np.bitwise_count(~leaves & (leaves - 1))  # trailing zeros
            totals[rows] = self.leaf_values.take(tree_offsets + leaf_index).sum(axis=1)
        return totals + self.intercept

    def _build_lookup(
        self, feature_index: int, values: FloatArray
    ) -> tuple[NDArray[np.uint64], IntArray]:
        """Return the reachable leaves `[bin, tree]` for one feature, and the bin of each value."""
        splits = np.flatnonzero(self.feature_index == feature_index)
        thresholds, rank = np.unique(self.threshold[splits], return_inverse=True)
        # Only occupied bins get a mask, so that the cost for a few rows is small.
        occupied, bins = np.unique(np.searchsorted(thresholds, values), return_inverse=True)
        first_right_bin = np.searchsorted(occupied, np.arange(len(thresholds)), "right")[rank]
        masks = np.full((len(occupied) + 1, len(self.leaf_values)), _ALL_LEAVES, np.uint64)
        positions = first_right_bin * masks.shape[1] + self.tree_index[splits]
        np.bitwise_and.at(masks.reshape(-1), positions, ~self.left_leaves[splits])
        return np.bitwise_and.accumulate(masks), bins
