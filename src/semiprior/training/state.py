"""The training state: a network, its AdamW moments and the moving average of its weights."""

import copy

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from semiprior.training.checkpoint import State

_MOMENTS = ("exp_avg", "exp_avg_sq", "step")


class AdamW:
    """AdamW (Loshchilov and Hutter, 2019), by torch's functional form.

    The class `torch.optim.AdamW` takes a second to load, and twice as long for a small step.
    """

    def __init__(self, weights: list[Tensor], weight_decay: float = 0.0) -> None:
        self._weights, self._decay = weights, weight_decay
        self._moments = [
            (torch.zeros_like(each), torch.zeros_like(each), torch.zeros((), device=each.device))
            for each in weights
        ]

    def step(self, rate: float) -> None:
        """Follow the gradients, and clear them. Call it under `torch.no_grad`."""
        moving = [
            (each, each.grad, *moments)
            for each, moments in zip(self._weights, self._moments, strict=True)
            if each.grad is not None
        ]
        if not moving:
            return
        weights, gradients, means, squares, steps = map(list, zip(*moving, strict=True))
        adamw(
            weights,
            gradients,
            means,
            squares,
            [],
            steps,
            fused=True,
            lr=rate,
            weight_decay=self._decay,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )
        for each in weights:
            each.grad = None

    def state(self) -> State:
        """Its own tensors, under their names in a checkpoint."""
        return {
            f"optimiser.{at}.{name}": moment
            for at, moments in enumerate(self._moments)
            for name, moment in zip(_MOMENTS, moments, strict=True)
        }


class TrainingState:
    """All that a checkpoint holds of one network. `memory` is the objective's own state."""

    def __init__(self, network: nn.Module, memory: nn.Module, weight_decay: float) -> None:
        self.average = copy.deepcopy(network).eval().requires_grad_(False)
        self._modules = nn.ModuleDict(
            {"network": network, "average": self.average, "memory": memory}
        )
        trained: list[Tensor] = [each for each in network.parameters() if each.requires_grad]
        self._optimiser = AdamW(trained, weight_decay)
        self._pairs = [*zip(self.average.parameters(), network.parameters(), strict=True)]

    @torch.no_grad()
    def step(self, rate: float, averaging: float) -> None:
        """Follow the gradients, and clear them. `averaging` is the moving average's decay."""
        self._optimiser.step(rate)
        for average, latest in self._pairs:
            average.lerp_(latest, 1 - averaging)

    @torch.no_grad()
    def copy_buffers(self) -> None:
        buffers = self._modules["network"].buffers()
        for ours, theirs in zip(self.average.buffers(), buffers, strict=True):
            ours.copy_(theirs)

    def result(self, periods: int) -> State:
        """What is kept once training is over."""
        return {"periods": torch.tensor(periods), **self.average.state_dict(prefix="average.")}

    def state(self, periods: int) -> State:
        state = self.result(periods) | self._modules.state_dict() | self._optimiser.state()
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
        for key, moment in self._optimiser.state().items():
            moment.copy_(state.get(key, moment))
        # It may have cut its steps into other periods too.
        steps = max((int(state[key]) for key in state if key.endswith(".step")), default=0)
        return sum(period.stop <= steps for period in periods)
