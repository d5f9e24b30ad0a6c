"""Learners that are clearly losing after the first folds are spared the others."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.data.neighbours import spaced
from semiprior.inference.proportions import TINY
from semiprior.selection.stacking import Stacking, combined, shares
from semiprior.selection.trials import Trials


@dataclass(frozen=True)
class Heats:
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

    def losers(self, data: Dataset, trials: Trials, costs: dict[str, float]) -> set[str]:
        trials = trials.among(spaced(torch.arange(len(trials.rows)), self.rows[1]))
        if len(trials.rows) < self.rows[0]:
            return set()
        says = shares(trials, self.stacking.likeliest(data, trials, trials.names))
        losses = {name: self._losses_alone(data, trials, name) for name in trials.names}
        best = min(losses, key=lambda name: float(losses[name].mean()))

        def loses(name: str) -> bool:
            if best in trials.informed and name not in trials.informed:
                return says[name] < self.hedging_share
            gaps = losses[name] - losses[best]
            error = gaps.std() / math.sqrt(len(gaps)) + TINY
            is_costly = costs[name] > max(self.costly_seconds, sum(costs.values()) / 2)
            least = self.costly_share if is_costly else self.least_share
            return says[name] < least and bool(gaps.mean() > self.clear * error)

        return set(filter(loses, trials.names))

    def leader(self, data: Dataset, trials: Trials) -> str | None:
        """The learner with most of the say, which is all but sure to be in the final mix."""
        trials = trials.among(spaced(torch.arange(len(trials.rows)), self.rows[1]))
        says = shares(trials, self.stacking.likeliest(data, trials, trials.names))
        return next((name for name, say in says.items() if say > 0.5), None)

    def _losses_alone(self, data: Dataset, trials: Trials, name: str) -> Tensor:
        weights = self.stacking.likeliest(data, replace(trials, informed=frozenset()), [name])
        belief = data.belief(combined(trials, weights), trials.rows)
        return -data.origin.weights(trials.rows) * belief.log_prob(data.known[trials.rows])
