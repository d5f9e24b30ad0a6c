"""Temperature scaling (Guo et al., 2017), which allows for how few rows were held out."""

from dataclasses import dataclass, replace

import torch
from scipy.optimize import brentq
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.features.neighbours import spaced
from semiprior.features.patterns import pattern_numbers
from semiprior.logic.core.columns import UNKNOWN
from semiprior.selection.ensembling import even_ensemble
from semiprior.selection.nested import Graded, Selection, with_estimate
from semiprior.selection.out_of_fold import logits_for
from semiprior.selection.plan import Plan
from semiprior.training.run import Run
from semiprior.weak.informed import pooled_hints

_MOST_ROWS, _EDGE_VISITS = 1000, 2_000_000
_MOST_UNTESTED = 200  # with more labels, or with hints, it is not for want of rows
_LEAST_FACTOR, _MOST_FACTOR = 0.02, 4.0
# So many rows, answered by chance, are added to those that were held out.
_PRIOR_ROWS = 3.0
# With more, stacking calibrates well by itself, and the folds understate the final model.
_FEW_ROWS = 12
_FEWEST_TO_SPLIT, _SPLIT, _AMPLE_ROWS = 100, 8, 100  # rows; one in so many; rows for each logit


@torch.no_grad()
def tempered(selection: Selection, data: Dataset) -> Selection:
    """With logits scaled down until the labels can vouch for the mean confidence."""
    if data.rules.evaluator == "blocks" or (factor := _factor(selection, data)) == 1:
        return selection
    selection.model.rescale(factor)
    held_out, verdict = selection.held_out, selection.verdict
    if held_out:
        held_out = replace(held_out, outputs=factor * held_out.outputs)
    if held_out and held_out.graded:
        evaluation, logits = held_out.graded.evaluation, factor * held_out.graded.outputs
        held_out = replace(held_out, graded=Graded(evaluation, logits))
        verdict = with_estimate(verdict, evaluation, evaluation.answers(logits))
    return Selection(selection.model, verdict, held_out)


def tempered_by_hints(selection: Selection, data: Dataset, plan: Plan, run: Run) -> Selection:
    """With no row held out: with the mean confidence that the label model expects to be right."""
    if not data.hints.are_on_rows or not len(data.blank) or data.rules.evaluator == "blocks":
        return selection
    if (accuracy := pooled_hints(data).accuracy) is None:
        return selection
    model, rows = selection.model, spaced(data.blank, _most_rows(data))
    if _FEWEST_TO_SPLIT <= len(data.blank) < _AMPLE_ROWS * data.space.width:
        # A model is far surer of its few training rows than of new ones, so a second one stands in.
        rows, every = spaced(data.blank[::_SPLIT], _most_rows(data)), torch.arange(len(data))
        rest = data.take(every[~torch.isin(every, rows)])
        with run.progress.stage(0):
            model = even_ensemble(rest, plan, replace(run, part="calibration")).model
    with torch.no_grad():
        selection.model.rescale(
            _factor_to(_Answered.of(data, rows, logits_for(model, data, rows)), accuracy)
        )
    return selection


def _most_rows(data: Dataset) -> int:
    return max(50, min(_MOST_ROWS, _EDGE_VISITS // (1 + data.rules.edges)))


@dataclass(frozen=True)
class _Answered:
    """Some rows' logits, and the answers whose probability is their confidence."""

    data: Dataset
    rows: Tensor
    logits: Tensor
    answers: Tensor

    @classmethod
    def of(cls, data: Dataset, rows: Tensor, logits: Tensor) -> "_Answered":
        return cls(data, rows, logits, data.space.posterior(logits, data.inputs[rows]).mode)

    def confidence(self, factor: float) -> float:
        posterior = self.data.space.posterior(factor * self.logits, self.data.inputs[self.rows])
        return self.mean(posterior.log_prob(self.answers).exp())

    def mean(self, values: Tensor) -> float:
        return float((values * self.data.design.weights(self.rows)).mean())


def _factor(selection: Selection, data: Dataset) -> float:
    most = _most_rows(data)

    def by_final_model(rows: Tensor) -> _Answered:
        rows = spaced(rows, most)
        return _Answered.of(data, rows, logits_for(selection.model, data, rows))

    if (held_out := selection.held_out) is None:
        if data.hints.are_on_rows or not 0 < len(data.labelled) <= _MOST_UNTESTED:
            return 1.0
        answered = by_final_model(data.blank if len(data.blank) else data.labelled)
        return _factor_for(answered, _untested_share(data), len(data.labelled))
    fair = data.design.are_fair(held_out.positions).nonzero()[:, 0]
    if not len(at := spaced(fair, most)):
        return 1.0
    answered = _Answered.of(data, held_out.positions[at], held_out.outputs[at])
    # A row vouches only for the labels that it has.
    known = data.known[answered.rows]
    answered = replace(answered, answers=answered.answers.where(known != UNKNOWN, known))
    right = answered.mean((answered.answers == known).all(1))
    are_alike = data.space.is_known(known).all() and not data.proportions_sample_size
    if are_alike and len(data.blank) >= _FEW_ROWS and not data.hints.are_on_rows:
        answered = by_final_model(data.blank)  # which can be far surer than the folds' models
    return _factor_for(answered, right, len(fair))


def _factor_for(answered: _Answered, right: float, count: int) -> float:
    """Where that share of so many rows was `right`."""
    usual, by_chance = answered.confidence(1.0), answered.confidence(_LEAST_FACTOR)
    vouched = (count * right + _PRIOR_ROWS * by_chance) / (count + _PRIOR_ROWS)
    wanted = usual - (usual - vouched) * min(1, _FEW_ROWS / count)
    return 1.0 if wanted >= usual else _factor_to(answered, wanted, 1.0)


def _factor_to(answered: _Answered, confidence: float, most: float = _MOST_FACTOR) -> float:
    """The one that gives this mean confidence, or comes nearest."""
    ends = _LEAST_FACTOR, most
    if not answered.confidence(ends[0]) < confidence < answered.confidence(ends[1]):
        return ends[answered.confidence(ends[0]) < confidence]
    return float(brentq(lambda x: answered.confidence(x) - confidence, *ends, xtol=5e-3))


def _untested_share(data: Dataset) -> float:
    """Halfway from 1 to the share of labelled rows whose nearest other one has the same labels."""
    rows = data.labelled
    classes, points = pattern_numbers(data.known[rows].float()), data.x.values[rows].flatten(1)
    nearest = torch.cdist(points, points).fill_diagonal_(torch.inf).argmin(1)
    agree = (classes[nearest] == classes)[classes.bincount()[classes] > 1]
    return (1 + float(agree.double().mean())) / 2 if len(agree) else 1.0
