"""The one training loop, for every method."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from semiprior.errors import DataError
from semiprior.training.checkpoint import State
from semiprior.training.distributed import Processes
from semiprior.training.run import Run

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


@dataclass(frozen=True)
class Lesson:
    """What the loop learns from.

    Attributes:
        loss: Takes the outputs and positions of a batch's labelled rows, the same of its
            unlabelled rows, and the share of the latter's weight.
        refresh: Is given every row's outputs now and then, and told if that is the first time.
        memory: What `refresh` keeps from one time to the next.
        weights: Labelled rows are drawn as often as these say.
    """

    features: Tensor
    labelled: Tensor
    unlabelled: Tensor
    loss: Callable[[Tensor, Tensor, Tensor, Tensor, float], Tensor]
    refresh: Callable[[Tensor, bool], None] | None = None
    memory: nn.Module = field(default_factory=nn.Module)
    weights: Tensor | None = None

    def draw(self, count: int) -> Tensor:
        if self.weights is None:
            return torch.randint(len(self.labelled), (count,))
        return torch.multinomial(self.weights, count, replacement=True)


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
    trainee = _Trainee(network.to(processes.device), lesson, schedule)
    done = trainee.restore(run.checkpoint.states.get(entry))
    shared = processes.synchronised(network)
    for number in range(done, len(periods)):
        if number and run.checkpoint.is_due:
            run.checkpoint.keep(entry, trainee.state(number))
        # Unlabelled rows have their own draws, so the labelled batches are the same without them.
        others = torch.Generator().manual_seed(run.reseed(f"{seeds} {number}") + 1)
        if number and lesson.refresh and len(lesson.unlabelled):
            mine = processes.share(lesson.features)
            outputs = outputs_of(network.eval(), mine, processes.device)
            lesson.refresh(processes.pooled(outputs, len(lesson.features)), number == 1)
        network.train()
        for step in periods[number]:
            trainee.learn(_loss(shared, lesson, schedule, augment, processes, others, step), step)
            run.progress.reach((step + 1) / schedule.steps)
    run.checkpoint.keep(entry, trainee.result(len(periods)))
    return trainee.average.cpu()


def _loss(
    network: nn.Module,
    lesson: Lesson,
    schedule: Schedule,
    augment: Augment,
    processes: Processes,
    generator: torch.Generator,
    step: int,
) -> Tensor:
    share = schedule.ramp(step) if len(lesson.unlabelled) else 0.0
    drawn = lesson.draw(schedule.labelled_batch)
    labelled, others = lesson.labelled[processes.share(drawn)], lesson.unlabelled[:0]
    if share:
        drawn = torch.randint(
            len(lesson.unlabelled), (schedule.unlabelled_batch,), generator=generator
        )
        others = lesson.unlabelled[processes.share(drawn)]
    batch = lesson.features.index_select(0, torch.cat([labelled, others]))
    outputs = network(augment(batch.to(processes.device))).cpu()
    of_labelled, of_others = outputs.split([len(labelled), len(others)])
    return lesson.loss(of_labelled, labelled, of_others, others, share)


class _Trainee:
    """A network with its optimiser and its moving average."""

    def __init__(self, network: nn.Module, lesson: Lesson, schedule: Schedule) -> None:
        self.average = copy.deepcopy(network).eval().requires_grad_(False)
        self._schedule = schedule
        self._modules = nn.ModuleDict(
            {"network": network, "average": self.average, "memory": lesson.memory}
        )
        self._optimiser = torch.optim.AdamW(
            [parameter for parameter in network.parameters() if parameter.requires_grad],
            weight_decay=schedule.weight_decay,
            fused=True,
        )
        self._weights = list(zip(self.average.parameters(), network.parameters(), strict=True))
        self._has_buffers = any(True for _ in network.buffers())

    def learn(self, loss: Tensor, step: int) -> None:
        if not loss.isfinite():
            raise DataError(
                f"the loss became {loss.item()} at step {step + 1}, so training stopped."
            )
        self._optimiser.param_groups[0]["lr"] = self._schedule.rate(step)
        self._optimiser.zero_grad()
        loss.backward()
        self._optimiser.step()
        with torch.no_grad():
            for ours, theirs in self._weights:
                ours.lerp_(theirs, 1 - self._schedule.decay(step))
            if self._has_buffers:
                buffers = self._modules["network"].buffers()
                for our_buffer, their_buffer in zip(self.average.buffers(), buffers, strict=True):
                    our_buffer.copy_(their_buffer)

    def result(self, periods: int) -> State:
        return {"periods": torch.tensor(periods), **self.average.state_dict(prefix="average.")}

    def state(self, periods: int) -> State:
        moments = {
            f"optimiser.{at}.{name}": value
            for at, values in self._optimiser.state_dict()["state"].items()
            for name, value in values.items()
        }
        state = {"periods": torch.tensor(periods), **self._modules.state_dict(), **moments}
        return {name: tensor.clone() for name, tensor in state.items()}

    def restore(self, state: State | None) -> int:
        """Take up a stored state, and return how many periods it has behind it."""
        own = self._modules.state_dict()
        layers = {key for key in own if key.startswith("average.")}
        # An earlier release may have chosen other sizes, or other steps.
        if state is None or any(k not in state or state[k].shape != own[k].shape for k in layers):
            return 0
        self._modules.load_state_dict(state, strict=False)
        if not any(key.startswith("network.") for key in state):
            return len(self._schedule.periods())
        stored = self._optimiser.state_dict()
        for key, value in state.items():
            if key.startswith("optimiser."):
                _, at, name = key.split(".")
                stored["state"].setdefault(int(at), {})[name] = value.clone()
        self._optimiser.load_state_dict(stored)
        return int(state["periods"])


@torch.no_grad()
def outputs_of(network: nn.Module, features: Tensor, device: torch.device | str = "cpu") -> Tensor:
    return torch.cat([network(chunk.to(device)).cpu() for chunk in features.split(_ROWS_AT_ONCE)])
