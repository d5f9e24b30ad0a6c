"""The recipe: soft pseudo-labels by graph smoothing, sharpening and distribution alignment."""

from dataclasses import dataclass

import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.features.graph import Graph
from semiprior.inference.listed import Listed
from semiprior.inference.proportions import TINY, align

# Where most rows have no margin at all, this share of the mean margin stands in for the usual one.
_LEAST_MARGIN = 0.1
# Labels that the rules tie together all move for one cause, so a full step of alignment overshoots.
_DAMPING = 0.7
# A marginal that is small beside this moves little.
MARGINAL_FLOOR = 1e-4


@dataclass(frozen=True)
class Recipe:
    """How predictions become targets. A part is left out by a 0, or a temperature of 1.

    Attributes:
        smoothing: The neighbours' share in a row's belief, at each of `smoothing_steps`.
        temperature: Below 1, it sharpens the beliefs.
        alignment: The `strength` of `align`, which has `alignment_steps` and `slack` too.
        spreading: The weight of the labels, spread over the graph for `spreading_steps`, beside
            the model's own logits. It needs valid labels that can be listed.
    """

    smoothing: float = 0.7
    smoothing_steps: int = 8
    temperature: float = 0.5
    alignment: float = 1.0
    alignment_steps: int = 3
    slack: float = 0.0
    spreading: float = 0.0
    spreading_steps: int = 20


class ClassTargets:
    """Targets where the valid labels are listed. Without a graph, nothing is smoothed."""

    def __init__(self, data: Dataset, recipe: Recipe, graph: Graph | None) -> None:
        assert isinstance(data.space, Listed)
        self._data, self._space, self._recipe, self._graph = data, data.space, recipe, graph
        self._spread: Tensor | None = None
        if recipe.spreading and graph:
            self._spread = recipe.spreading * spread_labels(data, graph, recipe.spreading_steps)

    def __call__(self, logits: Tensor) -> Tensor:
        return self._space.marginals(self.beliefs(self._space.scores(logits)))

    def beliefs(self, class_scores: Tensor) -> Tensor:
        data, recipe, graph = self._data, self._recipe, self._graph
        if self._spread is not None:
            class_scores = class_scores + self._spread.to(class_scores.device)
        beliefs = data.pooled(class_scores.softmax(1).add_(TINY), torch.arange(len(data)))
        if graph and recipe.smoothing:
            steps = recipe.smoothing_steps
            beliefs = graph.smoothed(beliefs, recipe.smoothing, steps, data.labelled, self._held)
        # The floor keeps out subnormal numbers, which are slow.
        sharp = beliefs.clamp_(min=TINY).log_().div_(recipe.temperature).softmax(1).clamp_(min=TINY)
        aligned = align(
            sharp,
            data.proportions,
            strength=recipe.alignment,
            steps=recipe.alignment_steps,
            slack=recipe.slack,
        )
        aligned[data.labelled] = self._held(aligned[data.labelled])
        return aligned

    def _held(self, beliefs: Tensor) -> Tensor:
        """The labelled rows' beliefs, each kept to the classes that its labels allow."""
        return self._data.pooled(beliefs, self._data.labelled, only_gold=True)


@dataclass(frozen=True)
class MarginalTargets:
    """Targets under any rules. Each step moves the logits, so they stay valid marginals."""

    data: Dataset
    recipe: Recipe
    graph: Graph | None

    def __call__(self, logits: Tensor) -> Tensor:
        data, recipe, space = self.data, self.recipe, self.data.space
        own = self._marginals(logits)
        beliefs = data.pooled(own.clone(), torch.arange(len(data)))
        if self.graph and recipe.smoothing:
            steps = recipe.smoothing_steps
            beliefs = self.graph.smoothed(beliefs, recipe.smoothing, steps, data.labelled)
        logits = (logits + space.shift(own, beliefs, MARGINAL_FLOOR)) / recipe.temperature
        for _ in range(recipe.alignment_steps):
            shift = space.shift(self._marginals(logits).mean(0), data.proportions, MARGINAL_FLOOR)
            logits = logits + _DAMPING * recipe.alignment * shift
        return self._marginals(logits)

    def _marginals(self, logits: Tensor) -> Tensor:
        known = self.data.known
        return self.data.space.posterior(logits, known).given(known).mean


def targets_for(
    data: Dataset, recipe: Recipe, graph: Graph | None
) -> ClassTargets | MarginalTargets:
    kind = ClassTargets if isinstance(data.space, Listed) else MarginalTargets
    return kind(data, recipe, graph)


def spread_labels(data: Dataset, graph: Graph, steps: int) -> Tensor:
    """Class scores by Poisson learning (Calder et al., 2020). Each class's rows weigh its π."""
    weights = data.targets / data.targets.sum(0).clamp(min=1) * data.proportions
    sources = torch.zeros(len(data), weights.shape[1])
    sources[data.supervised] = (
        weights - weights.sum(1, keepdim=True) * weights.sum(0) / weights.sum()
    )
    scores = graph.spread(sources, steps)
    return scores / typical_margin(scores)


def typical_margin(class_scores: Tensor) -> Tensor:
    """By how much the best class usually leads the next: a scale for scores that have none."""
    best = class_scores.topk(min(2, class_scores.shape[1])).values
    margins = best[:, 0] - best[:, -1]
    return margins.median().clamp(min=_LEAST_MARGIN * margins.mean() + TINY)
