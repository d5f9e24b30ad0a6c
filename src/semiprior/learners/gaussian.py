"""The generative model of Eq. 1: a Gaussian for each class, fitted by EM."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

Floats = NDArray[np.float64]
Covariance = Literal["tied", "full", "diagonal"]


@dataclass(frozen=True)
class Mixture:
    """π, and ψ: each class's mean and covariance."""

    weights: Floats
    means: Floats
    covariances: Floats

    def log_joint(self, features: Floats) -> Floats:
        """log p(x, y), shaped (rows, classes)."""
        columns = []
        for weight, mean, covariance in zip(
            self.weights, self.means, self.covariances, strict=True
        ):
            variances, axes = np.linalg.eigh(covariance)
            distances = np.square((features - mean) @ axes) @ (1 / variances)
            columns.append(np.log(weight) - (distances + np.log(2 * np.pi * variances).sum()) / 2)
        return np.stack(columns, axis=1)


def fit_mixture(
    features: Floats,
    allowed: NDArray[np.bool_],
    covariance: Covariance,
    floor: float,
    steps: int,
    tolerance: float,
) -> tuple[Mixture, list[float]]:
    """The mixture, and the log-likelihood after each step. `allowed` are each row's classes."""
    memberships = (allowed & (allowed.sum(axis=1, keepdims=True) == 1)).astype(float)
    history: list[float] = []
    while True:
        mixture = _maximise(features, memberships, covariance, floor)
        log_joint = np.where(allowed, mixture.log_joint(features), -np.inf)
        log_rows = logsumexp(log_joint, axis=1, keepdims=True)
        memberships = np.exp(log_joint - log_rows)
        history.append(float(log_rows.sum()))
        settled = len(history) > 1 and history[-1] - history[-2] < tolerance * len(features)
        if settled or len(history) >= steps:
            return mixture, history


def _maximise(
    features: Floats, memberships: Floats, covariance: Covariance, floor: float
) -> Mixture:
    sizes = memberships.sum(axis=0)
    means = memberships.T @ features / sizes[:, np.newaxis]
    scatters = []
    for shares, mean in zip(memberships.T, means, strict=True):
        gaps = features - mean
        scatters.append((gaps.T * shares) @ gaps / shares.sum())
    if covariance == "tied":
        scatters = [np.average(scatters, axis=0, weights=sizes)] * len(sizes)
    elif covariance == "diagonal":
        scatters = [np.diag(np.diag(scatter)) for scatter in scatters]
    # Raising the eigenvalues gives the exact maximum under the floor, so EM stays monotone.
    # Adding to the diagonal would not.
    variances, axes = np.linalg.eigh(np.array(scatters))
    covariances = axes * np.maximum(variances, floor)[:, np.newaxis] @ axes.mT
    return Mixture(sizes / sizes.sum(), means, covariances)
