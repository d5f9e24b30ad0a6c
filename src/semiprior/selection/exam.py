"""The held-out rows that a model is scored on."""

from dataclasses import dataclass

import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.decisions.metrics import Answers, Measured, Metric, measure
from semiprior.decisions.policy import Policy, decided
from semiprior.logic.core.columns import UNKNOWN

_TRIED = 10


@dataclass(frozen=True)
class Exam:
    """Labelled rows, by position, each with its weight in the score.

    Attributes:
        supposed: The labels to score against, in place of the rows' own.
    """

    data: Dataset
    metric: Metric
    rows: Tensor
    weight: Tensor
    supposed: Tensor | None = None

    @property
    def truth(self) -> Tensor:
        own = self.data.space.answers(self.data.known[self.rows])
        return own if self.supposed is None else self.supposed

    @torch.no_grad()
    def answers(self, logits: Tensor) -> Answers:
        space, inputs = self.data.space, self.data.inputs[self.rows]
        posterior = space.posterior(logits.double(), inputs)
        probabilities = self._by_label(posterior.by_state())
        policy = self.metric.policy(probabilities, self.weight)
        return Answers(space.answers(decided(policy, space, posterior, inputs)), probabilities)

    @torch.no_grad()
    def policy(self, logits: Tensor) -> Policy | None:
        posterior = self.data.space.posterior(logits.double(), self.data.inputs[self.rows])
        return self.metric.policy(self._by_label(posterior.by_state()), self.weight)

    def score(self, answers: Answers, among: Tensor | None = None) -> Measured:
        """`among` says of each row whether it counts."""
        groups = self.rows if self.data.groups is None else self.data.groups[self.rows]
        weight = self.weight if among is None else self.weight * among
        return measure(self.metric, answers, self.truth, weight, groups)

    def commonest(self) -> tuple[Answers, str]:
        """The best answer that is the same for every row, and its spelling if it is one value."""
        distinct, kinds = self.truth.unique(dim=0, return_inverse=True)
        layout, known = self.data.space.outputs, self.data.known[self.rows].clone()
        known[:, layout.label_columns] = self.truth
        means = self.weight.float() @ layout.one_hot(known).float() / self.weight.sum()
        probabilities = self._by_label(means.expand(len(known), -1))

        def always(labels: Tensor) -> Answers:
            return Answers(labels.expand_as(self.truth), probabilities)

        by_weight = distinct[kinds.bincount(self.weight).argsort(descending=True, stable=True)]
        best = max(by_weight[:_TRIED], key=lambda each: round(self.score(always(each)).value, 9))
        if len(best) > 1 or self.data.form is None:
            return always(best), ""
        (values,) = self.data.form.spellings.values()
        return always(best), str(values[int(best)])

    def _by_label(self, by_state: Tensor) -> dict:
        by_label = (part.numpy() for part in by_state.split(self.data.space.outputs.sizes, 1))
        return dict(zip(self.data.rules.outputs, by_label, strict=True))

    @property
    def unseen(self) -> list[str]:
        """The labels that some of the rows lack, so that only a derived column checks them."""
        lacking = (~self.data.space.is_known(self.data.known[self.rows])).any(0).tolist()
        return [name for name, lacks in zip(self.data.rules.labels, lacking, strict=True) if lacks]


@dataclass(frozen=True)
class Graded:
    """The exam that the verdict rests on, with the logits for its rows."""

    exam: Exam
    logits: Tensor


@dataclass(frozen=True)
class HeldOut:
    """The procedure's logits for rows that it was not trained on."""

    positions: Tensor
    logits: Tensor
    graded: Graded | None = None


def scorable(data: Dataset, rows: Tensor, fewest: int) -> Tensor:
    """Which of these labelled rows can be scored: the fair ones that have every label.

    If those are too few, a derived column can stand in. Then it is the rows that have each column
    that most of them have.
    """
    are_fair = data.origin.are_fair(rows)
    whole = data.space.is_known(data.known[rows]).all(1) & are_fair
    is_known = data.known[rows] != UNKNOWN
    usual = (2 * is_known.sum(0) > len(rows)) & ~data.space.is_input.beside(rows)
    derived = torch.tensor([column.is_derived for column in data.rules.theory.declared])
    if whole.sum() >= fewest or not (usual & derived).any():
        return whole
    return is_known[:, usual].all(1) & are_fair
