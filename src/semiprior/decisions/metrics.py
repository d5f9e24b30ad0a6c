"""The interface of a metric, and standard errors by the infinitesimal jackknife."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from semiprior.decisions.policy import Policy
from semiprior.logic.core.columns import UNKNOWN


@dataclass(frozen=True)
class Answers:
    """What a model says of some rows.

    Attributes:
        labels: The values that were decided on, shaped (rows, labels).
        probabilities: For each label by name, (rows, values).
    """

    labels: Tensor
    probabilities: Mapping[str, np.ndarray]


class Wording(NamedTuple):
    """How a metric is printed. `baseline` names the model that learns nothing, if not the usual."""

    title: str
    is_share: bool = False
    is_loss: bool = False
    baseline: str = ""

    def figure(self, value: float) -> str:
        return f"{value:.1%}" if self.is_share else f"{value:,.3f}"

    def gain(self, value: float, error: float) -> str:
        if self.is_share:
            return f"{100 * value:+.1f} ± {100 * error:.1f} points"
        return f"{abs(value):,.3f} ± {error:,.3f} {'better' if value >= 0 else 'worse'}"

    def signed(self, value: float) -> float:
        """Between a metric's value, of which more is better, and the figure that people know."""
        return -value if self.is_loss else value


class Metric(Protocol):
    """A score, of which more is better, and the decisions that suit it. A loss is negated."""

    @property
    def name(self) -> str: ...

    def policy(self, probabilities: Mapping[str, np.ndarray], weight: Tensor) -> Policy | None:
        """How to decide among rows like these. It reads no label. None is the likeliest answer."""

    def value(self, answers: Answers, truth: Tensor, weight: Tensor) -> Tensor:
        """One number. Its gradient by each row's `weight` gives its standard error.

        `truth` is shaped like `answers.labels`, with −1 for unknown.
        """


class Accuracy:
    """The share of rows on which every known label is right."""

    name = "accuracy"
    wording = Wording("score", is_share=True)

    def policy(self, probabilities: Mapping[str, np.ndarray], weight: Tensor) -> Policy | None:
        return None

    def value(self, answers: Answers, truth: Tensor, weight: Tensor) -> Tensor:
        is_right = (answers.labels == truth) | (truth == UNKNOWN)
        weight = weight * (truth != UNKNOWN).any(1)
        return (weight * is_right.all(1)).sum() / weight.sum()


@dataclass(frozen=True)
class Measured:
    """A metric's value on some rows, and each row's influence on it (the infinitesimal jackknife).

    Attributes:
        least_influence: That of one more row that disagrees with all the others. It counts towards
            the error, so that a few rows that all agree prove nothing.
    """

    value: float
    influence: Tensor
    groups: Tensor
    least_influence: float

    def __sub__(self, other: "Measured") -> "Measured":
        """The lead over another model on the same rows."""
        lead, influence = self.value - other.value, self.influence - other.influence
        return Measured(lead, influence, self.groups, self.least_influence)

    @property
    def error(self) -> float:
        """The standard error, where a group's rows vary together."""
        distinct, numbers = self.groups.unique(return_inverse=True)
        totals = self.influence.new_zeros(len(distinct)).index_add(0, numbers, self.influence)
        correction = len(distinct) / max(len(distinct) - 1, 1)
        return float((correction * totals.square().sum() + self.least_influence**2).sqrt())


@torch.enable_grad()
def measure(
    metric: Metric,
    answers: Answers,
    truth: Tensor,
    weight: Tensor | None = None,
    groups: Tensor | None = None,
) -> Measured:
    weight = torch.ones(len(truth)) if weight is None else weight
    weight = weight.double().clone().requires_grad_()
    value = metric.value(answers, truth, weight)
    gradient = torch.autograd.grad(value, weight)[0] if value.requires_grad else 0
    influence = gradient * weight.detach()
    shares = weight.detach() / weight.detach().sum()
    groups = torch.arange(len(truth)) if groups is None else groups
    return Measured(value.item(), influence, groups, float(shares.square().sum()))
