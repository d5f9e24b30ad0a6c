"""Entropy minimisation: Eq. 2."""

from semiprior.priors.renyi import RenyiPrior
from semiprior.rules import Rules


class EntropyPrior(RenyiPrior):
    """Σ_k θ_k log θ_k (Grandvalet and Bengio, 2005). With rules, k runs over the valid labels."""

    def __init__(self, rules: Rules | None = None) -> None:
        super().__init__(rules, order=1)
