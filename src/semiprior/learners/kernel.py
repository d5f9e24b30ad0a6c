"""Kernel ridge regression on the rows with evidence, by the Nyström method."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from semiprior.data.dataset import Dataset
from semiprior.features.centroids import landmarks
from semiprior.features.kinds import TableFeatures
from semiprior.inference.listed import Listed
from semiprior.learners.learner import on_supervised_rows
from semiprior.learners.readout import Readout
from semiprior.learners.ridge import Tuning, evenly
from semiprior.learners.scaling import on_best_scale
from semiprior.models.kernel import KernelModel, KernelOddsModel, gaussian_kernel
from semiprior.training.run import Run


@dataclass(frozen=True)
class Kernel:
    """Regresses the targets on a Gaussian bump at each landmark. No landmark is a row.

    Attributes:
        centres: The fewest and the most landmarks. Between them there are `centres_per_row`.
        most_cells: It keeps a number for each row and each target, and no more than this.
        stretch: Its scores lie between about 0 and 1, which is too close for logits.
    """

    name: str = "kernel"
    tuning: Tuning = Tuning()
    readout: Readout = Readout()
    most_rows: int = 3000
    centres: tuple[int, int] = (300, 2000)
    centres_per_row: int = 2
    jitter: float = 1e-3
    most_cells: int = 5_000_000
    stretch: float = 10.0
    seconds_per_pair: float = 1e-7

    def cost(self, data: Dataset) -> float | None:
        rows = min(len(data.supervised), self.most_rows)
        if not isinstance(data.x, TableFeatures) or rows * data.space.size > self.most_cells:
            return None
        return self.seconds_per_pair * rows * self._count(rows)

    def _count(self, rows: int) -> int:
        return min(max(self.centres_per_row * rows, self.centres[0]), self.centres[1])

    @on_supervised_rows
    @on_best_scale
    def fit(self, data: Dataset, run: Run) -> nn.Module:
        at, device = evenly(len(data), self.most_rows), data.x.device
        points, targets = data.x.values[at].to(device), data.targets[at].to(device)
        weights = data.design.weights(at).to(device)
        apart = data.one_per_group(at)
        tuned = self.tuning.best(points[apart], targets[apart])
        means = (weights[:, None] * targets).mean(0)

        centres = landmarks(points, self._count(len(at)))
        among = gaussian_kernel(centres.double(), centres.double(), tuned.gamma)
        among.diagonal().add_(self.jitter)
        factor = torch.linalg.cholesky(among).float()
        bumps = gaussian_kernel(centres, points, tuned.gamma)
        basis = torch.linalg.solve_triangular(factor, bumps, upper=False)
        # Solved for the rows, which are seldom more than the landmarks.
        gram = (basis.T @ basis).double()
        gram.diagonal().add_(tuned.ridge / weights.double())
        by_row = torch.cholesky_solve((targets - means).double(), torch.linalg.cholesky(gram))
        coefficients = torch.linalg.solve_triangular(factor.T, basis @ by_row.float(), upper=True)
        return self.model(data, centres, tuned.gamma, coefficients.contiguous(), means).cpu()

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
