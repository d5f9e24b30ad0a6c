"""Nearest-neighbour search: exact among few rows, and by an inverted index (Faiss) among many."""

import math
import sys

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
_LISTS_PROBED = 12
_FEWEST_BY_PAIRS = 3000  # fewer would not repay loading its kernel


def directions(features: Tensor) -> Tensor:
    """Unit vectors, from features of about unit variance.

    The constant coordinate makes their angles follow distance where features are few, and the
    cosine where they are many.
    """
    return normalize(pad(features.flatten(1), (0, 1), value=LIFT))


def nearest(
    queries: Tensor, points: Tensor, count: int, *, skip_first: bool = False, is_long: bool = False
) -> tuple[Tensor, Tensor]:
    """The nearest points to each query, and Gaussian weights that fall to exp(−FALL).

    If the whole job `is_long`, loading a compiled kernel pays.
    """
    count = min(count + skip_first, len(points))
    # On macOS, faiss and torch each bring an OpenMP runtime, and the second aborts the process.
    can_index = skip_first and points.is_cpu and sys.platform != "darwin"
    if can_index and len(points) > _MOST_EXACT:
        found = _indexed(queries, points, count)
    elif queries is points and points.is_cpu and len(points) > _FEWEST_BY_PAIRS:
        from semiprior.features.all_pairs import nearest_among  # slow to load

        found = nearest_among(points, count)
    elif points.is_cpu and (is_long or len(queries) > _FEWEST_BY_PAIRS):
        from semiprior.features.screening import nearest_screened

        found = nearest_screened(queries, points, count)
    else:
        found = _exact(queries, points, count)
    cosines, positions = (each[:, skip_first:] for each in found)
    gaps = (1 - cosines).clamp(min=LEAST_GAP)
    return positions, (-FALL * gaps / gaps[:, -1:]).exp()


def _exact(queries: Tensor, points: Tensor, count: int) -> tuple[Tensor, Tensor]:
    chunks = queries.split(max(_FEWEST_QUERIES, _CELLS_AT_ONCE // len(points)))
    best = [(chunk @ points.T).topk(count) for chunk in chunks]
    return torch.cat([each.values for each in best]), torch.cat([each.indices for each in best])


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
