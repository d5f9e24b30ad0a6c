"""The built-in networks."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn


class Perceptron(nn.Sequential):
    """Linear layers of these sizes, from input to output, with ReLUs between."""

    def __init__(self, sizes: Sequence[int]) -> None:
        layers = [part for pair in pairwise(sizes) for part in (nn.Linear(*pair), nn.ReLU())]
        super().__init__(*layers[:-1])
        self.sizes = list(sizes)


class Ensemble(nn.Module):
    """A weighted sum of its members' outputs."""

    weights: Tensor

    def __init__(
        self, members: Sequence[nn.Module], weights: Sequence[float] | None = None
    ) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)
        self.register_buffer("weights", torch.tensor(weights or [1 / len(members)] * len(members)))

    def forward(self, features: Tensor) -> Tensor:
        return torch.stack([member(features) for member in self.members], -1) @ self.weights
