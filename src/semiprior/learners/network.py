"""The learner that trains a network on Eq. 7: the user's own, or one that a subclass builds."""

import copy
import math
from dataclasses import dataclass, field, replace
from typing import ClassVar

from torch import Tensor, nn

from semiprior.data.dataset import Dataset
from semiprior.errors import DataError
from semiprior.inference.torch_defaults import as_if_built_here
from semiprior.learners.learner import on_supervised_rows
from semiprior.learners.methods import Choice
from semiprior.training.loop import Augment, Schedule, outputs_of, train
from semiprior.training.method import Method
from semiprior.training.recipe import Recipe
from semiprior.training.run import Run

_EPOCHS, FEWEST_STEPS, _MOST_STEPS = 40, 450, 4000

# What the parts of training take on one core, in seconds.
_PER_STEP, _PER_WEIGHT, _PER_EDGE = 8e-4, 3e-9, 4e-10
_PER_REFRESHED_TARGET, _PER_REFRESHED_EDGE = 1e-7, 5e-9
_PASSES_PER_STEP = 3  # one forward, and a backward of twice its cost


def default_steps(labelled: int, fewest: int = FEWEST_STEPS) -> int:
    """The steps for a fixed number of epochs over so many labelled rows, within bounds."""
    return min(max(_EPOCHS * labelled // Schedule.labelled_batch, fewest), _MOST_STEPS)


@dataclass(frozen=True)
class Network:
    """A copy of `template`, trained by the method that `choice` names.

    Attributes:
        augment: The user's random change to a batch, in place of the learner's own.
        plain: The same network without a prior. It lends its seeds, and is fitted in this one's
            place if no row is unlabelled.
    """

    name: str = "network"
    choice: Choice = Choice("supervised")
    schedule: Schedule = Schedule()
    recipe: Recipe = Recipe()
    template: nn.Module | None = None
    augment: Augment | None = field(default=None, hash=False)
    plain: "Network | None" = None
    seconds_per_flop: ClassVar[float] = 1 / 45e9

    def cost(self, data: Dataset) -> float:
        """Seconds, counted rather than measured, so that a seed fixes the model."""
        share = self.prior_share(data)
        if self.plain and not share:
            return 0.0
        schedule, edges = self.schedule_for(data), data.rules.edges
        flops, weights = self.sizes(data)
        forward = self.seconds_per_flop * flops + _PER_EDGE * edges
        batch = schedule.labelled_batch + share * schedule.unlabelled_batch
        step = _PER_STEP + _PER_WEIGHT * weights + _PASSES_PER_STEP * batch * forward
        row = forward + _PER_REFRESHED_TARGET * data.space.size + _PER_REFRESHED_EDGE * edges
        return schedule.steps * step + bool(share) * schedule.refreshes * len(data) * row

    def sizes(self, data: Dataset) -> tuple[int, int]:
        """The usual network's operations for one row, and its weights."""
        from torch.utils.flop_counter import FlopCounterMode  # slow to load

        network = self.usual_network(data).eval()
        with FlopCounterMode(display=False) as counter:
            outputs_of(network, data.x.values[:1])
        return counter.get_total_flops(), sum(each.numel() for each in network.parameters())

    def prior_share(self, data: Dataset) -> float:
        """The share of its weight that the prior gets: all, if most rows are unlabelled.

        One unlabelled row, drawn again and again, would else weigh as much as a million.
        """
        return self.choice.has_prior * min(1.0, len(data.unlabelled) / len(data.supervised))

    def fit(self, data: Dataset, run: Run) -> nn.Module:
        if self.prior_share(data):
            return self.fit_to(data, run)
        return (self.plain or self).fit_to_supervised_rows(data, run)

    @on_supervised_rows
    def fit_to_supervised_rows(self, data: Dataset, run: Run) -> nn.Module:
        return self.fit_to(data, run)

    def fit_to(self, data: Dataset, run: Run) -> nn.Module:
        seeds, share = run.title((self.plain or self).name), self.prior_share(data)
        run.reseed(seeds)
        method = self.choice.method_for(data, self.recipe_for(data))
        network, schedule, augment = self.prepared(data, method)
        batch = math.ceil(share * schedule.unlabelled_batch)
        schedule = replace(schedule, unlabelled_batch=batch)
        objective = replace(method, weight=share * method.weight).objective(data)
        entry = run.entry(self.name)
        return train(
            network, objective, schedule, self.augment or augment, run, seeds=seeds, entry=entry
        )

    def with_steps(self, steps: int) -> "Network":
        plain = self.plain and self.plain.with_steps(steps)
        return replace(self, schedule=replace(self.schedule, steps=steps), plain=plain)

    def usual_steps(self, data: Dataset) -> int:
        return default_steps(len(data.supervised))

    def schedule_for(self, data: Dataset) -> Schedule:
        return self.schedule

    def usual_network(self, data: Dataset) -> nn.Module:
        """An untrained network, chosen without a look at the labels."""
        assert self.template is not None
        return copy.deepcopy(self.template)

    def recipe_for(self, data: Dataset) -> Recipe:
        return self.recipe

    def prepared(self, data: Dataset, method: Method) -> tuple[nn.Module, Schedule, Augment]:
        """The network to train, its schedule, and the learner's own augmentation."""
        return self.usual_network(data), self.schedule_for(data), nn.Identity()


def checked_copy(network: nn.Module, features: Tensor, width: int) -> nn.Module:
    """A copy of the user's network, with any lazy layers filled in."""
    template = as_if_built_here(copy.deepcopy(network).cpu())
    shape = (*outputs_of(template.eval(), features[:2]).shape[1:],)
    if shape != (width,):
        raise DataError(f"the network must give {width} outputs for each row, but gives {shape}.")
    return template
