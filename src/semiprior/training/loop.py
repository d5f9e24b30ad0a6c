"""The one training loop, for every method."""

import copy
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from semiprior.errors import DataError
from semiprior.progress import Progress

Augment = Callable[[Tensor], Tensor]

_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class Schedule:
    steps: int = 500
    labelled_batch: int = 64
    unlabelled_batch: int = 256
    learning_rate: float = 2e-3
    weight_decay: float = 0.01
    averaging: float = 0.98
    warm_up: float = 0.1
    refresh_every: int = 25

    def ramp(self, step: int) -> float:
        """The share of the unlabelled rows' weight: 0 through the warm-up, then rising to 1."""
        return max(0.0, ((step + 1) / self.steps - self.warm_up) / (1 - self.warm_up))


@dataclass(frozen=True)
class Lesson:
    """What the loop learns from.

    Attributes:
        loss: Takes the logits and the positions of a batch's labelled and unlabelled rows, and
            the share of the unlabelled rows' weight.
        refresh: Is shown the network now and then, and told if that is the first time.
    """

    features: Tensor
    labelled: Tensor
    unlabelled: Tensor
    loss: Callable[[Tensor, Tensor, Tensor, Tensor, float], Tensor]
    refresh: Callable[[nn.Module, bool], None] | None = None


def train(
    network: nn.Module, lesson: Lesson, schedule: Schedule, augment: Augment, progress: Progress
) -> nn.Module:
    """Train the network, and return a copy with the moving average of its weights."""
    average = copy.deepcopy(network).eval().requires_grad_(False)
    optimiser = torch.optim.AdamW(
        [parameter for parameter in network.parameters() if parameter.requires_grad],
        lr=schedule.learning_rate,
        weight_decay=schedule.weight_decay,
        fused=True,
    )
    network.train()
    steps_with_unlabelled = 0
    for step in range(schedule.steps):
        share = schedule.ramp(step) if len(lesson.unlabelled) else 0.0
        if share and lesson.refresh and steps_with_unlabelled % schedule.refresh_every == 0:
            lesson.refresh(network.eval(), steps_with_unlabelled == 0)
            network.train()
        steps_with_unlabelled += share > 0
        labelled = _draw(lesson.labelled, schedule.labelled_batch)
        unlabelled = _draw(lesson.unlabelled, schedule.unlabelled_batch if share else 0)
        outputs = network(augment(lesson.features[torch.cat([labelled, unlabelled])]))
        of_labelled, of_unlabelled = outputs.split([len(labelled), len(unlabelled)])
        loss = lesson.loss(of_labelled, labelled, of_unlabelled, unlabelled, share)
        if not loss.isfinite():
            raise DataError(
                f"the loss became {loss.item()} at step {step + 1}, so training stopped."
            )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        _follow(average, network, min(schedule.averaging, step / (step + 4)))
        progress.advance()
    return average


@torch.no_grad()
def outputs_of(network: nn.Module, features: Tensor) -> Tensor:
    return torch.cat([network(chunk) for chunk in features.split(_ROWS_AT_ONCE)])


def gaussian_noise(deviation: float) -> Augment:
    return lambda features: features.add(torch.randn_like(features), alpha=deviation)


def _draw(rows: Tensor, count: int) -> Tensor:
    return rows[torch.randint(len(rows), (count,))] if count else rows[:0]


@torch.no_grad()
def _follow(average: nn.Module, network: nn.Module, decay: float) -> None:
    for ours, theirs in zip(average.parameters(), network.parameters(), strict=True):
        ours.lerp_(theirs, 1 - decay)
    for our_buffer, their_buffer in zip(average.buffers(), network.buffers(), strict=True):
        our_buffer.copy_(their_buffer)
