"""Mutual exclusivity: Eq. 3."""

from typing import Any

import torch
from torch import Tensor

from semiprior.inference.posterior import Posterior
from semiprior.inference.shapes import widened
from semiprior.priors.prior import Prior


class ExclusionPrior(Prior):
    """log Σ_k θ_k Π_{j≠k} (1 − θ_j) (Sajjadi et al., 2016).

    With rules it is summed over the labels, and θ is each label's marginal under the posterior.
    A posterior may stand in place of the logits; a chain's has a label at each place.

    >>> ExclusionPrior().log_prob(torch.zeros(1, 2)).exp()
    tensor([0.5000])
    """

    def log_prob(self, logits: Tensor | Posterior, inputs: Any = None) -> Tensor:
        if isinstance(logits, Posterior):
            return logits.over_labels(_log_exactly_one)
        if self.rules is None:
            return _log_exactly_one(widened(logits).softmax(-1)).to(logits.dtype)
        return self.posterior(logits, inputs).over_labels(_log_exactly_one)


def _log_exactly_one(theta: Tensor) -> Tensor:
    # Only the largest θ can be near 1, so with it set apart nothing divides by zero.
    largest, position = theta.max(-1, keepdim=True)
    others = theta.scatter(-1, position, 0)
    odds = (others / (1 - others)).sum(-1, keepdim=True)
    one_of_them = (largest + (1 - largest) * odds).clamp(min=torch.finfo(theta.dtype).tiny)
    return one_of_them.log().squeeze(-1) + torch.log1p(-others).sum(-1)
