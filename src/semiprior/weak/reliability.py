"""How often each rule of thumb is right, from labels and from opinions that owe nothing to it."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from semiprior.inference.proportions import normalised
from semiprior.models.votes import LabelMatrix


@dataclass(frozen=True)
class Credit:
    """The prior on a rule's weight, and how fast opinions overrule it.

    Attributes:
        sound: The chance that a rule is sound. Its precision then lies between chance and 1, as
            a beta distribution of `shape` has it. Else its weight is normal, with `deviation`.
        opinions: A rule's rows are alike, so an opinion errs on many of them for one cause. They
            count as so many independent rows at most; a column of votes as `opinions_of_ballots`.
        crowding: The penalty for claiming more rows for a value than it has.
    """

    sound: float = 0.7
    middling: float = 0.1
    shape: tuple[float, float] = (8.0, 1.5)
    deviation: float = 1.5
    opinions: float = 15.0
    opinions_of_ballots: float = 300.0
    crowding: float = 50.0
    weights: tuple[float, float, int] = (-6.0, 12.0, 73)


class Reliability:
    """A posterior over each rule's weight, on a grid.

    `base` is each vote's chance of being right on a row of which nothing is known.
    """

    def __init__(self, credit: Credit, matrix: LabelMatrix, base: Tensor, rows: int) -> None:
        self._credit, self._tally = credit, matrix
        self._grid = torch.linspace(*credit.weights)
        self._base = base = base.clamp(1e-4, 1 - 1e-4)
        counts = torch.tensor(matrix.sizes).unsqueeze(1)
        by_vote = (base.logit().unsqueeze(1) + self._grid).sigmoid()
        # A rule that applies nowhere is taken to be for one of two values.
        self._precisions = torch.where(
            counts > 0, matrix.totals(by_vote) / counts, self._grid.sigmoid()
        )
        self._prior = self._log_prior()
        cases = matrix.conclusions * len(counts) + matrix.rules
        _, case_of, sizes = cases.unique(return_inverse=True, return_counts=True)
        claimed = by_vote * (sizes[case_of] / rows / base).unsqueeze(1)
        excess = matrix.totals(claimed.log().clamp(min=0).square()) / counts.clamp(min=1)
        self.crowding = -credit.crowding * excess

    def log_likelihood(self, chances: Tensor, counts: Tensor) -> Tensor:
        """That the rules apply where they do, given other evidence's `chances` that they hold.

        A weak opinion is near the base everywhere, and so says little either way.
        """
        at, gains = counts.nonzero()[:, 0], self._grid.expm1()
        ratios = (1 + chances[at, None] * gains) / (1 + self._base[at, None] * gains)
        total = torch.zeros_like(self._prior)
        return total.index_add(0, self._tally.rules[at], ratios.log() * counts[at, None])

    def estimate(self, log_likelihood: Tensor) -> tuple[Tensor, Tensor]:
        """Each rule's mean precision, and the weight that goes with it. None is below 0."""
        precisions = ((self._prior + log_likelihood).softmax(1) * self._precisions).sum(1)
        weights = [
            np.interp(*pair, self._grid) for pair in zip(precisions, self._precisions, strict=True)
        ]
        return precisions, torch.tensor(weights).float().clamp(min=0)

    def _log_prior(self) -> Tensor:
        credit, precisions = self._credit, self._precisions
        chance = precisions[:, self._grid.abs().argmin(), None]
        gains = ((precisions - chance) / (1 - chance)).clamp(0, 1)
        (steps,) = torch.gradient(gains, dim=1)
        sound = steps * gains ** (credit.shape[0] - 1) * (1 - gains) ** (credit.shape[1] - 1)
        unsound = (-((self._grid / credit.deviation) ** 2) / 2).softmax(0)
        mixture = credit.sound * normalised(sound) + credit.middling * normalised(steps)
        mixture += (1 - credit.sound - credit.middling) * unsound
        return mixture.log()
