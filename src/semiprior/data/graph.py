"""The neighbour graph, which carries what p(x) knows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import torch
from torch import Tensor

from semiprior.data.graph_cache import cached_neighbours
from semiprior.data.neighbours import directions, root_mean_square
from semiprior.data.walk import Hold, Walk
from semiprior.evidence.claims import numbered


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
        """At each step a row takes this share from its neighbours, and the rest from its start.

        The `held` rows keep their start, or what `hold` makes of their new values.
        """
        return self._walk.taken(values, steps, (share, 1 - share), held, hold)

    def spread(self, sources: Tensor, steps: int) -> Tensor:
        """Poisson learning (Calder et al., 2020), cut short after `steps` steps of the walk."""
        inflow = sources / self._walk.degrees.unsqueeze(1).to(sources.device)
        return self._walk.taken(inflow, steps, (1.0, 1.0))

    @cached_property
    def _walk(self) -> Walk:
        return Walk.of(self.neighbours, self.closeness, self.own_weight)
