"""The whole procedure, judged on rows that no step of it has seen."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from semiprior.data.dataset import Dataset
from semiprior.decisions.metrics import Answers, Measured, Metric
from semiprior.models.ensemble import Ensemble
from semiprior.selection.budget import FitBudget
from semiprior.selection.cross_fit import OutOfFold
from semiprior.selection.exam import Exam, Graded, HeldOut, scorable
from semiprior.selection.proportions import Correction
from semiprior.selection.rare import with_rare_value
from semiprior.selection.stacking import Stacking, Weights, combined
from semiprior.selection.trials import BASE, Trials
from semiprior.selection.verdict import Verdict, conclusion_of


@dataclass(frozen=True)
class Judgement:
    """`trials` are those of the side that won: the control, or the one with all the rows."""

    verdict: Verdict
    held_out: HeldOut
    trials: Trials
    is_control: bool


@dataclass(frozen=True)
class Judge:
    """Repeats for each fold, without its rows, all that is decided for the final model.

    Attributes:
        fewest_rows: With fewer wholly labelled rows held out, nothing is claimed.
        clear_loss: The mix can drop a harmful learner by itself, so the unlabelled rows are only
            left out if they lose by so many standard errors.
    """

    budget: FitBudget = FitBudget()
    stacking: Stacking = Stacking()
    correction: Correction = Correction()
    fewest_rows: int = 20
    clear_loss: float = 1.0

    def __call__(self, out_of_fold: OutOfFold, metric: Metric) -> Judgement:
        data, given, control = out_of_fold.data, out_of_fold.given, out_of_fold.control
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
                * (data.origin.suggested is not None)
            )
            verdict = Verdict("untested", reason=reason)
            return Judgement(verdict, HeldOut(given.rows, logits), given, is_control=False)

        scored = self.budget.scored(data, is_whole.nonzero()[:, 0])
        exam = self.exam(data, metric, given.rows[scored])
        answers = exam.answers(logits[scored])
        score = exam.score(answers)
        if math.isnan(score.value):
            verdict = Verdict("untested", reason="the held-out rows all have the same labels")
            return Judgement(verdict, HeldOut(given.rows, logits), given, is_control=False)
        if control is None:
            verdict = Verdict("no unlabelled rows", None, score.value, score.error)
            held_out = HeldOut(given.rows, logits, Graded(exam, logits[scored]))
            return Judgement(
                with_estimate(verdict, exam, answers), held_out, given, is_control=False
            )

        control_logits = self.cross_stacked(data, control, is_control=True)
        control_answers = exam.answers(control_logits[scored])
        without = exam.score(control_answers)
        gain = score - without
        conclusion = conclusion_of(gain.value, gain.error)
        if _are_like_guessing(exam, score, without):
            conclusion = "unclear"
        verdict = Verdict(conclusion, score.value, without.value, gain.error)

        parts, falls_back = _parts(given), torch.zeros(len(given.rows), dtype=torch.bool)
        for part in parts.unique():
            if (others := parts[scored] != part).any():
                lead = exam.score(answers, others) - exam.score(control_answers, others)
                falls_back[parts == part] = self.loses(lead)
        if falls_back.any():
            logits = torch.where(falls_back.unsqueeze(1), control_logits, logits)
            answers = exam.answers(logits[scored])
        verdict, is_control = with_estimate(verdict, exam, answers), self.loses(gain)
        held_out = HeldOut(given.rows, logits, Graded(exam, logits[scored]))
        return Judgement(verdict, held_out, control if is_control else given, is_control)

    def exam(self, data: Dataset, metric: Metric, rows: Tensor) -> Exam:
        weight = data.origin.weights(rows)
        if data.proportions_sample_size:
            weight = weight * self.correction.row_weights(data, rows)
        return Exam(data, metric, rows, weight)

    def cross_stacked(self, data: Dataset, trials: Trials, *, is_control: bool = False) -> Tensor:
        """Each held-out row's logits, under weights that were fitted without it."""
        logits, parts = torch.empty_like(trials.logits[BASE]), _parts(trials)
        for part in parts.unique():
            weights = self.stacking.weights(data, trials.among(parts != part))
            ours = trials.among(parts == part)
            logits[parts == part] = combined(ours, weights)
            if data.proportions_sample_size:
                fold = trials.folds[int(ours.numbers[0])]
                rows = fold.split.training
                rows = rows[torch.isin(rows, data.labelled)] if is_control else rows
                model = mixed({k: [v] for k, v in fold.models.items()}, weights, fold.base_logits)
                logits[parts == part] += self.correction.shift(model, data, rows, fold.proportions)
        return logits

    def loses(self, gain: Measured) -> bool:
        return gain.value <= -self.clear_loss * gain.error


JUDGE = Judge()


def mixed(models: dict[str, list[nn.Module]], weights: Weights, base_logits: Tensor) -> Ensemble:
    """Each learner's weight is shared equally among its models."""
    names = [name for name in models if name in weights]
    members = [model for name in names for model in models[name]]
    shares = [weights[name] / len(models[name]) for name in names for _ in models[name]]
    bias = weights.get(BASE, 0.0) * base_logits
    return Ensemble(members, torch.tensor(shares), torch.ones(()), bias)


def _are_like_guessing(exam: Exam, *scores: Measured) -> bool:
    """Two models that cannot be told from a constant answer are not told from each other."""
    commonest = exam.score(exam.commonest()[0])
    leads = [score - commonest for score in scores]
    return all(conclusion_of(lead.value, lead.error) == "unclear" for lead in leads)


def _differ(given: Trials, control: Trials) -> bool:
    pairs = zip(given.folds, control.folds, strict=True)
    return any(ours.models != theirs.models for ours, theirs in pairs)


def _parts(trials: Trials) -> Tensor:
    """The rows that are judged together: a fold, or each half of the only one."""
    if len(trials.numbers.unique()) > 1:
        return trials.numbers
    return torch.arange(len(trials.numbers)) % 2


def with_estimate(verdict: Verdict, exam: Exam, answers: Answers) -> Verdict:
    constant, words = exam.commonest()
    score, commonest = exam.score(answers), exam.score(constant)
    return replace(
        with_rare_value(verdict, exam, answers),
        rows=len(exam.rows),
        estimate=score.value,
        estimate_error=score.error,
        commonest=commonest.value,
        commonest_answer=words,
        lead_error=(score - commonest).error,
    )
