"""How far apart rows are: the features' scales for a table, and edge directions for images."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, normalize

from semiprior.learners.kernel import tune
from semiprior.training.rows import Rows

_SAMPLE = 5000
_ORIENTATIONS = 8
_CELLS = 7
_MOST_PIXELS = 32
_COMPONENTS = 64


def best_scale(rows: Rows, units: Tensor | None) -> tuple[Tensor, float]:
    """A factor for each standardised feature, under which the labels are easiest to predict.

    The features stay standardised, or go by their range, which tames those that are mostly
    constant, or return to their own `units`, which suits pixels and embeddings. Beside the
    factors comes the share of the labels' variance that is then explained.
    """
    sample = sample_of(rows.features)
    deviations = sample.std(0, correction=0)
    low, high = torch.from_numpy(np.quantile(sample.numpy(), [0.001, 0.999], axis=0)).float()
    scales = [torch.ones_like(deviations), 1 / (high - low + deviations).clamp(min=0.5)]
    if units is not None:
        scales.append(units * (deviations > 0))
    scales = [scale / _size(deviations * scale) for scale in scales]
    labelled = rows.features[rows.labelled]
    errors = [tune(labelled * scale, rows.goals, (1.0,)).error for scale in scales]
    return scales[errors.index(min(errors))], 1 - min(errors)


def neighbour_gap(features: Tensor) -> float:
    """How far a feature usually is from that of the row's fifth neighbour."""
    points = sample_of(features, 3 * _SAMPLE)
    distances = torch.cdist(sample_of(points, 500), points)
    fifth = distances.topk(min(6, len(points)), largest=False).values[:, -1]
    return float(fifth.median()) / math.sqrt(features.shape[1])


def are_images(features: Tensor | np.ndarray) -> bool:
    return features.ndim in (3, 4) and min(features.shape[-2:]) >= 8


def graph_features(features: Tensor) -> Tensor:
    """Features of about unit variance, among which to look for neighbours."""
    flat = _edge_histograms(features) if are_images(features) else features.flatten(1)
    centred = flat - flat.mean(0)
    return centred / _size(centred)


def sample_of(features: Tensor, most: int = _SAMPLE) -> Tensor:
    return features[:: -(-len(features) // most)]


def _edge_histograms(images: Tensor) -> Tensor:
    """The strength of edges in each direction and region, on half-whitened principal axes."""
    histograms = torch.cat([_histograms(chunk) for chunk in images.split(500)])
    histograms -= histograms.mean(0)
    variances, axes = torch.linalg.eigh(histograms.T @ histograms)
    variances = variances[-_COMPONENTS:].clamp(min=1e-6 * float(variances[-1]) + 1e-12)
    return histograms @ (axes[:, -_COMPONENTS:] * variances**-0.25)


def _histograms(images: Tensor) -> Tensor:
    grey = images.mean(1) if images.dim() == 4 else images
    height, width = (min(side, _MOST_PIXELS) for side in grey.shape[1:])
    small = adaptive_avg_pool2d(grey, (height, width))
    down, right = (slope.unsqueeze(1) for slope in torch.gradient(small, dim=(1, 2)))
    strength = torch.hypot(down, right) + 1e-12
    angles = (torch.arange(_ORIENTATIONS) * 2 * math.pi / _ORIENTATIONS).view(-1, 1, 1)
    agreement = ((right * angles.cos() + down * angles.sin()) / strength).relu()
    edges = agreement.square().square() * strength
    cells = _windows(small.shape[1]) @ edges @ _windows(small.shape[2]).T
    return normalize(cells.flatten(1).sqrt())


def _windows(pixels: int) -> Tensor:
    """For each cell along one side, a Gaussian weight for each pixel."""
    places = (torch.arange(pixels) + 0.5) * _CELLS / pixels
    gaps = places - (torch.arange(_CELLS) + 0.5).unsqueeze(1)
    return (-2 * gaps.square()).clamp(min=-20).exp()


def _size(values: Tensor) -> float:
    return float(values.square().mean().sqrt()) or 1.0
