"""Labels spread over the graph, with no network. A new row takes its neighbours' scores."""

from dataclasses import replace

import torch

from semiprior.models.neighbours import NeighbourModel, turned_directions
from semiprior.training.recipe import ClassTargets, Recipe, spread_labels, typical_lead
from semiprior.training.rows import Rows

_MOST_POINTS = 15_000
_ROUNDS = 3
_RECIPE = Recipe(smoothing=0.9, smoothing_steps=15, temperature=0.3)


def fit_propagation(rows: Rows) -> NeighbourModel:
    scores, targets = spread_labels(rows, _RECIPE.spreading_steps), ClassTargets(rows, _RECIPE)
    for _ in range(_ROUNDS):
        scores = (targets.beliefs(2 * scores / typical_lead(scores)) + 0.01).log()
    kept = torch.randperm(len(rows))[:_MOST_POINTS]
    logits = rows.outcomes.logits_for(scores[kept])
    axes = rows.graph.axes if rows.graph and rows.graph.axes is not None else torch.empty(0)
    return NeighbourModel(
        axes=axes, points=turned_directions(rows.features[kept], axes), logits=logits
    )


def fit_whitened_propagation(rows: Rows) -> NeighbourModel:
    return fit_propagation(replace(rows, graph=rows.whitened_graph))
