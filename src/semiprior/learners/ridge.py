"""Tuning kernel ridge regression by leave-one-out, which it gives in closed form."""

from dataclasses import dataclass

import torch
from torch import Tensor

from semiprior.inference.proportions import TINY
from semiprior.models.kernel import gaussian_kernel, squared_distances

_RIDGES = (-3, 1.5, 10)  # powers of ten: the least, the greatest, and how many
# Where most rows are alike, the median distance counts as at least this share of the mean.
_LEAST_SHARE, _LEAST_DISTANCE = 0.1, 1e-3


@dataclass(frozen=True)
class Tuned:
    """The kernel's width and the ridge, and their error as a share of the targets' variance."""

    error: float
    gamma: Tensor
    ridge: float


@dataclass(frozen=True)
class Tuning:
    """A grid search over the ridge and γ. `sharpnesses` are multiples of `median_gamma`."""

    sharpnesses: tuple[float, ...] = (0.25, 1.0, 4.0)
    most_rows: int = 600

    def best(self, features: Tensor, targets: Tensor) -> Tuned:
        """The setting with the least leave-one-out error, found on the features' device."""
        at = evenly(len(features), self.most_rows)
        points, centred = features[at].double(), (targets[at] - targets[at].mean(0)).double()
        centred = centred.to(points.device)
        if centred.shape[1] > len(centred):  # fewer columns with the same inner products
            centred = torch.linalg.qr(centred.T, mode="r").R.T
        found, total = [], float(centred.square().sum()) + TINY
        usual, ridges = median_gamma(points), torch.logspace(*_RIDGES, dtype=torch.float64)
        for sharpness in self.sharpnesses:
            gamma = sharpness * usual
            values, vectors = torch.linalg.eigh(gaussian_kernel(points, points, gamma))
            inverses = 1 / (values.clamp(min=0).unsqueeze(1) + ridges.to(points.device))
            rotated = (vectors.T @ centred).float().unsqueeze(1) * inverses.float().unsqueeze(2)
            residuals = (vectors.float() @ rotated.flatten(1)).view_as(rotated)
            errors = (residuals.square_().sum(2) / (vectors.square() @ inverses).square()).sum(0)
            for error, ridge in zip(errors.tolist(), ridges.tolist(), strict=True):
                found.append(Tuned(error / total, gamma.float(), ridge))
        return min(found, key=lambda tuned: tuned.error)


def median_gamma(points: Tensor) -> Tensor:
    """A Gaussian kernel's γ by the median heuristic."""
    distances = squared_distances(points, points)
    return 1 / distances.median().clamp(min=_LEAST_SHARE * distances.mean() + _LEAST_DISTANCE)


def evenly(rows: int, most: int) -> Tensor:
    """As many positions as allowed, spread out so that a sorted table shows all its classes."""
    return torch.arange(min(rows, most)) * rows // min(rows, most)
