"""Soft targets as a prior: each row's prediction is judged against a target of its own."""

from typing import Any

from torch import Tensor

from semiprior.priors.prior import Prior
from semiprior.rules import Rules


class TargetPrior(Prior):
    """The expected log-posterior under a target distribution: ⟨l, targets⟩ − A_V(l).

    `targets` are that distribution's marginals, shaped like the logits. They must be those of
    valid labels, or the result has no upper bound.
    """

    def __init__(self, rules: Rules) -> None:
        super().__init__(rules)

    def log_prob(self, logits: Tensor, inputs: Any = None, targets: Tensor | None = None) -> Tensor:
        if targets is None:
            raise ValueError("pass `targets`: marginals, shaped like the logits.")
        return (logits * targets).sum(-1) - self.posterior(logits, inputs).log_partition
