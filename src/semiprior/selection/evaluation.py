"""The evaluation set: held-out rows, their scores, and how well the rarest class is found."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.decisions.by_label import Auc, ScoredLabel, scored_labels
from semiprior.decisions.metrics import Answers, Measured, Metric, measure
from semiprior.decisions.policy import Policy, decided
from semiprior.features.neighbours import spaced
from semiprior.logic.core.columns import UNKNOWN
from semiprior.selection.label_shift import importance_weights
from semiprior.selection.nested import FEWEST_SCORED
from semiprior.selection.verdict import Verdict

_TRIED = 10
_STACKED_EDGES, _FEWEST_STACKED = 20_000_000, 300
_SEARCHED_LOGITS, _SEARCHED_ROWS = 100_000, (30, 300)

# A value is rare below this part of an even share: of two values, below a quarter of the rows.
_RARE = 0.5
_MOST_STATES = 20


@dataclass(frozen=True)
class EvaluationSet:
    """Classification's evaluation: labelled rows by position, each with its weight in the score.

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

    def baseline(self) -> tuple[Answers, str]:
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

    def detailed(self, verdict: Verdict, answers: Answers) -> Verdict:
        """With the figures of the rarest value, of which "percent right" says nothing."""
        if (focus := Focus.of(self, answers)) is None:
            return verdict
        if self.data.space.outputs.sizes == [2]:
            error = replace(self, metric=Auc({focus.name: focus.state})).score(answers).error
            verdict = replace(verdict, auc=focus.auc, auc_error=error, lift=focus.lift)
        if focus.evenness >= _RARE and self.supposed is None:
            return verdict
        label, state = focus.label, focus.state
        answered = torch.maximum(label.answered[state], label.hits[state])
        return replace(
            verdict,
            rare_value=focus.title(self.data),
            rare_share=focus.share,
            recall=float(label.hits[state] / label.true[state]),
            precision=float(label.hits[state] / answered) if answered > 0 else None,
            auc=focus.auc,
        )

    def _by_label(self, by_state: Tensor) -> dict:
        by_label = (part.numpy() for part in by_state.split(self.data.space.outputs.sizes, 1))
        return dict(zip(self.data.rules.outputs, by_label, strict=True))

    @property
    def unseen(self) -> list[str]:
        """The labels that some of the rows lack, so that only a derived column checks them."""
        if self.supposed is not None:
            return []
        lacking = (~self.data.space.is_known(self.data.known[self.rows])).any(0).tolist()
        return [name for name, lacks in zip(self.data.rules.labels, lacking, strict=True) if lacks]


def evaluation_of(data: Dataset, metric: Metric, rows: Tensor) -> EvaluationSet:
    """With weights under which the rows show the true proportions, if those are known."""
    weight = data.design.weights(rows)
    if data.proportions_sample_size:
        weight = weight * importance_weights(data, rows)
    return EvaluationSet(data, metric, rows, weight)


def stacked_part(data: Dataset, count: int, most: int = 5000) -> Tensor:
    """Which of so many rows to fit ensemble weights to: fewer under a larger circuit."""
    affordable = max(_STACKED_EDGES // (1 + data.rules.edges), _FEWEST_STACKED)
    return spaced(torch.arange(count), min(affordable, most))


def scored_part(data: Dataset, rows: Tensor) -> Tensor:
    """Which of these rows to score. Under blocks, each costs a search by the solver."""
    if data.rules.evaluator != "blocks":
        return rows
    return spaced(rows, int(np.clip(_SEARCHED_LOGITS // data.space.width, *_SEARCHED_ROWS)))


def scorable(data: Dataset, rows: Tensor) -> Tensor:
    """Which of these labelled rows can be scored: the fair ones that have every label.

    If those are too few, a derived column can stand in. Then it is the rows that have each column
    that most of them have.
    """
    are_fair = data.design.are_fair(rows)
    whole = data.space.is_known(data.known[rows]).all(1) & are_fair
    is_known = data.known[rows] != UNKNOWN
    usual = (2 * is_known.sum(0) > len(rows)) & ~data.space.is_input.beside(rows)
    derived = torch.tensor([column.is_derived for column in data.rules.theory.declared])
    if whole.sum() >= FEWEST_SCORED or not (usual & derived).any():
        return whole
    return is_known[:, usual].all(1) & are_fair


@dataclass(frozen=True)
class Focus:
    """The rarest value that the scored rows hold, among few labels."""

    name: str
    state: int
    label: ScoredLabel

    @classmethod
    def of(cls, evaluation: EvaluationSet, answers: Answers) -> "Focus | None":
        if evaluation.data.space.layout.states > _MOST_STATES:
            return None
        labels = scored_labels(answers, evaluation.truth, evaluation.weight.double(), {})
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
