"""The methods by name. Each is a prior in Eq. 7, with its weight."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor, nn

from semiprior.errors import DataError, SemipriorError, did_you_mean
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
from semiprior.priors.target import TargetPrior
from semiprior.priors.weighted import WeightedPrior
from semiprior.rules import Rules
from semiprior.training.generative import fit_mixture
from semiprior.training.graph import neighbour_graph
from semiprior.training.loop import Lesson, outputs_of
from semiprior.training.objective import Output, SemiSupervisedLoss
from semiprior.training.rows import Rows
from semiprior.training.targets import ClassTargets, MarginalTargets, Recipe

_WEIGHT = 0.3
# A fitted density is far steeper than an entropy.
_LEARNED_WEIGHT = 0.03
_TEMPERATURE = 2.0


@dataclass(frozen=True)
class Method:
    """A prior, its weight w_u, and what the model outputs.

    Attributes:
        start: Is given every row's logits, once the labels-only warm-up is over.
        targets: Turns every row's logits into targets for the prior, now and then.
    """

    prior: Prior
    weight: float
    output: Output = "posterior"
    start: Callable[[Tensor], object] | None = None
    targets: Callable[[Tensor], Tensor] | None = None

    def lesson(self, rows: Rows) -> Lesson:
        objective = SemiSupervisedLoss(self.prior, rows.rules, output=self.output)
        per_row: dict[str, Tensor] = {}

        def loss(
            ours: Tensor, labelled: Tensor, theirs: Tensor, others: Tensor, share: float
        ) -> Tensor:
            objective.unlabelled_weight = share * self.weight
            options = {name: values[others] for name, values in per_row.items()}
            return objective(ours, rows.known[labelled], theirs, rows.known[others], **options)

        def refresh(network: nn.Module, is_first: bool) -> None:
            if self.start is not None and is_first:
                self.start(outputs_of(network, rows.features))
            if self.targets is not None:
                per_row["targets"] = self.targets(outputs_of(network, rows.features))

        unlabelled = rows.unlabelled if self.weight else rows.unlabelled[:0]
        return Lesson(rows.features, rows.labelled, unlabelled, loss, refresh)


def supervised(rows: Rows) -> Method:
    return Method(rows.model, weight=0.0)


def recipe(rows: Rows) -> Method:
    if not len(rows.unlabelled):
        return supervised(rows)
    graph = neighbour_graph(rows.features)
    if rows.classes is None:
        return Method(TargetPrior(rows.rules), 2.0, targets=MarginalTargets(rows, graph, Recipe()))
    targets = ClassTargets(rows, rows.classes, graph, Recipe())
    return Method(TargetPrior(rows.rules), 2.0, targets=targets)


def _on_posterior(prior: Callable[[Rules], Prior]) -> Callable[[Rows], Method]:
    return lambda rows: Method(prior(rows.rules), _WEIGHT)


def _on_independent(prior: Callable[[Rules], Prior]) -> Callable[[Rows], Method]:
    """The posterior obeys the rules already, so these priors need independent outputs."""
    return lambda rows: Method(prior(rows.rules), _WEIGHT, "independent")


def weighted(rows: Rows) -> Method:
    if rows.classes is None:
        by_label = rows.value_proportions.split(rows.model.space.layout.sizes)
        factors = dict(zip(rows.rules.labels, by_label, strict=True))
        prior = WeightedPrior(rows.rules, factors=factors, temperature=_TEMPERATURE)
    else:
        labels = rows.classes[:, : rows.known.shape[1]]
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
    layout = rows.model.space.layout
    shown = layout.one_hot(rows.known)
    if layout.sizes != [2] or not shown.any(0).all() or rows.features.dim() != 2:
        raise DataError("the `gaussian` method needs a table with one label, and both its values.")
    allowed = (shown | ~shown.any(1, keepdim=True)).numpy()
    mixture, _ = fit_mixture(rows.features.double().numpy(), allowed, "tied", 0.01, 100, 1e-5)
    gap = mixture.means[1] - mixture.means[0]
    separation = max(0.1, float(gap @ np.linalg.solve(mixture.covariances[0], gap)) ** 0.5)
    return Method(GaussianMixturePrior((0, separation), 1, list(mixture.weights)), _LEARNED_WEIGHT)


METHODS: dict[str, Callable[[Rows], Method]] = {
    "auto": recipe,
    "supervised": supervised,
    "recipe": recipe,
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


def method_for(
    choice: str | Prior, output: Output | None, weight: float | None
) -> Callable[[Rows], Method]:
    """The method of this name or with this prior, with the user's changes."""
    if not isinstance(choice, Prior) and choice not in METHODS:
        hint = did_you_mean(str(choice), METHODS)
        raise SemipriorError(
            f"no method is called `{choice}`.{hint} There are {', '.join(METHODS)}."
        )
    if weight is not None and not 0 <= weight < np.inf:
        raise SemipriorError(f"the weight must be a number from 0 up, not {weight}.")

    def make(rows: Rows) -> Method:
        method = (
            _with_own_prior(choice, rows) if isinstance(choice, Prior) else METHODS[choice](rows)
        )
        method = replace(method, output=output or method.output)
        return method if weight is None else replace(method, weight=weight)

    return make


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
