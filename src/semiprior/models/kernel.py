"""Models with a Gaussian (RBF) kernel."""

import torch
from torch import Tensor

from semiprior.models.stored import ProbabilityModel, Stored

LEAST_EXPONENT = -30.0  # keeps out subnormal numbers, which are slow
_CELLS_AT_ONCE = 1_000_000


class KernelModel(Stored):
    """An RBF expansion: intercepts + Σ_i coefficients_i · exp(−γ ‖x − centre_i‖²)."""

    centres: Tensor
    gamma: Tensor
    coefficients: Tensor
    intercepts: Tensor

    def forward(self, features: Tensor) -> Tensor:
        parts = features.split(_CELLS_AT_ONCE // len(self.centres) + 1)
        sums = [
            gaussian_kernel(part, self.centres, self.gamma) @ self.coefficients for part in parts
        ]
        return torch.cat(sums) + self.intercepts


class KernelOddsModel(ProbabilityModel, KernelModel):
    """An RBF expansion whose outputs are probabilities."""

    def probabilities(self, features: Tensor) -> Tensor:
        return KernelModel.forward(self, features)


def gaussian_kernel(points: Tensor, centres: Tensor, gamma: Tensor) -> Tensor:
    return squared_distances(points, centres).mul_(-gamma).clamp_(LEAST_EXPONENT, 0).exp_()


def squared_distances(points: Tensor, centres: Tensor) -> Tensor:
    lengths = points.square().sum(1, keepdim=True) + centres.square().sum(1)
    return lengths.addmm_(points, centres.T, alpha=-2)
