"""The built-in network for tables."""

import copy
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn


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
