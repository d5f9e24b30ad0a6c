"""The learner for small images: a convolutional network with random warps."""

from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from torch import nn

from semiprior.data.dataset import Dataset
from semiprior.evidence.labels import Labels
from semiprior.inference.listed import Listed
from semiprior.learners.network import Network
from semiprior.logic.core.columns import UNKNOWN
from semiprior.models.convnet import ConvNet, with_channels
from semiprior.training.augmentation import RandomWarp
from semiprior.training.loop import Augment, Schedule
from semiprior.training.method import Method
from semiprior.training.recipe import Recipe, spread_labels

_ROWS_PER_STEP, _FEWEST_STEPS, _MOST_STEPS = 8, 120, 3000
_MANY_LABELS, _BATCH_FOR_MANY_LABELS = 1500, 64
# Label spreading is cross-validated in so many folds, if this share of the labels' classes repeat.
_FOLDS, _LEAST_REPEATED, _UNTESTED_TRUST = 5, 0.3, 0.5


@dataclass(frozen=True)
class ImageNetwork(Network):
    """A `ConvNet`, or the user's network, on warped images."""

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
    seconds_per_flop: ClassVar[float] = 1 / 20e9

    def usual_steps(self, data: Dataset) -> int:
        return min(max(len(data) // _ROWS_PER_STEP, _FEWEST_STEPS), _MOST_STEPS)

    def schedule_for(self, data: Dataset) -> Schedule:
        if len(data.supervised) < _MANY_LABELS:
            return self.schedule
        return replace(self.schedule, labelled_batch=_BATCH_FOR_MANY_LABELS)

    def usual_network(self, data: Dataset) -> nn.Module:
        if self.template is not None:
            return super().usual_network(data)
        return ConvNet(data.space.width, with_channels(data.x.values).shape[1])

    def recipe_for(self, data: Dataset) -> Recipe:
        is_spread = self.choice.method == "recipe" and isinstance(data.space, Listed)
        if not is_spread or not self.prior_share(data):
            return self.recipe
        return replace(self.recipe, spreading=self.recipe.spreading * self._trust_in_graph(data))

    def prepared(self, data: Dataset, method: Method) -> tuple[nn.Module, Schedule, Augment]:
        return self.usual_network(data), self.schedule_for(data), RandomWarp()

    def _trust_in_graph(self, data: Dataset) -> float:
        """The square of label spreading's cross-validated accuracy."""
        assert isinstance(data.space, Listed)
        kinds = data.known[data.labelled].unique(dim=0, return_inverse=True)[1]
        # A class's only label cannot be found once it is hidden.
        if (kinds.bincount()[kinds] > 1).float().mean() < _LEAST_REPEATED:
            return _UNTESTED_TRUST
        by_kind, hits = data.labelled[kinds.argsort(stable=True)], []
        for hidden in (by_kind[start::_FOLDS] for start in range(_FOLDS)):
            rest = Labels(data.space, data.known.index_fill(0, hidden, UNKNOWN))
            trial = replace(data, evidence=(rest, *data.evidence[1:]))
            best = spread_labels(trial, data.x.graph, self.recipe.spreading_steps)[hidden].argmax(1)
            hits.append(data.space.allowed(data.known[hidden])[torch.arange(len(best)), best])
        return float(torch.cat(hits).float().mean()) ** 2
