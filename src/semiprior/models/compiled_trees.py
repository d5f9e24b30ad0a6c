"""A compiled `leaves_of`, for so many rows that loading numba pays."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from semiprior.inference.cpu.scaled import Array, compiled
from semiprior.models.trees import leaves_of


def compiled_leaves_of(trees: Any, features: Tensor) -> Tensor:
    roots, columns, lefts = (x.long().numpy() for x in (trees.roots, trees.columns, trees.lefts))
    thresholds, by_column = trees.thresholds.numpy(), features.T.contiguous().numpy()
    # The kernel checks no index, and these come from a file.
    nodes = np.r_[roots, lefts, lefts + (lefts != np.arange(len(lefts)))]
    if not (
        0 <= nodes.min() <= nodes.max() < min(len(lefts), len(columns), len(thresholds))
        and 0 <= columns.min() <= columns.max() < len(by_column)
    ):
        return leaves_of(trees, features)
    leaves = np.empty((len(roots), len(features)), np.int32)
    _partition(roots, columns, lefts, thresholds, int(trees.depth), by_column, leaves)
    return torch.from_numpy(leaves.T.copy())


@compiled
def _partition(
    roots: Array,
    columns: Array,
    lefts: Array,
    thresholds: Array,
    depth: int,
    by_column: Array,
    leaves: Array,
) -> None:
    """Each node splits its rows between its children, in a loop with no branch to mispredict."""
    count = leaves.shape[1]
    rows, rights = np.arange(count).astype(np.uint32), np.empty(count, np.uint32)
    for tree, root in enumerate(roots):
        waiting = [(root, 0, 0, count)]
        while waiting:
            node, level, start, stop = waiting.pop()
            own = rows[start:stop]
            if lefts[node] == node or level >= depth:
                for row in own:
                    leaves[tree, row] = node
                continue
            values, threshold = by_column[columns[node]], thresholds[node]
            left, right = np.uint64(0), np.uint64(0)
            for row in own:
                own[left] = rights[right] = row
                is_right = values[row] > threshold
                left, right = left + np.uint64(not is_right), right + np.uint64(is_right)
            for at in range(right):
                own[left + np.uint64(at)] = rights[at]
            middle: Any = start + np.int64(left)
            if left:
                waiting.append((lefts[node], level + 1, start, middle))
            if right:
                waiting.append((lefts[node] + 1, level + 1, middle, stop))
