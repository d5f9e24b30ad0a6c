"""Kernel ridge regression: on the rows with evidence, or on soft targets for all of them."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from semiprior.data.dataset import Dataset
from semiprior.data.features.kinds import Table
from semiprior.inference.listed import Listed
from semiprior.learners.learner import on_taught_rows
from semiprior.learners.readout import Readout
from semiprior.learners.ridge import Tuning, evenly
from semiprior.learners.scaling import on_best_scale
from semiprior.models.kernel import KernelModel, KernelOddsModel, gaussian_kernel
from semiprior.training.recipe import ClassTargets, Recipe, spread_labels, typical_lead
from semiprior.training.run import Run


@dataclass(frozen=True)
class Kernel:
    """Regresses the targets on a Gaussian bump at each row.

    Attributes:
        most_cells: It keeps a number for each centre and each target, and no more than this.
        stretch: Its scores lie between about 0 and 1, which is too close for logits.
    """

    name: str = "kernel"
    tuning: Tuning = Tuning()
    readout: Readout = Readout()
    most_centres: int = 3000
    most_cells: int = 5_000_000
    stretch: float = 10.0
    seconds_per_pair: float = 1e-7

    def cost(self, data: Dataset) -> float | None:
        centres = min(len(data.taught), self.most_centres)
        if not isinstance(data.x, Table) or centres * data.space.size > self.most_cells:
            return None
        return self.seconds_per_pair * centres**2

    @on_taught_rows
    @on_best_scale
    def fit(self, data: Dataset, run: Run) -> nn.Module:
        return self.solve(data)

    def solve(self, data: Dataset) -> KernelModel:
        at = evenly(len(data.taught), self.most_centres)
        centres, targets = data.x.values[data.taught[at]], data.targets[at]
        weights = data.origin.weights(data.taught[at])
        tuned, means = self.tuning.best(centres, targets), (weights[:, None] * targets).mean(0)
        gram = gaussian_kernel(centres.double(), centres.double(), tuned.gamma)
        gram.diagonal().add_(tuned.ridge / weights.double())
        coefficients = torch.cholesky_solve((targets - means).double(), torch.linalg.cholesky(gram))
        return self.model(data, centres, tuned.gamma, coefficients.float(), means)

    def model(
        self, data: Dataset, centres: Tensor, gamma: Tensor, coefficients: Tensor, means: Tensor
    ) -> KernelModel:
        space, kernel = data.space, {"centres": centres, "gamma": gamma}
        if not isinstance(space, Listed):
            readout = self.readout.tensors(data)
            return KernelOddsModel(**kernel, coefficients=coefficients, intercepts=means, **readout)
        return KernelModel(
            **kernel,
            coefficients=space.logits_for(self.stretch * coefficients),
            intercepts=space.logits_for(self.stretch * means),
        )


@dataclass(frozen=True)
class KernelRecipe:
    """The recipe with a closed-form learner, on a basis of landmark rows.

    Attributes:
        first: Gives the scores to start from, beside the labels spread over the graph.
        lead: Scores are scaled so that the best class usually leads by this.
        sharpness: The multiple of the usual γ.
        taught_weight: The rows with evidence weigh at least this share of the rest.
        ridge: For each row with evidence. `jitter`, a share of the trace, keeps it solvable.
        least_eigenvalue: Weaker directions of the basis, beside the strongest, are dropped.
    """

    name: str = "kernel recipe"
    first: Kernel = Kernel()
    recipe: Recipe = Recipe(smoothing=0.9, smoothing_steps=15, temperature=0.4, alignment=0.7)
    rounds: int = 4
    lead: float = 2.0
    sharpness: float = 2.0
    taught_weight: float = 0.1
    ridge: float = 0.002
    jitter: float = 1e-6
    least_eigenvalue: float = 1e-5
    landmarks: int = 1000
    most_basis_cells: int = 12_000_000
    most_cells: int = 5_000_000
    seconds_per_cell: float = 1e-7

    def cost(self, data: Dataset) -> float | None:
        suits = isinstance(data.x, Table) and isinstance(data.space, Listed)
        if not suits or len(data) * data.space.size > self.most_cells:
            return None
        return self.seconds_per_cell * len(data) * self._landmarks(data)

    @on_best_scale
    def fit(self, data: Dataset, run: Run) -> nn.Module:
        features, graph = data.x.values, data.x.graph
        landmarks = features[torch.randperm(len(data))[: self._landmarks(data)]]
        gamma = self.sharpness * self.first.tuning.usual_gamma(landmarks)
        whitening = self._whitening(landmarks.double(), gamma)
        basis = gaussian_kernel(features, landmarks, gamma) @ whitening
        centre = basis.mean(0)
        basis -= centre

        weights, rows_for_each = torch.ones(len(data), 1), len(data) / len(data.taught)
        weights[data.taught] = (
            max(1, self.taught_weight * rows_for_each) * data.origin.weights(data.taught)[:, None]
        )
        weighted = basis * weights
        gram = (weighted.T @ basis).double()
        gram.diagonal().add_(self.ridge * rows_for_each + self.jitter * float(gram.trace()))
        factor = torch.linalg.cholesky(gram)

        own = data.space.scores(self.first.solve(data)(features))
        scores = own / typical_lead(own) + spread_labels(data, graph, self.recipe.spreading_steps)
        targets = ClassTargets(data, self.recipe, graph)
        for _ in range(self.rounds):
            beliefs = targets.beliefs(self.lead * scores / typical_lead(scores))
            means = (beliefs * weights).sum(0) / weights.sum()
            solution = torch.cholesky_solve((weighted.T @ (beliefs - means)).double(), factor)
            solution = solution.float()
            scores = basis @ solution + means
        coefficients, intercepts = whitening @ solution, means - centre @ solution
        return self.first.model(data, landmarks, gamma, coefficients, intercepts)

    def _landmarks(self, data: Dataset) -> int:
        return min(self.landmarks, self.most_basis_cells // len(data), len(data))

    def _whitening(self, landmarks: Tensor, gamma: Tensor) -> Tensor:
        values, vectors = torch.linalg.eigh(gaussian_kernel(landmarks, landmarks, gamma))
        kept = values > self.least_eigenvalue * values[-1]
        return (vectors[:, kept] / values[kept].sqrt()).float()
