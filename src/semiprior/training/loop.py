"""The one training loop, for every method."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from semiprior.errors import DataError
from semiprior.inference.constant import sent
from semiprior.inference.random_state import thread_generator
from semiprior.models.mlp import Perceptron
from semiprior.training.distributed import Processes
from semiprior.training.run import Run
from semiprior.training.state import TrainingState

Augment = Callable[[Tensor], Tensor]

_ROWS_AT_ONCE = 1024
_STEPS_AT_ONCE, _COLUMNS_AT_ONCE = 12, 2000
# The moving average's decay gets halfway to 1 in so many steps, so the random start is soon lost.
_AVERAGING_DELAY = 4


@dataclass(frozen=True)
class Schedule:
    """The steps, batches and learning rates by which a network is trained.

    Attributes:
        averaging: The decay of the weights' exponential moving average.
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
        return min(self.averaging, step / (step + _AVERAGING_DELAY))

    def rate(self, step: int) -> float:
        left = 1 - step / self.steps
        return self.learning_rate * (left / self.cooling if left < self.cooling else 1)


class Batches(NamedTuple):
    """The batches of some steps in a row.

    Attributes:
        rows: Positions, with a column for each step. The first are `labelled`.
        shares: For each step, the `Schedule.ramp` of the unlabelled rows' weight.
    """

    rows: Tensor
    labelled: int
    shares: list[float]


# From a batch's outputs to the loss's gradients at them.
OutputGradients = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Objective:
    """The rows and the loss that the loop trains on.

    Attributes:
        loss: Takes the outputs and positions of a batch's labelled rows, the same of its
            unlabelled rows, and the share of the latter's weight. Outputs are on the network's
            device, and positions on the host.
        refresh: Is given every row's outputs now and then, and told if that is the first time.
        memory: What `refresh` keeps from one time to the next.
        weights: Labelled rows are drawn as often as these say.
        gradients: For each batch, the loss's gradients, where they are known in closed form.
    """

    features: Tensor
    labelled: Tensor
    unlabelled: Tensor
    loss: Callable[[Tensor, Tensor, Tensor, Tensor, float], Tensor]
    refresh: Callable[[Tensor, bool], None] | None = None
    memory: nn.Module = field(default_factory=nn.Module)
    weights: Tensor | None = None
    gradients: Callable[[Batches], list[OutputGradients]] | None = None

    def draw(self, count: int) -> Tensor:
        if self.weights is None:
            return torch.randint(len(self.labelled), (count,), generator=thread_generator())
        return torch.multinomial(
            self.weights, count, replacement=True, generator=thread_generator()
        )


def train(
    network: nn.Module,
    objective: Objective,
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
    network, memory = network.to(processes.device), objective.memory.to(processes.device)
    training = TrainingState(network, memory, schedule.weight_decay)
    done = training.restore(run.checkpoint.states.get(entry), periods)
    shared, backward, at_once = processes.synchronised(network), _by_autograd, 1
    if objective.gradients and type(shared) is Perceptron:
        # A small step is mostly Python, which threads cannot share. So several are made ready.
        widest = max(objective.features.shape[1], len(shared.base))
        backward, at_once = _by_hand, min(max(_COLUMNS_AT_ONCE // widest, 1), _STEPS_AT_ONCE)
    for number in range(done, len(periods)):
        if number and run.checkpoint.is_due:
            run.checkpoint.keep(entry, training.state(number))
        # Unlabelled rows have their own draws, so the labelled batches are the same without them.
        others = torch.Generator().manual_seed(run.reseed(f"{seeds} {number}") + 1)
        if number and objective.refresh and len(objective.unlabelled):
            mine = processes.share(objective.features)
            outputs = _outputs_on(processes.device, network.eval(), mine)
            objective.refresh(processes.pooled(outputs, len(objective.features)), number == 1)
        network.train()
        losses = []
        for first in periods[number][::at_once]:
            steps = range(first, min(first + at_once, periods[number].stop))
            batches = _batches(objective, schedule, processes, others, steps)
            features = objective.features.index_select(0, batches.rows.flatten())
            features = augment(sent(features, processes.device))
            for step, loss in zip(
                steps, backward(shared, objective, features, batches), strict=True
            ):
                losses.append(loss)
                training.step(schedule.rate(step), schedule.decay(step))
            run.progress.reach(steps.stop / schedule.steps)
        training.copy_buffers()
        _check(losses, periods[number])
    run.checkpoint.keep(entry, training.result(len(periods)))
    memory.cpu()
    return training.average.cpu()


def _batches(
    objective: Objective,
    schedule: Schedule,
    processes: Processes,
    others: torch.Generator,
    steps: range,
) -> Batches:
    shares = [schedule.ramp(step) if len(objective.unlabelled) else 0.0 for step in steps]
    drawn = objective.draw(schedule.labelled_batch * len(steps)).view(-1, len(steps))
    labelled = objective.labelled[processes.share(drawn)]
    if not any(shares):
        return Batches(labelled, len(labelled), shares)
    shape = schedule.unlabelled_batch, len(steps)
    drawn = torch.randint(len(objective.unlabelled), shape, generator=others)
    rows = torch.cat([labelled, objective.unlabelled[processes.share(drawn)]])
    return Batches(rows, len(labelled), shares)


def _by_hand(
    network: Any, objective: Objective, features: Tensor, batches: Batches
) -> Iterator[Tensor]:
    """Set the gradients for each batch in turn. What it yields is finite if the loss is."""
    assert objective.gradients
    by_step = features.unflatten(0, batches.rows.shape).unbind(1)
    return map(network.set_gradients, by_step, objective.gradients(batches))


def _by_autograd(
    network: Any, objective: Objective, features: Tensor, batches: Batches
) -> Iterator[Tensor]:
    """Set the weights' gradients for a single batch, with any network and loss."""
    rows, (share,) = batches.rows[:, 0], batches.shares
    sizes = [batches.labelled, len(rows) - batches.labelled]
    (ours, theirs), (labelled, others) = network(features).split(sizes), rows.split(sizes)
    loss = objective.loss(ours, labelled, theirs, others, share)
    loss.backward()
    yield loss.detach()


def _check(losses: list[Tensor], steps: range) -> None:
    """Refuse a loss that is not finite. It is done seldom, as the host must wait for a device."""
    found = torch.stack(losses).reshape(len(steps), -1).sum(1).tolist() if losses else []
    for step, loss in zip(steps, found, strict=True):
        if not math.isfinite(loss):
            raise DataError(f"the loss became {loss} at step {step + 1}, so training stopped.")


@torch.no_grad()
def _outputs_on(device: torch.device, network: nn.Module, features: Tensor) -> Tensor:
    return torch.cat([network(sent(chunk, device)) for chunk in features.split(_ROWS_AT_ONCE)])


@torch.no_grad()
def outputs_of(
    network: nn.Module,
    features: Tensor,
    device: torch.device | str = "cpu",
    dtype: torch.dtype | None = None,
) -> Tensor:
    """A network's outputs for many rows, computed in chunks and brought to the host."""
    chunks = features.split(_ROWS_AT_ONCE)
    return torch.cat([network(chunk.to(device, dtype)).cpu() for chunk in chunks])
