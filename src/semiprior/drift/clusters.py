"""k-means clusters with one low-rank covariance, for Mahalanobis distances."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from semiprior.drift.ranks import FEWEST_IN_A_MEAN

_MOST_DIMENSIONS = 512
_MOST_AXES = 48
_ROUNDS = 8
# A centre or an axis that rested on a few rows would give them away.
_ROWS_FOR_A_CENTRE = _ROWS_FOR_AN_AXIS = 10
_FEWEST_ON_AN_AXIS = 4
# As a share of the mean variance. Without it, a rounding would break an exact relation.
_LEAST_VARIANCE = 0.01


def count_sketch(points: Any) -> np.ndarray:
    """Dense or sparse points in few dimensions, about as far apart (Charikar et al., 2002).

    Stored models rely on it, so it is part of the model file's format.
    """
    places = np.arange(points.shape[1])
    if len(places) > _MOST_DIMENSIONS:
        mixed = (places.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)
        signs = np.where((mixed * mixed) >> np.uint64(31) & np.uint64(1), 1.0, -1.0)
        points = points @ scipy.sparse.csr_array((signs, (places, places % _MOST_DIMENSIONS)))
    return points.toarray() if scipy.sparse.issparse(points) else points.astype(float)


@dataclass(frozen=True)
class Clusters:
    """Gaussians around the `centres`, with one covariance.

    `variances` has one for each of the principal `axes`, and a last one for every other direction.
    """

    centres: np.ndarray
    axes: np.ndarray
    variances: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, most: int) -> "Clusters":
        centres = k_means(points, most)
        offsets = points - centres[_nearest(points, centres)]
        variances, axes = np.linalg.eigh(offsets.T @ offsets / len(points))
        most_axes = min(_MOST_AXES, len(points) // _ROWS_FOR_AN_AXIS)
        widest = np.argsort(-variances)[:most_axes]
        squares = np.square(offsets @ axes[:, widest])
        widest = widest[squares.sum(axis=0) > _FEWEST_ON_AN_AXIS * squares.max(axis=0)]
        rest = (variances.sum() - variances[widest].sum()) / max(1, len(variances) - len(widest))
        least = _LEAST_VARIANCE * (points.var(axis=0).mean() or 1.0)
        parts = centres, axes[:, widest], np.append(variances[widest], rest).clip(min=0) + least
        return cls(*(part.astype(np.float32) for part in parts))

    def place(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each point's nearest centre, and its Mahalanobis distance from that."""
        nearest = _nearest(points, self.centres.astype(float))
        offsets = points - self.centres[nearest]
        along = np.square(offsets @ self.axes.astype(float))
        across = (np.square(offsets).sum(axis=1) - along.sum(axis=1)).clip(min=0)
        squares = (along / self.variances[:-1]).sum(axis=1) + across / self.variances[-1]
        return nearest, np.sqrt(squares)


def k_means(points: np.ndarray, most: int) -> np.ndarray:
    """Lloyd's algorithm, started from the first points, which must come in a random order."""
    centres = points[: max(1, min(most, len(points) // _ROWS_FOR_A_CENTRE))]
    for _ in range(_ROUNDS if len(centres) > 1 else 1):
        members = _nearest(points, centres) == np.arange(len(centres))[:, np.newaxis]
        sizes = members.sum(axis=1)
        kept = sizes >= min(FEWEST_IN_A_MEAN, sizes.max())
        centres = members[kept].astype(float) @ points / sizes[kept, np.newaxis]
    return centres


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return (np.square(centres).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1)
