"""From the held-out rows, how a model is to decide and what it can promise."""

import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.decisions.conformal import DecisionRule, Guarantees
from semiprior.decisions.goals import Goal
from semiprior.logic.core.columns import UNKNOWN
from semiprior.selection.evaluation import EvaluationSet
from semiprior.selection.final import Selection
from semiprior.selection.nested import JUDGE
from semiprior.training.loop import outputs_of


def deciding_of(selection: Selection, data: Dataset, goal: Goal) -> DecisionRule:
    graded = selection.held_out and selection.held_out.graded
    if not graded:
        rows = JUDGE.budget.stacked(data, len(data))
        evaluation = EvaluationSet(data, goal.metric, rows, data.design.weights(rows))
        is_plain = goal.name == "accuracy" and not goal.costs
        logits = None if is_plain else outputs_of(selection.network, data.x.for_models(rows))
        reason = f"none were scored: {selection.verdict.reason}"
        return DecisionRule(
            goal, None if logits is None else evaluation.policy(logits), Guarantees(reason=reason)
        )
    return DecisionRule(
        goal, graded.evaluation.policy(graded.logits), _guarantees(graded.evaluation, graded.logits)
    )


@torch.no_grad()
def _guarantees(evaluation: EvaluationSet, logits: Tensor) -> Guarantees:
    if evaluation.supposed is not None:
        return Guarantees(reason="with positives alone, no wrong answer is ever seen to be wrong")
    if evaluation.unseen:
        return Guarantees(
            reason=f"too few rows show `{evaluation.unseen[0]}` to tell when it is right"
        )
    data, answers = evaluation.data, evaluation.answers(logits)
    given = data.known[evaluation.rows].clone()
    given[:, data.space.outputs.label_columns] = answers.labels
    posterior = data.space.posterior(logits.double(), data.inputs[evaluation.rows])
    # A row that has no probabilities is never filled in, and its sets hold every value.
    confidence, by_state = posterior.probabilities(given)
    confidence, by_state = confidence.nan_to_num(0), by_state.nan_to_num(1)
    by_label = zip(
        by_state.split(data.space.outputs.sizes, 1),
        evaluation.truth.T,
        answers.labels.T,
        strict=True,
    )
    # A label that is answered rightly is in its set whatever its probability.
    of_truth = torch.stack(
        [p[range(len(t)), t].where((t != a) & (t != UNKNOWN), 1) for p, t, a in by_label]
    )
    is_right = ((answers.labels == evaluation.truth) | (evaluation.truth == UNKNOWN)).all(1)
    parts = of_truth.amin(0), confidence, is_right, evaluation.weight.double()
    return Guarantees.of(*(each.numpy() for each in parts))
