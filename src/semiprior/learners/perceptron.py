"""The learners for tables that train a multilayer perceptron, or a linear model."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import torch
from torch import Tensor, nn

from semiprior.data.dataset import Dataset
from semiprior.features.neighbours import spaced
from semiprior.inference.factored import Factored
from semiprior.learners.network import Network
from semiprior.learners.scaling import explained, on_best_scale
from semiprior.models.mlp import Perceptron
from semiprior.training.augmentation import Noise
from semiprior.training.loop import Augment, Schedule
from semiprior.training.method import Method
from semiprior.training.recipe import Recipe
from semiprior.training.run import Run

_MANY_LABELS = 1500  # from so many on, and under rules with inputs, there are two hidden layers
_MANY_OUTPUTS = 1000

# The noise on a feature is this share of the usual gap to a row's fifth neighbour.
_NOISE, _NEIGHBOUR, _LEAST_GAP = 0.7, 5, 0.15
_QUERIES, _MOST_POINTS = 500, 15_000

# Many labels that are mostly chance would be learnt by heart, so they get dropout in place of half
# the noise. That is where a kernel explains less than this share of the targets' variance.
_LEAST_EXPLAINED, _DROPOUT = 0.1, 0.55

# With many features, a network can learn the recipe's mistakes by heart. So its weight decay grows
# with the features past this number, up to this factor.
_FEATURES_FOR_DECAY, _MOST_DECAY_FACTOR = 128, 3.0

# Adam moves a rare label's logit as far as a common one's, but that is mostly noise. A label that
# so many rows show keeps half of its distance from the base rate.
_SHRINKAGE_ROWS = 5

# Under larger circuits than this, unlabelled rows get a smaller batch and fewer refreshes.
_COSTLY_EDGES, _COSTLY_BATCH, _COSTLY_REFRESHES = 100_000, 32, 4


@dataclass(frozen=True)
class TableNetwork(Network):
    """A multilayer perceptron, trained with Gaussian noise on its features."""

    @on_best_scale
    def fit_to(self, data: Dataset, run: Run) -> nn.Module:
        network = super().fit_to(data, run)
        assert isinstance(network, Perceptron)
        prior_rows = _SHRINKAGE_ROWS * (1 - self.prior_share(data))
        is_plain = isinstance(data.space, Factored) and not data.space.has_inputs
        if not prior_rows or not is_plain or self.choice.output == "independent":
            return network
        seen = data.targets.sum(0)
        evidence = torch.minimum(seen, len(data.targets) - seen).clamp(min=0)
        return network.shrunk(evidence / (evidence + prior_rows))

    def schedule_for(self, data: Dataset) -> Schedule:
        if data.rules.edges <= _COSTLY_EDGES:
            return self.schedule
        return replace(self.schedule, unlabelled_batch=_COSTLY_BATCH, refreshes=_COSTLY_REFRESHES)

    def usual_network(self, data: Dataset) -> Perceptron:
        return Perceptron(self._layers(data, is_noisy=False))

    def sizes(self, data: Dataset) -> tuple[int, int]:
        layers = self._layers(data, is_noisy=False)
        products = sum(before * after for before, after in pairwise(layers))
        return 2 * products, products + sum(layers[1:])

    def prepared(self, data: Dataset, method: Method) -> tuple[nn.Module, Schedule, Augment]:
        deviation, _ = data.x.shared("noise", lambda table: noise_deviation(table.values))
        is_noisy = len(data.supervised) >= _MANY_LABELS and explained(data) < _LEAST_EXPLAINED
        network = Perceptron(self._layers(data, is_noisy), _DROPOUT if is_noisy else 0.0)
        if isinstance(data.space, Factored):
            # Many rare labels would take long to find their base rates.
            network.base.copy_(data.base_logits)
        schedule = self._regularised(self.schedule_for(data), len(data.supervised), is_noisy)
        if isinstance(method.prior, Recipe):
            factor = min(max(data.x.values.shape[1] / _FEATURES_FOR_DECAY, 1), _MOST_DECAY_FACTOR)
            factor = 1 + self.prior_share(data) * (factor - 1)
            schedule = replace(schedule, weight_decay=factor * schedule.weight_decay)
        return network, schedule, Noise(deviation / 2 if is_noisy else deviation)

    def _layers(self, data: Dataset, is_noisy: bool) -> list[int]:
        """`is_noisy` where the labels are many, and mostly chance."""
        if is_noisy:
            hidden = [512, 256 if data.space.width >= _MANY_OUTPUTS else 512]
        elif len(data.supervised) >= _MANY_LABELS or data.space.has_inputs:
            hidden = [256, 256]
        else:
            hidden = [256]
        return [data.x.values.shape[1], *hidden, data.space.width]

    def _regularised(self, schedule: Schedule, labelled: int, is_noisy: bool) -> Schedule:
        if is_noisy:
            return replace(schedule, weight_decay=min(1.0, 2500 / labelled), learning_rate=2e-3)
        return replace(schedule, weight_decay=weight_decay(labelled))


@dataclass(frozen=True)
class LinearNetwork(TableNetwork):
    """Logistic regression in half of a network's steps, for labels that were picked by class."""

    name: str = "linear"
    schedule: Schedule = Schedule(learning_rate=0.015, cooling=0.3)

    def with_steps(self, steps: int) -> Network:
        return super().with_steps(min(steps // 2 + 1, 600))

    def _layers(self, data: Dataset, is_noisy: bool) -> list[int]:
        return [data.x.values.shape[1], data.space.width]

    def _regularised(self, schedule: Schedule, labelled: int, is_noisy: bool) -> Schedule:
        decay = min(0.2, 500 / labelled) if is_noisy else min(0.3, 150 / labelled)
        return replace(schedule, weight_decay=decay)


def weight_decay(labelled: int) -> float:
    """It falls as the labelled rows grow, as a fixed prior's share of the mean loss would."""
    return min(1.5, 750 / labelled)


def noise_deviation(features: Tensor) -> float:
    """The deviation of noise that moves a row part of the way to its neighbours."""
    points = spaced(features, _MOST_POINTS)
    distances = torch.cdist(spaced(points, _QUERIES), points)
    gaps = distances.topk(min(_NEIGHBOUR + 1, len(points)), largest=False).values[:, -1]
    return _NOISE * max(float(gaps.median()) / math.sqrt(points.shape[1]), _LEAST_GAP)
