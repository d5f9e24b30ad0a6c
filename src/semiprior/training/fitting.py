"""From rows and a method to a trained ensemble."""

import copy
from dataclasses import dataclass, replace

import torch
from torch import nn

from semiprior.errors import DataError
from semiprior.progress import Progress
from semiprior.training.loop import Augment, Lesson, Schedule, gaussian_noise, outputs_of, train
from semiprior.training.networks import Ensemble, Perceptron

_HIDDEN = (256, 256)
_NOISE = 0.5
_MEMBERS = 3


@dataclass(frozen=True)
class Plan:
    """The user's choices. What is None follows from the table."""

    network: nn.Module | None = None
    augment: Augment | None = None
    steps: int | None = None
    verbose: bool = False


def schedule_for(labelled_rows: int, steps: int | None) -> Schedule:
    """About 40 passes over the labelled rows, within bounds."""
    schedule = Schedule()
    passes = 40 * labelled_rows // schedule.labelled_batch
    return replace(schedule, steps=steps or min(max(schedule.steps, passes), 4000))


def fit_ensemble(lesson: Lesson, width: int, plan: Plan) -> Ensemble:
    """Train a copy of the user's network, or a few of the built-in one."""
    if plan.network is None:
        sizes = [lesson.features.shape[1], *_HIDDEN, width]
        networks: list[nn.Module] = [Perceptron(sizes) for _ in range(_MEMBERS)]
    else:
        networks = [copy.deepcopy(plan.network)]
        _check_outputs(networks[0], lesson.features, width)
    augment = plan.augment or gaussian_noise(_NOISE if plan.network is None else 0.0)
    schedule = schedule_for(len(lesson.labelled), plan.steps)
    with Progress("Training", len(networks) * schedule.steps, show=plan.verbose) as progress:
        return Ensemble([train(each, lesson, schedule, augment, progress) for each in networks])


def _check_outputs(network: nn.Module, features: torch.Tensor, width: int) -> None:
    shape = (*outputs_of(network.eval(), features[:2]).shape[1:],)
    if shape != (width,):
        raise DataError(f"the network must give {width} outputs for each row, but gives {shape}.")
