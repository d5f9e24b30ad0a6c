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
from semiprior.learners.kernel import Kernel
from semiprior.learners.scaling import on_best_scale
from semiprior.models.kernel import gaussian_kernel
from semiprior.training.loop import outputs_of
from semiprior.training.recipe import ClassTargets, Recipe, spread_labels, typical_lead
from semiprior.training.run import Run


class _Basis(NamedTuple):
    """Bumps at the landmarks, whitened and centred. It reads no label, so the folds share it."""

    landmarks: Tensor
    gamma: Tensor
    whitening: Tensor
    centre: Tensor
    values: Tensor
    gram: Tensor


@dataclass(frozen=True)
class KernelRecipe:
    """The recipe with a closed-form learner, on a basis of landmarks.

    Attributes:
        first: Gives the scores to start from, beside the labels spread over the graph.
        lead: Scores are scaled so that the best class usually leads by this.
        sharpness: The multiple of the usual γ.
        supervised_weight: The rows with evidence weigh at least this share of the rest.
        ridge: For each row with evidence. `jitter`, a share of the trace, keeps it solvable.
        least_strength: Weaker directions of the basis, beside the strongest, are damped.
    """

    name: str = "kernel recipe"
    first: Kernel = Kernel()
    recipe: Recipe = Recipe(smoothing=0.9, smoothing_steps=15, temperature=0.4, alignment=0.7)
    rounds: int = 3
    lead: float = 2.0
    sharpness: float = 2.0
    supervised_weight: float = 0.1
    ridge: float = 0.002
    jitter: float = 1e-6
    least_strength: float = 1e-5
    landmarks: int = 1000
    most_basis_cells: int = 12_000_000
    most_cells: int = 5_000_000
    seconds_per_cell: float = 1e-7

    def cost(self, data: Dataset) -> float | None:
        suits = isinstance(data.x, TableFeatures) and isinstance(data.space, Listed)
        if not suits or len(data) * data.space.size > self.most_cells:
            return None
        return self.seconds_per_cell * len(data) * self._landmarks(len(data))

    def fit(self, data: Dataset, run: Run) -> nn.Module:
        start = outputs_of(self.first.fit(data, run), data.x.values)
        return on_best_scale(partial(KernelRecipe._fit_from, start=start))(self, data, run)

    def _fit_from(self, data: Dataset, run: Run, start: Tensor) -> nn.Module:
        basis, rows = data.x.shared((self, run.seed), lambda table: self._basis(table, run.seed))
        graph, device, rows_for_each = data.x.graph, data.x.device, len(data) / len(data.supervised)
        weights = torch.zeros(len(basis.values), 1).index_fill(0, rows, 1)
        weights[rows[data.supervised]] = (
            max(1, self.supervised_weight * rows_for_each)
            * data.design.weights(data.supervised)[:, None]
        )
        weights, rows = weights.to(device), rows.to(device)
        odd = (weights != 1).nonzero()[:, 0]
        gram = basis.gram + (basis.values[odd] * (weights[odd] - 1)).T @ basis.values[odd]
        gram = gram.double()
        gram.diagonal().add_(self.ridge * rows_for_each + self.jitter * float(gram.trace()))
        factor = torch.linalg.cholesky(gram)

        own = data.space.scores(start.to(device))
        spread = spread_labels(data, graph, self.recipe.spreading_steps).to(device)
        scores, targets = own / typical_lead(own) + spread, ClassTargets(data, self.recipe, graph)
        wanted = scores.new_zeros(len(weights), scores.shape[1])
        for left in reversed(range(self.rounds)):
            wanted[rows] = targets.beliefs(self.lead / typical_lead(scores) * scores)
            means = weights.T @ wanted / weights.sum()
            sums = ((wanted - means).mul_(weights).T @ basis.values).T  # the faster way round
            solution = torch.cholesky_solve(sums.double(), factor).float()
            if left:
                scores = (solution.T @ basis.values.T).T[rows].add_(means)
        coefficients, intercepts = basis.whitening @ solution, means[0] - basis.centre @ solution
        return self.first.model(data, basis.landmarks, basis.gamma, coefficients, intercepts).cpu()

    def _basis(self, table: Features, seed: int) -> _Basis:
        features = table.values.to(table.device)
        shuffled = torch.randperm(len(features), generator=torch.Generator().manual_seed(seed))
        count = self._landmarks(len(features))
        gamma = self.sharpness * self.first.tuning.usual_gamma(features[shuffled[:count]])
        centres = landmarks(features, count)
        among = gaussian_kernel(centres.double(), centres.double(), gamma)
        among.diagonal().add_(self.least_strength * among.sum(1).mean())
        identity = torch.eye(len(among), dtype=among.dtype, device=among.device)
        factor = torch.linalg.cholesky(among)
        whitening = torch.linalg.solve_triangular(factor.T, identity, upper=True).float()
        values = features.new_empty(len(features), count)
        for part, ours in zip(*(each.split(1000) for each in (features, values)), strict=True):
            bumps = gaussian_kernel(part, centres, gamma)
            for span in _spans(count):  # the whitening is triangular
                ours[:, span] = bumps[:, : span.stop] @ whitening[: span.stop, span]
        centre = values.mean(0)
        values -= centre
        gram = values.new_empty(count, count)
        for span in _spans(count):  # and this is symmetric
            gram[span, : span.stop] = values[:, span].T @ values[:, : span.stop]
            gram[: span.start, span] = gram[span, : span.start].T
        return _Basis(centres, gamma, whitening, centre, values, gram)

    def _landmarks(self, rows: int) -> int:
        return min(self.landmarks, self.most_basis_cells // rows, rows)


def _spans(count: int, size: int = 256) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]
