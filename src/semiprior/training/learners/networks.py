"""The built-in network for tables, its noise, and the sum of several models."""

import copy
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

_SPARE = 1 << 19


class Perceptron(nn.Module):
    """Linear layers of these sizes, from input to output, with ReLUs between.

    The outputs are added to `base`, which is not trained, so weight decay pulls towards it.
    """

    base: Tensor

    def __init__(self, sizes: Sequence[int], dropout: float = 0.0) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(sizes))
        self.register_buffer("base", torch.zeros(sizes[-1]))
        self.settings = {"sizes": list(sizes)}
        self._dropout = dropout

    def forward(self, features: Tensor) -> Tensor:
        *hidden, last = self.layers
        for layer in hidden:
            features = layer(features).relu_()
            if self._dropout and self.training:
                features = nn.functional.dropout(features, self._dropout)
        return last(features) + self.base

    @torch.no_grad()
    def shrunk(self, factors: Tensor) -> "Perceptron":
        """A copy in which each output's distance from `base` is multiplied by its factor."""
        network = copy.deepcopy(self)
        weight, bias = network.layers[-1].parameters()
        weight.mul_(factors.unsqueeze(1))
        bias.mul_(factors)
        return network


class Noise:
    """Adds Gaussian noise, cut from one long draw: a fresh one costs a fifth of a step."""

    def __init__(self, deviation: float) -> None:
        self._deviation = deviation
        self._draw = torch.empty(0)

    def __call__(self, batch: Tensor) -> Tensor:
        size = batch.numel()
        if len(self._draw) < size + _SPARE:
            self._draw = torch.randn(_SPARE + 16 * -(-size // 16), generator=torch.Generator())
        start = int(torch.randint(_SPARE, ()))
        self._draw = self._draw.to(batch.device)
        return batch.add(self._draw[start : start + size].view_as(batch), alpha=self._deviation)


class Ensemble(nn.Module):
    """bias + Σ weight · member(scale · features)."""

    weights: Tensor
    scale: Tensor
    bias: Tensor

    def __init__(
        self, members: Sequence[nn.Module], weights: Tensor, scale: Tensor, bias: Tensor
    ) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)
        self.register_buffer("weights", weights)
        self.register_buffer("scale", scale)
        self.register_buffer("bias", bias)
        self.eval().requires_grad_(False)

    def forward(self, features: Tensor) -> Tensor:
        total, scaled = self.bias.expand(len(features), -1), features * self.scale
        for weight, member in zip(self.weights, self.members, strict=True):
            total = total + weight * member(scaled)
        return total
