"""Ridge regression of the soft labels on the features, which leaves rows out in closed form."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.features.kinds import TableFeatures
from semiprior.features.neighbours import spaced
from semiprior.features.words import weighted_terms
from semiprior.inference.layout import Layout
from semiprior.inference.proportions import TINY
from semiprior.models.kernel import gaussian_kernel, squared_distances

_MOST_COLUMNS, _TERM_AXES, _LANDMARKS = 512, 256, 200
_PENALTY = 3.0
_LEAST_VARIANCE = 0.02  # within a state, as a share of the whole


def ridge_basis(data: Dataset, left_out: tuple[int, ...]) -> Tensor:
    """The features, beside an SVD of a text's TF-IDF or else a Gaussian kernel at landmarks."""
    points = data.x.points()
    is_kept = torch.ones(points.shape[1], dtype=torch.bool)
    is_kept[list(left_out)] = False
    points = points[:, is_kept]
    if points.shape[1] > _MOST_COLUMNS:
        points = points @ _axes(points.numpy(), _MOST_COLUMNS)
    if isinstance(data.x, TableFeatures) and data.x.terms is not None:
        matrix = weighted_terms(data.x.terms.numpy())[0]
        more = torch.from_numpy(matrix @ _axes(matrix, _TERM_AXES).numpy())
    else:
        centres = spaced(points, _LANDMARKS)
        usual = squared_distances(centres, centres).mean() + TINY
        more = gaussian_kernel(points, centres, 2 / usual)
    return torch.cat([_of_unit_length(points), _of_unit_length(more)], 1)


class LeaveOutRidge:
    """Weighted ridge regression of every row's `states` on the basis."""

    def __init__(self, basis: Tensor, states: Tensor, weights: Tensor) -> None:
        shares, self._roots = weights / weights.sum(), weights.sqrt().unsqueeze(1)
        centred, self._targets = basis - shares @ basis, states - shares @ states
        gram = (centred * self._roots).T @ (centred * self._roots)
        gram.diagonal().add_(_PENALTY)
        factor = torch.linalg.cholesky(gram.double()).float()
        self._whitened = torch.linalg.solve_triangular(factor.T, centred, upper=True, left=False)
        self._solution = self._whitened.T @ (self._targets * weights.unsqueeze(1))

    def leave_one_out(self) -> Tensor:
        own = (self._whitened * self._roots).square().sum(1, keepdim=True)
        return (self._whitened @ self._solution - own * self._targets) / (1 - own)

    def leave_out(self, rows: Tensor) -> Tensor:
        """The predictions for these rows of a fit without any of them."""
        ours = self._whitened[rows] * self._roots[rows]
        rest = self._solution - ours.T @ (self._targets[rows] * self._roots[rows])
        if len(rows) < ours.shape[1]:  # Woodbury's identity
            inner = torch.eye(len(rows)) - ours @ ours.T
            solution = rest + ours.T @ torch.linalg.solve(inner, ours @ rest)
        else:
            solution = torch.linalg.solve(torch.eye(ours.shape[1]) - ours.T @ ours, rest)
        return self._whitened[rows] @ solution


@dataclass(frozen=True)
class LinearDiscriminant:
    """LDA from scores to log-likelihoods: around each state they are normal, with one variance."""

    slopes: Tensor
    middles: Tensor

    @classmethod
    def of(cls, scores: Tensor, states: Tensor, weights: Tensor, layout: Layout) -> Self:
        shares = weights / weights.sum()
        means, centre = shares @ states, shares @ scores
        spreads = layout.totals(means * (1 - means)).clamp(min=1e-6)
        gaps = (layout.totals(shares @ ((scores - centre) * states)) / spreads).clamp(min=0)
        whole = layout.totals(shares @ (scores - centre).square())
        within = (whole - gaps.square() * spreads).maximum(_LEAST_VARIANCE * whole) + TINY
        freedom = (layout.totals(torch.ones_like(means)) - 1).clamp(min=1)
        return cls(gaps * freedom / within, centre + gaps * (0.5 - means))

    def __call__(self, scores: Tensor) -> Tensor:
        return self.slopes * (scores - self.middles)


def _axes(matrix: object, most: int) -> Tensor:
    from sklearn.utils.extmath import randomized_svd  # slow to load

    return torch.from_numpy(randomized_svd(matrix, most, n_iter=2, random_state=0)[2].T.copy())


def _of_unit_length(part: Tensor) -> Tensor:
    centred = part - part.mean(0)
    return centred / centred.square().sum(1).mean().sqrt().clamp(min=1e-4)
