"""The network, augmentation and schedule that suit a table, images, or the user's network."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from semiprior.data.graph import Graph
from semiprior.errors import DataError
from semiprior.models.convnet import ConvNet
from semiprior.models.mlp import Perceptron
from semiprior.training import views
from semiprior.training.augmentation import Noise, RandomWarp
from semiprior.training.loop import Augment, Schedule, outputs_of
from semiprior.training.recipe import Recipe
from semiprior.training.rows import Rows

_NOISE = 0.7
_PASSES = 40
_FEWEST_STEPS, _USUAL_STEPS, _MOST_STEPS = 120, 450, 4000
_MANY_LABELS = 1500
_LITTLE_EXPLAINED = 0.1
_MOST_WHITENED = 1024
_COSTLY_EDGES = 100_000

_IMAGE_SCHEDULE = Schedule(labelled_batch=16, unlabelled_batch=128, warm_up=0.05, cooling=0.5)
_IMAGE_RECIPE = Recipe(
    smoothing_steps=10,
    temperature=0.4,
    alignment_steps=5,
    slack=0.2,
    spreading=3.0,
    spreading_steps=300,
)
_MOST_IMAGE_STEPS = 3000


@dataclass(frozen=True)
class Plan:
    """The user's choices. What is None follows from the rows."""

    network: nn.Module | None = None
    augment: Augment | None = None
    steps: int | None = None
    recipe: Recipe | None = None


@dataclass(frozen=True)
class Workshop:
    """Everything that a network is trained with.

    Attributes:
        rows: With their features times `scale`.
        is_table: Whether the rows suit every candidate, and not just one network.
    """

    rows: Rows
    new_network: Callable[[Rows], nn.Module]
    augment: Augment
    schedule: Schedule
    recipe: Recipe
    is_table: bool = False
    scale: Tensor = field(default_factory=lambda: torch.ones(()))

    def with_graph(self, *, whitened_too: bool) -> "Workshop":
        features = self.rows.features
        points = features if self.is_table else views.graph_features(features)
        graph, has_classes = Graph.of(points), self.rows.outcomes.classes is not None
        can_whiten = self.is_table and has_classes and points.shape[1] <= _MOST_WHITENED
        second = graph.whitened(points) if whitened_too and can_whiten else None
        return replace(self, rows=replace(self.rows, graph=graph, whitened_graph=second))

    def seconds(self, *, unlabelled: bool) -> float:
        """What training a network takes on one core. It is counted, so that a seed fixes it."""
        schedule, rows = self.schedule, self.rows
        network = self.new_network(rows).eval()
        with FlopCounterMode(display=False) as counter:
            outputs_of(network, rows.features[:1])
        speed = 20e9 if views.are_images(rows.features) else 45e9
        forward = counter.get_total_flops() / speed + 4e-10 * rows.rules.edges
        weights = sum(parameter.numel() for parameter in network.parameters())
        batch = schedule.labelled_batch + unlabelled * schedule.unlabelled_batch
        step = 8e-4 + 3e-9 * weights + 3 * batch * forward
        refresh = len(rows) * (forward + 1e-7 * rows.goals.shape[1] + 5e-9 * rows.rules.edges)
        return schedule.steps * step + unlabelled * schedule.refreshes * refresh


def workshop_for(rows: Rows, plan: Plan, units: Tensor | None) -> Workshop:
    """`units` are the features' deviations before they were standardised, if all are numbers."""
    steps = steps_for(len(rows), len(rows.labelled))
    if views.are_images(rows.features):
        shop = _for_images(rows)
    elif plan.network is None:
        shop = _for_table(rows, units, steps)
    else:
        shop = Workshop(rows, nn.Identity, nn.Identity(), Schedule(steps), Recipe())
    if plan.network is not None:
        template = own_network(plan.network, rows.features, rows.rules.width)
        shop = replace(shop, new_network=lambda _: copy.deepcopy(template))
    return replace(
        shop,
        augment=plan.augment or shop.augment,
        schedule=replace(shop.schedule, steps=plan.steps or shop.schedule.steps),
        recipe=plan.recipe or shop.recipe,
    )


def own_network(network: nn.Module, features: Tensor, width: int) -> nn.Module:
    """A checked copy, with any lazy layers filled in."""
    template = copy.deepcopy(network).cpu()
    shape = (*outputs_of(template.eval(), features[:2]).shape[1:],)
    if shape != (width,):
        raise DataError(f"the network must give {width} outputs for each row, but gives {shape}.")
    return template


def perceptron_at_base(rows: Rows, hidden: tuple[int, ...], dropout: float = 0.0) -> Perceptron:
    """One that starts from the base rates, which many rare labels would take long to find."""
    network = Perceptron([rows.features.shape[1], *hidden, rows.rules.width], dropout)
    if rows.outcomes.classes is None:
        network.base.copy_(rows.base_logits)
    return network


def steps_for(rows: int, labelled: int) -> int:
    passes = min(_PASSES * labelled // Schedule.labelled_batch, _MOST_STEPS)
    return max(min(max(rows, _FEWEST_STEPS), _USUAL_STEPS), passes)


def _for_table(rows: Rows, units: Tensor | None, steps: int) -> Workshop:
    scale, explained = views.best_scale(rows, units)
    scaled, labelled = replace(rows, features=rows.features * scale), len(rows.labelled)
    noise = _NOISE * max(views.neighbour_gap(scaled.features), 0.15)
    schedule = Schedule(steps, weight_decay=min(1.5, 750 / labelled), cooling=0.3)
    hidden: tuple[int, ...] = (
        (256, 256) if labelled >= _MANY_LABELS or rows.rules.inputs else (256,)
    )
    dropout = 0.0
    if labelled >= _MANY_LABELS and explained < _LITTLE_EXPLAINED:
        # The labels are mostly chance, which many steps would learn by heart.
        hidden, dropout, noise = (512, 512 if rows.rules.width < 1000 else 256), 0.55, noise / 2
        schedule = replace(schedule, learning_rate=2e-3, weight_decay=min(1.0, 2500 / labelled))
    if rows.rules.edges > _COSTLY_EDGES:
        schedule = replace(schedule, unlabelled_batch=32, refreshes=4)

    def new_network(rows: Rows) -> nn.Module:
        return perceptron_at_base(rows, hidden, dropout)

    return Workshop(scaled, new_network, Noise(noise), schedule, Recipe(), True, scale)


def _for_images(rows: Rows) -> Workshop:
    channels = rows.features.shape[1] if rows.features.dim() == 4 else 1
    steps = min(max(len(rows) // 8, _FEWEST_STEPS), _MOST_IMAGE_STEPS)
    schedule = replace(_IMAGE_SCHEDULE, steps=steps)
    if len(rows.labelled) >= _MANY_LABELS:
        schedule = replace(schedule, labelled_batch=Schedule.labelled_batch)
    return Workshop(
        rows, lambda _: ConvNet(rows.rules.width, channels), RandomWarp(), schedule, _IMAGE_RECIPE
    )
