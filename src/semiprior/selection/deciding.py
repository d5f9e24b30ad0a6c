"""From the held-out rows, how a model is to decide and what it can promise."""

import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.decisions.deciding import Deciding
from semiprior.decisions.goals import Goal
from semiprior.decisions.guarantees import Guarantees
from semiprior.logic.core.columns import UNKNOWN
from semiprior.selection.auto import Selection
from semiprior.selection.exam import Exam
from semiprior.selection.judging import JUDGE
from semiprior.training.loop import outputs_of


def deciding_of(selection: Selection, data: Dataset, goal: Goal) -> Deciding:
    graded = selection.held_out and selection.held_out.graded
    if not graded:
        rows = JUDGE.budget.stacked(data, len(data))
        exam = Exam(data, goal.metric, rows, data.origin.weights(rows))
        is_plain = goal.name == "accuracy" and not goal.costs
        logits = None if is_plain else outputs_of(selection.network, data.x.for_models(rows))
        reason = f"none were scored: {selection.verdict.reason}"
        return Deciding(
            goal, None if logits is None else exam.policy(logits), Guarantees(reason=reason)
        )
    return Deciding(
        goal, graded.exam.policy(graded.logits), _guarantees(graded.exam, graded.logits)
    )


@torch.no_grad()
def _guarantees(exam: Exam, logits: Tensor) -> Guarantees:
    if exam.supposed is not None:
        return Guarantees(reason="with positives alone, no wrong answer is ever seen to be wrong")
    if exam.unseen:
        return Guarantees(reason=f"too few rows show `{exam.unseen[0]}` to tell when it is right")
    data, answers = exam.data, exam.answers(logits)
    given = data.known[exam.rows].clone()
    given[:, data.space.outputs.label_columns] = answers.labels
    posterior = data.space.posterior(logits.double(), data.inputs[exam.rows])
    # A row that has no probabilities is never filled in, and its sets hold every value.
    confidence, by_state = posterior.probabilities(given)
    confidence, by_state = confidence.nan_to_num(0), by_state.nan_to_num(1)
    by_label = zip(
        by_state.split(data.space.outputs.sizes, 1), exam.truth.T, answers.labels.T, strict=True
    )
    # A label that is answered rightly is in its set whatever its probability.
    of_truth = torch.stack(
        [p[range(len(t)), t].where((t != a) & (t != UNKNOWN), 1) for p, t, a in by_label]
    )
    is_right = ((answers.labels == exam.truth) | (exam.truth == UNKNOWN)).all(1)
    parts = of_truth.amin(0), confidence, is_right, exam.weight.double()
    return Guarantees.of(*(each.numpy() for each in parts))
