"""A network trained on Eq. 7. This one is the user's own; subclasses build theirs."""

import copy
import math
from dataclasses import dataclass, field, replace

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


@dataclass(frozen=True)
class Pace:
    """Steps make so many `passes` over the labelled rows, within these bounds."""

    passes: int = 40
    fewest: int = 450
    most: int = 4000

    def steps(self, labelled: int) -> int:
        return min(max(self.passes * labelled // Schedule.labelled_batch, self.fewest), self.most)


@dataclass(frozen=True)
class Timing:
    """What the parts of training take on one core, in seconds."""

    flop: float = 1 / 45e9
    passes_per_step: int = 3  # one forward, and a backward of twice its cost
    step: float = 8e-4
    weight: float = 3e-9
    edge: float = 4e-10
    refreshed_target: float = 1e-7
    refreshed_edge: float = 5e-9


@dataclass(frozen=True)
class Network:
    """A copy of `template`, trained by the method that `choice` names.

    Attributes:
        augment: The user's random change to a batch, in place of the learner's own.
        plain: The same network without a prior. This one is that one if no row is unlabelled,
            and has its seeds.
    """

    name: str = "network"
    choice: Choice = Choice("supervised")
    schedule: Schedule = Schedule()
    recipe: Recipe = Recipe()
    template: nn.Module | None = None
    augment: Augment | None = field(default=None, hash=False)
    plain: "Network | None" = None
    pace: Pace = Pace()
    timing: Timing = Timing()

    def cost(self, data: Dataset) -> float:
        """It is counted rather than measured, so that a seed fixes the model."""
        presence = self.presence(data)
        if self.plain and not presence:
            return 0.0
        schedule, timing, edges = self.schedule_for(data), self.timing, data.rules.edges
        flops, weights = self.sizes(data)
        forward = timing.flop * flops + timing.edge * edges
        batch = schedule.labelled_batch + presence * schedule.unlabelled_batch
        step = timing.step + timing.weight * weights + timing.passes_per_step * batch * forward
        row = forward + timing.refreshed_target * data.space.size + timing.refreshed_edge * edges
        return schedule.steps * step + bool(presence) * schedule.refreshes * len(data) * row

    def sizes(self, data: Dataset) -> tuple[int, int]:
        """The usual network's operations for one row, and its weights."""
        from torch.utils.flop_counter import FlopCounterMode  # slow to load

        network = self.usual_network(data).eval()
        with FlopCounterMode(display=False) as counter:
            outputs_of(network, data.x.values[:1])
        return counter.get_total_flops(), sum(each.numel() for each in network.parameters())

    def presence(self, data: Dataset) -> float:
        """The unlabelled rows get their full say once they are as many as the others.

        One row, drawn again and again, would else weigh as much as a million.
        """
        return self.choice.has_prior * min(1.0, len(data.unlabelled) / len(data.supervised))

    def fit(self, data: Dataset, run: Run) -> nn.Module:
        if self.presence(data):
            return self.fit_to(data, run)
        return (self.plain or self).fit_to_supervised_rows(data, run)

    @on_supervised_rows
    def fit_to_supervised_rows(self, data: Dataset, run: Run) -> nn.Module:
        return self.fit_to(data, run)

    def fit_to(self, data: Dataset, run: Run) -> nn.Module:
        seeds, presence = run.title((self.plain or self).name), self.presence(data)
        run.reseed(seeds)
        method = self.choice.method_for(data, self.recipe_for(data))
        network, schedule, augment = self.prepared(data, method)
        batch = math.ceil(presence * schedule.unlabelled_batch)
        schedule = replace(schedule, unlabelled_batch=batch)
        objective = replace(method, weight=presence * method.weight).objective(data)
        entry = run.entry(self.name)
        return train(
            network, objective, schedule, self.augment or augment, run, seeds=seeds, entry=entry
        )

    def with_steps(self, steps: int) -> "Network":
        plain = self.plain and self.plain.with_steps(steps)
        return replace(self, schedule=replace(self.schedule, steps=steps), plain=plain)

    def usual_steps(self, data: Dataset) -> int:
        return self.pace.steps(len(data.supervised))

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
