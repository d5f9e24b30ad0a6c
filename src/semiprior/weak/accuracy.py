"""How accurate each rule of thumb is, by the labels and by evidence that owes nothing to it."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from semiprior.data.dataset import Dataset
from semiprior.evidence.claims import Claim
from semiprior.inference.proportions import normalised
from semiprior.models.votes import LabelMatrix

# The prior is a mixture. A sound rule's accuracy lies between chance and 1, as a beta distribution
# has it; a middling one's is uniform there; any other's weight is normal around 0.
_SOUND, _MIDDLING = 0.7, 0.1
_BETA_SHAPE, _DEVIATION = (8.0, 1.5), 1.5
_WEIGHT_GRID = (-6.0, 12.0, 73)
_COVERAGE_PENALTY = 50.0  # for claiming more rows for a value than it has
_AMPLE_CORRELATION, _MOST_VIEWS = 0.08, 20
_CLEAR_DEVIATIONS, _AMPLE_IN_A_TRIPLET = 2.0, 0.12


class AccuracyPosterior:
    """A posterior on a grid over each rule's weight, which sets its accuracy where it applies.

    `base` is each vote's chance of being right on a row of which nothing is known.
    """

    def __init__(self, matrix: LabelMatrix, base: Tensor, rows: int) -> None:
        self._rules, self._grid = matrix.rules, torch.linspace(*_WEIGHT_GRID)
        self._base = base = base.clamp(1e-4, 1 - 1e-4)
        counts = torch.tensor(matrix.sizes).unsqueeze(1)
        by_vote = (base.logit().unsqueeze(1) + self._grid).sigmoid()
        # A rule that applies nowhere is taken to be for one of two values.
        self._accuracies = torch.where(
            counts > 0, matrix.totals(by_vote) / counts, self._grid.sigmoid()
        )
        self._prior = self._log_prior()
        cases = matrix.conclusions * len(counts) + matrix.rules
        _, case_of, sizes = cases.unique(return_inverse=True, return_counts=True)
        claimed = by_vote * (sizes[case_of] / rows / base).unsqueeze(1)
        excess = matrix.totals(claimed.log().clamp(min=0).square()) / counts.clamp(min=1)
        self.coverage_penalty = -_COVERAGE_PENALTY * excess

    def log_likelihood(self, chances: Tensor, counts: Tensor) -> Tensor:
        """Each weight's log-likelihood, given other evidence's `chances` that the votes are right.

        Weak evidence is near the base everywhere, and so says little either way.
        """
        at, gains = counts.nonzero()[:, 0], self._grid.expm1()
        ratios = (1 + chances[at, None] * gains) / (1 + self._base[at, None] * gains)
        total = torch.zeros_like(self._prior)
        return total.index_add(0, self._rules[at], ratios.log() * counts[at, None])

    def estimate(self, log_likelihood: Tensor) -> tuple[Tensor, Tensor]:
        """Each rule's mean accuracy, and the weight that goes with it. None is below 0."""
        accuracies = ((self._prior + log_likelihood).softmax(1) * self._accuracies).sum(1)
        weights = [
            np.interp(*pair, self._grid) for pair in zip(accuracies, self._accuracies, strict=True)
        ]
        return accuracies, torch.tensor(weights).float().clamp(min=0)

    def _log_prior(self) -> Tensor:
        accuracies = self._accuracies
        chance = accuracies[:, self._grid.abs().argmin(), None]
        gains = ((accuracies - chance) / (1 - chance)).clamp(0, 1)
        (steps,) = torch.gradient(gains, dim=1)
        sound = steps * gains ** (_BETA_SHAPE[0] - 1) * (1 - gains) ** (_BETA_SHAPE[1] - 1)
        unsound = (-((self._grid / _DEVIATION) ** 2) / 2).softmax(0)
        mixture = _SOUND * normalised(sound) + _MIDDLING * normalised(steps)
        mixture += (1 - _SOUND - _MIDDLING) * unsound
        return mixture.log()


def view_redundancy(data: Dataset) -> float:
    """From 0 to 1: how far the columns are redundant views of the label, and not separate causes.

    Sound rules on views agree, so one that agrees with none is wrong. Sound rules on causes, such
    as age and job, need not agree at all, and then only labels can judge them.
    """
    by_columns: dict[frozenset[str], list[Claim]] = {}
    for claim, reading in zip(data.hints.votes, data.hints.readings, strict=True):
        if len(claim.rows) and reading.columns:
            by_columns.setdefault(reading.columns, []).append(claim)
    groups = sorted(by_columns.values(), key=lambda own: -sum(len(c.rows) for c in own))
    groups, layout = groups[:_MOST_VIEWS], data.space.layout
    if len(groups) < 2:
        return 0.0
    scores = torch.zeros(len(groups), len(data), layout.states)
    for own, claims in zip(scores, groups, strict=True):
        for claim in claims:
            for span, leads in zip(claim.spans, claim.leads(), strict=True):
                own[claim.rows, span] += (leads - leads.mean(1, keepdim=True))[claim.cases]
    directions = normalize((scores - scores.mean(1, keepdim=True)).flatten(1))
    correlations, by_chance = directions @ directions.T, len(data) ** -0.5
    ones, others = torch.triu_indices(len(groups), len(groups), 1)
    mean = correlations[ones, others].abs().mean() - (1 + 2 * len(ones) ** -0.5) * by_chance
    # Rules on noise would hide the views in the mean. Three columns that all agree are views
    # whatever the others do, as in the triplet method (Fu et al., 2020).
    pairs = correlations.fill_diagonal_(-1)
    triplet = pairs[:, :, None].minimum(pairs[:, None]).minimum(pairs).max()
    clear = (triplet - _CLEAR_DEVIATIONS * by_chance) * _AMPLE_CORRELATION / _AMPLE_IN_A_TRIPLET
    return float((torch.maximum(mean, clear) / _AMPLE_CORRELATION).clamp(0, 1))
