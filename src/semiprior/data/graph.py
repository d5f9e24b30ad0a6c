"""The neighbour graph, which carries what p(x) knows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from semiprior.data.graph_cache import cached_neighbours
from semiprior.data.neighbours import directions, root_mean_square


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
        return cls(*cached_neighbours(directions(features)))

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
        numbers, rows = numbers.to(self.device), rows.to(self.device)
        neighbours = numbers[self.neighbours[rows]]
        return Graph(neighbours.clamp(min=0), self.closeness[rows] * (neighbours >= 0), self.axes)

    @property
    def device(self) -> torch.device:
        """Where it works. Results go back to where their arguments were."""
        return self.closeness.device

    def averaged(self, values: Tensor) -> Tensor:
        """For each row, the weighted mean of its neighbours' values."""
        return self._step(values.to(self.device), 1.0).to(values.device)

    def smoothed(
        self,
        values: Tensor,
        share: float,
        steps: int,
        held: Tensor,
        hold: Callable[[Tensor], Tensor] | None = None,
    ) -> Tensor:
        """At each step a row takes this share from its neighbours, and the rest from its start.

        The `held` rows keep their start, or what `hold` makes of their new values.
        """
        now = start = values.to(self.device)
        held = held.to(self.device)
        for _ in range(steps):
            now = self._step(now, share).add_(start, alpha=1 - share)
            now[held] = hold(now[held]) if hold else start[held]
        return now.to(values.device)

    def spread(self, sources: Tensor, steps: int) -> Tensor:
        """Poisson learning (Calder et al., 2020), cut short after `steps` steps of the walk."""
        values = inflow = sources.to(self.device) / self._walk.degrees.unsqueeze(1)
        for _ in range(steps):
            values = self._step(values, 1.0).add_(inflow)
        return values.to(sources.device)

    def _step(self, values: Tensor, factor: float) -> Tensor:
        """A bag of embeddings is a sparse product, at twice the speed."""
        ends, firsts, shares, _ = self._walk
        return embedding_bag(ends, values, firsts, mode="sum", per_sample_weights=factor * shares)

    @cached_property
    def _walk(self) -> "_Walk":
        size, count = self.neighbours.shape
        own, is_edge = torch.arange(size, device=self.device), self.closeness.flatten() > 0
        starts, ends = own.repeat_interleave(count)[is_edge], self.neighbours.flatten()[is_edge]
        weights = self.closeness.flatten()[is_edge]
        weights = torch.cat([weights, weights, weights.new_full((size,), self.own_weight)])
        pairs = torch.cat([starts, ends, own]) * size + torch.cat([ends, starts, own])
        pairs, places = pairs.unique(return_inverse=True)
        weights = weights.new_zeros(len(pairs)).index_add(0, places, weights)
        starts = pairs // size
        degrees = weights.new_zeros(size).index_add(0, starts, weights)
        firsts = torch.searchsorted(starts, own)
        return _Walk((pairs % size).int(), firsts.int(), weights / degrees[starts], degrees)


class _Walk(NamedTuple):
    """The symmetric edges, row after row, with shares that sum to 1; and what they summed to."""

    ends: Tensor
    firsts: Tensor
    shares: Tensor
    degrees: Tensor
