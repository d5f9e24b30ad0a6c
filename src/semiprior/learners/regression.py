"""A network for continuous targets: Eq. 7 with a normal likelihood and an `OutputPrior`."""

import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from semiprior.data.dataset import BaseDataset
from semiprior.inference.constant import sent
from semiprior.models.mlp import Perceptron
from semiprior.priors.output import OutputPrior
from semiprior.training.augmentation import Noise
from semiprior.training.loop import Augment, Objective, Schedule, outputs_of, train
from semiprior.training.run import Run

_INPUT_NOISE, _HIDDEN = 0.1, (256, 256)
_SECONDS_PER_STEP, _SECONDS_PER_FLOP = 8e-4, 2e-8  # the latter for a batch, forward and backward


@dataclass(frozen=True, eq=False)
class RegressionData(BaseDataset):
    """Features and targets, with NaN for unknown. The `unpaired` targets belong to no row."""

    features: Tensor
    targets: np.ndarray
    unpaired: np.ndarray

    def __len__(self) -> int:
        return len(self.features)

    def take(self, rows: Tensor) -> Self:
        features, targets = self.features[rows], self.targets[rows.numpy()]
        return replace(self, features=features, targets=targets, **self._metadata(rows))

    def tensors(self) -> dict[str, Tensor]:
        targets = {"targets": torch.tensor(self.targets), "sample": torch.tensor(self.unpaired)}
        return {"features": self.features} | targets

    @property
    def cells(self) -> int:
        return max(self.features.numel(), 1)

    @cached_property
    def labelled(self) -> Tensor:
        return torch.from_numpy(np.flatnonzero(~np.isnan(self.targets).all(axis=1)))


@dataclass(frozen=True, eq=False)
class ScaledNetwork:
    """A network that predicts standardised targets, with their centres and scales."""

    network: nn.Module
    centre: np.ndarray
    scale: np.ndarray

    def __call__(self, features: Tensor) -> Tensor:
        outputs = outputs_of(self.network, features).double().numpy()
        return torch.from_numpy(outputs * self.scale + self.centre)


@dataclass(frozen=True)
class RegressionNetwork:
    """A copy of the user's `template`, or a perceptron. The settings are the regressor's."""

    steps: int
    weight: float
    components: int
    noise: float
    template: nn.Module | None = None
    augment: Augment | None = field(default=None, hash=False)
    name: str = "network"

    def cost(self, data: RegressionData) -> float:
        def flops() -> int:
            if self.template is None:
                return 2 * _HIDDEN[0] * (data.features.shape[1] + _HIDDEN[1])
            from torch.utils.flop_counter import FlopCounterMode  # slow to load

            with FlopCounterMode(display=False) as counter:
                outputs_of(self.template, data.features[:1])
            return counter.get_total_flops()

        return self.steps * (_SECONDS_PER_STEP + _SECONDS_PER_FLOP * data.once("flops", flops))

    def fit(self, data: RegressionData, run: Run) -> ScaledNetwork:
        sample = np.vstack([data.targets, data.unpaired])
        centre, scale = np.nanmean(sample, axis=0), np.nanstd(sample, axis=0)
        # A constant target keeps its scale of 0, and so is predicted exactly.
        divisor = np.where(scale > 0, scale, 1)
        prior = OutputPrior((_imputed(sample) - centre) / divisor, self.components, self.noise)
        targets = torch.tensor((data.targets - centre) / divisor, dtype=torch.float32)
        is_known, filled = ~targets.isnan(), targets.nan_to_num()

        def loss(ours: Tensor, at: Tensor, theirs: Tensor, _: Tensor, share: float) -> Tensor:
            wanted, counts = sent(filled[at], ours.device), sent(is_known[at], ours.device)
            of_labelled = ((ours - wanted) * counts / self.noise).square().sum(1).mean() / 2
            if not share:
                return of_labelled
            return of_labelled - share * self.weight * prior.log_prob(theirs).mean()

        unlabelled = (~is_known.all(1) & bool(self.weight)).nonzero()[:, 0]
        objective = Objective(data.features, data.labelled, unlabelled, loss, memory=prior)
        network = copy.deepcopy(self.template)
        if network is None:
            network = Perceptron([data.features.shape[1], *_HIDDEN, len(centre)])
        noise = self.augment or Noise(_INPUT_NOISE if self.template is None else 0.0)
        names = {"seeds": run.title(self.name), "entry": run.entry(self.name)}
        trained = train(network, objective, Schedule(self.steps), noise, run, **names)
        return ScaledNetwork(trained, centre, scale)


def _imputed(sample: np.ndarray) -> np.ndarray:
    """The rows that have some target, with their gaps filled by random hot-deck imputation.

    Each target keeps its distribution. The complete rows alone may be few, or unlike the rest.
    """
    filled, generator = sample[~np.isnan(sample).all(axis=1)], np.random.default_rng(0)
    for column in filled.T:
        is_gap = np.isnan(column)
        column[is_gap] = generator.choice(column[~is_gap], is_gap.sum())
    return filled
