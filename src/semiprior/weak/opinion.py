"""What the features say of a row, by a ridge regression that can leave any rows out for free."""

from dataclasses import dataclass

import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.features.kinds import TableFeatures
from semiprior.features.neighbours import spaced
from semiprior.features.words import weighted_terms
from semiprior.inference.layout import Layout
from semiprior.inference.proportions import TINY
from semiprior.models.kernel import gaussian_kernel, squared_distances


@dataclass(frozen=True)
class Basis:
    """The features, beside the main axes of a text's terms or else a Gaussian kernel's bumps."""

    most_columns: int = 512
    term_axes: int = 256
    landmarks: int = 200

    def __call__(self, data: Dataset, left_out: tuple[int, ...]) -> Tensor:
        points = data.x.points()
        is_kept = torch.ones(points.shape[1], dtype=torch.bool)
        is_kept[list(left_out)] = False
        points = points[:, is_kept]
        if points.shape[1] > self.most_columns:
            points = points @ _axes(points.numpy(), self.most_columns)
        if isinstance(data.x, TableFeatures) and data.x.terms is not None:
            matrix = weighted_terms(data.x.terms.numpy())[0]
            more = torch.from_numpy(matrix @ _axes(matrix, self.term_axes).numpy())
        else:
            centres = spaced(points, self.landmarks)
            usual = squared_distances(centres, centres).mean() + TINY
            more = gaussian_kernel(points, centres, 2 / usual)
        return torch.cat([_of_unit_length(points), _of_unit_length(more)], 1)


class Opinion:
    """Regresses every row's `states` on the basis. Each row counts by its weight."""

    def __init__(self, basis: Tensor, states: Tensor, weights: Tensor, ridge: float) -> None:
        shares, self._roots = weights / weights.sum(), weights.sqrt().unsqueeze(1)
        centred, self._targets = basis - shares @ basis, states - shares @ states
        gram = (centred * self._roots).T @ (centred * self._roots)
        gram.diagonal().add_(ridge)
        factor = torch.linalg.cholesky(gram.double()).float()
        self._whitened = torch.linalg.solve_triangular(factor.T, centred, upper=True, left=False)
        self._solution = self._whitened.T @ (self._targets * weights.unsqueeze(1))

    def without_own_row(self) -> Tensor:
        own = (self._whitened * self._roots).square().sum(1, keepdim=True)
        return (self._whitened @ self._solution - own * self._targets) / (1 - own)

    def without(self, rows: Tensor) -> Tensor:
        """On these rows, as if none of them had been learnt from."""
        ours = self._whitened[rows] * self._roots[rows]
        rest = self._solution - ours.T @ (self._targets[rows] * self._roots[rows])
        if len(rows) < ours.shape[1]:  # Woodbury's identity
            inner = torch.eye(len(rows)) - ours @ ours.T
            solution = rest + ours.T @ torch.linalg.solve(inner, ours @ rest)
        else:
            solution = torch.linalg.solve(torch.eye(ours.shape[1]) - ours.T @ ours, rest)
        return self._whitened[rows] @ solution


@dataclass(frozen=True)
class Discriminant:
    """Turns an opinion into log-likelihoods: around each state it is normal, with one variance."""

    slopes: Tensor
    middles: Tensor

    @classmethod
    def of(
        cls, opinion: Tensor, states: Tensor, weights: Tensor, layout: Layout, floor: float
    ) -> "Discriminant":
        """The variance is at least `floor` of the opinion's whole."""
        shares = weights / weights.sum()
        means, centre = shares @ states, shares @ opinion
        spreads = layout.totals(means * (1 - means)).clamp(min=1e-6)
        gaps = (layout.totals(shares @ ((opinion - centre) * states)) / spreads).clamp(min=0)
        whole = layout.totals(shares @ (opinion - centre).square())
        within = (whole - gaps.square() * spreads).maximum(floor * whole) + TINY
        freedom = (layout.totals(torch.ones_like(means)) - 1).clamp(min=1)
        return cls(gaps * freedom / within, centre + gaps * (0.5 - means))

    def __call__(self, opinion: Tensor) -> Tensor:
        return self.slopes * (opinion - self.middles)


def _axes(matrix: object, most: int) -> Tensor:
    from sklearn.utils.extmath import randomized_svd  # slow to load

    return torch.from_numpy(randomized_svd(matrix, most, n_iter=2, random_state=0)[2].T.copy())


def _of_unit_length(part: Tensor) -> Tensor:
    centred = part - part.mean(0)
    return centred / centred.square().sum(1).mean().sqrt().clamp(min=1e-4)
