"""Weights for the learners' logits, under which the held-out labels are likeliest."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.inference.proportions import TINY
from semiprior.selection.trials import BASE, VOTES, Trials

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

    def weights(self, data: Dataset, trials: Trials) -> Weights:
        weights = self.likeliest(data, trials, trials.names)
        says = shares(trials, weights)
        least = min(self._least_share(data, trials, weights), max(says.values()))
        kept = [name for name in trials.names if says[name] >= least]
        return weights if kept == trials.names else self.likeliest(data, trials, kept)

    def _least_share(self, data: Dataset, trials: Trials, weights: Weights) -> float:
        belief = data.belief(combined(trials, weights), trials.rows)
        loss = -belief.log_prob(data.known[trials.rows]).sum()
        return float((self.chance_share / loss.clamp(min=TINY).sqrt()).clamp(*self.least_shares))

    @torch.enable_grad()
    def likeliest(self, data: Dataset, trials: Trials, names: list[str]) -> Weights:
        normal = {BASE: (0.0, self.base_deviation), VOTES: self.votes}
        normal = {name: prior for name, prior in normal.items() if name in trials.logits}
        means, deviations = torch.tensor([*normal.values()], dtype=torch.float64).T
        logits = torch.stack([trials.logits[name] for name in [*names, *normal]])
        labels, count = data.space.observed(data.known[trials.rows]), len(names)
        own_weights = data.origin.weights(trials.rows).double()
        usual = self.shape, self.rival_rate if trials.informed & {*names} else self.shape * count
        gammas = [self.informed if name in trials.informed else usual for name in names]
        shapes, rates = torch.tensor(gammas, dtype=torch.float64).T

        def loss_and_slope(point: np.ndarray) -> tuple[float, np.ndarray]:
            weights = torch.tensor(point, requires_grad=True)
            own, others = weights[:count], (weights[count:] - means) / deviations
            penalty = rates @ own - shapes @ own.log() + others.square().sum() / 2
            belief = data.belief(torch.tensordot(weights.float(), logits, 1), trials.rows)
            loss = (penalty - own_weights @ labels.log_prob(belief).double()) / len(trials.rows)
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


def combined(trials: Trials, weights: Weights) -> Tensor:
    return torch.stack([weight * trials.logits[name] for name, weight in weights.items()]).sum(0)


def shares(trials: Trials, weights: Weights) -> Weights:
    """How much of the say each learner has, largest first."""
    says = {
        name: weight * (_spread(trials.logits[name], trials.numbers) + TINY)
        for name, weight in weights.items()
        if name not in (BASE, VOTES)
    }
    return {name: says[name] / sum(says.values()) for name in sorted(says, key=lambda n: -says[n])}


def _spread(logits: Tensor, folds: Tensor) -> float:
    """The logits' deviation from row to row, within one model's rows."""
    ours = logits[folds == folds[0]]
    return float((ours - ours.mean(0)).square().mean().sqrt())
