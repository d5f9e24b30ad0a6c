"""EM for the rows' labels and each voter's confusion matrix (Dawid and Skene, 1979).

A voter's matrix is shrunk towards one with a single accuracy, and that towards all voters'. A ridge
regression on the features is one more voter, which also speaks for the rows that no other judged.
"""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import normalize

from semiprior.data.dataset import Dataset
from semiprior.evidence.judgements import judged_logits
from semiprior.weak.class_prior import PosteriorRegulariser
from semiprior.weak.label_model import LabelEstimate
from semiprior.weak.ridge import LeaveOutRidge, LinearDiscriminant, ridge_basis
from semiprior.weak.states import best_states, held_states, predicted_states, with_marginals

_ROUNDS, _STEPS = 4, 6
_USUAL_SKILL, _ROWS_OF_A_PRIOR = 0.75, 5.0  # skill is the share of answers that are no guess
_STRENGTH = 20.0  # the matrix with a single accuracy counts as so many rows of each value
# A teacher errs where the features mislead too, so rows without a label say little of its errors.
_MOST_CHECKS_OF_A_TEACHER = 20.0
_SHARED_ERRORS, _DOUBT = 0.03, 0.05  # by which such a guess is too high, and by which it may be off
_LABELLED_WEIGHT, _FLOOR = 3.0, 1e-3


def judged(
    data: Dataset, regularise: PosteriorRegulariser, estimate: LabelEstimate
) -> LabelEstimate:
    """The estimate of the other hints, in the light of the judgements."""
    layout, judgements = data.space.layout, data.hints.judgements
    tallies = torch.zeros(len(data), layout.states)
    for each in judgements:
        tallies[:, each.span] += each.weighted_tallies(each.weights)
    weights = tallies.any(1).float().index_fill(0, data.labelled, _LABELLED_WEIGHT)
    if not weights.any():
        return replace(estimate, confusions=_fitted(data, tallies))
    states = held_states(data, layout.logits((tallies + _FLOOR).log()))
    # Nothing checks a teacher yet, so more steps would only wander.
    is_teacher = all(each.is_teacher for each in judgements)
    states = _em(data, states, weights, None, 1 if is_teacher else _STEPS)[0]
    hinted = predicted_states(data, estimate.logits)
    # A teacher's errors follow the features, so further rounds would only drift to the clusters.
    for _ in range(1 if is_teacher else _ROUNDS):
        prior = None if data.hints.has_only_votes else _predicted(data, states, weights, hinted)
        states, logits, confusions = _em(data, states, weights, prior, _STEPS)
    found = replace(estimate, logits=logits, confusions=confusions, accuracy=None)
    if prior is not None and tallies.any() and is_teacher:
        found = _hedged(data, replace(found, accuracy=_agreement(data, prior, tallies)), estimate)
    return replace(found, logits=regularise.as_expected(found.logits))


def _em(
    data: Dataset, states: Tensor, weights: Tensor, prior: Tensor | None, steps: int
) -> tuple[Tensor, Tensor, tuple[Tensor, ...]]:
    """The rows' states and logits, and the confusions. Without a `prior`, the shares are one."""
    layout = data.space.layout
    for _ in range(steps):
        confusions = _fitted(data, states)
        base = (
            with_marginals(data, (weights @ states + 1).log().expand_as(states))
            if prior is None
            else prior
        )
        logits = base + judged_logits(data.hints.judgements, confusions, layout)
        states = held_states(data, logits)
    return states, logits, confusions


def _agreement(data: Dataset, logits: Tensor, tallies: Tensor) -> float:
    """How often the features foretell the teacher: a guess at its student's accuracy."""
    layout, rows = data.space.layout, tallies.any(1)
    ours, theirs = (best_states(layout, x[rows]) for x in (predicted_states(data, logits), tallies))
    is_right = (ours == theirs) | (layout.totals(tallies[rows]) == 0)
    return max(float(is_right.all(1).float().mean()) - _SHARED_ERRORS, _FLOOR)


def _hedged(data: Dataset, taught: LabelEstimate, hinted: LabelEstimate) -> LabelEstimate:
    """A mix of the two, in which the one that seems the more accurate has more weight."""
    if not data.hints.votes and data.hints.descriptions is None:
        return taught
    ours, theirs = (predicted_states(data, each.logits) for each in (taught, hinted))
    layout = data.space.layout
    sure = layout.totals(theirs * best_states(layout, theirs))[:, layout.first_states].prod(1)
    accuracies = torch.tensor([taught.accuracy, hinted.accuracy or float(sure.mean())])
    weights = (accuracies / _DOUBT).softmax(0)
    logits = with_marginals(data, (theirs.lerp(ours, weights[0]) + _FLOOR**2).log())
    return replace(taught, logits=logits, accuracy=float(weights @ accuracies))


def _predicted(data: Dataset, states: Tensor, weights: Tensor, hinted: Tensor) -> Tensor:
    """Logits that owe nothing to a row's own judgements: the hints', corrected by the ridge."""
    layout, shares = data.space.layout, weights / weights.sum()
    hinted = hinted - shares @ hinted
    slopes = layout.totals(shares @ (hinted * states)) / (
        layout.totals(shares @ hinted.square()) + 1e-6
    )
    scores = slopes.clamp(0, 1) * hinted
    scores = scores + LeaveOutRidge(ridge_basis(data, ()), states - scores, weights).leave_one_out()
    ratios = LinearDiscriminant.of(scores, states, weights, layout)(scores)
    return with_marginals(data, (shares @ states + 1 / weights.sum()).log() + ratios)


def _fitted(data: Dataset, states: Tensor) -> tuple[Tensor, ...]:
    found = []
    for each in data.hints.judgements:
        weights = torch.ones(len(data), 1)
        if each.is_teacher:
            weights /= 1 + each.tallies.sum() / _MOST_CHECKS_OF_A_TEACHER
        counts = each.counts(weights.index_fill(0, data.labelled, 1) * states)
        found.append(_confusions(counts) ** each.weights.view(-1, 1, 1))
    return tuple(found)


def _confusions(counts: Tensor) -> Tensor:
    """The posterior mean of P(answer | truth), from counts shaped (voters, answer, truth)."""
    size = counts.shape[1]
    rows, hits = counts.sum((1, 2)), counts.diagonal(dim1=1, dim2=2).sum(1)
    guesses, truths = (normalize(counts.sum(axis) + 1, 1, 1) for axis in (2, 1))
    by_chance = (guesses * truths).sum(1)
    known = (hits - by_chance * rows) / (1 - by_chance).clamp(min=_FLOOR)
    usual = (known.sum() + _ROWS_OF_A_PRIOR * _USUAL_SKILL) / (rows.sum() + _ROWS_OF_A_PRIOR)
    skills = ((known + _ROWS_OF_A_PRIOR * usual) / (rows + _ROWS_OF_A_PRIOR)).clamp(0, 1 - _FLOOR)
    means = guesses.unsqueeze(2).lerp(torch.eye(size), skills.view(-1, 1, 1))
    return normalize(counts + _STRENGTH * means, 1, 1)
