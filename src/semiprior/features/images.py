"""How far apart small images are: by the directions of their edges."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, normalize

from semiprior.inference.proportions import TINY

_LEAST_SIDE = 8


def are_images(features: Tensor | np.ndarray) -> bool:
    return features.ndim in (3, 4) and min(features.shape[-2:]) >= _LEAST_SIDE


@dataclass(frozen=True)
class EdgeHistograms:
    """The strength of edges in each direction and region, on half-whitened principal axes."""

    orientations: int = 8
    cells: int = 7
    most_pixels: int = 32
    components: int = 64
    whitening: float = 0.25
    least_variance: float = 1e-6
    least_exponent: float = -20  # keeps out subnormal numbers, which are slow
    images_at_once: int = 500

    def __call__(self, images: Tensor) -> Tensor:
        histograms = torch.cat([self._of(chunk) for chunk in images.split(self.images_at_once)])
        histograms -= histograms.mean(0)
        variances, axes = torch.linalg.eigh(histograms.T @ histograms)
        floor = self.least_variance * float(variances[-1]) + TINY
        variances = variances[-self.components :].clamp(min=floor)
        return histograms @ (axes[:, -self.components :] * variances**-self.whitening)

    def _of(self, images: Tensor) -> Tensor:
        grey = images.mean(1) if images.dim() == 4 else images
        height, width = (min(side, self.most_pixels) for side in grey.shape[1:])
        small = adaptive_avg_pool2d(grey, (height, width))
        down, right = (slope.unsqueeze(1) for slope in torch.gradient(small, dim=(1, 2)))
        strength = torch.hypot(down, right) + TINY
        angles = (torch.arange(self.orientations) * 2 * math.pi / self.orientations).view(-1, 1, 1)
        agreement = ((right * angles.cos() + down * angles.sin()) / strength).relu()
        edges = agreement.square().square() * strength
        cells = self._windows(height) @ edges @ self._windows(width).T
        return normalize(cells.flatten(1).sqrt())

    def _windows(self, pixels: int) -> Tensor:
        """For each cell along one side, a Gaussian weight for each pixel."""
        places = (torch.arange(pixels) + 0.5) * self.cells / pixels
        gaps = places - (torch.arange(self.cells) + 0.5).unsqueeze(1)
        return (-2 * gaps.square()).clamp(min=self.least_exponent).exp()
