"""The evaluation set: held-out rows, their scores, and how well the rarest class is found."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.decisions.by_label import Auc, Marked, marked
from semiprior.decisions.metrics import Answers, Measured, Metric, measure
from semiprior.decisions.policy import Policy, decided
from semiprior.logic.core.columns import UNKNOWN
from semiprior.selection.verdict import Verdict

_TRIED = 10

# A value is rare below this part of an even share: of two values, below a quarter of the rows.
_RARE = 0.5
_MOST_STATES = 20


@dataclass(frozen=True)
class EvaluationSet:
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

    evaluation: EvaluationSet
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
    are_fair = data.design.are_fair(rows)
    whole = data.space.is_known(data.known[rows]).all(1) & are_fair
    is_known = data.known[rows] != UNKNOWN
    usual = (2 * is_known.sum(0) > len(rows)) & ~data.space.is_input.beside(rows)
    derived = torch.tensor([column.is_derived for column in data.rules.theory.declared])
    if whole.sum() >= fewest or not (usual & derived).any():
        return whole
    return is_known[:, usual].all(1) & are_fair


def rare_states(data: Dataset) -> dict[str, int]:
    """For each label with two values. Where they are even, it is the later one, such as yes."""
    layout = data.space.layout
    shares = layout.probabilities(data.space.marginals(data.proportions)).split(layout.sizes)
    by_label = zip(data.rules.labels, shares, strict=True)
    return {name: int(each[1] <= each[0] + 1e-6) for name, each in by_label if len(each) == 2}


@dataclass(frozen=True)
class Focus:
    """The rarest value that the scored rows hold, among few labels."""

    name: str
    state: int
    label: Marked

    @classmethod
    def of(cls, evaluation: EvaluationSet, answers: Answers) -> "Focus | None":
        if evaluation.data.space.layout.states > _MOST_STATES:
            return None
        labels = marked(answers, evaluation.truth, evaluation.weight.double(), {})
        found = [
            cls(name, state, label)
            for name, label in zip(answers.probabilities, labels, strict=True)
            for state in reversed(range(len(label.counted) - 1))
            if 0 < label.true[state] < label.true.sum()
        ]
        return min(found, key=lambda each: round(each.evenness, 9), default=None)

    @property
    def share(self) -> float:
        return float(self.label.true[self.state] / self.label.true.sum())

    @property
    def evenness(self) -> float:
        return self.share * (len(self.label.counted) - 1)

    @property
    def auc(self) -> float:
        _, yes, no = self.label.ranking(self.state)
        return float((no @ (yes.cumsum(0) - yes / 2) / yes.sum() / no.sum()).clamp(0, 1))

    @property
    def lift(self) -> float:
        """The value's share of the top tenth of rows, over its share of all."""
        _, yes, no = self.label.ranking(self.state)
        found, looked_at = (np.r_[0, each.cumsum(0) / each.sum()] for each in (yes, yes + no))
        return float(10 * np.interp(0.1, looked_at, found))

    def title(self, data: Dataset) -> str:
        values = data.form.spellings[self.name] if data.form else data.rules.values[self.name]
        return f"{self.name} = {values[self.state]}"


def with_rare_value(verdict: Verdict, evaluation: EvaluationSet, answers: Answers) -> Verdict:
    if (focus := Focus.of(evaluation, answers)) is None:
        return verdict
    if evaluation.data.space.outputs.sizes == [2]:
        error = replace(evaluation, metric=Auc({focus.name: focus.state})).score(answers).error
        verdict = replace(verdict, auc=focus.auc, auc_error=error, lift=focus.lift)
    if focus.evenness >= _RARE and evaluation.data.design.sampling != "positives":
        return verdict
    label, state = focus.label, focus.state
    answered = torch.maximum(label.answered[state], label.hits[state])
    return replace(
        verdict,
        rare_value=focus.title(evaluation.data),
        rare_share=focus.share,
        recall=float(label.hits[state] / label.true[state]),
        precision=float(label.hits[state] / answered) if answered > 0 else None,
        auc=focus.auc,
    )
