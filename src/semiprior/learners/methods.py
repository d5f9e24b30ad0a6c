"""The methods by name. Each is a prior in Eq. 7, with its weight."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor, nn

from semiprior.errors import DataError, SemipriorError, did_you_mean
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
from semiprior.training.lessons import RECIPE_WEIGHT, Method
from semiprior.training.objective import Output
from semiprior.training.recipe import Recipe
from semiprior.training.rows import Rows

_WEIGHT = 0.3
# A fitted density is far steeper than an entropy.
_LEARNED_WEIGHT = 0.03
_TEMPERATURE = 2.0


def _on_posterior(prior: Callable[[Rules], Prior]) -> Callable[[Rows], Method]:
    return lambda rows: Method(prior(rows.rules), _WEIGHT)


def _on_independent(prior: Callable[[Rules], Prior]) -> Callable[[Rows], Method]:
    """The posterior obeys the rules already, so these priors need independent outputs."""
    return lambda rows: Method(prior(rows.rules), _WEIGHT, "independent")


def weighted(rows: Rows) -> Method:
    classes = rows.outcomes.classes
    if classes is None:
        by_label = rows.value_proportions.split(rows.outcomes.layout.sizes)
        factors = dict(zip(rows.rules.labels, by_label, strict=True))
        prior = WeightedPrior(rows.rules, factors=factors, temperature=_TEMPERATURE)
    else:
        labels = classes[:, : rows.known.shape[1]]
        prior = WeightedPrior(rows.rules, labels, rows.class_proportions, temperature=_TEMPERATURE)
    return Method(prior, _WEIGHT, "independent")


def learned(rows: Rows) -> Method:
    prior = LearnedPrior(rows.rules).requires_grad_(False)
    if rows.label_sample is not None:
        return Method(prior.fit_labels(rows.label_sample), _WEIGHT, "independent")
    return Method(
        prior, _LEARNED_WEIGHT, "independent", start=lambda logits: prior.fit(logits[rows.labelled])
    )


def gaussian(rows: Rows) -> Method:
    """The two classes' separation and shares come from the generative model of Eq. 1."""
    layout = rows.outcomes.layout
    shown = layout.one_hot(rows.known)
    if layout.sizes != [2] or not shown.any(0).all() or rows.features.dim() != 2:
        raise DataError("the `gaussian` method needs a table with one label, and both its values.")
    allowed = (shown | ~shown.any(1, keepdim=True)).numpy()
    mixture, _ = fit_mixture(rows.features.double().numpy(), allowed, "tied", 0.01, 100, 1e-5)
    gap = mixture.means[1] - mixture.means[0]
    separation = max(0.1, float(gap @ np.linalg.solve(mixture.covariances[0], gap)) ** 0.5)
    return Method(GaussianMixturePrior((0, separation), 1, list(mixture.weights)), _LEARNED_WEIGHT)


METHODS: dict[str, Callable[[Rows], Method]] = {
    "supervised": lambda rows: Method(),
    "recipe": lambda rows: Method(Recipe(), RECIPE_WEIGHT),
    "entropy": _on_posterior(EntropyPrior),
    "exclusion": _on_posterior(ExclusionPrior),
    "pseudo-label": _on_posterior(PseudoLabelPrior),
    "renyi": _on_posterior(RenyiPrior),
    "semantic": _on_independent(RulePrior),
    "relaxed": _on_independent(partial(RelaxedPrior, g=lambda t: t * t * (3 - 2 * t))),
    "noise": _on_independent(partial(NoisePrior, temperature=_TEMPERATURE)),
    "weighted": weighted,
    "product": _on_independent(partial(FuzzyPrior, logic="product")),
    "godel": _on_independent(partial(FuzzyPrior, logic="godel")),
    "lukasiewicz": _on_independent(partial(FuzzyPrior, logic="lukasiewicz")),
    "learned": learned,
    "gaussian": gaussian,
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

    def method_for(self, rows: Rows, recipe: Recipe) -> Method:
        if isinstance(self.method, Prior):
            method = _with_own_prior(self.method, rows)
        else:
            method = METHODS[self.name](rows)
        return replace(
            method,
            prior=recipe if self.name == "recipe" else method.prior,
            output=self.output or method.output,
            weight=method.weight if self.weight is None else self.weight,
        )


def _with_own_prior(prior: Prior, rows: Rows) -> Method:
    if prior.rules is None and len(rows.rules.labels) > 1:
        raise SemipriorError("with several labels, the prior must be given the rules too.")
    if prior.rules is not None and prior.rules.fingerprint != rows.rules.fingerprint:
        raise SemipriorError("the prior's rules have other labels or values than the model's.")
    on_posterior = isinstance(prior, RenyiPrior | ExclusionPrior)
    if prior.rules is None and rows.rules.width == 1:
        prior = _TwoClasses(prior)
    frozen = copy.deepcopy(prior).requires_grad_(False)
    return Method(frozen, _WEIGHT, "posterior" if on_posterior else "independent")


class _TwoClasses(Prior):
    """Shows a yes/no label's one logit to a prior that expects a softmax."""

    def __init__(self, inner: Prior) -> None:
        super().__init__()
        self.inner = inner

    def log_prob(self, logits: Tensor, inputs: Any = None) -> Tensor:
        return self.inner.log_prob(nn.functional.pad(logits, (1, 0)))
