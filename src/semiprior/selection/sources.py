"""What each kind of hint adds, found by leaving it out. Only labels are ever scored."""

from dataclasses import replace

import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.decisions.metrics import Metric
from semiprior.evidence.labels import Labels
from semiprior.learners.informed import Informed, NearestName
from semiprior.logic.core.columns import UNKNOWN
from semiprior.selection.cross_fit import OutOfFold
from semiprior.selection.exam import Exam, HeldOut, scorable
from semiprior.selection.feedback import SourceFeedback
from semiprior.selection.judging import JUDGE, Judge
from semiprior.selection.trials import BASE, Trials
from semiprior.teaching.informed import pooled_hints

TOGETHER = "all hints, beside the labels"


def sources_of(
    out_of_fold: OutOfFold, held_out: HeldOut | None, metric: Metric, judge: Judge = JUDGE
) -> list[SourceFeedback]:
    """Each kind against the others, with the labels hidden; then all of them against none."""
    data, hints = out_of_fold.data, out_of_fold.data.hints
    kinds = [
        ("rules of thumb", hints.votes, replace(hints, votes=(), readings=())),
        ("names and descriptions", hints.descriptions, replace(hints, descriptions=None)),
        ("expected shares", hints.shares, replace(hints, shares=())),
    ]
    found = []
    if hints.are_on_rows:
        blind, rows = without_labels(data), torch.arange(len(data))
        logits = pooled_hints(blind).logits
        for name, own, rest in kinds:
            if own:
                without = pooled_hints(replace(blind, hints=rest)).logits
                found.append(_compared(name, data, rows, (logits, without), metric, judge))
    if held_out and out_of_fold.of_all and hints.are_on_rows and len(data.unlabelled):
        trials = _on_labels_alone(out_of_fold, out_of_fold.of_all)
        trials = trials.among(torch.isin(trials.rows, held_out.positions))
        ours = held_out.logits[torch.isin(held_out.positions, trials.rows)]
        both = ours, judge.cross_stacked(data, trials)
        found.append(_compared(TOGETHER, data, trials.rows, both, metric, judge))
    return found


def without_labels(data: Dataset) -> Dataset:
    if not len(data.labelled):
        return data
    known = data.known.index_fill(1, data.space.outputs.label_columns, UNKNOWN)
    evidence = (Labels(data.space, known), *data.evidence[1:])
    return data.once("without labels", lambda: replace(data, evidence=evidence))


def _on_labels_alone(out_of_fold: OutOfFold, trials: Trials) -> Trials:
    learners = out_of_fold.plan.learners
    names = [each.name for each in learners if not isinstance(each, Informed | NearestName)]
    folds = [fold.of_learners(names) for fold in trials.folds]
    logits = {name: trials.logits[name] for name in [*names, BASE]}
    return replace(trials, folds=folds, logits=logits, informed=frozenset())


def _compared(
    name: str,
    data: Dataset,
    rows: Tensor,
    both: tuple[Tensor, Tensor],
    metric: Metric,
    judge: Judge,
) -> SourceFeedback:
    """`both` are these rows' logits with the source and without it."""
    some = judge.budget.scored(data, judge.budget.stacked(data, len(rows)))
    exam = Exam(data, metric, rows[some], torch.ones(len(some)))
    ours, theirs = (exam.answers(logits[some]).labels for logits in both)
    feedback = SourceFeedback(name, float((ours != theirs).any(1).float().mean()))
    whole = scorable(data, rows, judge.fewest_rows).nonzero()[:, 0]
    if len(whole) < judge.fewest_rows:
        return feedback
    whole = judge.budget.scored(data, whole[judge.budget.stacked(data, len(whole))])
    exam = judge.exam(data, metric, rows[whole])
    score, without = (exam.score(exam.answers(logits[whole])) for logits in both)
    return replace(feedback, gain=(score - without).value, gain_error=(score - without).error)
