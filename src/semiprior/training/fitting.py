"""From rows and the user's choices to a trained ensemble."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from semiprior.learners.methods import Choice
from semiprior.models.ensemble import Ensemble
from semiprior.training import auto, views
from semiprior.training.auto import Fitted
from semiprior.training.candidates import candidates_for, network_candidate
from semiprior.training.folds import make_folds
from semiprior.training.lessons import Method
from semiprior.training.loop import Run, outputs_of
from semiprior.training.recipe import spread_labels
from semiprior.training.rows import Rows
from semiprior.training.verdict import Verdict
from semiprior.training.workshop import Plan, Workshop, workshop_for

_MEMBERS = 3
_SECONDS = 15.0
# Known proportions count as a sample of this size, and a class as seen this often besides.
_SURE_SAMPLE, _DOUBT = 10_000, 5.0


def fit_model(rows: Rows, units: Tensor | None, plan: Plan, choice: Choice, run: Run) -> Fitted:
    shop = prepared(rows, units, plan, choice, run)
    if choice.method != "auto":
        return _fit_one_method(shop, choice, run)
    run.reseed("folds")
    shop, folds, reason = auto.affordable(shop, fixed_steps=plan.steps is not None)
    candidates = candidates_for(shop, output=choice.output, weight=choice.weight)
    if folds:
        fitted = auto.fit_auto(shop, candidates, folds, run)
    else:
        fitted = auto.fit_untested(shop, candidates, reason, run)
    if rows.knows_proportions and len(rows.unlabelled):
        _meet_proportions(fitted.ensemble, rows)
    return fitted


def prepared(rows: Rows, units: Tensor | None, plan: Plan, choice: Choice, run: Run) -> Workshop:
    run.reseed("workshop")
    shop = workshop_for(rows, plan, units)
    if choice.name not in ("auto", "recipe") or not len(rows.unlabelled):
        return shop
    shop = shop.with_graph(whitened_too=choice.name == "auto")
    if shop.recipe.spreading and plan.recipe is None and rows.outcomes.classes is not None:
        spreading = shop.recipe.spreading * _trust_in_graph(shop)
        shop = replace(shop, recipe=replace(shop.recipe, spreading=spreading))
    return shop


def method_in(shop: Workshop, choice: Choice) -> Callable[[Rows], Method]:
    return lambda rows: choice.method_for(rows, shop.recipe)


def _fit_one_method(shop: Workshop, choice: Choice, run: Run) -> Fitted:
    rows, name = shop.rows, choice.name
    uses_unlabelled = bool(len(rows.unlabelled)) and name != "supervised" and choice.weight != 0
    count = int(_SECONDS / shop.seconds(unlabelled=uses_unlabelled)) if shop.is_table else 1
    count = min(max(count, 1), _MEMBERS)
    candidate = network_candidate(name, shop, method_in(shop, choice))
    run.progress.retotal(count * candidate.steps)
    members = [(candidate.fit(rows, run, f"{name} {at}"), 1 / count) for at in range(count)]
    verdict = Verdict(
        "untested" if uses_unlabelled else "no unlabelled rows",
        chosen={name: 1.0},
        uses_unlabelled=uses_unlabelled,
        reason="only the method `auto` tests that, and `compare`",
    )
    return Fitted(auto.ensemble_of(shop, members, torch.zeros(rows.rules.width)), verdict)


def _trust_in_graph(shop: Workshop) -> float:
    """From 0 to 1, by how often labels spread over the graph reach held-out rows rightly."""
    rows, hits = shop.rows, []
    for fold in make_folds(rows):
        hidden = replace(rows, known=rows.known.index_fill(0, fold.held_out, -1))
        best = spread_labels(hidden, shop.recipe.spreading_steps)[fold.held_out].argmax(1)
        hits.append(rows.outcomes.allowed(rows.known[fold.held_out])[range(len(best)), best])
    return float(torch.cat(hits).float().mean()) ** 2 if hits else 0.5


def _meet_proportions(ensemble: Ensemble, rows: Rows) -> None:
    """Shift the bias towards known proportions, which the labelled rows may not show."""
    outcomes, layout = rows.outcomes, rows.outcomes.layout
    at = views.sample_of(torch.arange(len(rows)))
    logits, known = outputs_of(ensemble, rows.features[at]), rows.known[at]
    size = _SURE_SAMPLE if rows.label_sample is None else len(rows.label_sample)

    def gap(wanted: Tensor, present: Tensor) -> Tensor:
        # As with a prior on the shift: a class that the sample seldom shows moves little.
        return ((size * wanted + _DOUBT) / (size * present.clamp(min=0) + _DOUBT)).log()

    shift = torch.zeros(rows.rules.width)
    for _ in range(8):
        if outcomes.classes is not None:
            means = outcomes.class_scores(logits + shift).softmax(1).mean(0)
            shift += outcomes.logits_for(gap(rows.class_proportions, means))
        else:
            means = outcomes.model.posterior(logits + shift, known).mean.mean(0)
            shift += 0.3 * layout.logits(gap(rows.value_proportions, layout.probabilities(means)))
    ensemble.bias += shift
