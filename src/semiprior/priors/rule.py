"""Rules as a prior: Eqs. 10 and 11, relaxed."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import softplus

from semiprior.inference.layout import Layout
from semiprior.inference.posterior import Posterior
from semiprior.inference.shapes import as_matrix, broadcast_rows
from semiprior.inference.torch_defaults import torch_defaults
from semiprior.priors.prior import Prior
from semiprior.rules import Rules


class RulePrior(Prior):
    """log q_g, with q_g = Σ_{y∈V} w(y) Π_j g(θ_{j,y_j}) and g(t) = t^temperature.

    At temperature 1 this is the log-probability that labels drawn independently from θ obey the
    rules, whose negative is the semantic loss (Xu et al., 2018). The temperature does not shape
    the posterior.

    >>> prior = RulePrior(Rules.parse("label bird, flies\\nflies -> bird"))
    >>> prior.log_prob(torch.zeros(1, 2)).exp()
    tensor([0.7500])
    """

    @torch_defaults()
    def __init__(self, rules: Rules, temperature: float = 1.0) -> None:
        super().__init__(rules)
        self.temperature = checked_temperature(temperature)
        # The evaluator divides by a total over all its columns, though only labels are drawn.
        derived = (column.states for column in rules.theory.declared if column.is_derived)
        of_soft = float(softplus(self.space.fixed, threshold=50).sum())
        self._log_fixed_total = of_soft + sum(map(math.log, derived))

    def log_prob(self, logits: Tensor, inputs: Any = None) -> Tensor:
        space = self.space
        if space.takes_raw_logits and self.temperature == 1:
            log_q = space.evaluator.fast_log_prob(logits)
            if log_q is not None:
                return log_q
        wide = space.checked(logits)
        if self.temperature != 1:
            log_g = self.temperature * space.layout.log_theta(wide.double())
            return log_relaxation(space.layout, log_g, self.posterior, inputs).to(logits.dtype)
        rows, known = broadcast_rows(space.extended(wide), space.inputs(inputs, wide))
        log_q = space.evaluator.log_partition(as_matrix(rows), as_matrix(known), normalise=True)
        if self._log_fixed_total:
            log_q = log_q + self._log_fixed_total
        log_q = log_q.to(logits.dtype)
        return log_q if rows.dim() == 2 else log_q.reshape(rows.shape[:-1])

    def log_prob_and_grad(self, logits: Tensor, inputs: Any = None) -> tuple[Tensor, Tensor]:
        """In one call to the kernel, without autograd, which costs more than a small circuit."""
        space = self.space
        is_plain = space.takes_raw_logits and self.temperature == 1
        found = space.evaluator.fast_log_q_and_gradient(logits) if is_plain else None
        return found or super().log_prob_and_grad(logits, inputs)


def log_relaxation(
    layout: Layout, log_g: Tensor, posterior: Callable[[Tensor, Any], Posterior], inputs: Any
) -> Tensor:
    """log Σ_{y∈V} w(y) Π_j g_{j,y_j}, from log g for each state of each label."""
    logits = layout.logits(log_g)
    left_out = layout.log_total(log_g) - layout.log_total(layout.scores(logits))
    total = posterior(logits, inputs).log_sum()
    return (total + left_out).masked_fill(total.isneginf(), -torch.inf)


def checked_temperature(temperature: float) -> float:
    if not 0 < temperature < torch.inf:
        raise ValueError(f"the temperature must be a positive number, not {temperature}.")
    return float(temperature)
