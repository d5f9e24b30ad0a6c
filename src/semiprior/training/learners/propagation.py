"""Labels spread over the graph, with no network. A new row takes its neighbours' scores."""

from dataclasses import replace

import torch
from torch import Tensor

from semiprior.data.graph import NEIGHBOURS
from semiprior.data.neighbours import directions, nearest
from semiprior.inference.proportions import normalised
from semiprior.training.learners.stored import Stored
from semiprior.training.recipe import ClassTargets, Recipe, spread_labels, typical_lead
from semiprior.training.rows import Rows

_MOST_POINTS = 15_000
_ROUNDS = 3
_RECIPE = Recipe(smoothing=0.9, smoothing_steps=15, temperature=0.3)


class NeighbourModel(Stored):
    """`axes` turn the features first, unless they are empty."""

    axes: Tensor
    points: Tensor
    logits: Tensor

    def forward(self, features: Tensor) -> Tensor:
        positions, closeness = nearest(_directions(features, self.axes), self.points, NEIGHBOURS)
        return (self.logits[positions] * normalised(closeness).unsqueeze(2)).sum(1)


def fit_propagation(rows: Rows) -> NeighbourModel:
    scores, targets = spread_labels(rows, _RECIPE.spreading_steps), ClassTargets(rows, _RECIPE)
    for _ in range(_ROUNDS):
        scores = (targets.beliefs(2 * scores / typical_lead(scores)) + 0.01).log()
    kept = torch.randperm(len(rows))[:_MOST_POINTS]
    logits = rows.outcomes.logits_for(scores[kept])
    axes = rows.graph.axes if rows.graph and rows.graph.axes is not None else torch.empty(0)
    return NeighbourModel(axes=axes, points=_directions(rows.features[kept], axes), logits=logits)


def fit_whitened_propagation(rows: Rows) -> NeighbourModel:
    return fit_propagation(replace(rows, graph=rows.whitened_graph))


def _directions(features: Tensor, axes: Tensor) -> Tensor:
    return directions(features @ axes if axes.numel() else features)
