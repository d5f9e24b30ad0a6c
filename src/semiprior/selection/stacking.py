"""Weights for the learners' logits, under which the held-out labels are likeliest."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.inference.proportions import TINY
from semiprior.selection.out_of_fold import BASE, VOTES, OutOfFold

Weights = dict[str, float]


@dataclass(frozen=True)
class Stacking:
    """The weights need not sum to 1, so they also calibrate the probabilities.

    Attributes:
        shape: That of a gamma prior on each learner's weight.
        informed, rival_rate: A few labels would often prefer by chance a learner that had only
            them. So an informed one has a gamma prior of this shape and rate, and the rest that
            rate.
        base_deviation: That of a normal prior on the weight of the base rates.
        votes: The mean and deviation of one on the say of the rules of thumb. The learners have
            learnt from them too, so it is below 1.
        chance_share: A small weight is mostly chance, the more so the less the held-out labels
            tell. A learner is left out if its share of the say is below this over the root of
            their total log-loss, kept within `least_shares`.
    """

    shape: float = 0.1
    informed: tuple[float, float] = (1.5, 2.0)
    rival_rate: float = 6.0
    base_deviation: float = 0.5
    votes: tuple[float, float] = (0.5, 0.3)
    chance_share: float = 3.0
    least_shares: tuple[float, float] = (0.04, 0.15)
    least_weight: float = 1e-4
    most_evaluations: int = 40
    tolerance: float = 1e-6

    def weights(self, data: Dataset, out_of_fold: OutOfFold) -> Weights:
        weights = self.likeliest(data, out_of_fold, out_of_fold.names)
        says = shares(out_of_fold, weights)
        least = min(self._least_share(data, out_of_fold, weights), max(says.values()))
        kept = [name for name in out_of_fold.names if says[name] >= least]
        return weights if kept == out_of_fold.names else self.likeliest(data, out_of_fold, kept)

    def _least_share(self, data: Dataset, out_of_fold: OutOfFold, weights: Weights) -> float:
        belief = data.belief(combined(out_of_fold, weights), out_of_fold.rows)
        loss = -belief.log_prob(data.known[out_of_fold.rows]).sum()
        return float((self.chance_share / loss.clamp(min=TINY).sqrt()).clamp(*self.least_shares))

    @torch.enable_grad()
    def likeliest(self, data: Dataset, out_of_fold: OutOfFold, names: list[str]) -> Weights:
        normal = {BASE: (0.0, self.base_deviation), VOTES: self.votes}
        normal = {name: prior for name, prior in normal.items() if name in out_of_fold.logits}
        means, deviations = torch.tensor([*normal.values()], dtype=torch.float64).T
        logits = torch.stack([out_of_fold.logits[name] for name in [*names, *normal]])
        labels, count = data.space.observed(data.known[out_of_fold.rows]), len(names)
        own_weights = data.design.weights(out_of_fold.rows).double()
        usual = (
            self.shape,
            self.rival_rate if out_of_fold.informed & {*names} else self.shape * count,
        )
        gammas = [self.informed if name in out_of_fold.informed else usual for name in names]
        shapes, rates = torch.tensor(gammas, dtype=torch.float64).T

        def loss_and_slope(point: np.ndarray) -> tuple[float, np.ndarray]:
            weights = torch.tensor(point, requires_grad=True)
            own, others = weights[:count], (weights[count:] - means) / deviations
            penalty = rates @ own - shapes @ own.log() + others.square().sum() / 2
            belief = data.belief(torch.tensordot(weights.float(), logits, 1), out_of_fold.rows)
            loss = (penalty - own_weights @ labels.log_prob(belief).double()) / len(
                out_of_fold.rows
            )
            return loss.item(), torch.autograd.grad(loss, weights)[0].numpy()

        best = minimize(
            loss_and_slope,
            [1 / count] * count + means.tolist(),
            jac=True,
            method="L-BFGS-B",
            bounds=[(self.least_weight, None)] * count + [(None, None), (0, None)][: len(normal)],
            options={"maxfun": self.most_evaluations, "ftol": self.tolerance},
        )
        return dict(zip([*names, *normal], best.x.tolist(), strict=True))


def combined(out_of_fold: OutOfFold, weights: Weights) -> Tensor:
    return torch.stack([weight * out_of_fold.logits[name] for name, weight in weights.items()]).sum(
        0
    )


def shares(out_of_fold: OutOfFold, weights: Weights) -> Weights:
    """How much of the say each learner has, largest first."""
    says = {
        name: weight * (_spread(out_of_fold.logits[name], out_of_fold.numbers) + TINY)
        for name, weight in weights.items()
        if name not in (BASE, VOTES)
    }
    return {name: says[name] / sum(says.values()) for name in sorted(says, key=lambda n: -says[n])}


def _spread(logits: Tensor, folds: Tensor) -> float:
    """The logits' deviation from row to row, within one model's rows."""
    ours = logits[folds == folds[0]]
    return float((ours - ours.mean(0)).square().mean().sqrt())
