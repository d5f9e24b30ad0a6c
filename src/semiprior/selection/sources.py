"""Ablation of the hints: what each kind adds, found by leaving it out."""

from dataclasses import replace

import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.decisions.metrics import Accuracy
from semiprior.evidence.judgements import judged_logits
from semiprior.evidence.labels import Labels
from semiprior.inference.proportions import TINY
from semiprior.learners.informed import NearestName, WeaklySupervised
from semiprior.logic.core.columns import UNKNOWN
from semiprior.selection.cross_validation import CrossValidation
from semiprior.selection.ensembling import cross_stacked
from semiprior.selection.evaluation import (
    EvaluationSet,
    evaluation_of,
    scorable,
    scored_part,
    stacked_part,
)
from semiprior.selection.feedback import SourceFeedback
from semiprior.selection.nested import FEWEST_SCORED, Graded, HeldOut
from semiprior.selection.out_of_fold import BASE, OutOfFold
from semiprior.selection.plan import Plan
from semiprior.weak.informed import pooled_hints, without_shares

TOGETHER = "all hints, beside the labels"


def sources_of(
    data: Dataset, plan: Plan, validation: CrossValidation | None, held_out: HeldOut | None
) -> list[SourceFeedback]:
    """Each kind against the others, with the labels hidden; then all of them against none."""
    hints = data.hints
    people, teacher = (
        tuple(x for x in hints.judgements if x.is_teacher == kind) for kind in (False, True)
    )
    kinds = [
        ("rules of thumb", hints.votes, replace(hints, votes=(), readings=())),
        ("names and descriptions", hints.descriptions, replace(hints, descriptions=None)),
        ("annotators", people, replace(hints, judgements=teacher)),
        ("the teacher", teacher, replace(hints, judgements=people)),
        ("expected shares", hints.shares, replace(hints, shares=())),
    ]
    found = []
    if hints.are_on_rows:
        blind, rows = without_labels(data), torch.arange(len(data))
        logits = pooled_hints(blind).logits
        for name, own, rest in kinds:
            if own:
                other = without_shares(blind) if own is hints.shares else replace(blind, hints=rest)
                without = pooled_hints(other).logits
                found.append(_compared(name, data, rows, (logits, without)))
    if held_out and validation and hints.are_on_rows and len(data.unlabelled):
        alone = _on_labels_alone(plan, validation.of_all)
        alone = alone.among(torch.isin(alone.rows, held_out.positions))
        ours = held_out.outputs[torch.isin(held_out.positions, alone.rows)]
        found.append(_compared(TOGETHER, data, alone.rows, (ours, cross_stacked(data, alone))))
    return found


def without_labels(data: Dataset) -> Dataset:
    if not len(data.labelled):
        return data
    known = data.known.index_fill(1, data.space.outputs.label_columns, UNKNOWN)
    evidence = (Labels(data.space, known), *data.evidence[1:])
    return data.once("without labels", lambda: replace(data, evidence=evidence))


def _on_labels_alone(plan: Plan, out_of_fold: OutOfFold) -> OutOfFold:
    weak = WeaklySupervised | NearestName
    names = [each.name for each in plan.learners if not isinstance(each, weak)]
    folds = [fold.of_learners(names) for fold in out_of_fold.folds]
    outputs = {name: out_of_fold.outputs[name] for name in [*names, BASE]}
    return replace(out_of_fold, folds=folds, outputs=outputs, informed=frozenset())


def _compared(
    name: str, data: Dataset, rows: Tensor, both: tuple[Tensor, Tensor]
) -> SourceFeedback:
    """`both` are these rows' logits with the source and without it."""
    some = scored_part(data, stacked_part(data, len(rows)))
    evaluation = EvaluationSet(data, Accuracy(), rows[some], torch.ones(len(some)))
    ours, theirs = (evaluation.answers(logits[some]).labels for logits in both)
    feedback = SourceFeedback(name, float((ours != theirs).any(1).float().mean()))
    whole = scorable(data, rows).nonzero()[:, 0]
    if len(whole) < FEWEST_SCORED:
        return feedback
    whole = scored_part(data, whole[stacked_part(data, len(whole))])
    evaluation = evaluation_of(data, Accuracy(), rows[whole])
    score, without = (evaluation.score(evaluation.answers(logits[whole])) for logits in both)
    return replace(feedback, gain=(score - without).value, gain_error=(score - without).error)


def voters_beside(data: Dataset, graded: Graded) -> dict[str, float]:
    """The scores of the teacher alone, and of the model with its annotators' votes."""
    (evaluation, logits), layout, found = graded, data.space.layout, {}
    judgements = [each.take(evaluation.rows) for each in data.hints.judgements]
    if taught := [each for each in judgements if each.is_teacher]:
        scores = torch.zeros(len(logits), layout.states)
        for each in taught:
            scores[:, each.span] = (each.tallies + TINY).log()
        is_asked = torch.stack([each.tallies.any(1) for each in taught]).all(0)
        if (count := int(is_asked.sum())) >= FEWEST_SCORED:
            words = "the teacher alone" + f", on {count:,} of them" * (count < len(logits))
            found[words] = evaluation.score(
                evaluation.answers(layout.logits(scores)), is_asked
            ).value
    if len(taught) < len(judgements) and not data.hints.has_only_votes:
        people = len(judgements) - len(taught)  # they come first; no held-out label may rate them
        confusions = pooled_hints(without_labels(data)).confusions[:people]
        voted = logits + judged_logits(judgements[:people], confusions, layout)
        found["where the annotators have voted too"] = evaluation.score(
            evaluation.answers(voted)
        ).value
    return found
