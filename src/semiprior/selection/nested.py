"""The whole procedure, judged on rows that no step of it has seen."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from semiprior.data.dataset import Dataset
from semiprior.decisions.metrics import Answers, Measured, Metric
from semiprior.models.ensemble import Ensemble
from semiprior.selection.cross_validation import CrossValidation
from semiprior.selection.evaluation import EvaluationSet, Graded, HeldOut, scorable, with_rare_value
from semiprior.selection.label_shift import LabelShift
from semiprior.selection.out_of_fold import BASE, OutOfFold
from semiprior.selection.plan import FitBudget
from semiprior.selection.stacking import Stacking, Weights, combined
from semiprior.selection.verdict import Verdict, conclusion_of


@dataclass(frozen=True)
class Judgement:
    """`out_of_fold` are those of the side that won: the control, or the one with all the rows."""

    verdict: Verdict
    held_out: HeldOut
    out_of_fold: OutOfFold
    is_control: bool


@dataclass(frozen=True)
class NestedEvaluation:
    """Repeats for each fold, without its rows, all that is decided for the final model.

    Attributes:
        fewest_rows: With fewer wholly labelled rows held out, nothing is claimed.
        clear_loss: The mix can drop a harmful learner by itself, so the unlabelled rows are only
            left out if they lose by so many standard errors.
    """

    budget: FitBudget = FitBudget()
    stacking: Stacking = Stacking()
    correction: LabelShift = LabelShift()
    fewest_rows: int = 20
    clear_loss: float = 1.0

    def __call__(self, validation: CrossValidation, metric: Metric) -> Judgement:
        data, given, control = validation.data, validation.given, validation.control
        assert given is not None
        if control and not _differ(given, control) and not data.proportions_sample_size:
            control = None
        kept = self.budget.stacked(data, len(given.rows))
        given, control = given.among(kept), control and control.among(kept)
        logits = self.cross_stacked(data, given)
        is_whole = scorable(data, given.rows, self.fewest_rows)
        if (whole := int(is_whole.sum())) < self.fewest_rows:
            reason = (
                f"it takes {self.fewest_rows} held-out rows with every label filled in, and there "
                f"are {whole}"
                + " that `suggest` did not choose"
                * (data.design.suggested is not None)
            )
            verdict = Verdict("untested", reason=reason)
            return Judgement(verdict, HeldOut(given.rows, logits), given, is_control=False)

        scored = self.budget.scored(data, is_whole.nonzero()[:, 0])
        evaluation = self.evaluation(data, metric, given.rows[scored])
        answers = evaluation.answers(logits[scored])
        score = evaluation.score(answers)
        if math.isnan(score.value):
            verdict = Verdict("untested", reason="the held-out rows all have the same labels")
            return Judgement(verdict, HeldOut(given.rows, logits), given, is_control=False)
        if control is None:
            verdict = Verdict("no unlabelled rows", None, score.value, score.error)
            held_out = HeldOut(given.rows, logits, Graded(evaluation, logits[scored]))
            return Judgement(
                with_estimate(verdict, evaluation, answers), held_out, given, is_control=False
            )

        control_logits = self.cross_stacked(data, control, is_control=True)
        control_answers = evaluation.answers(control_logits[scored])
        without = evaluation.score(control_answers)
        gain = score - without
        conclusion = conclusion_of(gain.value, gain.error)
        if _are_like_guessing(evaluation, score, without):
            conclusion = "unclear"
        verdict = Verdict(conclusion, score.value, without.value, gain.error)

        parts, falls_back = _parts(given), torch.zeros(len(given.rows), dtype=torch.bool)
        for part in parts.unique():
            if (others := parts[scored] != part).any():
                lead = evaluation.score(answers, others) - evaluation.score(control_answers, others)
                falls_back[parts == part] = self.loses(lead)
        if falls_back.any():
            logits = torch.where(falls_back.unsqueeze(1), control_logits, logits)
            answers = evaluation.answers(logits[scored])
        verdict, is_control = with_estimate(verdict, evaluation, answers), self.loses(gain)
        held_out = HeldOut(given.rows, logits, Graded(evaluation, logits[scored]))
        return Judgement(verdict, held_out, control if is_control else given, is_control)

    def evaluation(self, data: Dataset, metric: Metric, rows: Tensor) -> EvaluationSet:
        weight = data.design.weights(rows)
        if data.proportions_sample_size:
            weight = weight * self.correction.row_weights(data, rows)
        return EvaluationSet(data, metric, rows, weight)

    def cross_stacked(
        self, data: Dataset, out_of_fold: OutOfFold, *, is_control: bool = False
    ) -> Tensor:
        """Each held-out row's logits, under weights that were fitted without it."""
        logits, parts = torch.empty_like(out_of_fold.logits[BASE]), _parts(out_of_fold)
        for part in parts.unique():
            weights = self.stacking.weights(data, out_of_fold.among(parts != part))
            ours = out_of_fold.among(parts == part)
            logits[parts == part] = combined(ours, weights)
            if data.proportions_sample_size:
                fold = out_of_fold.folds[int(ours.numbers[0])]
                rows = fold.split.training
                rows = rows[torch.isin(rows, data.labelled)] if is_control else rows
                model = mixed({k: [v] for k, v in fold.models.items()}, weights, fold.base_logits)
                logits[parts == part] += self.correction.shift(model, data, rows, fold.proportions)
        return logits

    def loses(self, gain: Measured) -> bool:
        return gain.value <= -self.clear_loss * gain.error


JUDGE = NestedEvaluation()


def mixed(models: dict[str, list[nn.Module]], weights: Weights, base_logits: Tensor) -> Ensemble:
    """Each learner's weight is shared equally among its models."""
    names = [name for name in models if name in weights]
    members = [model for name in names for model in models[name]]
    shares = [weights[name] / len(models[name]) for name in names for _ in models[name]]
    bias = weights.get(BASE, 0.0) * base_logits
    return Ensemble(members, torch.tensor(shares), torch.ones(()), bias)


def _are_like_guessing(evaluation: EvaluationSet, *scores: Measured) -> bool:
    """Two models that cannot be told from a constant answer are not told from each other."""
    commonest = evaluation.score(evaluation.commonest()[0])
    leads = [score - commonest for score in scores]
    return all(conclusion_of(lead.value, lead.error) == "unclear" for lead in leads)


def _differ(given: OutOfFold, control: OutOfFold) -> bool:
    pairs = zip(given.folds, control.folds, strict=True)
    return any(ours.models != theirs.models for ours, theirs in pairs)


def _parts(out_of_fold: OutOfFold) -> Tensor:
    """The rows that are judged together: a fold, or each half of the only one."""
    if len(out_of_fold.numbers.unique()) > 1:
        return out_of_fold.numbers
    return torch.arange(len(out_of_fold.numbers)) % 2


def with_estimate(verdict: Verdict, evaluation: EvaluationSet, answers: Answers) -> Verdict:
    constant, words = evaluation.commonest()
    score, commonest = evaluation.score(answers), evaluation.score(constant)
    return replace(
        with_rare_value(verdict, evaluation, answers),
        rows=len(evaluation.rows),
        estimate=score.value,
        estimate_error=score.error,
        commonest=commonest.value,
        commonest_answer=words,
        lead_error=(score - commonest).error,
    )
