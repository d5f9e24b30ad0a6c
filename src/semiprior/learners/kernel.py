"""Kernel ridge regression on the rows with evidence, by the Nyström method."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from semiprior.data.dataset import Dataset
from semiprior.features.centroids import landmarks
from semiprior.features.kinds import TableFeatures
from semiprior.inference.listed import Listed
from semiprior.learners.learner import on_supervised_rows
from semiprior.learners.readout import readout
from semiprior.learners.ridge import Tuning, evenly
from semiprior.learners.scaling import on_best_scale
from semiprior.models.kernel import KernelModel, KernelOddsModel, gaussian_kernel
from semiprior.training.run import Run

_MOST_ROWS, _SECONDS_PER_PAIR = 3000, 1e-7
_LANDMARKS_PER_ROW, _FEWEST_LANDMARKS, _MOST_LANDMARKS = 2, 300, 2000
_JITTER = 1e-3
_MOST_CELLS = 5_000_000  # it keeps a number for each row and each target
_STRETCH = 10.0  # its scores lie between about 0 and 1, which is too close for logits


@dataclass(frozen=True)
class Kernel:
    """Regresses the targets on a Gaussian kernel at each landmark. No landmark is a row."""

    name: str = "kernel"

    def cost(self, data: Dataset) -> float | None:
        rows = min(len(data.supervised), _MOST_ROWS)
        if not isinstance(data.x, TableFeatures) or rows * data.space.size > _MOST_CELLS:
            return None
        return _SECONDS_PER_PAIR * rows * _landmark_count(rows)

    @on_supervised_rows
    @on_best_scale
    def fit(self, data: Dataset, run: Run) -> nn.Module:
        at, device = evenly(len(data), _MOST_ROWS), data.x.device
        points, targets = data.x.values[at].to(device), data.targets[at].to(device)
        weights = data.design.weights(at).to(device)
        apart = data.one_per_group(at)
        tuned = Tuning().best(points[apart], targets[apart])
        means = (weights[:, None] * targets).mean(0)

        centres = landmarks(points, _landmark_count(len(at)))
        among = gaussian_kernel(centres.double(), centres.double(), tuned.gamma)
        among.diagonal().add_(_JITTER)
        factor = torch.linalg.cholesky(among).float()
        similarities = gaussian_kernel(centres, points, tuned.gamma)
        basis = torch.linalg.solve_triangular(factor, similarities, upper=False)
        # Solved for the rows, which are seldom more than the landmarks.
        gram = (basis.T @ basis).double()
        gram.diagonal().add_(tuned.ridge / weights.double())
        by_row = torch.cholesky_solve((targets - means).double(), torch.linalg.cholesky(gram))
        coefficients = torch.linalg.solve_triangular(factor.T, basis @ by_row.float(), upper=True)
        return _kernel_model(data, centres, tuned.gamma, coefficients.contiguous(), means).cpu()


def _kernel_model(
    data: Dataset, centres: Tensor, gamma: Tensor, coefficients: Tensor, means: Tensor
) -> KernelModel:
    """A regression on the targets, as a model that gives logits."""
    space, kernel = data.space, {"centres": centres, "gamma": gamma}
    if not isinstance(space, Listed):
        return KernelOddsModel(
            **kernel, coefficients=coefficients, intercepts=means, **readout(data)
        )
    return KernelModel(
        **kernel,
        coefficients=space.logits_for(_STRETCH * coefficients),
        intercepts=space.logits_for(_STRETCH * means),
    )


def _landmark_count(rows: int) -> int:
    return min(max(_LANDMARKS_PER_ROW * rows, _FEWEST_LANDMARKS), _MOST_LANDMARKS)
