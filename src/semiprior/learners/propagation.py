"""Labels spread over the graph, with no network. A new row takes its landmarks' scores."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from semiprior.data.dataset import Dataset
from semiprior.features.centroids import FEWEST_ROWS, landmarks
from semiprior.features.kinds import TableFeatures
from semiprior.features.neighbours import NEIGHBOURS, directions, nearest
from semiprior.inference.listed import Listed
from semiprior.inference.proportions import TINY, normalised
from semiprior.inference.random_state import thread_generator
from semiprior.learners.scaling import on_best_scale
from semiprior.models.neighbours import NeighbourModel, turned
from semiprior.training.recipe import ClassTargets, Recipe, spread_labels, typical_lead
from semiprior.training.run import Run


@dataclass(frozen=True)
class Propagation:
    """Poisson learning, and then some rounds of the recipe.

    Attributes:
        lead: Scores are scaled so that the best class usually leads by this.
        floor: Is added to each probability before its logarithm is taken.
        most_whitened: With up to so many columns, the ways in which neighbours often differ count
            for less in the graph.
        most_points: The model's landmarks are fitted to no more rows than this.
        fitting_steps: Of least squares. Stopping early keeps it smooth.
    """

    name: str = "graph"
    recipe: Recipe = Recipe(smoothing=0.9, smoothing_steps=15, temperature=0.3)
    rounds: int = 3
    lead: float = 2.0
    floor: float = 0.01
    most_whitened: int = 1024
    most_points: int = 15_000
    fewest_landmarks: int = 100
    fitting_steps: int = 12
    most_cells: int = 5_000_000
    seconds_per_cell: float = 4e-7

    def cost(self, data: Dataset) -> float | None:
        suits = isinstance(data.x, TableFeatures) and isinstance(data.space, Listed)
        cells = len(data) * data.space.size
        return self.seconds_per_cell * cells if suits and cells <= self.most_cells else None

    @on_best_scale
    def fit(self, data: Dataset, run: Run) -> nn.Module:
        assert isinstance(data.space, Listed)
        is_whitened = data.x.values.shape[1] <= self.most_whitened
        graph = data.x.whitened_graph if is_whitened else data.x.graph
        scores = spread_labels(data, graph, self.recipe.spreading_steps).to(graph.device)
        targets = ClassTargets(data, self.recipe, graph)
        for _ in range(self.rounds):
            scores = (
                targets.beliefs(self.lead / typical_lead(scores) * scores) + self.floor
            ).log_()
        kept = torch.randperm(len(data), generator=thread_generator())[: self.most_points]
        axes = torch.empty(0) if graph.axes is None else graph.axes.cpu()
        points, scores = turned(data.x.values[kept], axes), scores.cpu()[kept]
        count = max(self.fewest_landmarks, len(points) // FEWEST_ROWS)
        centres = directions(landmarks(points, count, scores.argmax(1)))
        fitted = self._least_squares(centres, directions(points), scores)
        return NeighbourModel(axes=axes, points=centres, logits=data.space.logits_for(fitted))

    def _least_squares(self, centres: Tensor, points: Tensor, scores: Tensor) -> Tensor:
        """The landmarks' scores that give the rows theirs, by Landweber iteration."""
        positions, closeness = nearest(points, centres, NEIGHBOURS)
        rows = np.arange(len(points)).repeat(positions.shape[1])
        entries = normalised(closeness).numpy().ravel(), (rows, positions.numpy().ravel())
        shares = csr_array(entries, shape=(len(points), len(centres)))
        totals, wanted = shares.sum(0)[:, None] + TINY, scores.numpy()
        fitted = np.tile(wanted.mean(0), (len(centres), 1))
        for _ in range(self.fitting_steps):
            fitted += shares.T @ (wanted - shares @ fitted) / totals
        return torch.from_numpy(fitted)
