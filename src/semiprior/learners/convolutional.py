"""The network for small images."""

from dataclasses import dataclass, replace

import torch
from torch import nn

from semiprior.data.dataset import Dataset
from semiprior.evidence.labels import Labels
from semiprior.inference.listed import Listed
from semiprior.learners.network import Network, Timing
from semiprior.logic.core.columns import UNKNOWN
from semiprior.models.convnet import ConvNet, with_channels
from semiprior.training.augmentation import RandomWarp
from semiprior.training.loop import Augment, Schedule
from semiprior.training.method import Method
from semiprior.training.recipe import Recipe, spread_labels


@dataclass(frozen=True)
class ImageNetwork(Network):
    """A `ConvNet`, or the user's network, on warped images.

    Attributes:
        steps_range: The fewest and the most steps. Between them, a step is for `rows_per_step`.
        trials: The labels are spread over the graph so many times, each with a part hidden. The
            recipe's spreading counts by the square of the share that is then found.
    """

    schedule: Schedule = Schedule(
        labelled_batch=16, unlabelled_batch=128, warm_up=0.05, cooling=0.5
    )
    recipe: Recipe = Recipe(
        smoothing_steps=10,
        temperature=0.4,
        alignment_steps=5,
        slack=0.2,
        spreading=3.0,
        spreading_steps=300,
    )
    timing: Timing = Timing(flop=1 / 20e9)
    rows_per_step: int = 8
    steps_range: tuple[int, int] = (120, 3000)
    many_labels: int = 1500
    batch_for_many_labels: int = 64
    trials: int = 5
    trust_without_trials: float = 0.5
    least_repeated: float = 0.3

    def usual_steps(self, data: Dataset) -> int:
        fewest, most = self.steps_range
        return min(max(len(data) // self.rows_per_step, fewest), most)

    def schedule_for(self, data: Dataset) -> Schedule:
        if len(data.supervised) < self.many_labels:
            return self.schedule
        return replace(self.schedule, labelled_batch=self.batch_for_many_labels)

    def usual_network(self, data: Dataset) -> nn.Module:
        if self.template is not None:
            return super().usual_network(data)
        return ConvNet(data.space.width, with_channels(data.x.values).shape[1])

    def recipe_for(self, data: Dataset) -> Recipe:
        is_spread = self.choice.method == "recipe" and isinstance(data.space, Listed)
        if not is_spread or not self.presence(data):
            return self.recipe
        return replace(self.recipe, spreading=self.recipe.spreading * self._trust_in_graph(data))

    def prepared(self, data: Dataset, method: Method) -> tuple[nn.Module, Schedule, Augment]:
        return self.usual_network(data), self.schedule_for(data), RandomWarp()

    def _trust_in_graph(self, data: Dataset) -> float:
        assert isinstance(data.space, Listed)
        kinds = data.known[data.labelled].unique(dim=0, return_inverse=True)[1]
        # A class's only label cannot be found once it is hidden.
        if (kinds.bincount()[kinds] > 1).float().mean() < self.least_repeated:
            return self.trust_without_trials
        by_kind, hits = data.labelled[kinds.argsort(stable=True)], []
        for hidden in (by_kind[start :: self.trials] for start in range(self.trials)):
            rest = Labels(data.space, data.known.index_fill(0, hidden, UNKNOWN))
            trial = replace(data, evidence=(rest, *data.evidence[1:]))
            best = spread_labels(trial, data.x.graph, self.recipe.spreading_steps)[hidden].argmax(1)
            hits.append(data.space.allowed(data.known[hidden])[torch.arange(len(best)), best])
        return float(torch.cat(hits).float().mean()) ** 2
