"""Zero-shot classification by prototypes, which start at the values' descriptions.

Rounds of soft k-means move each prototype to its rows, with label propagation in between. The rows
decide how far they move, and how even the values' shares are.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, normalize

from semiprior.data.dataset import Dataset
from semiprior.inference.listed import Listed
from semiprior.weak.class_prior import PosteriorRegulariser
from semiprior.weak.descriptions import (
    description_cosines,
    initial_prototypes,
    plain_cosines,
    text_directions,
)
from semiprior.weak.states import best_states, held_states, neighbour_kappa

TEMPERATURE = 0.045  # of cosines

_ROUNDS, _SMOOTHING_STEPS, _BALANCING_STEPS, _LEVEL_STEPS = 4, 12, 12, 10
_REACH, _MOST_SMOOTHING = 0.5, 0.95  # propagation goes further the more rows a value has
_SHARPNESS, _FLOOR = 4.0, 1e-4
_START_ROWS, _START_LENGTH = 3.0, 0.7  # a first prototype counts as so many rows
# Prototypes stay put if neighbours agree by the first κ, since the clusters are then not the
# classes. From the second, the first prototype keeps only the least share of the score.
_UNCLEAR_KAPPA, _CLEAR_KAPPA, _LEAST_ANCHORING = 0.6, 0.85, 0.3
_USELESS_KAPPA = 0.4  # here propagation would only wash the rarer values out
# The Dirichlet prior on the shares has a strength of 1 where the answers' shares diverge from its
# mean by this much of their entropy. Chance and the names' own biases give about half of that.
_USUAL_DIVERGENCE, _MOST_STRENGTH = 0.06, 3.0
_LABELS_TO_DOUBLE = 3.0  # the strength doubles once the labels show a value so many times
# A row fits no prototype if its best cosine is below this share of that of the rows that do.
_FIRST_LEVEL, _LEVEL, _MOST_SHARE = 0.57, 0.5, 0.7
_MOST_GAIN = (
    1.5  # in the log-odds of fitting, lest a prototype take over a cluster far from its name
)
# A linear fit of the accuracy to the neighbours' purity, the descriptions' distinctness and chance.
_PER_PURITY, _PER_DISTINCTNESS, _PER_CHANCE, _MOST_ACCURACY = 0.86, 0.26, 0.08, 0.95
_IF_NONE_MOVED, _PER_MOVED, _MEANINGFUL_COSINES = 1.1, 2.0, (0.02, 0.11)


class Described(NamedTuple):
    """Each row's logits, and a guess at the share of rows that they get right."""

    logits: Tensor
    accuracy: float


@dataclass(frozen=True)
class _Rivals:
    """The `states` with a prototype that compete for a row.

    They are a label's values, of which the `rest` take the rows that fit none. Or they are the
    yeses of yes/no labels, and the `rest` their noes.
    """

    states: Tensor
    rest: Tensor
    are_flags: bool = False


def prototype_logits(
    data: Dataset, regularise: PosteriorRegulariser, reliability: float
) -> Described:
    return _SoftKMeans(data, regularise, reliability).fitted()


class _SoftKMeans:
    def __init__(self, data: Dataset, regularise: PosteriorRegulariser, reliability: float) -> None:
        starts, self._reliability = initial_prototypes(data, reliability), reliability
        self._data, self._layout, self._regularise = data, data.space.layout, regularise
        self._starts, self._weights = starts, _state_weights(data)
        self._groups = [each for each in _rivals(data, starts) if self._weights[each.states].any()]
        count = max([2, *(len(each.states) for each in self._groups)])
        self._smoothing = min(1 - 1 / (1 + _REACH * math.sqrt(len(data) / count)), _MOST_SMOOTHING)

    def fitted(self) -> Described:
        data, layout, points = self._data, self._layout, text_directions(self._data)
        own = points @ self._starts.T
        plain = plain_cosines(data, self._reliability)
        fits = self._fits(own, plain, _FIRST_LEVEL)
        free = self._beliefs(own, self._starts, fits, [0.0] * len(self._groups), expects=False)
        answers = best_states(layout, free)
        strengths = [self._strength(answers, each) for each in self._groups]
        kappa = neighbour_kappa(data, answers * self._weights)
        clarity = float(np.interp(kappa, [_UNCLEAR_KAPPA, _CLEAR_KAPPA], [0, 1]))
        self._smoothing *= float(np.interp(kappa, [_USELESS_KAPPA, _UNCLEAR_KAPPA], [0, 1]))
        beliefs = first = self._beliefs(own, self._starts, fits, strengths)
        for _ in range(_ROUNDS if clarity else 0):
            states = held_states(data, self._sharpened(beliefs))
            totals = states.T @ points + _START_ROWS * _START_LENGTH * self._starts
            centres = totals / (states.sum(0) + _START_ROWS).unsqueeze(1)
            lengths = centres.norm(dim=1)
            usual = (
                lengths[torch.cat([each.states for each in self._groups])].mean().clamp(min=_FLOOR)
            )
            nearness = torch.addmm(
                (usual - lengths.square() / usual) / 2, points, centres.T / usual
            )
            scores = own.lerp(nearness, clarity * (1 - _LEAST_ANCHORING))
            # The table's centre lies near a large value's rows, which shortens their cosines.
            fair = scores / (1 - states.mean(0).clamp(max=_MOST_SHARE)).sqrt()
            pairs = zip(self._fits(scores, fair, _LEVEL), fits, strict=True)
            later = [now.minimum(before + _MOST_GAIN) for now, before in pairs]
            beliefs = self._beliefs(scores, centres, later, strengths)
        return Described(self._sharpened(beliefs), self._accuracy(first, beliefs, plain))

    def _sharpened(self, beliefs: Tensor) -> Tensor:
        scores = _SHARPNESS * self._weights * (beliefs.clamp(min=0) + _FLOOR).log()
        return self._regularise.as_expected(self._layout.logits(scores))

    def _beliefs(
        self,
        cosines: Tensor,
        centres: Tensor,
        fits: list[Tensor],
        strengths: list[float],
        *,
        expects: bool = True,
    ) -> Tensor:
        """Each row's probability of each state, averaged with its neighbours'."""
        data, scores = self._data, self._regularise.proportions.log().repeat(len(cosines), 1)
        for group, fit, strength in zip(self._groups, fits, strengths, strict=True):
            own = cosines[:, group.states]
            among = self._balanced(own / TEMPERATURE, fit[:, 0] > 0, group, strength)
            chosen = among.log_softmax(1) + logsigmoid(fit)
            if group.are_flags:
                yes = chosen.exp() + (1 - chosen.exp()) * _second(own, centres[group.states], fit)
                yes = yes.clamp(_FLOOR**2, 1 - _FLOOR / 100)
                scores[:, group.states], scores[:, group.rest] = yes.log(), (-yes).log1p()
            else:
                rest = logsigmoid(-fit) + scores[:, group.rest].log_softmax(1)
                scores[:, group.rest] = -torch.inf
                scores[:, group.states] = chosen
                scores[:, group.rest] = scores[:, group.rest].logaddexp(rest)
        logits = self._layout.logits(self._weights * scores)
        first = held_states(data, self._regularise.as_expected(logits) if expects else logits)
        return data.x.graph.smoothed(first, self._smoothing, _SMOOTHING_STEPS, data.labelled)

    def _fits(self, cosines: Tensor, fair: Tensor, share: float) -> list[Tensor]:
        """For each group, each row's log-odds of fitting some prototype, by the `fair` cosines.

        A lone prototype has no rival to be fair to, and the table's centre is then its contrast.
        """
        found = []
        for group in self._groups:
            own = (fair if len(group.states) > 1 else cosines)[:, group.states]
            level = self._level(own, share) if len(group.rest) else -torch.inf
            found.append((own.amax(1, keepdim=True) - level) / TEMPERATURE)
        return found

    def _level(self, cosines: Tensor, share: float) -> float:
        best = self._data.x.graph.smoothed(cosines, 0.5, 4, self._data.labelled[:0]).amax(1)
        level = best.mean()
        for _ in range(_LEVEL_STEPS):
            level = share * best[best >= level.clamp(max=best.max())].mean()
        return float(level)

    def _balanced(self, logits: Tensor, fits: Tensor, group: _Rivals, strength: float) -> Tensor:
        """The logits, less `strength` times the log of each value's share over the prior's."""
        if not strength or not fits.any():
            return logits
        prior = self._regularise.proportions[group.states]
        strengths = strength * (1 + self._regularise.seen[group.states] * prior / _LABELS_TO_DOUBLE)
        odds, bias = logits[fits].softmax(1).clamp_(min=_FLOOR**4), torch.zeros_like(prior)
        for _ in range(_BALANCING_STEPS):
            shares = bias.exp() * (odds.T @ (odds @ bias.exp()).reciprocal())
            ratios = normalize(shares, 1, 0) / normalize(prior, 1, 0) + _FLOOR**2
            bias = (bias - ratios.log()) * strengths / (1 + strengths)
        return logits + bias

    def _strength(self, answers: Tensor, group: _Rivals) -> float:
        """Of the prior on the shares: the further the free answers are from it, the weaker."""
        shares = normalize(answers[:, group.states].sum(0) + 0.5, 1, 0)
        prior = normalize(self._regularise.proportions[group.states], 1, 0)
        divergence = float(shares @ (shares / prior).log()) / math.log(max(len(shares), 2))
        return min((_USUAL_DIVERGENCE / max(divergence, _FLOOR)) ** 2, _MOST_STRENGTH)

    def _accuracy(self, first: Tensor, last: Tensor, plain: Tensor) -> float:
        """A guess from the beliefs before the prototypes moved and after, and the plain cosines."""
        before, answers = (best_states(self._layout, each) for each in (first, last))
        accuracy = 1.0
        for group in self._groups:
            states, chosen = (
                torch.cat([group.states, group.rest]).unique(),
                answers[:, group.states],
            )
            purity = float(last[:, states].where(answers[:, states] > 0, 1).amin(1).mean())
            distinctness = _distinctness(chosen, description_cosines(self._data)[:, group.states])
            chance = 1 / len(states)
            found = _PER_PURITY * purity + _PER_DISTINCTNESS * distinctness + _PER_CHANCE * chance
            # Clear clusters prove nothing if the names did not pick them, or mean nothing here.
            moved = float((before != answers)[:, states].any(1).float().mean())
            found = min(found, _MOST_ACCURACY, _IF_NONE_MOVED - _PER_MOVED * moved)
            nearest = (
                (chosen * plain[:, group.states]).sum(0) / (chosen.sum(0) + _START_ROWS)
            ).max()
            accuracy *= float(np.interp(nearest, _MEANINGFUL_COSINES, [chance, max(found, chance)]))
        return accuracy


def _rivals(data: Dataset, starts: Tensor) -> list[_Rivals]:
    assert data.hints.descriptions is not None
    is_described, has_start = data.hints.descriptions.vectors.any(1), starts.any(1)
    labels = [column for column in data.rules.theory.declared if column.is_label]
    has_several, groups, yeses = sum(each.is_yes_no for each in labels) > 1, [], []
    for label in labels:
        span = data.space.layout.spans[label.name]
        states, is_rest = torch.arange(span.start, span.stop), ~has_start[span]
        has_centre = has_start[span].clone()
        if (catch_all := data.rules.knowledge.catch_alls.get(label.name)) is not None:
            at = label.values.index(catch_all)
            is_rest[at], has_centre[at] = True, is_described[span][at]
        if label.is_yes_no and has_several and not is_described[span.start]:
            yeses += [span.start + 1] * bool(has_centre[1])
        elif has_centre.any():
            groups.append(_Rivals(states[has_centre], states[is_rest]))
    flags = torch.tensor(yeses, dtype=torch.long)
    return groups + [_Rivals(flags, flags - 1, are_flags=True)] * bool(yeses)


def _second(cosines: Tensor, centres: Tensor, fit: Tensor) -> Tensor:
    """The chance of each label beside a row's best: if their sum fits the row better than that."""
    best, at = cosines.max(1, keepdim=True)
    directions = normalize(centres)
    lengths = (2 + 2 * (directions @ directions.T)[at[:, 0]]).clamp(min=1).sqrt()
    gains = ((best + cosines) / lengths - best) / TEMPERATURE
    return (gains.sigmoid() * fit.sigmoid()).scatter(1, at, 0)


def _distinctness(answers: Tensor, cosines: Tensor) -> float:
    """From −1 to 1: how much nearer a value's rows are to its own description than to the next."""
    sizes = answers.sum(0)
    means = answers.T @ cosines / sizes.clamp(min=1).unsqueeze(1)
    own, rivals = means.diagonal().clone(), means.fill_diagonal_(0).amax(1)
    return float(normalize(sizes, 1, 0) @ ((own - rivals) / own.clamp(min=1e-3)).clamp(-1, 1))


def _state_weights(data: Dataset) -> Tensor:
    """In a taxonomy the finest label settles the others, which add only noise and so get 0."""
    assert data.hints.descriptions is not None
    space, sizes = data.space, data.space.layout.sizes
    weights = torch.ones(len(sizes))
    if isinstance(space, Listed):
        values = torch.tensor([len(each.unique()) for each in space.labels(space.classes).T])
        by_label = data.hints.descriptions.vectors.split(sizes)
        is_described = torch.stack([each.any(1).float().mean() > 0.5 for each in by_label])
        if (settles := (values == space.size) & is_described).any():
            weights = settles.float()
    return weights.repeat_interleave(torch.tensor(sizes))
