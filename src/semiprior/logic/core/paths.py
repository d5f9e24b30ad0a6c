"""Whether chosen edges form a path, for many rows at once. Flags are shaped (edges, rows)."""

import numpy as np
from numpy.typing import NDArray

from semiprior.logic.core.formulas import HUB, Path

Flags = NDArray[np.bool_]


def edges_at(path: Path) -> list[list[int]]:
    """For each node, its edges. A loop is there twice."""
    nodes = 1 + max(max(edge.tail, edge.head) for edge in path.edges)
    touching: list[list[int]] = [[] for _ in range(nodes)]
    for position, edge in enumerate(path.edges):
        touching[edge.tail].append(position)
        touching[edge.head].append(position)
    return touching


def may_be_path(path: Path, certain: Flags, possible: Flags) -> Flags:
    """Whether each node can still have two edges or, unless it is the hub, none."""
    fits = np.ones(certain.shape[1], bool)
    for node, edges in enumerate(edges_at(path)):
        least, most = certain[edges].sum(axis=0), possible[edges].sum(axis=0)
        fits &= ((least <= 2) & (most >= 2)) | ((least == 0) & (node != HUB))
    return fits


def is_path(path: Path, chosen: Flags) -> Flags:
    """For rows that pass `may_be_path`: walk from the hub, and see whether that takes all edges."""
    _, tails, heads, is_one_way = np.array(path.edges).T
    touching = [np.array(edges, np.int32) for edges in edges_at(path)]
    # A node has two edges, so their sum less the one that led there is the one that leads on.
    sums = np.array([edges @ chosen[edges] for edges in touching])
    left = chosen.sum(axis=0)
    along, against = np.zeros((2, len(left)), bool)
    rows, node = np.arange(len(left)), np.full(len(left), HUB)
    edge = touching[HUB][chosen[touching[HUB]].argmax(axis=0)]
    while len(rows):
        left[rows] -= 1
        along[rows] |= (is_one_way[edge] == 1) & (tails[edge] == node)
        against[rows] |= (is_one_way[edge] == 1) & (heads[edge] == node)
        node = tails[edge] + heads[edge] - node
        edge = sums[node, rows] - edge
        rows, node, edge = (each[node != HUB] for each in (rows, node, edge))
    return (left == 0) & ~(along & against)
