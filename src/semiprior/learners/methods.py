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


@dataclass(frozen=True)
class OnPosterior:
    """A prior that is made from the rules alone."""

    prior: Callable[[Rules], Prior]
    weight: float = 0.3
    output: Output = "posterior"

    def __call__(self, data: Dataset) -> Method:
        return Method(self.prior(data.rules), self.weight, self.output)


@dataclass(frozen=True)
class OnIndependent(OnPosterior):
    """The posterior obeys the rules already, so these priors need independent outputs."""

    output: Output = "independent"


@dataclass(frozen=True)
class WithRecipe:
    weight: float = 2.0

    def __call__(self, data: Dataset) -> Method:
        return Method(Recipe(), self.weight)


@dataclass(frozen=True)
class Weighted:
    weight: float = 0.3
    temperature: float = 2.0

    def __call__(self, data: Dataset) -> Method:
        space, weighted = data.space, partial(WeightedPrior, temperature=self.temperature)
        if isinstance(space, Listed):
            prior = weighted(data.rules, space.classes[:, : space.columns], data.proportions)
        else:
            by_label = space.layout.probabilities(data.proportions).split(space.layout.sizes)
            factors = dict(zip(data.rules.labels, by_label, strict=True))
            prior = weighted(data.rules, factors=factors)
        return Method(prior, self.weight, "independent")


@dataclass(frozen=True)
class Learned:
    """A density that is fitted to predictions is far steeper than one fitted to labels."""

    weight: float = 0.3
    weight_if_fitted_to_predictions: float = 0.03

    def __call__(self, data: Dataset) -> Method:
        prior = LearnedPrior(data.rules).requires_grad_(False)
        for each in data.evidence:
            if isinstance(each, LabelSample):
                return Method(prior.fit_labels(each.assignments), self.weight, "independent")
        weight = self.weight_if_fitted_to_predictions
        return Method(
            prior, weight, "independent", lambda logits: prior.fit(logits[data.supervised])
        )


@dataclass(frozen=True)
class TwoGaussians:
    """The two classes' separation and shares come from the generative model of Eq. 1."""

    weight: float = 0.03
    least_variance: float = 0.01
    steps: int = 100
    tolerance: float = 1e-5
    least_separation: float = 0.1

    def __call__(self, data: Dataset) -> Method:
        layout, features = data.space.layout, data.x.values
        shown = layout.one_hot(data.known)
        if layout.sizes != [2] or not shown.any(0).all() or features.dim() != 2:
            raise DataError(
                "the `gaussian` method needs a table with one label, and both its values."
            )
        allowed = (shown | ~shown.any(1, keepdim=True)).numpy()
        settings = self.least_variance, self.steps, self.tolerance
        mixture, _ = fit_mixture(features.double().numpy(), allowed, "tied", *settings)
        gap = mixture.means[1] - mixture.means[0]
        separation = math.sqrt(gap @ np.linalg.solve(mixture.covariances[0], gap))
        means = (0, max(separation, self.least_separation))
        return Method(GaussianMixturePrior(means, 1, list(mixture.weights)), self.weight)


METHODS: dict[str, Callable[[Dataset], Method]] = {
    "supervised": lambda data: Method(),
    "recipe": WithRecipe(),
    "entropy": OnPosterior(EntropyPrior),
    "exclusion": OnPosterior(ExclusionPrior),
    "pseudo-label": OnPosterior(PseudoLabelPrior),
    "renyi": OnPosterior(RenyiPrior),
    "semantic": OnIndependent(RulePrior),
    "relaxed": OnIndependent(partial(RelaxedPrior, g=lambda t: t * t * (3 - 2 * t))),
    "noise": OnIndependent(NoisePrior),
    "weighted": Weighted(),
    "product": OnIndependent(partial(FuzzyPrior, logic="product")),
    "godel": OnIndependent(partial(FuzzyPrior, logic="godel")),
    "lukasiewicz": OnIndependent(partial(FuzzyPrior, logic="lukasiewicz")),
    "learned": Learned(),
    "gaussian": TwoGaussians(),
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
    return (OnPosterior if on_posterior else OnIndependent)(lambda rules: frozen)(data)


class _TwoClasses(Prior):
    """Shows a yes/no label's one logit to a prior that expects a softmax."""

    def __init__(self, inner: Prior) -> None:
        super().__init__()
        self.inner = inner

    def log_prob(self, logits: Tensor, inputs: Any = None) -> Tensor:
        return self.inner.log_prob(nn.functional.pad(logits, (1, 0)))
