"""Nearest-neighbour search: exact among few rows, and by an inverted index (Faiss) among many."""

import math
import sys
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

# Stored models of neighbours rely on these four, so they are part of the model file's format.
NEIGHBOURS = 10
LIFT = 3.0
FALL = 4.0
LEAST_GAP = 1e-6

_MOST_EXACT = 20_000
_CELLS_AT_ONCE, _FEWEST_QUERIES = 260_000, 128  # such a block stays in the cache
_GROUP, _MOST_CANDIDATES = 16, 4
_ROUNDING = 2e-7  # twice the most that a coordinate adds to a cosine's error
_LISTS_PROBED = 12
_FEWEST_BY_PAIRS = 3000  # fewer would not repay loading its kernel


def directions(features: Tensor) -> Tensor:
    """Unit vectors, from features of about unit variance.

    The constant coordinate makes their angles follow distance where features are few, and the
    cosine where they are many.
    """
    return normalize(pad(features.flatten(1), (0, 1), value=LIFT))


def nearest(
    queries: Tensor, points: Tensor, count: int, *, skip_first: bool = False
) -> tuple[Tensor, Tensor]:
    """The nearest points to each query, and Gaussian weights that fall to exp(−FALL)."""
    count = min(count + skip_first, len(points))
    # On macOS, faiss and torch each bring an OpenMP runtime, and the second aborts the process.
    can_index = skip_first and points.is_cpu and sys.platform != "darwin"
    if can_index and len(points) > _MOST_EXACT:
        found = _indexed(queries, points, count)
    elif queries is points and points.is_cpu and len(points) > _FEWEST_BY_PAIRS:
        from semiprior.features.all_pairs import nearest_among  # slow to load

        found = nearest_among(points, count)
    else:
        found = _exact(queries, points, count)
    cosines, positions = (each[:, skip_first:] for each in found)
    gaps = (1 - cosines).clamp(min=LEAST_GAP)
    return positions, (-FALL * gaps / gaps[:, -1:]).exp()


def _exact(queries: Tensor, points: Tensor, count: int) -> tuple[Tensor, Tensor]:
    chunks = queries.split(max(_FEWEST_QUERIES, _CELLS_AT_ONCE // len(points)))
    is_large = len(queries) >= _FEWEST_QUERIES and len(points) >= 2 * _GROUP * count
    if is_large and points.is_cpu and not queries.requires_grad and queries.sum().isfinite():
        best = [*map(partial(_screened, points, points.float().T.contiguous(), count), chunks)]
    else:
        best = [(chunk @ points.T).topk(count) for chunk in chunks]
    return torch.cat([each[0] for each in best]), torch.cat([each[1] for each in best])


def _screened(points: Tensor, single: Tensor, count: int, queries: Tensor) -> Any:
    """What `topk` gives for unit vectors, from the few points that single precision leaves in.

    The `count`-th largest of some groups' maxima is at most that of all the points.
    """
    rough, whole = (queries.float() @ single).numpy(), len(points) // _GROUP * _GROUP
    maxima = rough[:, :whole].reshape(len(rough), _GROUP, -1).max(1)
    least = np.partition(maxima, -count)[:, [-count]] - _ROUNDING * points.shape[1]
    rows, found = np.divmod(np.flatnonzero(rough >= least), len(points))
    counts = np.bincount(rows)
    if counts.max() > _MOST_CANDIDATES * count:  # many points are copies
        return (queries @ points.T).topk(count)
    is_filled = np.arange(counts.max()) < counts[:, np.newaxis]
    padded = np.zeros(is_filled.shape, np.int64)
    padded[is_filled] = found
    cosines = np.vecdot(points.numpy().take(padded, 0), queries.numpy()[:, np.newaxis])
    best = torch.from_numpy(np.where(is_filled, cosines, -np.inf)).topk(count)
    return best.values, torch.from_numpy(padded).gather(1, best.indices)


def _indexed(queries: Tensor, points: Tensor, count: int) -> tuple[Tensor, Tensor]:
    import faiss

    lists = round(math.sqrt(len(points)))
    index = faiss.index_factory(points.shape[1], f"IVF{lists},Flat", faiss.METRIC_INNER_PRODUCT)
    index.nprobe = _LISTS_PROBED
    index.train(points.numpy())
    index.add(points.numpy())
    cosines, positions = map(torch.from_numpy, index.search(queries.numpy(), count))
    # Where the lists held too few points, the nearest one stands in for the rest.
    lacks = positions < 0
    return cosines.where(~lacks, cosines[:, :1]), positions.where(~lacks, positions[:, :1])


def spaced(rows: Tensor, most: int) -> Tensor:
    """Evenly spaced rows, so that a sorted table shows all its classes."""
    return rows[:: max(1, -(-len(rows) // most))]


def root_mean_square(values: Tensor) -> float:
    """The root mean square, or 1 where all values are 0."""
    return float(values.square().mean().sqrt()) or 1.0
