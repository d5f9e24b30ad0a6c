"""Label propagation over the graph of neighbours. A new row takes its landmarks' scores."""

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
from semiprior.training.recipe import ClassTargets, Recipe, spread_labels, typical_margin
from semiprior.training.run import Run

_RECIPE, _ROUNDS = Recipe(smoothing=0.9, smoothing_steps=15, temperature=0.3), 3
_MARGIN = 2.0  # scores are scaled so that the best class usually leads by this
_FLOOR = 0.01  # is added to each probability before its logarithm is taken
# With up to so many columns, the ways in which neighbours often differ count for less in the graph.
_MOST_WHITENED = 1024
_MOST_POINTS, _FEWEST_LANDMARKS = 15_000, 100
_FITTING_STEPS = 12  # stopping early keeps the landmarks' scores smooth
_MOST_CELLS, _SECONDS_PER_CELL = 5_000_000, 4e-7


@dataclass(frozen=True)
class Propagation:
    """Poisson learning (Calder et al., 2020), and then some rounds of the recipe."""

    name: str = "graph"

    def cost(self, data: Dataset) -> float | None:
        suits = isinstance(data.x, TableFeatures) and isinstance(data.space, Listed)
        cells = len(data) * data.space.size
        return _SECONDS_PER_CELL * cells if suits and cells <= _MOST_CELLS else None

    @on_best_scale
    def fit(self, data: Dataset, run: Run) -> nn.Module:
        assert isinstance(data.space, Listed) and isinstance(data.x, TableFeatures)
        is_whitened = data.x.values.shape[1] <= _MOST_WHITENED and not data.x.is_text
        graph = data.x.whitened_graph if is_whitened else data.x.graph
        scores = spread_labels(data, graph, _RECIPE.spreading_steps).to(graph.device)
        targets = ClassTargets(data, _RECIPE, graph)
        for _ in range(_ROUNDS):
            beliefs = targets.beliefs(_MARGIN / typical_margin(scores) * scores)
            scores = (beliefs + _FLOOR).log_()
        kept = torch.randperm(len(data), generator=thread_generator())[:_MOST_POINTS]
        axes = torch.empty(0) if graph.axes is None else graph.axes.cpu()
        points, scores = turned(data.x.values[kept], axes), scores.cpu()[kept]
        count = max(_FEWEST_LANDMARKS, len(points) // FEWEST_ROWS)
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
        for _ in range(_FITTING_STEPS):
            fitted += shares.T @ (wanted - shares @ fitted) / totals
        return torch.from_numpy(fitted)
