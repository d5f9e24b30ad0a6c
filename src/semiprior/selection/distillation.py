"""Shipping one student in place of a costly ensemble, where held-out rows show it to be as good.

Each fold's ensemble teaches a student of its own, so the verdict, the calibration and the
guarantees can rest on students' outputs for rows that neither they nor their teachers have seen.
"""

from dataclasses import replace
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.decisions.metrics import Measured
from semiprior.features.kinds import TableFeatures
from semiprior.learners.student import layers_of_student, student_of
from semiprior.models.ensemble import Ensemble
from semiprior.selection.ensembling import weights_without
from semiprior.selection.nested import Graded, HeldOut, Selection, with_estimate
from semiprior.selection.out_of_fold import OutOfFold, logits_for
from semiprior.selection.stacking import fold_ensemble
from semiprior.selection.verdict import Verdict
from semiprior.training.run import Run

# With fewer rows a student cannot learn the ensemble. With more columns or edges, embedding or
# decoding takes most of the time.
_FEWEST_ROWS, _MOST_COLUMNS, _MOST_EDGES = 4000, 300, 20_000
_LEAST_SAVING = 2.0  # the ensemble's numbers over the student's
# Fewer held-out rows cannot show that a student is as good: that it keeps all but this share of its
# teacher's lead over the baseline.
_FEWEST_TO_SHOW, _MARGIN = 1500, 0.004
# Of what its teacher tells of the held-out rows, a student may lose this share; or if it is asked
# for, that one. This needs no labels, and is known well after the first folds.
_MOST_LOST, _MOST_LOST_IF_ASKED, _FIRST_FOLDS = 0.025, 0.06, 2


def distilled(
    selection: Selection, data: Dataset, side: OutOfFold, run: Run, *, is_asked: bool
) -> Selection:
    """With a student as its model, or else as it is. `side` are the folds of the side that won.

    One that `is_asked` for need not be shown to be as good, so long as it is not clearly worse.
    """
    if not is_asked and len(side.rows) < _FEWEST_TO_SHOW:
        return selection
    held_out, uses_unlabelled = selection.held_out, selection.verdict.uses_unlabelled
    rows = torch.arange(len(data)) if uses_unlabelled else data.labelled
    if obstacle := _obstacle(selection, data, rows):
        return _without_student(selection, obstacle, is_asked)
    assert held_out is not None
    run.progress.describe("one small network in the ensemble's place")
    numbers, outputs = side.numbers.unique().tolist(), held_out.outputs.clone()
    tasks = [partial(_change, data, side, number, rows) for number in numbers]
    final = partial(student_of, selection.model, data, rows)
    with run.progress.stage(0):
        first = run.tasks(tasks[:_FIRST_FOLDS], [1] * len(tasks[:_FIRST_FOLDS]), at_once=True)
        for number, change in zip(numbers, first, strict=False):
            outputs[side.numbers == number] += change
        tried = torch.isin(side.numbers, torch.tensor(numbers[:_FIRST_FOLDS]))
        lost = run.processes.agreed(_share_lost(data, held_out, outputs, tried))
        if lost > (_MOST_LOST_IF_ASKED if is_asked else _MOST_LOST):
            return _without_student(selection, "it could not learn the ensemble well", is_asked)
        later: list = [*tasks[_FIRST_FOLDS:], final]
        *rest, student = run.tasks(later, [1] * len(later), at_once=True)
    for number, change in zip(numbers[_FIRST_FOLDS:], rest, strict=True):
        outputs[side.numbers == number] += change
    student.votes = selection.model.votes
    found, is_kept = _judged(selection, student, outputs, side.parts, is_asked)
    if run.processes.agreed(is_kept):
        return found
    return _without_student(selection, "it scored clearly less", is_asked)


def _obstacle(selection: Selection, data: Dataset, rows: Tensor) -> str:
    table, teacher = data.x, selection.model
    if not selection.held_out or not selection.held_out.graded:
        return "too few rows are held out to test it"
    if not isinstance(table, TableFeatures) or table.terms is not None or table.entities:
        return "it reads only numbers, dates and categories of few values"
    is_small = table.values.shape[1] <= _MOST_COLUMNS and data.rules.edges <= _MOST_EDGES
    own = sum(before * after for before, after in pairwise(layers_of_student(teacher, data)))
    theirs = sum(each.numel() for each in teacher.state_dict().values())
    if not is_small or data.rules.evaluator == "blocks" or theirs < _LEAST_SAVING * own:
        return "it would save little time"
    if len(rows) < _FEWEST_ROWS:
        return f"it takes an ensemble that learnt from {_FEWEST_ROWS:,} rows"
    return ""


def _without_student(selection: Selection, reason: str, is_asked: bool) -> Selection:
    caveats = [*selection.verdict.caveats, *[f"No student is shipped: {reason}."] * is_asked]
    return selection._replace(verdict=replace(selection.verdict, caveats=caveats))


def _change(data: Dataset, side: OutOfFold, number: int, rows: Tensor, run: Run) -> Tensor:
    """What a fold's student adds to its teacher's logits, on the fold's held-out rows."""
    fold, is_own = side.folds[number], side.numbers == number
    teacher = fold_ensemble(fold, weights_without(data, side, int(side.parts[is_own][0])))
    training = rows[torch.isin(rows, fold.split.training)]
    student = student_of(teacher, data, training, replace(run, part=f"fold {number}"))
    held_out = side.rows[is_own]
    return logits_for(student, data, held_out) - logits_for(teacher, data, held_out)


def _share_lost(data: Dataset, held_out: HeldOut, outputs: Tensor, among: Tensor) -> float:
    """KL(teacher ‖ student) over KL(teacher ‖ base rates), on some of the held-out rows."""
    rows, theirs = held_out.positions[among], held_out.outputs[among]
    teacher = data.space.posterior(theirs, data.inputs[rows])

    def log_likelihood(logits: Tensor) -> float:
        posterior = data.space.posterior(logits.expand_as(theirs), data.inputs[rows])
        return float(data.design.weights(rows) @ posterior.expected_log_prob(teacher).float())

    most, own, least = map(log_likelihood, (theirs, outputs[among], data.base_logits))
    return (most - own) / (most - least) if most > least else 1.0


def _judged(
    selection: Selection, student: Ensemble, outputs: Tensor, parts: Tensor, is_asked: bool
) -> tuple[Selection, bool]:
    """The student, and whether it will do. For the estimate, each part is judged by the others."""
    held_out = selection.held_out
    assert held_out and held_out.graded
    evaluation, theirs = held_out.graded
    order = held_out.positions.argsort()
    scored = order[torch.searchsorted(held_out.positions[order], evaluation.rows)]
    answers = evaluation.answers(outputs[scored]), evaluation.answers(theirs)

    lead = (evaluation.score(answers[1]) - evaluation.score(evaluation.baseline()[0])).value

    def gain(among: Tensor | None) -> Measured:
        return evaluation.score(answers[0], among) - evaluation.score(answers[1], among)

    def will_do(found: Measured) -> bool:
        return found.value >= -(Verdict.sure * found.error if is_asked else _MARGIN * lead)

    for part in parts.unique():
        if (others := parts[scored] != part).any() and not will_do(gain(others)):
            outputs = outputs.where((parts != part).unsqueeze(1), held_out.outputs)
    verdict = with_estimate(selection.verdict, evaluation, evaluation.answers(outputs[scored]))
    whole, graded = gain(None), Graded(evaluation, outputs[scored])
    verdict = replace(verdict, student_gain=whole.value, student_error=whole.error)
    return Selection(student, verdict, HeldOut(held_out.positions, outputs, graded)), will_do(whole)
