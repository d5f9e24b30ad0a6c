"""Temperature scaling (Guo et al., 2017), which allows for how few rows were held out."""

from dataclasses import replace

import torch
from scipy.optimize import brentq
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.data.neighbours import spaced
from semiprior.data.patterns import pattern_numbers
from semiprior.logic.core.columns import UNKNOWN
from semiprior.selection.auto import Selection
from semiprior.selection.exam import Graded
from semiprior.selection.judging import with_estimate
from semiprior.training.loop import outputs_of

_MOST_ROWS, _EDGE_VISITS = 1000, 2_000_000
_MOST_UNTESTED = 200  # with more labels, or with hints, it is not for want of rows
_LEAST_FACTOR = 0.02
# So many rows, answered by chance, are added to those that were held out.
_PRIOR_ROWS = 3.0
# With more, stacking calibrates well by itself, and the folds understate the final model.
_FEW_ROWS = 12


@torch.no_grad()
def tempered(selection: Selection, data: Dataset) -> Selection:
    """With logits scaled down until the labels can vouch for the mean confidence."""
    if data.rules.evaluator == "blocks" or (factor := _factor(selection, data)) == 1:
        return selection
    selection.network.weights *= factor
    selection.network.bias *= factor
    trust = selection.trust and replace(selection.trust, say=factor * selection.trust.say)
    held_out, verdict = selection.held_out, selection.verdict
    if held_out:
        graded = held_out.graded and Graded(held_out.graded.exam, factor * held_out.graded.logits)
        held_out = replace(held_out, logits=factor * held_out.logits, graded=graded)
        if graded:
            verdict = with_estimate(verdict, graded.exam, graded.exam.answers(graded.logits))
    return Selection(selection.network, verdict, held_out, trust)


def _factor(selection: Selection, data: Dataset) -> float:
    most = max(50, min(_MOST_ROWS, _EDGE_VISITS // (1 + data.rules.edges)))
    if held_out := selection.held_out:
        at = data.origin.are_fair(held_out.positions).nonzero()[:, 0]
        count, at = len(at), spaced(at, most)
        rows, logits = held_out.positions[at], held_out.logits[at]
        weight = data.origin.weights(rows)
    elif data.hints.are_on_rows or len(data.labelled) > _MOST_UNTESTED:
        return 1.0
    else:
        count, rows = (
            len(data.labelled),
            spaced(data.blank if len(data.blank) else data.labelled, most),
        )
        logits, weight = (
            outputs_of(selection.network, data.x.for_models(rows)),
            torch.ones(len(rows)),
        )
    if not len(rows) or not count:
        return 1.0
    posterior = data.space.posterior(logits.double(), data.inputs[rows])
    known, mode = data.known[rows], posterior.mode
    # A row vouches only for the labels that it has.
    answered = mode.where(known != UNKNOWN, known) if held_out else mode
    right = _mean((answered == known).all(1), weight) if held_out else _untested_share(data)

    def confidence(factor: float) -> float:
        scaled = data.space.posterior(factor * logits.double(), data.inputs[rows])
        return _mean(scaled.log_prob(answered).exp(), weight)

    by_chance = confidence(_LEAST_FACTOR)
    vouched = (count * right + _PRIOR_ROWS * by_chance) / (count + _PRIOR_ROWS)
    if (usual := confidence(1.0)) <= vouched:
        return 1.0
    vouched = usual - (usual - vouched) * min(1, _FEW_ROWS / count)
    if by_chance >= vouched:
        return _LEAST_FACTOR
    return float(brentq(lambda factor: confidence(factor) - vouched, _LEAST_FACTOR, 1, xtol=5e-3))


def _untested_share(data: Dataset) -> float:
    """Halfway from 1 to the share of labelled rows whose nearest other one has the same labels."""
    rows = data.labelled
    classes, points = pattern_numbers(data.known[rows].float()), data.x.values[rows].flatten(1)
    nearest = torch.cdist(points, points).fill_diagonal_(torch.inf).argmin(1)
    agree = (classes[nearest] == classes)[classes.bincount()[classes] > 1]
    return (1 + float(agree.double().mean())) / 2 if len(agree) else 1.0


def _mean(values: Tensor, weight: Tensor) -> float:
    return float(values.double() @ weight.double() / weight.sum())
