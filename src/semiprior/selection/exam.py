"""The held-out rows that a model is scored on."""

from dataclasses import dataclass

import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.decisions.metrics import Answers, Measured, Metric, measure


@dataclass(frozen=True)
class Exam:
    """Labelled rows, by position, each with its weight in the score."""

    data: Dataset
    metric: Metric
    rows: Tensor
    weight: Tensor

    @torch.no_grad()
    def answers(self, logits: Tensor) -> Answers:
        space = self.data.space
        posterior = space.posterior(logits, self.data.inputs[self.rows])
        return self._answers(space.labels(self.metric.decide(posterior)), posterior.mean)

    def score(self, answers: Answers, among: Tensor | None = None) -> Measured:
        """`among` says of each row whether it counts."""
        groups = None if self.data.groups is None else self.data.groups[self.rows]
        weight = self.weight if among is None else self.weight * among
        return measure(self.metric, answers, self._truth, weight, groups)

    def commonest(self) -> tuple[Answers, str]:
        """The same answer for every row, and its spelling if it is one label's value."""
        distinct, kinds = self._truth.unique(dim=0, return_inverse=True)
        best = distinct[kinds.bincount(self.weight).argmax()]
        indicators = self.data.space.indicators(self.data.known[self.rows])
        means = self.weight.float() @ indicators / self.weight.sum()
        answers = self._answers(best.expand_as(self._truth), means.expand_as(indicators))
        if len(best) > 1 or self.data.form is None:
            return answers, ""
        (values,) = self.data.form.spellings.values()
        return answers, str(values[int(best)])

    @property
    def _truth(self) -> Tensor:
        return self.data.space.labels(self.data.known[self.rows])

    def _answers(self, labels: Tensor, marginals: Tensor) -> Answers:
        layout = self.data.space.layout
        by_label = (part.numpy() for part in layout.probabilities(marginals).split(layout.sizes, 1))
        return Answers(labels, dict(zip(self.data.rules.labels, by_label, strict=True)))
