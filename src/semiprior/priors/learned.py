"""A prior p(θ|α) that is learnt: from labelled predictions (§3), or from unpaired labels (§4)."""

from typing import Any, Self

import torch
from torch import Tensor, nn

from semiprior.errors import DataError
from semiprior.inference.shapes import Shapes, as_matrix
from semiprior.inference.torch_defaults import torch_defaults
from semiprior.priors.prior import Prior
from semiprior.priors.rule import checked_temperature
from semiprior.rules import Rules

_LEAST = 1e-4
_EM_STEPS = 20
_GRADIENT_STEPS = 200
# p(α): concentrations are exponential above 1, with this mean.
_CONCENTRATION_SCALE = 100.0


class LearnedPrior(Prior):
    """A mixture whose components give each label's θ a Dirichlet (for yes/no, a Beta).

    It is a proper density. Components at the vertices describe deterministic labels, and those
    inside describe stochastic ones (§6). Concentrations stay above 1, so the density is bounded
    and cannot drive logits to infinity. Until it is fitted it is almost flat.

    Args:
        rules: Rules, for their labels; or the number of classes of a softmax.
        components: The size of the mixture.

    >>> prior = LearnedPrior(2).fit_labels(torch.tensor([0, 0, 0, 1]))
    >>> likely, unlikely = prior.log_prob(torch.tensor([[9.0, 0.0], [0.0, 9.0]]))
    >>> round((likely - unlikely).exp().item(), 1)
    3.0
    """

    @torch_defaults()
    def __init__(self, rules: Rules | int, components: int = 32) -> None:
        super().__init__(rules if isinstance(rules, Rules) else None, compiles=False)
        self._shapes = Shapes(self.rules or Rules.parse(f"label y in 0..{rules} - 1"))
        if components < 1:
            raise ValueError(f"expected at least one component, not {components}.")
        # Unequal starting values let gradients tell the components apart.
        start = torch.randn(components, self._shapes.layout.states, generator=torch.Generator())
        self.log_excess = nn.Parameter(start - 3)
        self.mixture_logits = nn.Parameter(torch.zeros(components))

    def log_prob(self, logits: Tensor, inputs: Any = None) -> Tensor:
        log_theta = self._shapes.layout.log_theta(self._shapes.checked(logits).double())
        return self._log_density(log_theta).to(logits.dtype)

    def log_hyperprior(self) -> Tensor:
        """log p(α), up to a constant. It keeps a component from narrowing onto one point."""
        return -self.log_excess.exp().sum() / _CONCENTRATION_SCALE

    @torch_defaults()
    def fit(self, logits: Tensor) -> Self:
        """Fit α to predictions, by its posterior's maximum."""
        wide = as_matrix(self._shapes.checked(logits.detach()).double())
        if not len(wide) or not wide.isfinite().all():
            raise DataError("fitting needs at least one row of logits, all of them finite.")
        log_theta = self._shapes.layout.log_theta(wide)
        self._cluster(log_theta.exp(), temperature=5.0)
        own = [parameter.detach().requires_grad_() for parameter in self.parameters()]
        optimiser = torch.optim.Adam(own, lr=0.1)
        for _ in range(_GRADIENT_STEPS):
            likelihood = self._log_density(log_theta, *own).sum()
            optimiser.zero_grad()
            (own[0].exp().sum() / _CONCENTRATION_SCALE - likelihood).backward()
            optimiser.step()
        return self

    @torch_defaults()
    def fit_labels(self, labels: Any, temperature: float = 2.0) -> Self:
        """Fit α to labels: a data frame, assignments, or without rules the classes.

        Each distinct label gets a component with its share, while components last. Labels say
        nothing of a prediction's error, so `temperature` sets how tight the components are.
        """
        given = labels if self.rules else torch.as_tensor(labels).reshape(-1, 1)
        assignments = as_matrix(self._shapes.assignments(given, self.log_excess))
        one_hot = self._shapes.layout.one_hot(assignments)
        if not one_hot.any():
            raise DataError("fitting needs at least one label.")
        self._cluster(one_hot[one_hot.any(1)].double(), checked_temperature(temperature))
        return self

    def _log_density(self, log_theta: Tensor, *parameters: Tensor) -> Tensor:
        log_excess, mixture_logits = parameters or (self.log_excess, self.mixture_logits)
        excess = log_excess.to(log_theta).exp()
        groups = self._shapes.layout.grouped(1 + excess)
        normalisers = sum((g.sum(-1).lgamma() - g.lgamma().sum(-1)).sum(-1) for g in groups)
        log_shares = mixture_logits.to(log_theta).log_softmax(0)
        return (log_theta @ excess.T + normalisers + log_shares).logsumexp(-1)

    @torch.no_grad()
    def _cluster(self, theta: Tensor, temperature: float) -> None:
        """EM for a mixture of independent labels, started from the commonest corners."""
        layout, components = self._shapes.layout, len(self.mixture_logits)

        def normalised(weights: Tensor) -> Tensor:
            return layout.per_label(lambda each: each / each.sum(-1, keepdim=True), weights + 1e-9)

        corners, counts = (theta * 4).round().unique(dim=0, return_counts=True)
        commonest = counts.argsort(descending=True, stable=True)
        means = normalised(corners[commonest[torch.arange(components) % len(corners)]] + _LEAST)
        shares = theta.new_full((components,), 1 / components)
        for _ in range(_EM_STEPS):
            memberships = (theta @ means.log().T + shares.log()).softmax(1)
            shares = memberships.mean(0).clamp(min=1e-12)
            means = normalised(memberships.T @ theta)
        self.log_excess.copy_((temperature * means.clamp(min=_LEAST)).log())
        self.mixture_logits.copy_(shares.log())
