"""A network for continuous targets: Eq. 7 with a normal likelihood and an `OutputPrior`."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn

from semiprior.data.regression import RegressionData
from semiprior.inference.constant import sent
from semiprior.models.ensemble import Ensemble
from semiprior.models.mlp import Perceptron
from semiprior.priors.output import OutputPrior
from semiprior.training.augmentation import Noise
from semiprior.training.loop import Augment, Objective, Schedule, outputs_of, train
from semiprior.training.run import Run

_INPUT_NOISE, _HIDDEN = 0.1, (256, 256)
_SECONDS_PER_STEP, _SECONDS_PER_FLOP = 8e-4, 2e-8  # the latter for a batch, forward and backward


@dataclass(frozen=True, eq=False)
class Scaled:
    """What a learner gives: a module that predicts standardised targets, and their scaling."""

    module: nn.Module
    centre: np.ndarray
    scale: np.ndarray

    def __call__(self, features: Tensor) -> Tensor:
        outputs = outputs_of(self.module, features).double().numpy()
        return torch.from_numpy(outputs * self.scale + self.centre)


def by_target(data: RegressionData, fit: Callable[[Tensor, Tensor, Tensor], nn.Module]) -> Scaled:
    """A module for each target, from its rows, its standardised values, and its one-hot place."""
    targets = torch.from_numpy(data.standardised(data.targets)).float()
    members = []
    for own, place in zip(targets.T, torch.eye(targets.shape[1]), strict=True):
        rows = (~own.isnan()).nonzero()[:, 0]
        members.append(fit(rows, own[rows], place))
    ones = torch.ones(len(members))
    return Scaled(Ensemble(members, ones, torch.ones(()), 0 * ones), data.centre, data.scale)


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
                return 2 * _HIDDEN[0] * (data.x.values.shape[1] + _HIDDEN[1])
            from torch.utils.flop_counter import FlopCounterMode  # slow to load

            with FlopCounterMode(display=False) as counter:
                outputs_of(self.template, data.x.values[:1])
            return counter.get_total_flops()

        return self.steps * (_SECONDS_PER_STEP + _SECONDS_PER_FLOP * data.once("flops", flops))

    def fit(self, data: RegressionData, run: Run) -> Scaled:
        sample = data.standardised(_imputed(np.vstack([data.targets, data.unpaired])))
        prior = OutputPrior(sample, self.components, self.noise)
        targets = torch.tensor(data.standardised(data.targets), dtype=torch.float32)
        weights = torch.zeros(len(data), 1)
        weights[data.labelled, 0] = data.design.weights(data.labelled)
        is_known, filled = ~targets.isnan(), targets.nan_to_num()

        def loss(ours: Tensor, at: Tensor, theirs: Tensor, _: Tensor, share: float) -> Tensor:
            errors = (ours - sent(filled[at], ours.device)) / self.noise
            counts = sent(is_known[at] * weights[at], ours.device)
            of_labelled = (errors.square() * counts).sum(1).mean() / 2
            if not share:
                return of_labelled
            return of_labelled - share * self.weight * prior.log_prob(theirs).mean()

        unlabelled = (~is_known.all(1) & bool(self.weight)).nonzero()[:, 0]
        objective = Objective(data.x.values, data.labelled, unlabelled, loss, memory=prior)
        network = copy.deepcopy(self.template)
        if network is None:
            network = Perceptron([data.x.values.shape[1], *_HIDDEN, len(data.centre)])
        noise = self.augment or Noise(_INPUT_NOISE if self.template is None else 0.0)
        names = {"seeds": run.title(self.name), "entry": run.entry(self.name)}
        trained = train(network, objective, Schedule(self.steps), noise, run, **names)
        if self.template is None:  # a row may end in the numbers of its levels
            trained = Ensemble.around(trained, torch.ones(data.x.values.shape[1]))
        return Scaled(trained, data.centre, data.scale)


def _imputed(sample: np.ndarray) -> np.ndarray:
    """The rows that have some target, with their gaps filled by random hot-deck imputation.

    Each target keeps its distribution. The complete rows alone may be few, or unlike the rest.
    """
    filled, generator = sample[~np.isnan(sample).all(axis=1)], np.random.default_rng(0)
    for column in filled.T:
        is_gap = np.isnan(column)
        column[is_gap] = generator.choice(column[~is_gap], is_gap.sum())
    return filled
