"""Classification's ensemble: stacked again without each fold for the verdict, and then refitted."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from semiprior.data.dataset import Dataset
from semiprior.decisions.metrics import Metric
from semiprior.inference.listed import Listed
from semiprior.models.ensemble import Ensemble
from semiprior.selection.cross_validation import CrossValidation, fit_all
from semiprior.selection.evaluation import evaluation_of, scorable, scored_part, stacked_part
from semiprior.selection.label_shift import logit_adjustment
from semiprior.selection.nested import (
    FEWEST_SCORED,
    Candidates,
    Outcome,
    Selection,
    too_few_scored,
)
from semiprior.selection.out_of_fold import BASE, VOTES, OutOfFold
from semiprior.selection.plan import Plan
from semiprior.selection.stacking import (
    NORMAL_PRIORS,
    Weights,
    combined,
    ensemble_of,
    ensemble_shares,
    fold_ensemble,
    stacked_weights,
)
from semiprior.selection.verdict import Verdict
from semiprior.training.run import Run
from semiprior.weak.informed import trust_in_votes


def stacked_candidates(
    data: Dataset, plan: Plan, validation: CrossValidation, metric: Metric
) -> Candidates:
    kept = stacked_part(data, len(validation.given.rows), plan.most_stacked)
    given, control = validation.given.among(kept), validation.control
    logits, whole = cross_stacked(data, given), scorable(data, given.rows).nonzero()[:, 0]
    if len(whole) < FEWEST_SCORED:
        has_suggested = data.design.suggested is not None
        what = "held-out rows with every label"
        reason = too_few_scored(len(whole), what, has_suggested=has_suggested)
        return Candidates(given.rows, given.parts, logits, None, None, whole, reason)
    others = None
    has_raced = len(validation.of_all.names) > len(
        given.names
    )  # then the rows were tried, and lost
    if control and (_differ(given, control) or has_raced or data.proportions_sample_size):
        others = cross_stacked(data, control.among(kept), is_control=True)
    scored = scored_part(data, whole)
    evaluation = evaluation_of(data, metric, given.rows[scored])
    return Candidates(given.rows, given.parts, logits, others, evaluation, scored)


def cross_stacked(data: Dataset, out_of_fold: OutOfFold, *, is_control: bool = False) -> Tensor:
    """Each held-out row's logits, under ensemble weights that were fitted without it."""
    logits, parts = torch.empty_like(out_of_fold.outputs[BASE]), out_of_fold.parts
    for part in parts.unique():
        weights = weights_without(data, out_of_fold, int(part))
        ours = out_of_fold.among(parts == part)
        logits[parts == part] = combined(ours, weights)
        if data.proportions_sample_size:
            fold = out_of_fold.folds[int(ours.numbers[0])]
            rows = fold.split.training
            rows = rows[torch.isin(rows, data.labelled)] if is_control else rows
            model, wanted = fold_ensemble(fold, weights), fold.baseline.proportions
            logits[parts == part] += logit_adjustment(model, data, rows, wanted)
    return logits


def weights_without(data: Dataset, out_of_fold: OutOfFold, part: int) -> Weights:
    """The ensemble weights that the rows of the other parts give."""
    models = tuple(model for fold in out_of_fold.folds for model in fold.models.items())
    key = part, len(out_of_fold.rows), out_of_fold.informed, models
    others = out_of_fold.parts != part
    return data.once(key, lambda: stacked_weights(data, out_of_fold.among(others)))


def winning_side(
    data: Dataset, plan: Plan, validation: CrossValidation, outcome: Outcome
) -> OutOfFold:
    side = validation.control if outcome.is_control and validation.control else validation.given
    return side.among(stacked_part(data, len(side.rows), plan.most_stacked))


def stacked_ensemble(
    data: Dataset, plan: Plan, side: OutOfFold, outcome: Outcome, run: Run
) -> Selection:
    """Fit the learners that earn a weight to all the rows of the side that won, and mix them."""
    weights = stacked_weights(data, side)
    verdict = replace(outcome.verdict, chosen=ensemble_shares(side, weights))
    weights, verdict, is_control = run.processes.agreed((weights, verdict, outcome.is_control))

    rows = data.labelled_part if is_control else data
    learners = [learner for learner in plan.learners if learner.name in weights]
    run.progress.describe("the final model")
    with run.progress.stage(plan.final_share):
        last = replace(run, is_control=is_control)
        models = fit_all(learners, rows, last, at_once=plan.is_parallel)
    members = {name: [model, *_bagged(data, side, name)] for name, model in models.items()}
    network = ensemble_of(members, weights, rows.base_logits)
    _complete(network, rows, weights.get(VOTES, 0.0), is_adjusted=True)
    uses = not is_control and _use_unlabelled([*models.values()], data, is_adjusted=True)
    return Selection(network, replace(verdict, uses_unlabelled=uses), outcome.held_out)


def even_ensemble(data: Dataset, plan: Plan, run: Run) -> Selection:
    """With no held-out rows to judge them by, the learners get equal weights."""
    members: dict[str, list[nn.Module]] = {}
    for repeat in range(plan.repeats):
        with run.progress.stage(1 / plan.repeats):
            part = run.part if plan.is_auto else str(repeat)
            models = fit_all(plan.learners, data, replace(run, part=part), at_once=plan.is_parallel)
        for name, model in models.items():
            if not any(model in others for others in members.values()):
                members.setdefault(name, []).append(model)
    weights = dict.fromkeys(members, 1 / len(members))
    network = ensemble_of(members, weights, torch.zeros(data.space.width))
    is_adjusted = plan.is_auto or not data.design.is_random
    _complete(network, data, NORMAL_PRIORS[VOTES][0], is_adjusted=is_adjusted)
    uses = _use_unlabelled([*network.members], data, is_adjusted=is_adjusted)
    verdict = Verdict("untested" if uses else "no unlabelled rows", reason=plan.reason)
    return Selection(network, replace(verdict, chosen=weights, uses_unlabelled=uses))


def _complete(network: Ensemble, data: Dataset, of_votes: float, *, is_adjusted: bool) -> None:
    """Add the votes as a member with this weight, and adjust the logits to known proportions."""
    if is_adjusted and data.proportions_sample_size:
        network.bias += logit_adjustment(network, data, torch.arange(len(data)), data.proportions)
    if votes := trust_in_votes(data):
        network.votes = replace(votes, scale=of_votes)


def _differ(given: OutOfFold, control: OutOfFold) -> bool:
    pairs = zip(given.folds, control.folds, strict=True)
    return any(ours.models != theirs.models for ours, theirs in pairs)


def _bagged(data: Dataset, out_of_fold: OutOfFold, name: str) -> list[nn.Module]:
    """A network's logits for many rare labels are noisy, and the folds' networks even that out.

    Listed classes gain nothing by it, and lose where a fold lacks some of them.
    """
    models = [fold.models[name] for fold in out_of_fold.folds]
    if isinstance(data.space, Listed) or not any(True for _ in models[0].parameters()):
        return []
    even = torch.full((len(models),), 1 / len(models))
    return [Ensemble(models, even, torch.ones(()), torch.zeros(1))]


def _use_unlabelled(models: list[nn.Module], data: Dataset, *, is_adjusted: bool) -> bool:
    """No learner says whether it does: those that do not hand back the labelled rows' model."""
    if data.labelled_part is data:
        return False
    is_shifted = is_adjusted and data.proportions_sample_size > 0
    return is_shifted or not all(map(data.labelled_part.made, models))
