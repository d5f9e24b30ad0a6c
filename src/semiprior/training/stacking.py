"""Weights for the candidates' logits, under which the held-out labels are likeliest."""

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from semiprior.training.outcomes import Likelihood
from semiprior.training.rows import Rows
from semiprior.training.trials import BASE, Trials

Weights = dict[str, float]

# The shape of a gamma prior on each weight, and the deviation of a normal one on the base rates'.
_SHAPE = 0.1
_BASE_DEVIATION = 0.5
_LEAST_SHARE = 0.04


def stack(rows: Rows, trials: Trials, names: list[str]) -> Weights:
    """The weights need not sum to 1, so they also set the temperature.

    A candidate that would have little say is left out, as it would still cost at every prediction.
    """
    weights = _likeliest(rows, trials, names)
    kept = [name for name, share in shares(trials, weights).items() if share >= _LEAST_SHARE]
    return weights if len(kept) == len(names) else _likeliest(rows, trials, kept)


def combined(trials: Trials, weights: Weights) -> Tensor:
    return torch.stack([weight * trials.logits[name] for name, weight in weights.items()]).sum(0)


def shares(trials: Trials, weights: Weights) -> Weights:
    """How much of the say each candidate has, largest first."""
    says = {
        name: weight * (float(_spread(trials.logits[name], trials.folds)) + 1e-9)
        for name, weight in weights.items()
        if name != BASE
    }
    return {name: says[name] / sum(says.values()) for name in sorted(says, key=lambda n: -says[n])}


def cross_stacked(rows: Rows, trials: Trials, names: list[str]) -> Tensor:
    """Each held-out row's logits, under weights that were fitted without it."""
    folds = trials.folds if len(trials.folds.unique()) > 1 else torch.arange(len(trials.folds)) % 2
    logits = torch.empty_like(trials.logits[BASE])
    for fold in folds.unique():
        weights = _likeliest(rows, trials.among(folds != fold), names)
        logits[folds == fold] = combined(trials.among(folds == fold), weights)
    return logits


def _spread(logits: Tensor, folds: Tensor) -> Tensor:
    """The logits' deviation from row to row, within one model's rows."""
    ours = logits[folds == folds[0]]
    return (ours - ours.mean(0)).square().mean().sqrt()


@torch.enable_grad()
def _likeliest(rows: Rows, trials: Trials, names: list[str]) -> Weights:
    logits = torch.stack([trials.logits[name] for name in [*names, BASE]])
    likelihood, count = Likelihood(rows.outcomes, rows.known[trials.positions]), len(names)

    def loss_and_slope(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights = torch.tensor(point, requires_grad=True)
        own, base = weights[:-1], weights[-1]
        penalty = _SHAPE * (count * own - own.log()).sum() + (base / _BASE_DEVIATION) ** 2 / 2
        fit = likelihood(torch.tensordot(weights.float(), logits, 1)).double().sum()
        loss = (penalty - fit) / logits.shape[1]
        return loss.item(), torch.autograd.grad(loss, weights)[0].numpy()

    best = minimize(
        loss_and_slope,
        [1 / count] * count + [0],
        jac=True,
        method="L-BFGS-B",
        bounds=[(1e-4, None)] * count + [(None, None)],
        options={"maxfun": 40, "ftol": 1e-6},
    )
    return dict(zip([*names, BASE], best.x.tolist(), strict=True))
