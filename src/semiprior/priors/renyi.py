"""The Rényi family, which runs from entropy minimisation to pseudo-labelling."""

from typing import Any

import torch
from torch import Tensor

from semiprior.inference.posterior import Posterior
from semiprior.inference.shapes import widened
from semiprior.priors.prior import Prior
from semiprior.rules import Rules


class RenyiPrior(Prior):
    """log Σ_y p(y)^order / (order − 1): minus the Rényi entropy of the posterior.

    Order 1 is entropy minimisation and infinity is pseudo-labelling. Without rules,
    p = softmax(logits). A posterior, such as a chain's, may stand in place of the logits.

    >>> RenyiPrior(order=2).log_prob(torch.zeros(1, 4)).exp()
    tensor([0.2500])
    """

    def __init__(self, rules: Rules | None = None, order: float = 2.0) -> None:
        super().__init__(rules)
        if not order > 0:
            raise ValueError(f"the order must be positive, not {order}.")
        self.order = order

    def log_prob(self, logits: Tensor | Posterior, inputs: Any = None) -> Tensor:
        if isinstance(logits, Posterior):
            return -logits.renyi_entropy(self.order)
        if self.rules is not None:
            return -self.posterior(logits, inputs).renyi_entropy(self.order)
        log_theta = widened(logits).log_softmax(-1)
        if self.order == 1:
            result = (log_theta.exp() * log_theta.masked_fill(log_theta.isneginf(), 0)).sum(-1)
        elif self.order == torch.inf:
            result = log_theta.max(-1).values
        else:
            # In float64, as an order near 1 divides by almost nothing.
            powers = self.order * logits.double().log_softmax(-1)
            result = powers.logsumexp(-1) / (self.order - 1)
        return result.to(logits.dtype)
