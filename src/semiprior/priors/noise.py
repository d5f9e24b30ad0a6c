"""The noise model p(θ̃ | θ) of §3, as the relaxation's Beta or Dirichlet form."""

from typing import Any

import torch
from torch import Tensor

from semiprior.errors import DataError
from semiprior.inference.constant import sent
from semiprior.priors.prior import Prior
from semiprior.priors.rule import checked_temperature, log_relaxation
from semiprior.rules import Rules


class NoisePrior(Prior):
    """log Σ_{y∈V} π_y Π_j Dirichlet(θ_j; 1 + T·e_{y_j}), with π_y ∝ w(y).

    A prediction is a valid label plus an error whose tightness is T. For a yes/no label the
    Dirichlet is a Beta. This is q_g with g(t) = t^T, normalised to a proper density, so rows
    with different temperatures can be compared, and T can be learnt.

    >>> prior = NoisePrior(Rules.parse("label a\\na"))
    >>> prior.log_prob(torch.zeros(2, 1), temperature=torch.tensor([1.0, 2.0])).exp()
    tensor([1.0000, 0.7500])
    """

    def __init__(self, rules: Rules, temperature: float = 2.0) -> None:
        super().__init__(rules)
        self.temperature = checked_temperature(temperature)

    def log_prob(self, logits: Tensor, inputs: Any = None, temperature: Any = None) -> Tensor:
        """`temperature` replaces the prior's own: one value, or one for each row."""
        layout = self.space.layout
        wide = self.space.checked(logits).double()
        given = self.temperature if temperature is None else temperature
        home = given.device if isinstance(given, Tensor) else "cpu"
        tightness = torch.as_tensor(given, dtype=wide.dtype, device=home)
        tightness = sent(tightness, wide.device).unsqueeze(-1)
        # Compiled code cannot branch on a value.
        is_checked = temperature is not None and not torch.compiler.is_compiling()
        is_negative = is_checked and (tightness < 0).any()
        if tightness.shape[:-1] not in ((), wide.shape[:-1]) or is_negative:
            raise DataError("give one temperature, or one for each row, and none below 0.")
        sizes = sent(torch.tensor(layout.sizes, dtype=wide.dtype, device="cpu"), wide.device)
        normaliser = (torch.lgamma(sizes + tightness) - torch.lgamma(1 + tightness)).sum(-1)
        log_q = log_relaxation(layout, tightness * layout.log_theta(wide), self.posterior, inputs)
        total_weight = self.posterior(torch.zeros_like(wide), inputs).log_sum()
        density = log_q + normaliser - total_weight
        return density.masked_fill(log_q.isneginf(), -torch.inf).to(logits.dtype)
