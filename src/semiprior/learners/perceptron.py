"""The built-in networks for tables."""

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


@dataclass(frozen=True)
class Jitter:
    """Noise on the features, as a `share` of how far one is from that of a row's neighbour."""

    share: float = 0.7
    neighbour: int = 5
    least_gap: float = 0.15
    queries: int = 500
    most_points: int = 15_000

    def deviation(self, features: Tensor) -> float:
        points = spaced(features, self.most_points)
        distances = torch.cdist(spaced(points, self.queries), points)
        gaps = distances.topk(min(self.neighbour + 1, len(points)), largest=False).values[:, -1]
        return self.share * max(float(gaps.median()) / math.sqrt(points.shape[1]), self.least_gap)


@dataclass(frozen=True)
class Decay:
    """Weight decay that falls as the labelled rows grow."""

    most: float = 1.5
    rows: float = 750

    def at(self, labelled: int) -> float:
        return min(self.most, self.rows / labelled)


@dataclass(frozen=True)
class Wary:
    """The settings for many labels that are mostly chance, which would be learnt by heart.

    They apply where a kernel explains less than `explained` of the targets' variance.
    """

    explained: float = 0.1
    hidden: tuple[int, ...] = (512, 512)
    many_outputs: int = 1000
    hidden_for_many_outputs: tuple[int, ...] = (512, 256)
    dropout: float = 0.55
    noise_share: float = 0.5
    learning_rate: float = 2e-3
    decay: Decay = Decay(most=1.0, rows=2500)


@dataclass(frozen=True)
class TableNetwork(Network):
    """A perceptron with noise on its features.

    Attributes:
        deep: The hidden layers for `many_labels`, or for rules with inputs.
        forgetting: With many features, a network can learn the recipe's mistakes by heart. Its
            decay is multiplied by the features over the first number, up to the second.
        half_trusted: Adam moves a rare label's logit as far as a common one's, but that is mostly
            noise. A label that so many rows show keeps half of its distance from the base rate.
        costly_edges: Under larger circuits, unlabelled rows get a smaller batch and fewer
            refreshes.
    """

    schedule: Schedule = Schedule(cooling=0.3)
    hidden: tuple[int, ...] = (256,)
    deep: tuple[int, ...] = (256, 256)
    many_labels: int = 1500
    jitter: Jitter = Jitter()
    decay: Decay = Decay()
    wary: Wary = Wary()
    forgetting: tuple[int, float] = (128, 3.0)
    half_trusted: float = 5
    costly_edges: int = 100_000
    costly_batch: int = 32
    costly_refreshes: int = 4

    @on_best_scale
    def fit_to(self, data: Dataset, run: Run) -> nn.Module:
        network = super().fit_to(data, run)
        assert isinstance(network, Perceptron)
        doubt = self.half_trusted * (1 - self.presence(data))
        is_plain = isinstance(data.space, Factored) and not data.space.has_inputs
        if not doubt or not is_plain or self.choice.output == "independent":
            return network
        seen = data.targets.sum(0)
        evidence = torch.minimum(seen, len(data.targets) - seen).clamp(min=0)
        return network.shrunk(evidence / (evidence + doubt))

    def schedule_for(self, data: Dataset) -> Schedule:
        if data.rules.edges <= self.costly_edges:
            return self.schedule
        batch, refreshes = self.costly_batch, self.costly_refreshes
        return replace(self.schedule, unlabelled_batch=batch, refreshes=refreshes)

    def usual_network(self, data: Dataset) -> Perceptron:
        return _perceptron(data, self._usual_layers(data))

    def sizes(self, data: Dataset) -> tuple[int, int]:
        layers = [data.x.values.shape[1], *self._usual_layers(data), data.space.width]
        products = sum(before * after for before, after in pairwise(layers))
        return 2 * products, products + sum(layers[1:])

    def _usual_layers(self, data: Dataset) -> tuple[int, ...]:
        is_deep = len(data.supervised) >= self.many_labels or data.space.has_inputs
        return self.deep if is_deep else self.hidden

    def prepared(self, data: Dataset, method: Method) -> tuple[nn.Module, Schedule, Augment]:
        labelled, wary = len(data.supervised), self.wary
        noise, _ = data.x.shared(self.jitter, lambda table: self.jitter.deviation(table.values))
        schedule, decay = self.schedule_for(data), self.decay
        if labelled >= self.many_labels and explained(data) < wary.explained:
            is_wide = data.space.width >= wary.many_outputs
            hidden = wary.hidden_for_many_outputs if is_wide else wary.hidden
            network = _perceptron(data, hidden, wary.dropout)
            noise, decay = wary.noise_share * noise, wary.decay
            schedule = replace(schedule, learning_rate=wary.learning_rate)
        else:
            network = self.usual_network(data)
        if isinstance(data.space, Factored):
            # Many rare labels would take long to find their base rates.
            network.base.copy_(data.base_logits)
        factor = self._forgetting(data) if isinstance(method.prior, Recipe) else 1
        return network, replace(schedule, weight_decay=factor * decay.at(labelled)), Noise(noise)

    def _forgetting(self, data: Dataset) -> float:
        features, most = self.forgetting
        factor = min(max(data.x.values.shape[1] / features, 1), most)
        return 1 + self.presence(data) * (factor - 1)


@dataclass(frozen=True)
class LinearNetwork(TableNetwork):
    """No hidden layer. It takes `step_share` of the other networks' steps, up to `most_steps`."""

    name: str = "linear"
    schedule: Schedule = Schedule(learning_rate=0.015, cooling=0.3)
    hidden: tuple[int, ...] = ()
    deep: tuple[int, ...] = ()
    decay: Decay = Decay(most=0.3, rows=150)
    wary: Wary = Wary(
        hidden=(), hidden_for_many_outputs=(), learning_rate=0.015, decay=Decay(0.2, 500)
    )
    step_share: float = 0.5
    most_steps: int = 600

    def with_steps(self, steps: int) -> Network:
        return super().with_steps(min(int(self.step_share * steps) + 1, self.most_steps))


def _perceptron(data: Dataset, hidden: tuple[int, ...], dropout: float = 0.0) -> Perceptron:
    return Perceptron([data.x.values.shape[1], *hidden, data.space.width], dropout)
