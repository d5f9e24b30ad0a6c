"""From rows and a method to a trained ensemble."""

import copy
from dataclasses import dataclass, replace
from itertools import pairwise

import torch
from torch import nn

from semiprior.errors import DataError
from semiprior.progress import Progress
from semiprior.training.loop import Augment, Lesson, Schedule, gaussian_noise, outputs_of, train
from semiprior.training.networks import Ensemble, Perceptron

_HIDDEN = (256, 256)
_NOISE = 0.5
_MEMBERS = 3
_PASSES = 40
_MOST_STEPS = 4000
_WORK = 40_000_000


@dataclass(frozen=True)
class Plan:
    """The user's choices. What is None follows from the table."""

    network: nn.Module | None = None
    augment: Augment | None = None
    steps: int | None = None
    verbose: bool = False


def fit_ensemble(lesson: Lesson, width: int, plan: Plan, edges: int = 0) -> Ensemble:
    """Train a copy of the user's network, or a few of the built-in one.

    `edges` is the size of the circuits that a step runs through.
    """
    schedule = Schedule()
    passes = _PASSES * len(lesson.labelled) // schedule.labelled_batch
    steps = min(max(schedule.steps, passes), _MOST_STEPS)
    if plan.network is None:
        sizes = [lesson.features.shape[1], *_HIDDEN, width]
        affordable = _WORK // step_cost(sizes, edges, lesson, schedule)
        steps = min(steps, max(schedule.steps, affordable))
        members = min(max(1, affordable // steps), _MEMBERS)
        networks: list[nn.Module] = [Perceptron(sizes) for _ in range(members)]
    else:
        networks = [copy.deepcopy(plan.network)]
        _check_outputs(networks[0], lesson.features, width)
    augment = plan.augment or gaussian_noise(_NOISE if plan.network is None else 0.0)
    schedule = replace(schedule, steps=plan.steps or steps)
    with Progress("Training", len(networks) * schedule.steps, show=plan.verbose) as progress:
        return Ensemble([train(each, lesson, schedule, augment, progress) for each in networks])


def step_cost(sizes: list[int], edges: int, lesson: Lesson, schedule: Schedule) -> int:
    """Roughly in microseconds. It is counted, not timed, so that a seed fixes the model."""
    rows = schedule.labelled_batch + schedule.unlabelled_batch * bool(len(lesson.unlabelled))
    weights = sum(inputs * outputs for inputs, outputs in pairwise(sizes))
    return 2000 + rows * (weights // 15_000 + edges // 1000)


def _check_outputs(network: nn.Module, features: torch.Tensor, width: int) -> None:
    shape = (*outputs_of(network.eval(), features[:2]).shape[1:],)
    if shape != (width,):
        raise DataError(f"the network must give {width} outputs for each row, but gives {shape}.")
