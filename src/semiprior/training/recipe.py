"""Soft targets for unlabelled rows: smoothed over the graph, sharpened, and aligned with π."""

from dataclasses import dataclass

import torch
from torch import Tensor

from semiprior.inference.proportions import TINY, align, normalised
from semiprior.training.rows import Rows

_LEAST_MARGINAL = 1e-4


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
    """Targets where the valid labels can be listed, and so treated as classes."""

    def __init__(self, rows: Rows, recipe: Recipe) -> None:
        self._rows, self._recipe = rows, recipe
        self._spread: Tensor | float = 0.0
        if recipe.spreading and rows.graph:
            self._spread = recipe.spreading * spread_labels(rows, recipe.spreading_steps)

    def __call__(self, logits: Tensor) -> Tensor:
        outcomes = self._rows.outcomes
        return self.beliefs(outcomes.class_scores(logits)) @ outcomes.vectors

    def beliefs(self, class_scores: Tensor) -> Tensor:
        recipe, rows = self._recipe, self._rows
        beliefs = start = self._reset((class_scores + self._spread).softmax(1) + TINY)
        if rows.graph and recipe.smoothing:
            for _ in range(recipe.smoothing_steps):
                beliefs = self._reset(start.lerp(rows.graph.averaged(beliefs), recipe.smoothing))
        # The floor keeps out subnormal numbers, which are slow.
        sharp = (beliefs.clamp(min=TINY).log() / recipe.temperature).softmax(1).clamp(min=TINY)
        aligned = align(
            sharp,
            rows.class_proportions,
            strength=recipe.alignment,
            steps=recipe.alignment_steps,
            slack=recipe.slack,
        )
        return self._reset(aligned)

    def _reset(self, beliefs: Tensor) -> Tensor:
        """Keep each labelled row to the classes that its labels allow."""
        labelled = self._rows.labelled
        beliefs[labelled] = normalised((beliefs[labelled] + TINY) * self._rows.allowed)
        return beliefs


class MarginalTargets:
    """Targets under any rules. Each step moves the logits, so the targets stay valid marginals."""

    def __init__(self, rows: Rows, recipe: Recipe) -> None:
        self._rows, self._recipe = rows, recipe
        self._layout = rows.outcomes.layout

    def __call__(self, logits: Tensor) -> Tensor:
        recipe, rows = self._recipe, self._rows
        if rows.graph and recipe.smoothing:
            beliefs = start = self._marginals(logits)
            for _ in range(recipe.smoothing_steps):
                beliefs = start.lerp(rows.graph.averaged(beliefs), recipe.smoothing)
                beliefs[rows.labelled] = start[rows.labelled]
            logits = logits + self.shift(start, beliefs)
        logits = logits / recipe.temperature
        for _ in range(recipe.alignment_steps):
            means = self._marginals(logits).mean(0)
            # Labels that the rules tie together all move for one cause, so full steps overshoot.
            logits = logits + 0.7 * recipe.alignment * self.shift(means, rows.value_proportions)
        return self._layout.at_logits(self._marginals(logits))

    def shift(self, present: Tensor, wanted: Tensor) -> Tensor:
        """The change of logits that would take independent labels from `present` to `wanted`."""
        ratio = (wanted.clamp(min=0) + _LEAST_MARGINAL) / (present.clamp(min=0) + _LEAST_MARGINAL)
        return self._layout.logits(ratio.log())

    def _marginals(self, logits: Tensor) -> Tensor:
        known = self._rows.known
        posterior = self._rows.outcomes.model.posterior(logits, known)
        return self._layout.probabilities(posterior.given(known).mean)


def targets_for(rows: Rows, recipe: Recipe) -> ClassTargets | MarginalTargets:
    return (MarginalTargets if rows.outcomes.classes is None else ClassTargets)(rows, recipe)


def spread_labels(rows: Rows, steps: int) -> Tensor:
    """Class scores from the graph and the labels alone. Each class's labels weigh its π in all."""
    assert rows.graph is not None
    weights = rows.goals / rows.goals.sum(0).clamp(min=1) * rows.class_proportions
    sources = torch.zeros(len(rows), weights.shape[1])
    sources[rows.labelled] = weights - weights.sum(1, keepdim=True) * weights.sum(0) / weights.sum()
    scores = rows.graph.spread(sources, steps)
    return scores / typical_lead(scores)


def typical_lead(class_scores: Tensor) -> Tensor:
    """By how much the best class usually leads the next: a scale for scores that have none."""
    best = class_scores.topk(min(2, class_scores.shape[1])).values
    leads = best[:, 0] - best[:, -1]
    return leads.median().clamp(min=leads.mean() / 10 + TINY)
