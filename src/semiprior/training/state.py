"""A network with its optimiser and its moving average, and their state in a checkpoint."""

import copy

import torch
from torch import Tensor, nn

from semiprior.training.adam import Adam
from semiprior.training.checkpoint import State


class TrainingState:
    def __init__(self, network: nn.Module, memory: nn.Module, weight_decay: float) -> None:
        self.average = copy.deepcopy(network).eval().requires_grad_(False)
        self._modules = nn.ModuleDict(
            {"network": network, "average": self.average, "memory": memory}
        )
        self._adam = Adam(
            [each for each in network.parameters() if each.requires_grad], weight_decay
        )
        self._averaged: list[Tensor] = [*self.average.parameters()]
        self._latest: list[Tensor] = [*network.parameters()]

    @torch.no_grad()
    def step(self, rate: float, averaging: float) -> None:
        """Follow the gradients, and clear them."""
        self._adam.step(rate)
        torch._foreach_lerp_(self._averaged, self._latest, 1 - averaging)

    @torch.no_grad()
    def copy_buffers(self) -> None:
        buffers = self._modules["network"].buffers()
        for ours, theirs in zip(self.average.buffers(), buffers, strict=True):
            ours.copy_(theirs)

    def result(self, periods: int) -> State:
        return {"periods": torch.tensor(periods), **self.average.state_dict(prefix="average.")}

    def state(self, periods: int) -> State:
        state = {
            "periods": torch.tensor(periods),
            **self._modules.state_dict(),
            **self._adam.state(),
        }
        return {name: tensor.clone() for name, tensor in state.items()}

    def restore(self, state: State | None, periods: list[range]) -> int:
        """Take up a stored state, and return how many of the `periods` it has behind it."""
        own = self._modules.state_dict()
        layers = {key for key in own if key.startswith("average.")}
        # An earlier release may have chosen other sizes, or other steps.
        if state is None or any(k not in state or state[k].shape != own[k].shape for k in layers):
            return 0
        self._modules.load_state_dict(state, strict=False)
        if not any(key.startswith("network.") for key in state):
            return len(periods)
        for key, moment in self._adam.state().items():
            moment.copy_(state.get(key, moment))
        # It may have cut its steps into other periods too.
        steps = max((int(state[key]) for key in state if key.endswith(".step")), default=0)
        return sum(period.stop <= steps for period in periods)
