"""Exact nearest neighbours of many queries, compiled by numba.

Single precision screens the points, with a query in each SIMD lane. The few that may be among the
nearest are then measured in the queries' own precision.
"""

import numpy as np
import torch
from torch import Tensor

from semiprior.features.all_pairs import keep
from semiprior.inference.cpu.arithmetic import maximum
from semiprior.inference.cpu.lanes import is_zero, load, splat, store, where
from semiprior.inference.cpu.program import into_lanes, vectors_for
from semiprior.inference.cpu.scaled import Array, compiled, inlined
from semiprior.inference.cpu.threads import parallel_rows

_TOGETHER = 6  # points, whose sums fill the registers
_GROUP = 4 * _TOGETHER
_ROUNDING = 2e-7  # twice the most that a coordinate adds to a cosine's error


def nearest_screened(queries: Tensor, points: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The largest inner products of unit vectors, best first, and the points' positions."""
    if queries.shape[1] != points.shape[1] or not 0 < count <= len(
        points
    ):  # the kernel checks none
        raise ValueError(f"{tuple(points.shape)} points do not fit {tuple(queries.shape)} queries.")
    exact = points.to(queries.dtype).contiguous().numpy()
    single = np.zeros((len(exact) + -len(exact) % _GROUP, exact.shape[1]), np.float32)
    single[: len(exact)] = exact
    best = queries.new_full((len(queries), count), -torch.inf)
    places = torch.zeros(best.shape, dtype=torch.long)

    def work(queries: Array, best: Array, places: Array) -> None:
        scratch = vectors_for(sum(single.shape) + count + 1, single)
        _search(queries, queries.astype(np.float32), exact, single, scratch, best, places)

    parallel_rows(work, single.size, queries.contiguous().numpy(), best.numpy(), places.numpy())
    return best, places


@compiled
def _search(
    queries: Array,
    rounded: Array,
    points: Array,
    single: Array,
    scratch: Array,
    best: Array,
    places: Array,
) -> None:
    (size, width), lanes = single.shape, scratch.shape[1]
    coordinates, products = scratch[:width], scratch[width : width + size]
    leaders = scratch[width + size : width + size + best.shape[1]]
    for first in range(0, len(queries), lanes):
        into_lanes(rounded, first, coordinates)
        for point in range(0, size, _TOGETHER):
            _multiply(coordinates, single, point, products)
        products[len(points) :] = -np.inf
        _rank_groups(products, leaders)
        # The last of the groups' leaders is no better than the last of the nearest points.
        least = load(leaders, len(leaders) - 1) - _ROUNDING * width
        store(leaders, 0, least)
        for point in range(len(points)):
            if is_zero(where(load(products, point) > least, 1.0, 0.0)):
                continue
            for row in range(first, min(first + lanes, len(queries))):
                if products[point, row - first] > leaders[0, row - first]:
                    product = _dot(queries[row], points[point])
                    if product > best[row, -1]:
                        keep(best, places, row, point, product)


@inlined
def _multiply(coordinates: Array, points: Array, first: int, products: Array) -> None:
    a = b = c = d = e = f = splat(coordinates, 0.0)
    own = points[first : first + _TOGETHER]
    for at in range(len(coordinates)):
        query = load(coordinates, at)
        a, b, c = a + query * own[0, at], b + query * own[1, at], c + query * own[2, at]
        d, e, f = d + query * own[3, at], e + query * own[4, at], f + query * own[5, at]
    for at, total in enumerate((a, b, c, d, e, f)):
        store(products, first + at, total)


@inlined
def _rank_groups(products: Array, leaders: Array) -> None:
    """The largest of the groups' maxima, in falling order."""
    for rank in range(len(leaders)):
        store(leaders, rank, -np.inf)
    for first in range(0, len(products), _GROUP):
        rising = load(products, first)
        for point in range(first + 1, first + _GROUP):
            rising = maximum(rising, load(products, point))
        for rank in range(len(leaders)):
            held = load(leaders, rank)
            store(leaders, rank, maximum(rising, held))
            rising = where(rising > held, held, rising)


@inlined
def _dot(left: Array, right: Array) -> float:
    """In four sums, which do not wait for each other."""
    a = b = c = d = left.dtype.type(0)
    whole = len(left) // 4 * 4
    for at in range(0, whole, 4):
        a, b = a + left[at] * right[at], b + left[at + 1] * right[at + 1]
        c, d = c + left[at + 2] * right[at + 2], d + left[at + 3] * right[at + 3]
    for at in range(whole, len(left)):
        a += left[at] * right[at]
    return (a + b) + (c + d)
