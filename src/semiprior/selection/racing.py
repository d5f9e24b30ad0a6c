"""Learners that are clearly losing after the first folds are spared the others."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.features.neighbours import spaced
from semiprior.inference.proportions import TINY
from semiprior.selection.out_of_fold import OutOfFold
from semiprior.selection.stacking import Stacking, combined, shares


@dataclass(frozen=True)
class Racing:
    """A loser has under `least_share` of the say in the mix, and alone it trails the best learner
    by `clear` standard errors of the log-likelihood.

    Attributes:
        least_seconds: Where a fold costs less, all learners run to the end.
        hedging_share: A learner that ignores the hints is there in case they mislead. While one
            that heeds them leads, it needs this share.
        costly_share: Takes the place of `least_share` for a learner that costs more than all the
            others together, and more than `costly_seconds`.
    """

    stacking: Stacking = Stacking(tolerance=1e-4)
    after_folds: tuple[int, ...] = (1, 2)
    least_seconds: float = 2.0
    rows: tuple[int, int] = (50, 1000)
    least_share: float = 0.1
    clear: float = 2.0
    hedging_share: float = 0.25
    costly_share: float = 0.25
    costly_seconds: float = 8.0

    def of(self, folds: int, costs: dict[str, float]) -> list[range]:
        """The folds between one weeding and the next."""
        is_worth_it = len(costs) > 1 and sum(costs.values()) >= self.least_seconds
        stops = [stop for stop in self.after_folds if is_worth_it and stop < folds]
        return [range(*ends) for ends in pairwise([0, *stops, folds])]

    def losers(self, data: Dataset, out_of_fold: OutOfFold, costs: dict[str, float]) -> set[str]:
        out_of_fold = out_of_fold.among(spaced(torch.arange(len(out_of_fold.rows)), self.rows[1]))
        if len(out_of_fold.rows) < self.rows[0]:
            return set()
        says = shares(out_of_fold, self.stacking.likeliest(data, out_of_fold, out_of_fold.names))
        losses = {name: self._losses_alone(data, out_of_fold, name) for name in out_of_fold.names}
        best = min(losses, key=lambda name: float(losses[name].mean()))

        def loses(name: str) -> bool:
            if best in out_of_fold.informed and name not in out_of_fold.informed:
                return says[name] < self.hedging_share
            gaps = losses[name] - losses[best]
            error = gaps.std() / math.sqrt(len(gaps)) + TINY
            is_costly = costs[name] > max(self.costly_seconds, sum(costs.values()) / 2)
            least = self.costly_share if is_costly else self.least_share
            return says[name] < least and bool(gaps.mean() > self.clear * error)

        return set(filter(loses, out_of_fold.names))

    def leader(self, data: Dataset, out_of_fold: OutOfFold) -> str | None:
        """The learner with most of the say, which is all but sure to be in the final mix."""
        out_of_fold = out_of_fold.among(spaced(torch.arange(len(out_of_fold.rows)), self.rows[1]))
        says = shares(out_of_fold, self.stacking.likeliest(data, out_of_fold, out_of_fold.names))
        return next((name for name, say in says.items() if say > 0.5), None)

    def _losses_alone(self, data: Dataset, out_of_fold: OutOfFold, name: str) -> Tensor:
        weights = self.stacking.likeliest(data, replace(out_of_fold, informed=frozenset()), [name])
        belief = data.belief(combined(out_of_fold, weights), out_of_fold.rows)
        return -data.design.weights(out_of_fold.rows) * belief.log_prob(
            data.known[out_of_fold.rows]
        )
