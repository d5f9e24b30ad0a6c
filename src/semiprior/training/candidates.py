"""The models that `auto` chooses among."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import nn

from semiprior.learners.forest import fit_forest
from semiprior.learners.kernel import fit_kernel, fit_kernel_recipe
from semiprior.learners.propagation import fit_propagation, fit_whitened_propagation
from semiprior.models.mlp import Perceptron
from semiprior.training.lessons import RECIPE_WEIGHT, Method
from semiprior.training.loop import Run, train
from semiprior.training.recipe import Recipe
from semiprior.training.rows import Rows
from semiprior.training.workshop import Workshop, perceptron_at_base

# A closed-form model keeps a number for each of its rows and each output.
_MOST_GOALS = 5_000_000
_LINEAR_STEPS = 600
# A label that so many rows show keeps half of its logit's distance from the base rate.
_HALF_TRUSTED = 5


@dataclass(frozen=True)
class Candidate:
    """`fit` takes the rows, the run, and a name for this fit of the candidate."""

    name: str
    uses_unlabelled: bool
    fit: Callable[[Rows, Run, str], nn.Module]
    steps: int
    is_network: bool


def network_candidate(name: str, shop: Workshop, method: Callable[[Rows], Method]) -> Candidate:
    def fit(rows: Rows, run: Run, title: str) -> nn.Module:
        run.reseed(title)
        chosen, schedule = method(rows), shop.schedule
        if shop.is_table and isinstance(chosen.prior, Recipe) and len(rows.unlabelled):
            # With many features a network can learn its own mistakes by heart, unless it forgets.
            factor = min(max(rows.features.shape[1] / 128, 1), 3)
            schedule = replace(schedule, weight_decay=factor * schedule.weight_decay)
        lesson = chosen.lesson(rows)
        network = train(shop.new_network(rows), lesson, schedule, shop.augment, run, title)
        on_labels = chosen.output == "posterior" and not len(lesson.unlabelled)
        return _wary_of_rare_labels(network, rows) if shop.is_table and on_labels else network

    return Candidate(name, name not in ("linear", "network"), fit, shop.schedule.steps, True)


def candidates_for(shop: Workshop, *, output: str | None, weight: float | None) -> list[Candidate]:
    rows = shop.rows
    plain = Method(output="independent" if output == "independent" else "posterior")
    recipe = replace(plain, prior=shop.recipe, weight=RECIPE_WEIGHT if weight is None else weight)
    candidates = [network_candidate("network", shop, lambda _: plain)]
    if shop.is_table:
        candidates.append(network_candidate("linear", _linear(shop), lambda _: plain))
        if min(len(rows.labelled), 3000) * rows.goals.shape[1] <= _MOST_GOALS:
            candidates += [
                _closed("kernel", False, fit_kernel),
                _closed("trees", False, fit_forest),
            ]
    if len(rows.unlabelled) and recipe.weight:
        candidates.append(network_candidate("recipe", shop, lambda _: recipe))
        is_small = len(rows) * rows.goals.shape[1] <= _MOST_GOALS
        if shop.is_table and rows.outcomes.classes is not None and is_small:
            candidates.append(_closed("kernel recipe", True, fit_kernel_recipe))
            candidates.append(_closed("graph", True, fit_propagation))
            if rows.whitened_graph:
                candidates.append(_closed("whitened graph", True, fit_whitened_propagation))
    return candidates


def _wary_of_rare_labels(network: nn.Module, rows: Rows) -> nn.Module:
    """Adam moves a rare label's logit as far as a common one's, but that is mostly noise."""
    if (
        not isinstance(network, Perceptron)
        or rows.outcomes.classes is not None
        or rows.rules.inputs
    ):
        return network
    seen = rows.goals.sum(0)
    evidence = torch.minimum(seen, len(rows.goals) - seen).clamp(min=0)
    return network.shrunk(evidence / (evidence + _HALF_TRUSTED))


def _linear(shop: Workshop) -> Workshop:
    schedule = replace(
        shop.schedule,
        steps=min(shop.schedule.steps // 2 + 1, _LINEAR_STEPS),
        learning_rate=0.015,
        weight_decay=shop.schedule.weight_decay / 5,
        cooling=0.3,
    )
    return replace(shop, new_network=lambda rows: perceptron_at_base(rows, ()), schedule=schedule)


def _closed(name: str, uses_unlabelled: bool, fit: Callable[[Rows], nn.Module]) -> Candidate:
    steps = 200 if uses_unlabelled else 100  # its share of the progress bar

    def seeded_fit(rows: Rows, run: Run, title: str) -> nn.Module:
        run.reseed(title)
        model = fit(rows)
        run.progress.advance(steps)
        return model

    return Candidate(name, uses_unlabelled, seeded_fit, steps, False)
