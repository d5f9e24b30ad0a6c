"""Nested evaluation: the verdict on a whole procedure, from rows that no step of it has seen."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

from semiprior.decisions.metrics import Measured
from semiprior.selection.verdict import Verdict, conclusion_of

FEWEST_SCORED = 20  # with fewer wholly labelled rows held out, nothing is claimed


class Evaluation(Protocol):
    """The rows that a task scores its outputs on."""

    @property
    def rows(self) -> Tensor: ...

    def answers(self, outputs: Tensor) -> Any:
        """The decisions that these outputs lead to."""

    def score(self, answers: Any, among: Tensor | None = None) -> Measured:
        """More is better. `among` says of each row whether it counts."""

    def baseline(self) -> tuple[Any, str]:
        """The answers of a model that learns nothing, and their spelling if they are one value."""

    def detailed(self, verdict: Verdict, answers: Any) -> Verdict:
        """The verdict with any further figures of the task's."""


class Graded(NamedTuple):
    """The evaluation that a verdict rests on, with the outputs for its rows."""

    evaluation: Any
    outputs: Tensor


@dataclass(frozen=True)
class HeldOut:
    """The procedure's outputs for rows that it was not trained on."""

    positions: Tensor
    outputs: Tensor
    graded: Graded | None = None


@dataclass(frozen=True)
class Candidates:
    """Held-out outputs of the procedure with the unlabelled rows, and of the control without them.

    Attributes:
        rows, parts: The rows' positions, and a number for each. A part is judged by the others.
        evaluation, scored: Of the rows that can be scored, and their places among `rows`.
        reason: Why there is no evaluation.
        fallback: The control is used if the unlabelled rows lose by so many standard errors. An
            ensemble can drop a harmful learner by itself, so a small loss is no cause.
    """

    rows: Tensor
    parts: Tensor
    given: Tensor
    control: Tensor | None
    evaluation: Evaluation | None
    scored: Tensor
    reason: str = ""
    fallback: float = 1.0


class Outcome(NamedTuple):
    """The result of `evaluate`. With `is_control`, the final model uses no unlabelled row."""

    verdict: Verdict
    held_out: HeldOut | None = None
    is_control: bool = False


class Selection(NamedTuple):
    """The final model, and what was found out about it."""

    model: Any
    verdict: Verdict
    held_out: HeldOut | None = None


def evaluate(found: Candidates) -> Outcome:
    """Compare the two sides, and choose between them again for each part, without its rows."""
    evaluation, scored, outputs = found.evaluation, found.scored, found.given
    if evaluation is None:
        return Outcome(Verdict("untested", reason=found.reason), HeldOut(found.rows, outputs))
    answers = evaluation.answers(outputs[scored])
    score = evaluation.score(answers)
    if math.isnan(score.value):
        verdict = Verdict("untested", reason="the held-out rows all have the same labels")
        return Outcome(verdict, HeldOut(found.rows, outputs))
    verdict, is_control = Verdict("no unlabelled rows", None, score.value, score.error), False

    if found.control is not None:
        control = evaluation.answers(found.control[scored])

        def loses(among: Tensor | None) -> bool:
            gain = evaluation.score(answers, among) - evaluation.score(control, among)
            return gain.value <= -found.fallback * gain.error

        verdict, is_control = _compared(evaluation, score, evaluation.score(control)), loses(None)
        for part in found.parts.unique():
            if (others := found.parts[scored] != part).any() and loses(others):
                outputs = torch.where((found.parts == part).unsqueeze(1), found.control, outputs)
    final = answers if outputs is found.given else evaluation.answers(outputs[scored])
    held_out = HeldOut(found.rows, outputs, Graded(evaluation, outputs[scored]))
    return Outcome(with_estimate(verdict, evaluation, final), held_out, is_control)


def with_estimate(verdict: Verdict, evaluation: Evaluation, answers: Any) -> Verdict:
    constant, words = evaluation.baseline()
    score, baseline = evaluation.score(answers), evaluation.score(constant)
    return replace(
        evaluation.detailed(verdict, answers),
        rows=len(evaluation.rows),
        estimate=score.value,
        estimate_error=score.error,
        commonest=baseline.value,
        commonest_answer=words,
        lead_error=(score - baseline).error,
    )


def too_few_scored(count: int, what: str, *, has_suggested: bool) -> str:
    """The reason for an untested verdict."""
    fair = " that `suggest` did not choose" if has_suggested else ""
    return f"it takes {FEWEST_SCORED} {what} filled in, and there are {count}{fair}"


def _compared(evaluation: Evaluation, given: Measured, control: Measured) -> Verdict:
    gain, baseline = given - control, evaluation.score(evaluation.baseline()[0])
    conclusion = conclusion_of(gain.value, gain.error)
    # Two models that cannot be told from the baseline are not told from each other.
    leads = given - baseline, control - baseline
    if all(conclusion_of(lead.value, lead.error) == "unclear" for lead in leads):
        conclusion = "unclear"
    return Verdict(conclusion, given.value, control.value, gain.error)
