"""What each kind of hint adds, found by leaving it out. Only labels are ever scored."""

from dataclasses import replace

import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.decisions.metrics import Metric
from semiprior.evidence.labels import Labels
from semiprior.learners.informed import NearestName, WeaklySupervised
from semiprior.logic.core.columns import UNKNOWN
from semiprior.selection.cross_validation import CrossValidation
from semiprior.selection.evaluation import EvaluationSet, HeldOut, scorable
from semiprior.selection.feedback import SourceFeedback
from semiprior.selection.nested import JUDGE, NestedEvaluation
from semiprior.selection.out_of_fold import BASE, OutOfFold
from semiprior.weak.informed import pooled_hints

TOGETHER = "all hints, beside the labels"


def sources_of(
    validation: CrossValidation,
    held_out: HeldOut | None,
    metric: Metric,
    judge: NestedEvaluation = JUDGE,
) -> list[SourceFeedback]:
    """Each kind against the others, with the labels hidden; then all of them against none."""
    data, hints = validation.data, validation.data.hints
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
    if held_out and validation.of_all and hints.are_on_rows and len(data.unlabelled):
        out_of_fold = _on_labels_alone(validation, validation.of_all)
        out_of_fold = out_of_fold.among(torch.isin(out_of_fold.rows, held_out.positions))
        ours = held_out.logits[torch.isin(held_out.positions, out_of_fold.rows)]
        both = ours, judge.cross_stacked(data, out_of_fold)
        found.append(_compared(TOGETHER, data, out_of_fold.rows, both, metric, judge))
    return found


def without_labels(data: Dataset) -> Dataset:
    if not len(data.labelled):
        return data
    known = data.known.index_fill(1, data.space.outputs.label_columns, UNKNOWN)
    evidence = (Labels(data.space, known), *data.evidence[1:])
    return data.once("without labels", lambda: replace(data, evidence=evidence))


def _on_labels_alone(validation: CrossValidation, out_of_fold: OutOfFold) -> OutOfFold:
    learners = validation.plan.learners
    names = [each.name for each in learners if not isinstance(each, WeaklySupervised | NearestName)]
    folds = [fold.of_learners(names) for fold in out_of_fold.folds]
    logits = {name: out_of_fold.logits[name] for name in [*names, BASE]}
    return replace(out_of_fold, folds=folds, logits=logits, informed=frozenset())


def _compared(
    name: str,
    data: Dataset,
    rows: Tensor,
    both: tuple[Tensor, Tensor],
    metric: Metric,
    judge: NestedEvaluation,
) -> SourceFeedback:
    """`both` are these rows' logits with the source and without it."""
    some = judge.budget.scored(data, judge.budget.stacked(data, len(rows)))
    evaluation = EvaluationSet(data, metric, rows[some], torch.ones(len(some)))
    ours, theirs = (evaluation.answers(logits[some]).labels for logits in both)
    feedback = SourceFeedback(name, float((ours != theirs).any(1).float().mean()))
    whole = scorable(data, rows, judge.fewest_rows).nonzero()[:, 0]
    if len(whole) < judge.fewest_rows:
        return feedback
    whole = judge.budget.scored(data, whole[judge.budget.stacked(data, len(whole))])
    evaluation = judge.evaluation(data, metric, rows[whole])
    score, without = (evaluation.score(evaluation.answers(logits[whole])) for logits in both)
    return replace(feedback, gain=(score - without).value, gain_error=(score - without).error)
