"""Soft targets as a prior: each row's prediction is judged against a target of its own."""

from typing import Any

import torch
from torch import Tensor

from semiprior.errors import DataError
from semiprior.inference.posterior import Posterior
from semiprior.inference.shapes import widened
from semiprior.priors.prior import Prior
from semiprior.rules import Rules


class TargetPrior(Prior):
    """The expected log-posterior under a target distribution: ⟨l, targets⟩ − A_V(l).

    `targets` are that distribution's marginals, shaped like the logits. They must be those of
    valid labels, or the result has no upper bound. Without rules, p = softmax(logits).

    A posterior may stand in place of the logits. For a chain's, the targets are a posterior too.
    """

    def __init__(self, rules: Rules | None = None) -> None:
        super().__init__(rules)

    def log_prob(
        self,
        logits: Tensor | Posterior,
        inputs: Any = None,
        targets: Tensor | Posterior | None = None,
    ) -> Tensor:
        if targets is None:
            raise ValueError("pass `targets`, as `SoftTargets` gives them.")
        if isinstance(logits, Posterior):
            return logits.expected_log_prob(targets)
        if self.rules is not None:
            return self.posterior(logits, inputs).expected_log_prob(targets)
        if isinstance(targets, Posterior):
            raise DataError("these targets are a posterior. Pass one in place of the logits too.")
        log_theta = widened(logits).log_softmax(-1)
        log_theta = torch.where(log_theta.isneginf() & (targets == 0), 0, log_theta)
        return (log_theta * targets).sum(-1).to(logits.dtype)
