"""The one training loop, for every method."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor, nn

from semiprior.errors import DataError
from semiprior.inference.constant import sent
from semiprior.inference.random_state import draws
from semiprior.models.mlp import Perceptron
from semiprior.training.distributed import Processes
from semiprior.training.run import Run
from semiprior.training.trainee import Trainee

Augment = Callable[[Tensor], Tensor]

_ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class Schedule:
    """How a network is trained.

    Attributes:
        averaging: The decay of the weights' moving average. It gets halfway to 1 after
            `averaging_delay` steps, so that the random start is soon forgotten.
        warm_up: The share of the steps, at the start, that use only labelled rows.
        cooling: The share, at the end, over which the learning rate falls to 0.
        refreshes: How often the unlabelled rows' targets are made.
    """

    steps: int = 500
    labelled_batch: int = 64
    unlabelled_batch: int = 256
    learning_rate: float = 3e-3
    weight_decay: float = 0.01
    averaging: float = 0.98
    averaging_delay: int = 4
    warm_up: float = 0.1
    cooling: float = 0.0
    refreshes: int = 12

    def periods(self) -> list[range]:
        """The steps of the warm-up, and then those between one refresh and the next."""
        first = int(self.warm_up * self.steps)
        length = max(1, -(-(self.steps - first) // self.refreshes))
        starts = range(first, self.steps, length)
        return [range(first), *(range(at, min(at + length, self.steps)) for at in starts)]

    def ramp(self, step: int) -> float:
        """The share of the unlabelled rows' weight: 0 through the warm-up, then rising to 1."""
        first = int(self.warm_up * self.steps)
        return max(0.0, (step + 1 - first) / (self.steps - first))

    def decay(self, step: int) -> float:
        return min(self.averaging, step / (step + self.averaging_delay))

    def rate(self, step: int) -> float:
        left = 1 - step / self.steps
        return self.learning_rate * (left / self.cooling if left < self.cooling else 1)


class Batch(NamedTuple):
    """Rows' positions, of which the first are `labelled`; and the share of the others' weight."""

    rows: Tensor
    labelled: int
    share: float


@dataclass(frozen=True)
class Lesson:
    """What the loop learns from.

    Attributes:
        loss: Takes the outputs and positions of a batch's labelled rows, the same of its
            unlabelled rows, and the share of the latter's weight. Outputs are on the network's
            device, and positions on the host.
        refresh: Is given every row's outputs now and then, and told if that is the first time.
        memory: What `refresh` keeps from one time to the next.
        weights: Labelled rows are drawn as often as these say.
        slopes: The loss's, at a batch's outputs, where they are known in closed form.
    """

    features: Tensor
    labelled: Tensor
    unlabelled: Tensor
    loss: Callable[[Tensor, Tensor, Tensor, Tensor, float], Tensor]
    refresh: Callable[[Tensor, bool], None] | None = None
    memory: nn.Module = field(default_factory=nn.Module)
    weights: Tensor | None = None
    slopes: Callable[[Tensor, Batch], Tensor] | None = None

    def draw(self, count: int) -> Tensor:
        if self.weights is None:
            return torch.randint(len(self.labelled), (count,), generator=draws())
        return torch.multinomial(self.weights, count, replacement=True, generator=draws())


def train(
    network: nn.Module,
    lesson: Lesson,
    schedule: Schedule,
    augment: Augment,
    run: Run,
    *,
    seeds: str,
    entry: str,
) -> nn.Module:
    """Train the network, and return a copy with the moving average of its weights.

    `seeds` names its random draws, and `entry` its place in the checkpoint.
    """
    processes, periods = run.processes, schedule.periods()
    network, memory = network.to(processes.device), lesson.memory.to(processes.device)
    trainee = Trainee(network, memory, schedule.weight_decay)
    done = trainee.restore(run.checkpoint.states.get(entry), len(periods))
    shared = processes.synchronised(network)
    for number in range(done, len(periods)):
        if number and run.checkpoint.is_due:
            run.checkpoint.keep(entry, trainee.state(number))
        # Unlabelled rows have their own draws, so the labelled batches are the same without them.
        others = torch.Generator().manual_seed(run.reseed(f"{seeds} {number}") + 1)
        if number and lesson.refresh and len(lesson.unlabelled):
            mine = processes.share(lesson.features)
            outputs = outputs_on(processes.device, network.eval(), mine)
            lesson.refresh(processes.pooled(outputs, len(lesson.features)), number == 1)
        network.train()
        losses = []
        for step in periods[number]:
            batch = _batch(lesson, schedule, processes, others, step)
            features = sent(lesson.features.index_select(0, batch.rows), processes.device)
            losses.append(_differentiate(shared, lesson, augment(features), batch))
            trainee.step(schedule.rate(step), schedule.decay(step))
            run.progress.reach((step + 1) / schedule.steps)
        trainee.copy_buffers()
        _check(losses, periods[number])
    run.checkpoint.keep(entry, trainee.result(len(periods)))
    memory.cpu()
    return trainee.average.cpu()


def _batch(
    lesson: Lesson, schedule: Schedule, processes: Processes, generator: torch.Generator, step: int
) -> Batch:
    share = schedule.ramp(step) if len(lesson.unlabelled) else 0.0
    labelled = lesson.labelled[processes.share(lesson.draw(schedule.labelled_batch))]
    if not share:
        return Batch(labelled, len(labelled), share)
    drawn = torch.randint(len(lesson.unlabelled), (schedule.unlabelled_batch,), generator=generator)
    others = lesson.unlabelled[processes.share(drawn)]
    return Batch(torch.cat([labelled, others]), len(labelled), share)


def _differentiate(network: nn.Module, lesson: Lesson, features: Tensor, batch: Batch) -> Tensor:
    """Give the weights their gradients. What it returns is finite if the loss is."""
    if (slopes := lesson.slopes) and type(network) is Perceptron:
        return network.set_gradients(features, lambda outputs: slopes(outputs, batch))
    sizes = [batch.labelled, len(batch.rows) - batch.labelled]
    (ours, theirs), (labelled, others) = network(features).split(sizes), batch.rows.split(sizes)
    loss = lesson.loss(ours, labelled, theirs, others, batch.share)
    loss.backward()
    return loss.detach()


def _check(losses: list[Tensor], steps: range) -> None:
    """Once for all these steps, since the host has to wait for a device's answer."""
    found = torch.stack(losses).reshape(len(steps), -1).sum(1).tolist() if losses else []
    for step, loss in zip(steps, found, strict=True):
        if not math.isfinite(loss):
            raise DataError(f"the loss became {loss} at step {step + 1}, so training stopped.")


@torch.no_grad()
def outputs_on(device: torch.device, network: nn.Module, features: Tensor) -> Tensor:
    return torch.cat([network(sent(chunk, device)) for chunk in features.split(_ROWS_AT_ONCE)])


@torch.no_grad()
def outputs_of(network: nn.Module, features: Tensor, device: torch.device | str = "cpu") -> Tensor:
    """On the host."""
    return torch.cat([network(chunk.to(device)).cpu() for chunk in features.split(_ROWS_AT_ONCE)])
