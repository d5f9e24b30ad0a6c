"""The mean of a Gaussian process on warped columns."""

import torch
from torch import Tensor

from semiprior.models.kernel import KernelModel


class WarpedKernelModel(KernelModel):
    """An RBF expansion of `scales` times the warped columns, plus a linear model.

    The linear model takes the plain columns, and then the warped ones.
    """

    shifts: Tensor
    widths: Tensor
    scales: Tensor
    linear: Tensor

    def forward(self, features: Tensor) -> Tensor:
        plain = features[:, : len(self.shifts)]
        warped = ((plain - self.shifts) / self.widths).asinh()
        return super().forward(warped * self.scales) + torch.cat([plain, warped], 1) @ self.linear
