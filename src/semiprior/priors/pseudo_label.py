"""Pseudo-labelling: Eq. 4."""

import math

from semiprior.priors.renyi import RenyiPrior
from semiprior.rules import Rules


class PseudoLabelPrior(RenyiPrior):
    """log θ_k at k = argmax θ (Lee, 2013). With rules, k is the most probable valid label.

    The choice of k carries no gradient.
    """

    def __init__(self, rules: Rules | None = None) -> None:
        super().__init__(rules, order=math.inf)
