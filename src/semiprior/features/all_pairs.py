"""Exact nearest neighbours by all pairs, compiled by numba, which `predict` must not wait for."""

import numpy as np
import torch
from torch import Tensor

from semiprior.inference.cpu.scaled import compiled, inlined

_BLOCK = 768


def nearest_among(points: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Exact search of the points among themselves by inner product, best first, on the CPU."""
    best = points.new_full((len(points), count), -torch.inf)
    places, least = torch.zeros(best.shape, dtype=torch.long), best[:, 0].clone()
    found = best.numpy(), places.numpy(), least.numpy()
    for row in range(0, len(points), _BLOCK):
        for column in range(row, len(points), _BLOCK):
            block = points[row : row + _BLOCK] @ points[column : column + _BLOCK].T
            _offer(block.numpy(), row, column, *found)
    return best, places


@compiled
def _offer(
    block: np.ndarray,
    row: int,
    column: int,
    best: np.ndarray,
    places: np.ndarray,
    least: np.ndarray,
) -> None:
    """Offer each product to the best of its row and of its column. `least` has their last."""
    theirs = least[column : column + block.shape[1]]
    for i in range(len(block)):
        products, bar = block[i], least[row + i]
        for j in range(len(products)):
            if products[j] > min(bar, theirs[j]):
                if products[j] > bar:
                    bar = least[row + i] = keep(best, places, row + i, column + j, products[j])
                if products[j] > theirs[j] and row != column:
                    theirs[j] = keep(best, places, column + j, row + i, products[j])


@inlined
def keep(best: np.ndarray, places: np.ndarray, point: int, other: int, product: float) -> float:
    at = best.shape[1] - 1
    while at and best[point, at - 1] < product:
        best[point, at], places[point, at] = best[point, at - 1], places[point, at - 1]
        at -= 1
    best[point, at], places[point, at] = product, other
    return best[point, -1]
