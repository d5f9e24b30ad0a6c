"""The decision rule and the conformal thresholds, calibrated on the held-out rows."""

import torch

from semiprior.data.dataset import Dataset
from semiprior.decisions.conformal import DecisionRule, Guarantees
from semiprior.decisions.goals import Goal
from semiprior.logic.core.columns import UNKNOWN
from semiprior.selection.evaluation import EvaluationSet, stacked_part
from semiprior.selection.nested import Graded, Selection
from semiprior.selection.out_of_fold import logits_for


def untested_rule(selection: Selection, data: Dataset, goal: Goal) -> DecisionRule:
    """With no scored rows, the policy goes by the training rows, and nothing is guaranteed."""
    guarantees = Guarantees(reason=f"none were scored: {selection.verdict.reason}")
    if goal.name == "accuracy" and not goal.costs:
        return DecisionRule(goal, None, guarantees)
    rows = stacked_part(data, len(data))
    evaluation = EvaluationSet(data, goal.metric, rows, data.design.weights(rows))
    return DecisionRule(
        goal, evaluation.policy(logits_for(selection.model, data, rows)), guarantees
    )


@torch.no_grad()
def guarantees_from(graded: Graded) -> Guarantees:
    evaluation, logits = graded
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
