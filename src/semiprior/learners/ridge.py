"""Tuning kernel ridge regression by leave-one-out, which it gives in closed form."""

from dataclasses import dataclass

import torch
from torch import Tensor

from semiprior.inference.proportions import TINY
from semiprior.models.kernel import gaussian_kernel, squared_distances


@dataclass(frozen=True)
class Tuned:
    """The kernel's width and the ridge, and their error as a share of the targets' variance."""

    error: float
    gamma: Tensor
    ridge: float


@dataclass(frozen=True)
class Tuning:
    """`sharpnesses` are multiples of the usual γ, and `ridges` a range of powers of ten."""

    sharpnesses: tuple[float, ...] = (0.25, 1.0, 4.0)
    ridges: tuple[float, float, int] = (-3, 1.5, 10)
    most_rows: int = 600
    # Where most rows are alike, the usual distance is at least this share of the mean, and more.
    least_distance: tuple[float, float] = (0.1, 1e-3)

    def best(self, features: Tensor, targets: Tensor) -> Tuned:
        """It works on the features' device."""
        at = evenly(len(features), self.most_rows)
        points, centred = features[at].double(), (targets[at] - targets[at].mean(0)).double()
        centred = centred.to(points.device)
        if centred.shape[1] > len(centred):  # fewer columns with the same inner products
            centred = torch.linalg.qr(centred.T, mode="r").R.T
        found, total = [], float(centred.square().sum()) + TINY
        usual, ridges = self.usual_gamma(points), torch.logspace(*self.ridges, dtype=torch.float64)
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

    def usual_gamma(self, points: Tensor) -> Tensor:
        distances, (share, more) = squared_distances(points, points), self.least_distance
        return 1 / distances.median().clamp(min=share * distances.mean() + more)


def evenly(rows: int, most: int) -> Tensor:
    """As many positions as allowed, spread out so that a sorted table shows all its classes."""
    return torch.arange(min(rows, most)) * rows // min(rows, most)
