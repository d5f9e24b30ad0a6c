"""Stacking (Wolpert, 1992): ensemble weights under which the held-out labels are likeliest.

The weights need not sum to 1, so they also calibrate the probabilities.
"""

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor, nn

from semiprior.data.dataset import Dataset
from semiprior.inference.proportions import TINY
from semiprior.models.ensemble import Ensemble
from semiprior.selection.out_of_fold import BASE, VOTES, Fold, OutOfFold
from semiprior.selection.portfolio import portfolio_for

Weights = dict[str, float]

# The mean and deviation of normal priors on two weights. The learners have learnt from the rules
# of thumb too, so the votes' is below 1.
NORMAL_PRIORS = {BASE: (0.0, 0.5), VOTES: (0.5, 0.3)}
# Of gamma priors on the learners' weights. A few labels would often prefer by chance a learner that
# had only them, so a weakly supervised one has its own shape and rate, and its rivals a high rate.
_SHAPE, _INFORMED, _RIVAL_RATE = 0.1, (1.5, 2.0), 6.0
# Of a Dirichlet prior on the learners' shares, whose mode is the default portfolio.
_CONCENTRATION = 8.0
# A small weight is mostly chance, the more so the less the held-out labels tell. A learner is left
# out if its share is below this over the root of their total log-loss, kept within those bounds.
# That also saves its final fit.
_CHANCE_SHARE, _LEAST_SHARES = 3.0, (0.04, 0.15)
_LEAST_WEIGHT, _MOST_EVALUATIONS = 1e-4, 40


def stacked_weights(data: Dataset, out_of_fold: OutOfFold) -> Weights:
    """The likeliest weights, fitted again without the learners that get too little."""
    weights = likeliest_weights(data, out_of_fold, out_of_fold.names)
    belief = data.belief(combined(out_of_fold, weights), out_of_fold.rows)
    loss = -belief.log_prob(data.known[out_of_fold.rows]).sum()
    least = float((_CHANCE_SHARE / loss.clamp(min=TINY).sqrt()).clamp(*_LEAST_SHARES))
    if _portfolio(data, out_of_fold):  # a small weight is then the prior's, and no chance
        least = _LEAST_SHARES[0]
    shares = ensemble_shares(out_of_fold, weights)
    kept = [name for name in out_of_fold.names if shares[name] >= min(least, max(shares.values()))]
    return weights if kept == out_of_fold.names else likeliest_weights(data, out_of_fold, kept)


@torch.enable_grad()
def likeliest_weights(
    data: Dataset, out_of_fold: OutOfFold, names: list[str], tolerance: float = 1e-6
) -> Weights:
    """The maximum a posteriori weights of these learners, the base rates and the votes."""
    normal = {name: prior for name, prior in NORMAL_PRIORS.items() if name in out_of_fold.outputs}
    means, deviations = torch.tensor([*normal.values()], dtype=torch.float64).T
    logits = torch.stack([out_of_fold.outputs[name] for name in [*names, *normal]])
    rows, informed, count = out_of_fold.rows, out_of_fold.informed, len(names)
    labels, row_weights = data.space.observed(data.known[rows]), data.design.weights(rows).double()
    usual = _SHAPE, _RIVAL_RATE if informed & {*names} else _SHAPE * count
    gammas = [_INFORMED if name in informed else usual for name in names]
    shapes, rates = torch.tensor(gammas, dtype=torch.float64).T
    portfolio = _portfolio(data, out_of_fold)
    counts = _CONCENTRATION * torch.tensor([portfolio.get(name, 0.0) for name in names]).double()

    def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights = torch.tensor(point, requires_grad=True)
        own, others = weights[:count], (weights[count:] - means) / deviations
        penalty = rates @ own - shapes @ own.log() + others.square().sum() / 2
        if portfolio:
            penalty = penalty - counts @ (own / own.sum()).log()
        belief = data.belief(torch.tensordot(weights.float(), logits, 1), rows)
        loss = (penalty - row_weights @ labels.log_prob(belief).double()) / len(rows)
        return loss.item(), torch.autograd.grad(loss, weights)[0].numpy()

    best = minimize(
        loss_and_gradient,
        [1 / count] * count + means.tolist(),
        jac=True,
        method="L-BFGS-B",
        bounds=[(_LEAST_WEIGHT, None)] * count + [(None, None), (0, None)][: len(normal)],
        options={"maxfun": _MOST_EVALUATIONS, "ftol": tolerance},
    )
    return dict(zip([*names, *normal], best.x.tolist(), strict=True))


def _portfolio(data: Dataset, out_of_fold: OutOfFold) -> Weights:
    return {} if out_of_fold.informed else portfolio_for(data)


def combined(out_of_fold: OutOfFold, weights: Weights) -> Tensor:
    parts = [weight * out_of_fold.outputs[name] for name, weight in weights.items()]
    return torch.stack(parts).sum(0)


def ensemble_shares(out_of_fold: OutOfFold, weights: Weights) -> Weights:
    """Each learner's share of the variation in the ensemble's logits, largest first."""
    is_first, sizes = out_of_fold.numbers == out_of_fold.numbers[0], {}
    for name in (name for name in weights if name not in NORMAL_PRIORS):
        logits = out_of_fold.outputs[name][is_first]  # one model's, so that offsets cancel
        deviation = float((logits - logits.mean(0)).square().mean().sqrt())
        sizes[name] = weights[name] * (deviation + TINY)
    total = sum(sizes.values())
    return {name: sizes[name] / total for name in sorted(sizes, key=lambda name: -sizes[name])}


def ensemble_of(models: dict[str, list[nn.Module]], weights: Weights, base: Tensor) -> Ensemble:
    """Each learner's weight is shared equally among its models. `base` are the base logits."""
    names = [name for name in models if name in weights]
    members = [model for name in names for model in models[name]]
    shares = [weights[name] / len(models[name]) for name in names for _ in models[name]]
    return Ensemble(members, torch.tensor(shares), torch.ones(()), weights.get(BASE, 0.0) * base)


def fold_ensemble(fold: Fold, weights: Weights) -> Ensemble:
    models = {name: [model] for name, model in fold.models.items()}
    return ensemble_of(models, weights, fold.baseline.logits)
