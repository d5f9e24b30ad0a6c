"""Metrics of one label, averaged over the labels for which they are defined."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from semiprior.decisions.metrics import Answers, Wording
from semiprior.decisions.policy import Policy
from semiprior.logic.core.columns import UNKNOWN

_LEAST_PROBABILITY = 1e-15
_NO_FEATURES = "ignoring the features"


@dataclass(frozen=True)
class ScoredLabel:
    """One label, on the rows where it is known. The last state is for values that the model lacks.

    Attributes:
        counted: The states that a mean over classes counts: of two values, only the rarer.
    """

    truth: Tensor
    predicted: Tensor
    probabilities: Tensor
    weight: Tensor
    counted: Tensor

    def totals(self, states: Tensor, weight: Tensor) -> Tensor:
        return weight.new_zeros(len(self.counted)).index_add(0, states, weight)

    @property
    def true(self) -> Tensor:
        return self.totals(self.truth, self.weight)

    @property
    def answered(self) -> Tensor:
        return self.totals(self.predicted, self.weight)

    @property
    def hits(self) -> Tensor:
        return self.totals(self.truth, self.weight * (self.truth == self.predicted))

    def rankings(self) -> Iterator[tuple[Tensor, Tensor]]:
        """For each state that has rows and rivals, their weights at each probability, falling."""
        true = self.true
        for state in (self.counted & (true > 0) & (true < true.sum()))[:-1].nonzero()[:, 0]:
            yield self.ranking(int(state))[1:]

    def ranking(self, state: int) -> tuple[Tensor, Tensor, Tensor]:
        levels, ranks = (-self.probabilities[:, state]).unique(return_inverse=True)
        empty, is_it = self.weight.new_zeros(len(levels)), self.truth == state
        yes, no = (empty.index_add(0, ranks, self.weight * each) for each in (is_it, ~is_it))
        return -levels, yes, no


def scored_labels(
    answers: Answers, truth: Tensor, weight: Tensor, rare: Mapping[str, int]
) -> Iterator[ScoredLabel]:
    for at, (name, probabilities) in enumerate(answers.probabilities.items()):
        rows, states = truth[:, at] != UNKNOWN, probabilities.shape[1]
        true, predicted = (
            each[rows, at].where(each[rows, at] >= 0, states) for each in (truth, answers.labels)
        )
        counted = torch.ones(states + 1, dtype=torch.bool)
        if states == 2:
            own = weight[rows].detach()
            state = rare.get(name, int(own @ (true == 1).to(own) <= own.sum() / 2))
            counted = torch.arange(3) == state
        chances = torch.tensor(probabilities, dtype=torch.float64)[rows].nan_to_num()
        yield ScoredLabel(true, predicted, chances, weight[rows], counted)


@dataclass(frozen=True)
class ByLabel(ABC):
    """A metric that is a mean over the labels, of a mean over each label's classes.

    `rare` gives the rarer state of labels with two. Otherwise the rows that are scored tell.
    """

    rare: Mapping[str, int] = field(default_factory=dict)

    name: ClassVar[str]
    wording: ClassVar[Wording]

    def policy(self, probabilities: Mapping[str, np.ndarray], weight: Tensor) -> Policy | None:
        return None

    def value(self, answers: Answers, truth: Tensor, weight: Tensor) -> Tensor:
        """NaN if it is defined for no label."""
        labels = (
            each for each in scored_labels(answers, truth, weight, self.rare) if len(each.truth)
        )
        found = [values.mean() for values in map(self.of_classes, labels) if len(values)]
        return torch.stack(found).mean() if found else torch.tensor(torch.nan)

    @abstractmethod
    def of_classes(self, label: ScoredLabel) -> Tensor:
        """A value for each class that has one."""


class Balanced(ByLabel):
    """Balanced accuracy: the mean of the classes' recalls."""

    name = "balanced"
    wording = Wording("balanced accuracy", is_share=True)
    least_share = 1e-3

    def of_classes(self, label: ScoredLabel) -> Tensor:
        return label.hits[label.true > 0] / label.true[label.true > 0]

    def policy(self, probabilities: Mapping[str, np.ndarray], weight: Tensor) -> Policy:
        shares = [np.average(each, 0, weight.numpy()) for each in probabilities.values()]
        hits = np.concatenate([1 / (len(each) * each + self.least_share) for each in shares])
        return Policy(hits.tolist(), [0.0] * len(hits), [])


class F1(ByLabel):
    """2 · hits / (true rows + answered rows)."""

    name = "f1"
    wording = Wording("F1")
    rounds = 30

    def of_classes(self, label: ScoredLabel) -> Tensor:
        sizes = label.true + label.answered
        kept = label.counted & (sizes > 0)
        return 2 * label.hits[kept] / sizes[kept]

    def policy(self, probabilities: Mapping[str, np.ndarray], weight: Tensor) -> Policy:
        shares = (weight / weight.sum()).double().numpy()
        slopes = [
            self._slopes(each, shares, self.rare.get(name)) for name, each in probabilities.items()
        ]
        hits, prices = np.concatenate(slopes, axis=1).tolist()
        return Policy(hits, prices, [])

    def _slopes(self, chances: np.ndarray, shares: np.ndarray, rare: int | None) -> np.ndarray:
        """Of the expected F1, at the decisions that they lead to. Of two values: P > F1 / 2."""
        true, states = shares @ chances + _LEAST_PROBABILITY, np.arange(chances.shape[1])
        counted = (states == (true.argmin() if rare is None else rare)) | (len(states) != 2)
        answered, hits = true, shares @ chances**2
        for _ in range(self.rounds):
            sizes = true + answered
            slopes = np.stack([2 / sizes, 2 * hits / sizes**2]) * counted / counted.sum()
            is_chosen = (chances * slopes[0] - slopes[1]).argmax(1)[:, np.newaxis] == states
            answered = (answered + shares @ is_chosen) / 2
            hits = (hits + shares @ (is_chosen * chances)) / 2
        return slopes


class Auc(ByLabel):
    """The area under the ROC curve. A tie counts half."""

    name = "auc"
    wording = Wording("AUC", baseline=_NO_FEATURES)

    def of_classes(self, label: ScoredLabel) -> Tensor:
        areas = [
            no @ (yes.cumsum(0) - yes / 2) / yes.sum() / no.sum() for yes, no in label.rankings()
        ]
        return torch.stack(areas) if areas else torch.empty(0)


class AveragePrecision(ByLabel):
    """The precision down to each row of a class, averaged over those rows."""

    name = "average-precision"
    wording = Wording("average precision", baseline=_NO_FEATURES)

    def of_classes(self, label: ScoredLabel) -> Tensor:
        means = [yes @ precisions(yes, no) / yes.sum() for yes, no in label.rankings()]
        return torch.stack(means) if means else torch.empty(0)


class LogLoss(ByLabel):
    """The mean log-probability of the true class."""

    name = "log-loss"
    wording = Wording("log-loss", is_loss=True, baseline=_NO_FEATURES)

    def of_classes(self, label: ScoredLabel) -> Tensor:
        chances = torch.nn.functional.pad(label.probabilities, (0, 1))
        of_truth = chances.gather(1, label.truth.unsqueeze(1)).clamp(min=_LEAST_PROBABILITY)
        return label.weight @ of_truth.log().to(label.weight) / label.weight.sum()


def precisions(yes: Tensor, no: Tensor) -> Tensor:
    """Down to each level of a ranking."""
    return yes.cumsum(0) / (yes.cumsum(0) + no.cumsum(0).clamp(min=0) + _LEAST_PROBABILITY)
