"""The neighbour graph, which carries what p(x) knows."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import torch
from torch import Tensor

from semiprior.data.neighbours import NEIGHBOURS, directions, nearest, root_mean_square


@dataclass(frozen=True)
class Graph:
    """Each row's neighbours, and how close they are: both shaped (rows, neighbours)."""

    neighbours: Tensor
    closeness: Tensor
    axes: Tensor | None = None  # what the features were multiplied by first

    # Keeps a row whose neighbours are all left out from having no edge at all.
    own_weight: ClassVar[float] = 1e-3
    # Whitening compares a row with so many neighbours, and adds this share of the mean variance.
    compared: ClassVar[int] = 3
    shrinkage: ClassVar[float] = 0.1
    least_variance: ClassVar[float] = 1e-6

    @classmethod
    def of(cls, features: Tensor) -> "Graph":
        points = directions(features)
        return cls(*nearest(points, points, NEIGHBOURS, skip_first=True))

    def whitened(self, features: Tensor) -> "Graph":
        """A second graph, in which the ways that neighbours often differ count for less."""
        gaps, nearest_few = features.clone(), self.neighbours.T[: self.compared]
        for column in nearest_few:
            gaps -= features[column] / len(nearest_few)
        variances, axes = torch.linalg.eigh(gaps.T @ gaps / len(gaps))
        floor = self.shrinkage * variances.mean() + self.least_variance
        axes = axes * (variances.clamp(min=0) + floor).rsqrt()
        points = features @ axes
        size = root_mean_square(points)
        return replace(Graph.of(points / size), axes=axes / size)

    def among(self, rows: Tensor) -> "Graph":
        """The graph on these rows alone, numbered in their order."""
        numbers = torch.full((len(self.neighbours),), -1).index_copy(
            0, rows, torch.arange(len(rows))
        )
        neighbours = numbers[self.neighbours[rows]]
        return Graph(neighbours.clamp(min=0), self.closeness[rows] * (neighbours >= 0), self.axes)

    def averaged(self, values: Tensor) -> Tensor:
        """For each row, the weighted mean of its neighbours' values."""
        return self._walk[0] @ values

    def spread(self, sources: Tensor, steps: int) -> Tensor:
        """Poisson learning (Calder et al., 2020), cut short after `steps` steps of the walk."""
        values = inflow = sources / self._walk[1].unsqueeze(1)
        for _ in range(steps):
            values = inflow + self.averaged(values)
        return values

    @cached_property
    def _walk(self) -> tuple[Tensor, Tensor]:
        """The symmetric weights with rows that sum to 1, and what they summed to before."""
        size, count = self.neighbours.shape
        own, is_edge = torch.arange(size), self.closeness.flatten() > 0
        starts, ends = own.repeat_interleave(count)[is_edge], self.neighbours.flatten()[is_edge]
        weights = self.closeness.flatten()[is_edge]
        edges = torch.stack([torch.cat([starts, ends, own]), torch.cat([ends, starts, own])])
        weights = torch.cat([weights, weights, torch.full((size,), self.own_weight)])
        degrees = torch.zeros(size).index_add(0, edges[0], weights)
        shares = weights / degrees[edges[0]]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
            walk = torch.sparse_coo_tensor(edges, shares, (size, size), check_invariants=False)
            return walk.coalesce().to_sparse_csr(), degrees
