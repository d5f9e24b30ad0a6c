"""Kernel ridge regression on the rows with evidence."""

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
        at, device = evenly(len(data), self.most_centres), data.x.device
        centres, targets = data.x.values[at].to(device), data.targets[at].to(device)
        weights = data.origin.weights(at).to(device)
        tuned, means = self.tuning.best(centres, targets), (weights[:, None] * targets).mean(0)
        gram = gaussian_kernel(centres.double(), centres.double(), tuned.gamma)
        gram.diagonal().add_(tuned.ridge / weights.double())
        coefficients = torch.cholesky_solve((targets - means).double(), torch.linalg.cholesky(gram))
        return self.model(data, centres, tuned.gamma, coefficients.float(), means).cpu()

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
