"""Soft targets for unlabelled rows: smoothed over the graph, sharpened, and aligned with π."""

from dataclasses import dataclass

from torch import Tensor

from semiprior.training.rows import Rows

_TINY = 1e-12
_LEAST_MARGINAL = 1e-4


@dataclass(frozen=True)
class Recipe:
    smoothing_steps: int = 15
    smoothing: float = 0.9
    temperature: float = 0.4
    alignment_steps: int = 3
    alignment: float = 0.7


class ClassTargets:
    """Targets where the valid labels can be listed, and so treated as classes."""

    def __init__(self, rows: Rows, classes: Tensor, graph: Tensor | None, recipe: Recipe) -> None:
        self._rows, self._graph, self._recipe = rows, graph, recipe
        layout = rows.model.space.extended_layout
        self._vectors = layout.at_logits(layout.one_hot(classes)).float()
        self._allowed = rows.allowed_classes(rows.known[rows.labelled]).float()
        self._proportions = rows.class_proportions

    def __call__(self, logits: Tensor) -> Tensor:
        recipe, space = self._recipe, self._rows.model.space
        start = self._reset((space.extended(logits) @ self._vectors.T).softmax(1))
        beliefs = start
        if self._graph is not None:
            for _ in range(recipe.smoothing_steps):
                beliefs = self._reset(start.lerp(self._graph @ beliefs, recipe.smoothing))
        beliefs = _normalised(beliefs.clamp(min=_TINY) ** (1 / recipe.temperature))
        for _ in range(recipe.alignment_steps):
            ratio = self._proportions / beliefs.mean(0).clamp(min=_TINY)
            beliefs = _normalised(beliefs * ratio**recipe.alignment)
        return self._reset(beliefs) @ self._vectors[:, : space.width]

    def _reset(self, beliefs: Tensor) -> Tensor:
        """Keep each labelled row to the classes that its labels allow."""
        labelled = self._rows.labelled
        beliefs[labelled] = _normalised((beliefs[labelled] + _TINY) * self._allowed)
        return beliefs


class MarginalTargets:
    """Targets under any rules. Each step moves the logits, so the targets stay valid marginals."""

    def __init__(self, rows: Rows, graph: Tensor | None, recipe: Recipe) -> None:
        self._rows, self._graph, self._recipe = rows, graph, recipe
        self._layout = rows.model.space.layout
        self._proportions = rows.value_proportions

    def __call__(self, logits: Tensor) -> Tensor:
        recipe, layout, rows = self._recipe, self._layout, self._rows
        if self._graph is not None:
            beliefs = start = self._marginals(logits)
            for _ in range(recipe.smoothing_steps):
                beliefs = start.lerp(self._graph @ beliefs, recipe.smoothing)
                beliefs[rows.labelled] = start[rows.labelled]
            logits = logits + self._shift(start, beliefs)
        logits = logits / recipe.temperature
        for _ in range(recipe.alignment_steps):
            means = self._marginals(logits).mean(0)
            logits = logits + recipe.alignment * self._shift(means, self._proportions)
        return layout.at_logits(self._marginals(logits))

    def _marginals(self, logits: Tensor) -> Tensor:
        known = self._rows.known
        return self._layout.probabilities(
            self._rows.model.posterior(logits, known).given(known).mean
        )

    def _shift(self, present: Tensor, wanted: Tensor) -> Tensor:
        """The change of logits that would take independent labels from `present` to `wanted`."""
        ratio = (wanted.clamp(min=0) + _LEAST_MARGINAL) / (present.clamp(min=0) + _LEAST_MARGINAL)
        return self._layout.logits(ratio.log())


def _normalised(weights: Tensor) -> Tensor:
    return weights / weights.sum(1, keepdim=True)
