"""The methods by name. Each is a prior in Eq. 7, with its weight."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor, nn

from semiprior.data.dataset import Dataset
from semiprior.errors import DataError, SemipriorError, did_you_mean
from semiprior.evidence.proportions import LabelSample
from semiprior.inference.listed import Listed
from semiprior.learners.gaussian import fit_mixture
from semiprior.priors.entropy import EntropyPrior
from semiprior.priors.exclusion import ExclusionPrior
from semiprior.priors.fuzzy import FuzzyPrior
from semiprior.priors.gaussian import GaussianMixturePrior
from semiprior.priors.learned import LearnedPrior
from semiprior.priors.noise import NoisePrior
from semiprior.priors.prior import Prior
from semiprior.priors.pseudo_label import PseudoLabelPrior
from semiprior.priors.relaxed import RelaxedPrior
from semiprior.priors.renyi import RenyiPrior
from semiprior.priors.rule import RulePrior
from semiprior.priors.weighted import WeightedPrior
from semiprior.rules import Rules
from semiprior.training.method import Method
from semiprior.training.objective import Output
from semiprior.training.recipe import Recipe

_USUAL_WEIGHT, _STEEP_WEIGHT, _RECIPE_WEIGHT = 0.3, 0.03, 2.0
_LEAST_SEPARATION = 0.1


def _on_posterior(prior: Callable[[Rules], Prior]) -> Callable[[Dataset], Method]:
    return lambda data: Method(prior(data.rules), _USUAL_WEIGHT)


def _on_independent(prior: Callable[[Rules], Prior]) -> Callable[[Dataset], Method]:
    """The posterior obeys the rules already, so these priors need independent outputs."""
    return lambda data: Method(prior(data.rules), _USUAL_WEIGHT, "independent")


def _weighted(data: Dataset) -> Method:
    space, weighted = data.space, partial(WeightedPrior, temperature=2.0)
    if isinstance(space, Listed):
        prior = weighted(data.rules, space.classes[:, : space.columns], data.proportions)
    else:
        by_label = space.layout.probabilities(data.proportions).split(space.layout.sizes)
        prior = weighted(data.rules, factors=dict(zip(data.rules.labels, by_label, strict=True)))
    return Method(prior, _USUAL_WEIGHT, "independent")


def _learned(data: Dataset) -> Method:
    prior = LearnedPrior(data.rules).requires_grad_(False)
    for each in data.evidence:
        if isinstance(each, LabelSample):
            return Method(prior.fit_labels(each.assignments), _USUAL_WEIGHT, "independent")
    # A density that is fitted to predictions is far steeper than one fitted to labels.
    return Method(
        prior, _STEEP_WEIGHT, "independent", lambda logits: prior.fit(logits[data.supervised])
    )


def _two_gaussians(data: Dataset) -> Method:
    """The two classes' separation and shares come from the generative model of Eq. 1."""
    layout, features = data.space.layout, data.x.values
    shown = layout.one_hot(data.known)
    if layout.sizes != [2] or not shown.any(0).all() or features.dim() != 2:
        raise DataError("the `gaussian` method needs a table with one label, and both its values.")
    points, allowed = features.double().numpy(), (shown | ~shown.any(1, keepdim=True)).numpy()
    mixture, _ = fit_mixture(points, allowed, "tied", floor=0.01, steps=100, tolerance=1e-5)
    gap = mixture.means[1] - mixture.means[0]
    separation = math.sqrt(gap @ np.linalg.solve(mixture.covariances[0], gap))
    means = (0, max(separation, _LEAST_SEPARATION))
    return Method(GaussianMixturePrior(means, 1, list(mixture.weights)), _STEEP_WEIGHT)


METHODS: dict[str, Callable[[Dataset], Method]] = {
    "supervised": lambda data: Method(),
    "recipe": lambda data: Method(Recipe(), _RECIPE_WEIGHT),
    "entropy": _on_posterior(EntropyPrior),
    "exclusion": _on_posterior(ExclusionPrior),
    "pseudo-label": _on_posterior(PseudoLabelPrior),
    "renyi": _on_posterior(RenyiPrior),
    "semantic": _on_independent(RulePrior),
    "relaxed": _on_independent(partial(RelaxedPrior, g=lambda t: t * t * (3 - 2 * t))),
    "noise": _on_independent(NoisePrior),
    "weighted": _weighted,
    "product": _on_independent(partial(FuzzyPrior, logic="product")),
    "godel": _on_independent(partial(FuzzyPrior, logic="godel")),
    "lukasiewicz": _on_independent(partial(FuzzyPrior, logic="lukasiewicz")),
    "learned": _learned,
    "gaussian": _two_gaussians,
}


@dataclass(frozen=True)
class Choice:
    """A method by name or by its prior or recipe, with the user's changes to it."""

    method: str | Prior | Recipe = "auto"
    output: Output | None = None
    weight: float | None = None

    def __post_init__(self) -> None:
        names = ["auto", *METHODS]
        if not isinstance(self.method, Prior | Recipe) and self.method not in names:
            hint = did_you_mean(str(self.method), names)
            raise SemipriorError(
                f"no method is called `{self.method}`.{hint} There are {', '.join(names)}."
            )
        if self.weight is not None and not 0 <= self.weight < np.inf:
            raise SemipriorError(f"the weight must be a number from 0 up, not {self.weight}.")
        if self.output not in (None, "posterior", "independent"):
            raise SemipriorError(f"the output is posterior or independent, not {self.output!r}.")

    @property
    def name(self) -> str:
        if isinstance(self.method, Recipe):
            return "recipe"
        return self.method if isinstance(self.method, str) else type(self.method).__name__

    @property
    def has_prior(self) -> bool:
        return self.method != "supervised" and self.weight != 0

    def method_for(self, data: Dataset, recipe: Recipe) -> Method:
        if isinstance(self.method, Prior):
            method = _with_own_prior(self.method, data)
        else:
            method = METHODS[self.name](data)
        return replace(
            method,
            prior=recipe if self.name == "recipe" else method.prior,
            output=self.output or method.output,
            weight=method.weight if self.weight is None else self.weight,
        )


def _with_own_prior(prior: Prior, data: Dataset) -> Method:
    if prior.rules is None and len(data.rules.labels) > 1:
        raise SemipriorError("with several labels, the prior must be given the rules too.")
    if prior.rules is not None and prior.rules.fingerprint != data.rules.fingerprint:
        raise SemipriorError("the prior's rules have other labels or values than the model's.")
    on_posterior = isinstance(prior, RenyiPrior | ExclusionPrior)
    if prior.rules is None and data.rules.width == 1:
        prior = _TwoClasses(prior)
    frozen = copy.deepcopy(prior).requires_grad_(False)
    return Method(frozen, _USUAL_WEIGHT, "posterior" if on_posterior else "independent")


class _TwoClasses(Prior):
    """Shows a yes/no label's one logit to a prior that expects a softmax."""

    def __init__(self, inner: Prior) -> None:
        super().__init__()
        self.inner = inner

    def log_prob(self, logits: Tensor, inputs: Any = None) -> Tensor:
        return self.inner.log_prob(nn.functional.pad(logits, (1, 0)))
