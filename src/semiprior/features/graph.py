"""The k-nearest-neighbour graph, random walks on it, and its cache on disk."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from semiprior import __version__
from semiprior.errors import ModelFileError
from semiprior.evidence.claims import numbered
from semiprior.features.neighbours import NEIGHBOURS, directions, nearest, root_mean_square
from semiprior.files import cache_folder
from semiprior.tensor_file import Format, read_tensors, write_tensors

Hold = Callable[[Tensor], Tensor]

# Columns go through all their steps in blocks of about so many cells, which stay in the cache.
_CELLS, _FEWEST_COLUMNS = 650_000, 32

_FORMAT = Format("semiprior neighbours", version=1, noun="graph", cure="")
# A search with fewer multiplications than this takes under a tenth of a second.
_LEAST_WORK = 2e9
_MOST_FILES = 32
# Keeps a row whose neighbours are all left out from having no edge at all.
SELF_LOOP = 1e-3
# Whitening compares a row with so many neighbours, and adds this share of the mean variance.
_COMPARED, _SHRINKAGE, _LEAST_VARIANCE = 3, 0.1, 1e-6


class RandomWalk(NamedTuple):
    """The transition matrix of the symmetrised graph, in compressed sparse rows.

    Attributes:
        firsts: Where each row's edges start.
        degrees: What each of the graph's rows' weights summed to.
        order, places: Its rows are the graph's in an order that keeps neighbours near in memory.
            Each of the graph's is at one of the places.
    """

    ends: Tensor
    firsts: Tensor
    shares: Tensor
    degrees: Tensor
    order: Tensor
    places: Tensor

    @classmethod
    def of(cls, neighbours: Tensor, closeness: Tensor) -> "RandomWalk":
        size, count = neighbours.shape
        own, is_edge = torch.arange(size, device=closeness.device), closeness.flatten() > 0
        starts, ends = own.repeat_interleave(count)[is_edge], neighbours.flatten()[is_edge]
        order = _nearby_order(starts, ends, size) if own.is_cpu else own
        places, weights = order.argsort(), closeness.flatten()[is_edge]
        starts, ends = places[starts], places[ends]
        weights = torch.cat([weights, weights, weights.new_full((size,), SELF_LOOP)])
        pairs = torch.cat([starts, ends, own]) * size + torch.cat([ends, starts, own])
        pairs, numbers = pairs.unique(return_inverse=True)
        weights = weights.new_zeros(len(pairs)).index_add(0, numbers, weights)
        starts = pairs // size
        degrees = weights.new_zeros(size).index_add(0, starts, weights)
        firsts, shares = torch.searchsorted(starts, own).int(), weights / degrees[starts]
        return cls((pairs % size).int(), firsts, shares, degrees[places], order, places)

    def taken(
        self,
        start: Tensor,
        steps: int,
        shares: tuple[float, float],
        held: Tensor | None = None,
        hold: Hold | None = None,
    ) -> Tensor:
        """Iterate x ← shares[0] · P x + shares[1] · start.

        The `held` rows keep their start, or what `hold` makes of their new values.
        """
        device, weights, width = self.ends.device, shares[0] * self.shares, start.shape[1]
        at = self.places[:0] if held is None else self.places[held.to(device)]
        if hold is None and device.type == "cpu":
            width = _FEWEST_COLUMNS * max(1, _CELLS // (_FEWEST_COLUMNS * len(start)))
        ends = []
        for block in start.to(device).split(width, 1):
            now = first = block.index_select(0, self.order)
            kept = first.index_select(0, at)
            for _ in range(steps):
                # A bag of embeddings is a sparse product, at twice the speed.
                now = embedding_bag(
                    self.ends, now, self.firsts, mode="sum", per_sample_weights=weights
                ).add_(first, alpha=shares[1])
                now.index_copy_(0, at, hold(now.index_select(0, at)) if hold else kept)
            ends.append(now.index_select(0, self.places))
        return (torch.cat(ends, 1) if len(ends) > 1 else ends[0]).to(start.device)


def _nearby_order(starts: Tensor, ends: Tensor, size: int) -> Tensor:
    from scipy.sparse import csgraph, csr_array  # slow to load

    edges = csr_array((np.ones(len(starts), bool), (starts.numpy(), ends.numpy())), (size, size))
    return torch.from_numpy(csgraph.reverse_cuthill_mckee(edges).astype(np.int64))


def cached_neighbours(points: Tensor) -> tuple[Tensor, Tensor]:
    """`nearest` through the cache. A cache that cannot be used only costs time."""
    if len(points) * points.numel() < _LEAST_WORK:
        return nearest(points, points, NEIGHBOURS, skip_first=True)
    digest = hashlib.sha256(repr((__version__, points.shape, points.device.type)).encode())
    digest.update(points.contiguous().numpy(force=True).data)
    with suppress(OSError, ModelFileError):
        found = read_tensors(cache_folder() / "graphs" / digest.hexdigest(), _FORMAT).tensors
        return found["neighbours"].to(points.device), found["closeness"].to(points.device)
    neighbours, closeness = nearest(points, points, NEIGHBOURS, skip_first=True)
    with suppress(OSError):
        folder = cache_folder() / "graphs"
        folder.mkdir(parents=True, exist_ok=True)
        tensors = {"neighbours": neighbours.cpu(), "closeness": closeness.cpu()}
        write_tensors(folder / digest.hexdigest(), _FORMAT, {}, tensors, private=True)
        for old in sorted(folder.iterdir(), key=lambda file: file.stat().st_mtime)[:-_MOST_FILES]:
            old.unlink()
    return neighbours, closeness


@dataclass(frozen=True)
class Graph:
    """A k-nearest-neighbour graph. Neighbours and affinities are shaped (rows, neighbours)."""

    neighbours: Tensor
    closeness: Tensor
    axes: Tensor | None = None  # what the features were multiplied by first

    @classmethod
    def of(cls, features: Tensor) -> "Graph":
        return cls(*cached_neighbours(directions(features)))

    def whitening(
        self, features: Tensor, compared: int = _COMPARED, shrinkage: float = _SHRINKAGE
    ) -> Tensor:
        """The matrix that whitens the differences between the rows and their neighbours."""
        gaps, nearest_few = features.clone(), self.neighbours.T[:compared]
        for column in nearest_few:
            gaps -= features[column] / len(nearest_few)
        variances, axes = torch.linalg.eigh(gaps.T @ gaps / len(gaps))
        floor = shrinkage * variances.mean() + _LEAST_VARIANCE
        return axes * (variances.clamp(min=0) + floor).rsqrt()

    def whitened(self, features: Tensor) -> "Graph":
        """The graph after `whitening`."""
        axes = self.whitening(features)
        points = features @ axes
        size = root_mean_square(points)
        return replace(Graph.of(points / size), axes=axes / size)

    def among(self, rows: Tensor) -> "Graph":
        """The induced subgraph on these rows, numbered in their order."""
        numbers, rows = numbered(rows, len(self.neighbours)).to(self.device), rows.to(self.device)
        neighbours = numbers[self.neighbours[rows]]
        return Graph(neighbours.clamp(min=0), self.closeness[rows] * (neighbours >= 0), self.axes)

    @property
    def device(self) -> torch.device:
        """Where it works. Results go back to where their arguments were."""
        return self.closeness.device

    def averaged(self, values: Tensor) -> Tensor:
        """For each row, the weighted mean of its neighbours' values."""
        return self._walk.taken(values, 1, (1.0, 0.0))

    def smoothed(
        self,
        values: Tensor,
        share: float,
        steps: int,
        held: Tensor,
        hold: Hold | None = None,
    ) -> Tensor:
        """Label propagation with restarts: a row takes `share` from its neighbours each step.

        The `held` rows keep their start, or what `hold` makes of their new values.
        """
        return self._walk.taken(values, steps, (share, 1 - share), held, hold)

    def spread(self, sources: Tensor, steps: int) -> Tensor:
        """Poisson learning (Calder et al., 2020), cut short after `steps` steps of the walk."""
        inflow = sources / self._walk.degrees.unsqueeze(1).to(sources.device)
        return self._walk.taken(inflow, steps, (1.0, 1.0))

    @cached_property
    def _walk(self) -> RandomWalk:
        return RandomWalk.of(self.neighbours, self.closeness)
