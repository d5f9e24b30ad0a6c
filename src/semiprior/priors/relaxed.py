"""Rules as a prior, under any relaxation g: §5."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from semiprior.priors.prior import Prior
from semiprior.priors.rule import log_relaxation
from semiprior.rules import Rules

_LEAST = 1e-150


class RelaxedPrior(Prior):
    """log q_g, with q_g = Σ_{y∈V} w(y) Π_j g(θ_{j,y_j}), for any g from [0, 1] to [0, 1].

    The default, g(t) = t, gives the semantic loss. q_g ≤ 1 is sure only where
    g(t) + g(1 − t) ≤ 1. A g that is a module is trained along.

    Args:
        g: Applied to probabilities, elementwise. They and it are kept above 1e-150, so that the
            result stays finite.
        log_g: In place of `g`: from log t to log g(t), which is exact for any logits.

    >>> smoothstep = RelaxedPrior(Rules.parse("label a, b\\na or b"), lambda t: t * t * (3 - 2 * t))
    >>> smoothstep.log_prob(torch.zeros(2)).exp()
    tensor(0.7500)
    """

    def __init__(
        self,
        rules: Rules,
        g: Callable[[Tensor], Tensor] | None = None,
        *,
        log_g: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        super().__init__(rules)
        if g is not None and log_g is not None:
            raise ValueError("give `g` or `log_g`, not both.")
        self.g = g
        self.log_g = log_g

    def log_prob(self, logits: Tensor, inputs: Any = None) -> Tensor:
        relaxed = self.space.layout.log_theta(self.space.checked(logits).double())
        if self.g is not None:
            relaxed = torch.log(self.g(relaxed.exp().clamp(min=_LEAST)).clamp(min=_LEAST))
        elif self.log_g is not None:
            relaxed = self.log_g(relaxed)
        return log_relaxation(self.space.layout, relaxed, self.posterior, inputs).to(logits.dtype)
