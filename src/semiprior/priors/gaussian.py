"""The distribution of θ for a mixture of two Gaussians: §4 and Appendix A, corrected."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from semiprior.errors import DataError
from semiprior.inference.shapes import widened
from semiprior.priors.prior import Prior


class GaussianMixturePrior(Prior):
    """The density of θ₁ = p(y = 1 | x), where x | y = k is normal with mean μ_k and deviation σ.

    The log-odds r = log(θ₁/θ₀) are linear in x, so within each class they are normal too, with
    deviation d = |μ₁ − μ₀|/σ and mean log(π₁/π₀) ± d²/2. Dividing by dθ₁/dr = θ₁θ₀ gives the
    density. It takes two logits for a row, or the one of a yes/no label.

    >>> prior = GaussianMixturePrior(means=(-0.5, 1.5), std=1.2, weights=(0.3, 0.7))
    >>> prior.log_prob(torch.tensor([0.5, 0.5]).log()).exp()
    tensor(0.5449)
    """

    def __init__(
        self, means: Sequence[float], std: float, weights: Sequence[float] = (0.5, 0.5)
    ) -> None:
        super().__init__()
        if len(means) != 2 or means[0] == means[1] or not std > 0:
            raise ValueError("expected two different means and a positive deviation.")
        if len(weights) != 2 or not min(weights) > 0:
            raise ValueError("expected two positive weights.")
        self.separation = abs(float(means[1] - means[0])) / float(std)
        self.weights = [float(weight / sum(weights)) for weight in weights]

    def log_prob(self, logits: Tensor, inputs: Any = None) -> Tensor:
        wide = widened(logits)
        if wide.shape[-1] not in (1, 2):
            raise DataError(f"two classes have one or two logits, not {wide.shape[-1]}.")
        odds = wide[..., 0] if wide.shape[-1] == 1 else wide[..., 1] - wide[..., 0]
        d, prior_odds = self.separation, math.log(self.weights[1] / self.weights[0])
        classes = [
            math.log(weight) - ((odds - prior_odds - sign * d * d / 2) / d) ** 2 / 2
            for sign, weight in zip((-1, 1), self.weights, strict=True)
        ]
        of_odds = torch.logaddexp(*classes) - math.log(d * math.sqrt(2 * math.pi))
        return (of_odds - logsigmoid(odds) - logsigmoid(-odds)).to(logits.dtype)
