"""Racing (Maron and Moore, 1994): clear losers of the first folds are spared the others."""

import math
from dataclasses import replace
from itertools import pairwise

import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.features.neighbours import spaced
from semiprior.inference.proportions import TINY
from semiprior.selection.out_of_fold import OutOfFold
from semiprior.selection.stacking import Weights, combined, ensemble_shares, likeliest_weights

_AFTER_FOLDS = (1, 2)
_FEWEST_ROWS, _MOST_ROWS, _TOLERANCE = 50, 1000, 1e-4
# A loser has under this share of the ensemble, and alone trails by so many standard errors.
_LEAST_SHARE, _CLEAR = 0.1, 2.0
# The least share of a learner that costs more than all others together, and than these seconds.
_COSTLY_SHARE, _COSTLY_SECONDS = 0.25, 8.0
# A learner that ignores the hints is there in case they mislead. While they lead, it needs this.
_HEDGING_SHARE = 0.25


def rounds_of(folds: int, costs: dict[str, float], least_seconds: float) -> list[range]:
    """The folds between one elimination and the next."""
    is_worth_it = len(costs) > 1 and sum(costs.values()) >= least_seconds
    stops = [stop for stop in _AFTER_FOLDS if is_worth_it and stop < folds]
    return [range(*ends) for ends in pairwise([0, *stops, folds])]


def losers(data: Dataset, out_of_fold: OutOfFold, costs: dict[str, float]) -> set[str]:
    if len(out_of_fold.rows) < _FEWEST_ROWS:
        return set()
    some, shares = _standings(data, out_of_fold)
    losses = {name: _losses_alone(data, some, name) for name in some.names}
    best = min(losses, key=lambda name: float(losses[name].mean()))

    def loses(name: str) -> bool:
        if best in some.informed and name not in some.informed:
            return shares[name] < _HEDGING_SHARE
        gaps = losses[name] - losses[best]
        error = gaps.std() / math.sqrt(len(gaps)) + TINY
        is_costly = costs[name] > max(_COSTLY_SECONDS, sum(costs.values()) / 2)
        least = _COSTLY_SHARE if is_costly else _LEAST_SHARE
        return shares[name] < least and bool(gaps.mean() > _CLEAR * error)

    return set(filter(loses, some.names))


def leader(data: Dataset, out_of_fold: OutOfFold) -> str | None:
    """The learner with most of the weight, which is all but sure to be in the final ensemble."""
    _, shares = _standings(data, out_of_fold)
    return next((name for name, share in shares.items() if share > 0.5), None)


def _standings(data: Dataset, out_of_fold: OutOfFold) -> tuple[OutOfFold, Weights]:
    some = out_of_fold.among(spaced(torch.arange(len(out_of_fold.rows)), _MOST_ROWS))
    return some, ensemble_shares(some, likeliest_weights(data, some, some.names, _TOLERANCE))


def _losses_alone(data: Dataset, some: OutOfFold, name: str) -> Tensor:
    weights = likeliest_weights(data, replace(some, informed=frozenset()), [name], _TOLERANCE)
    belief = data.belief(combined(some, weights), some.rows)
    return -data.design.weights(some.rows) * belief.log_prob(data.known[some.rows])
