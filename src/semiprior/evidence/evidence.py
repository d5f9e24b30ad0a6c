"""The base class of evidence."""

from abc import ABC, abstractmethod
from dataclasses import replace

import torch
from torch import Tensor

from semiprior.inference.label_space import Belief, LabelSpace


class Evidence(ABC):
    """Anything known about the labels y. A prior, by contrast, speaks about predictions.

    A new kind gives `covers`, `log_likelihood` and `take`. Networks then train on it, and the
    other learners find it in their targets.

    Attributes:
        is_gold: Whether it is taken to be true. Only gold evidence is scored.
        sample_size: How many rows' worth it knows of the proportions, beside the rows themselves.
    """

    is_gold = False
    sample_size = 0

    @abstractmethod
    def covers(self, rows: Tensor) -> Tensor:
        """For each of these rows, whether there is anything to say about it."""

    @abstractmethod
    def log_likelihood(self, belief: Belief, rows: Tensor) -> Tensor:
        """log Σ_y belief(y) p(evidence | y), for rows that it covers and a belief about each."""

    @abstractmethod
    def take(self, rows: Tensor) -> "Evidence":
        """The evidence on these rows alone, numbered in their order."""

    def aims(self, space: LabelSpace, rows: Tensor) -> Tensor | None:
        """The targets t of a cross-entropy ⟨l, t⟩ − A(l), if that is its log-likelihood.

        They are marginals, for rows that it covers. Networks then train with no autograd.
        """
        return None

    @torch.enable_grad()
    def update(self, space: LabelSpace, targets: Tensor, inputs: Tensor, rows: Tensor) -> Tensor:
        """Bayes' rule on these rows' targets: their change is the log-likelihood's gradient."""
        belief = Belief(space, space.scores_of(targets), inputs)
        scores = belief.scores.clone().requires_grad_()
        fit = self.log_likelihood(replace(belief, scores=scores), rows).sum()
        return (space.targets(belief) + torch.autograd.grad(fit, scores)[0]).clamp(0, 1)

    def proportions(self, space: LabelSpace, so_far: Tensor) -> Tensor:
        """π in the light of this evidence."""
        return so_far

    def tensors(self) -> dict[str, Tensor]:
        """What it holds, by name, so that a checkpoint can tell whether it has changed."""
        held = {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}
        return {f"{type(self).__name__} {name}": value for name, value in held.items()}
