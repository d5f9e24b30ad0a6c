"""From cross-validation to the final model and its verdict."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import nn

from semiprior.data.dataset import Dataset
from semiprior.decisions.metrics import Metric
from semiprior.inference.listed import Listed
from semiprior.models.ensemble import Ensemble
from semiprior.models.votes import VoteModel
from semiprior.selection.cross_validation import CrossValidation, fit_all
from semiprior.selection.evaluation import HeldOut
from semiprior.selection.nested import JUDGE, NestedEvaluation, mixed
from semiprior.selection.out_of_fold import VOTES, OutOfFold
from semiprior.selection.stacking import shares
from semiprior.selection.verdict import Conclusion, Verdict
from semiprior.training.run import Run
from semiprior.weak.informed import trust_in_votes


class Selection(NamedTuple):
    network: Ensemble
    verdict: Verdict
    held_out: HeldOut | None = None
    trust: VoteModel | None = None


def select(
    validation: CrossValidation, metric: Metric, run: Run, judge: NestedEvaluation = JUDGE
) -> Selection:
    """Fit the learners that earn a weight to all the rows, and mix them."""
    if validation.given is None:
        return _untested(validation, run, judge)
    data, plan = validation.data, validation.plan
    run.progress.say("weighing the learners")
    found = judge(validation, metric)
    weights = judge.stacking.weights(data, found.out_of_fold)
    verdict = replace(found.verdict, chosen=shares(found.out_of_fold, weights))
    weights, verdict, is_control = run.processes.agreed((weights, verdict, found.is_control))

    rows = data.labelled_part if is_control else data
    learners = [learner for learner in plan.learners if learner.name in weights]
    run.progress.say("the final model")
    with run.progress.stage(plan.final_share):
        last = replace(run, is_control=is_control)
        models = fit_all(learners, rows, last, at_once=plan.is_parallel)
    members = {
        name: [model, *_of_folds(data, found.out_of_fold, name)] for name, model in models.items()
    }
    network = mixed(members, weights, rows.base_logits)
    _meet_proportions(network, rows, judge)
    uses = not is_control and _use_unlabelled(list(models.values()), data, corrected=True)
    trust = _trust(rows, weights.get(VOTES, 0.0))
    return Selection(network, replace(verdict, uses_unlabelled=uses), found.held_out, trust)


def _untested(validation: CrossValidation, run: Run, judge: NestedEvaluation) -> Selection:
    """With nothing to judge them by, the learners get equal weights."""
    data, plan = validation.data, validation.plan
    members: dict[str, list[nn.Module]] = {}
    for repeat in range(plan.repeats):
        with run.progress.stage(1 / plan.repeats):
            part = "" if plan.is_auto else str(repeat)
            models = fit_all(plan.learners, data, replace(run, part=part), at_once=plan.is_parallel)
        for name, model in models.items():
            if not any(model in others for others in members.values()):
                members.setdefault(name, []).append(model)
    weights = dict.fromkeys(members, 1 / len(members))
    network = mixed(members, weights, torch.zeros(data.space.width))
    is_corrected = plan.is_auto or data.design.sampling != "random"
    if is_corrected:
        _meet_proportions(network, data, judge)
    uses = _use_unlabelled(list(network.members), data, corrected=is_corrected)
    conclusion: Conclusion = "untested" if uses else "no unlabelled rows"
    verdict = Verdict(conclusion, chosen=weights, uses_unlabelled=uses, reason=plan.reason)
    return Selection(network, verdict, trust=_trust(data, judge.stacking.votes[0]))


def _trust(data: Dataset, say: float) -> VoteModel | None:
    trust = trust_in_votes(data)
    return trust and replace(trust, say=say)


def _of_folds(data: Dataset, out_of_fold: OutOfFold, name: str) -> list[nn.Module]:
    """A network's logits for many rare labels are noisy, and the folds' networks even that out.

    Listed classes gain nothing by it, and lose where a fold lacks some of them.
    """
    models = [fold.models[name] for fold in out_of_fold.folds]
    if isinstance(data.space, Listed) or not any(True for _ in models[0].parameters()):
        return []
    even = torch.full((len(models),), 1 / len(models))
    return [Ensemble(models, even, torch.ones(()), torch.zeros(1))]


def _meet_proportions(network: Ensemble, data: Dataset, judge: NestedEvaluation) -> None:
    if data.proportions_sample_size:
        rows = torch.arange(len(data))
        network.bias += judge.correction.shift(network, data, rows, data.proportions)


def _use_unlabelled(models: list[nn.Module], data: Dataset, *, corrected: bool) -> bool:
    """No learner says whether it does: those that do not hand back the labelled rows' model."""
    if data.labelled_part is data:
        return False
    is_shifted = corrected and data.proportions_sample_size > 0
    return is_shifted or not all(map(data.labelled_part.made, models))
