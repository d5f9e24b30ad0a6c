"""Kernel ridge regression on soft targets for all the rows."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from semiprior.data.dataset import Dataset
from semiprior.features.centroids import landmarks
from semiprior.features.kinds import Features, TableFeatures
from semiprior.inference.listed import Listed
from semiprior.learners.kernel import Kernel, kernel_model
from semiprior.learners.ridge import median_gamma
from semiprior.learners.scaling import on_best_scale
from semiprior.models.kernel import gaussian_kernel
from semiprior.training.loop import outputs_of
from semiprior.training.recipe import ClassTargets, Recipe, spread_labels, typical_margin
from semiprior.training.run import Run

_RECIPE = Recipe(smoothing=0.9, smoothing_steps=15, temperature=0.4, alignment=0.7)
_ROUNDS = 3
_MARGIN = 2.0  # scores are scaled so that the best class usually leads by this
_SHARPNESS = 2.0  # the multiple of `median_gamma`
_SUPERVISED_WEIGHT = 0.1  # the rows with evidence weigh at least this share of the rest
# The ridge is for each row with evidence. The jitter, a share of the trace, keeps it solvable.
_RIDGE, _JITTER = 0.002, 1e-6
_LEAST_STRENGTH = 1e-5  # weaker directions of the basis, beside the strongest, are damped
_MOST_LANDMARKS, _MOST_BASIS_CELLS = 1000, 12_000_000
_MOST_CELLS, _SECONDS_PER_CELL = 5_000_000, 1e-7


class _Basis(NamedTuple):
    """Nyström features, whitened and centred. They read no label, so the folds share them."""

    landmarks: Tensor
    gamma: Tensor
    whitening: Tensor
    centre: Tensor
    values: Tensor
    gram: Tensor


@dataclass(frozen=True)
class KernelRecipe:
    """The recipe in closed form. It starts from `Kernel` and the labels spread over the graph."""

    name: str = "kernel recipe"

    def cost(self, data: Dataset) -> float | None:
        suits = isinstance(data.x, TableFeatures) and isinstance(data.space, Listed)
        if not suits or len(data) * data.space.size > _MOST_CELLS:
            return None
        return _SECONDS_PER_CELL * len(data) * _landmark_count(len(data))

    def fit(self, data: Dataset, run: Run) -> nn.Module:
        start = outputs_of(Kernel().fit(data, run), data.x.values)
        return on_best_scale(partial(KernelRecipe._fit_from, start=start))(self, data, run)

    def _fit_from(self, data: Dataset, run: Run, start: Tensor) -> nn.Module:
        basis, rows = data.x.shared((self, run.seed), lambda table: self._basis(table, run.seed))
        graph, device, rows_for_each = data.x.graph, data.x.device, len(data) / len(data.supervised)
        weights = torch.zeros(len(basis.values), 1).index_fill(0, rows, 1)
        weights[rows[data.supervised]] = (
            max(1, _SUPERVISED_WEIGHT * rows_for_each)
            * data.design.weights(data.supervised)[:, None]
        )
        weights, rows = weights.to(device), rows.to(device)
        odd = (weights != 1).nonzero()[:, 0]
        gram = basis.gram + (basis.values[odd] * (weights[odd] - 1)).T @ basis.values[odd]
        gram = gram.double()
        gram.diagonal().add_(_RIDGE * rows_for_each + _JITTER * float(gram.trace()))
        factor = torch.linalg.cholesky(gram)

        own = data.space.scores(start.to(device))
        spread = spread_labels(data, graph, _RECIPE.spreading_steps).to(device)
        scores, targets = own / typical_margin(own) + spread, ClassTargets(data, _RECIPE, graph)
        wanted = scores.new_zeros(len(weights), scores.shape[1])
        for left in reversed(range(_ROUNDS)):
            wanted[rows] = targets.beliefs(_MARGIN / typical_margin(scores) * scores)
            means = weights.T @ wanted / weights.sum()
            sums = ((wanted - means).mul_(weights).T @ basis.values).T  # the faster way round
            solution = torch.cholesky_solve(sums.double(), factor).float()
            if left:
                scores = (solution.T @ basis.values.T).T[rows].add_(means)
        coefficients, intercepts = basis.whitening @ solution, means[0] - basis.centre @ solution
        return kernel_model(data, basis.landmarks, basis.gamma, coefficients, intercepts).cpu()

    def _basis(self, table: Features, seed: int) -> _Basis:
        features = table.values.to(table.device)
        shuffled = torch.randperm(len(features), generator=torch.Generator().manual_seed(seed))
        count = _landmark_count(len(features))
        gamma = _SHARPNESS * median_gamma(features[shuffled[:count]])
        centres = landmarks(features, count)
        among = gaussian_kernel(centres.double(), centres.double(), gamma)
        among.diagonal().add_(_LEAST_STRENGTH * among.sum(1).mean())
        identity = torch.eye(len(among), dtype=among.dtype, device=among.device)
        factor = torch.linalg.cholesky(among)
        whitening = torch.linalg.solve_triangular(factor.T, identity, upper=True).float()
        values = features.new_empty(len(features), count)
        for part, ours in zip(*(each.split(1000) for each in (features, values)), strict=True):
            similarities = gaussian_kernel(part, centres, gamma)
            for span in _spans(count):  # the whitening is triangular
                ours[:, span] = similarities[:, : span.stop] @ whitening[: span.stop, span]
        centre = values.mean(0)
        values -= centre
        gram = values.new_empty(count, count)
        for span in _spans(count):  # and this is symmetric
            gram[span, : span.stop] = values[:, span].T @ values[:, : span.stop]
            gram[: span.start, span] = gram[span, : span.start].T
        return _Basis(centres, gamma, whitening, centre, values, gram)


def _landmark_count(rows: int) -> int:
    return min(_MOST_LANDMARKS, _MOST_BASIS_CELLS // rows, rows)


def _spans(count: int, size: int = 256) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]
