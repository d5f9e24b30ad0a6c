"""The interface of an evaluator. The posterior derives all else from it."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor


class Evaluator(ABC):
    """Sums, maximises and samples over V: the valid assignments that agree with `known`.

    `logits` is (rows, width), float32 or float64, and includes the soft rules' logits. `known`
    holds the first columns of an assignment, and all of the inputs; a value below −1 agrees with
    nothing. Assignments come back with every column. Where none exists they are all −1.
    """

    exact: bool

    @abstractmethod
    def log_partition(self, logits: Tensor, known: Tensor, *, normalise: bool = False) -> Tensor:
        """A_V in float64, so that differences do not cancel; or A_V − A_all, if `normalise`."""

    @abstractmethod
    def marginals(self, logits: Tensor, known: Tensor) -> Tensor:
        """∇A_V, itself differentiable."""

    @abstractmethod
    def mode(self, logits: Tensor, known: Tensor) -> Tensor:
        """The best assignment: (rows, columns)."""

    @abstractmethod
    def top(self, logits: Tensor, known: Tensor, count: int) -> Tensor:
        """The best assignments, best first: (count, rows, columns)."""

    @abstractmethod
    def sample(self, logits: Tensor, known: Tensor, count: int) -> Tensor:
        """Independent samples: (count, rows, columns)."""

    def beliefs(self, logits: Tensor, known: Tensor) -> Tensor:
        """The marginals by belief propagation, where `marginals` are not exact."""
        return self.marginals(logits, known)

    def sampled_probabilities(
        self, logits: Tensor, known: Tensor, answers: Tensor
    ) -> tuple[Tensor, Tensor] | None:
        """Where they need sampling: the probability of each answer, and of each state, or NaN."""
        return None

    def log_conditional(self, logits: Tensor, known: Tensor, narrowed: Tensor) -> Tensor:
        """The log-probability, given `known`, of `narrowed`, which knows that and more."""
        part = self.log_partition(logits, narrowed)
        return log_conditional(part, self.log_partition(logits, known))

    def fast_log_prob(self, logits: Tensor, labels: Any = None) -> Tensor | None:
        """With nothing known, the labels' log-probability, or without labels A_V − A_all.

        The arguments are unchecked. It is None unless they allow a fast path.
        """
        return None

    def fast_log_q_and_gradient(self, logits: Tensor) -> tuple[Tensor, Tensor] | None:
        """Likewise A_V − A_all and its gradient, with no graph."""
        return None


def log_conditional(part: Tensor, total: Tensor) -> Tensor:
    """`part − total`, and −∞ with no gradient where there is no such part."""
    return (part - total).masked_fill(part.isneginf() & ~total.isnan(), -torch.inf)
