"""Histograms of oriented gradients (Dalal and Triggs, 2005), as a metric on small images."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, normalize

from semiprior.inference.proportions import TINY

_LEAST_SIDE, _MOST_SIDE = 8, 32
_ORIENTATIONS, _CELLS = 8, 7
_COMPONENTS, _WHITENING, _LEAST_VARIANCE = 64, 0.25, 1e-6
_LEAST_EXPONENT = -20  # keeps out subnormal numbers, which are slow
_IMAGES_AT_ONCE = 500


def are_images(features: Tensor | np.ndarray) -> bool:
    return features.ndim in (3, 4) and min(features.shape[-2:]) >= _LEAST_SIDE


def oriented_gradients(images: Tensor) -> Tensor:
    """The strength of edges in each direction and region, on half-whitened principal axes."""
    histograms = torch.cat([_histograms(chunk) for chunk in images.split(_IMAGES_AT_ONCE)])
    histograms -= histograms.mean(0)
    variances, axes = torch.linalg.eigh(histograms.T @ histograms)
    floor = _LEAST_VARIANCE * float(variances[-1]) + TINY
    variances = variances[-_COMPONENTS:].clamp(min=floor)
    return histograms @ (axes[:, -_COMPONENTS:] * variances**-_WHITENING)


def _histograms(images: Tensor) -> Tensor:
    grey = images.mean(1) if images.dim() == 4 else images
    height, width = (min(side, _MOST_SIDE) for side in grey.shape[1:])
    small = adaptive_avg_pool2d(grey, (height, width))
    down, right = (gradient.unsqueeze(1) for gradient in torch.gradient(small, dim=(1, 2)))
    strength = torch.hypot(down, right) + TINY
    angles = (torch.arange(_ORIENTATIONS) * 2 * math.pi / _ORIENTATIONS).view(-1, 1, 1)
    agreement = ((right * angles.cos() + down * angles.sin()) / strength).relu()
    edges = agreement.square().square() * strength
    cells = _windows(height) @ edges @ _windows(width).T
    return normalize(cells.flatten(1).sqrt())


def _windows(pixels: int) -> Tensor:
    """For each cell along one side, a Gaussian weight for each pixel."""
    places = (torch.arange(pixels) + 0.5) * _CELLS / pixels
    gaps = places - (torch.arange(_CELLS) + 0.5).unsqueeze(1)
    return (-2 * gaps.square()).clamp(min=_LEAST_EXPONENT).exp()
