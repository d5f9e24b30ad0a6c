"""The multilayer perceptron, which is the built-in network for tables."""

import copy
from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from semiprior.inference.random_state import lent_global_generator, thread_generator


class Perceptron(nn.Module):
    """Linear layers of these sizes, from input to output, with ReLUs between.

    The outputs are added to `base`, which is not trained, so weight decay pulls towards it.
    """

    base: Tensor

    def __init__(self, sizes: Sequence[int], dropout: float = 0.0) -> None:
        super().__init__()
        with lent_global_generator():
            self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(sizes))
        self.register_buffer("base", torch.zeros(sizes[-1]))
        self.settings = {"sizes": list(sizes)}
        self._dropout = dropout

    def forward(self, features: Tensor) -> Tensor:
        *hidden, last = self.layers
        for layer in hidden:
            features = layer(features).relu_()
            if self._dropout and self.training:
                features = features * self._kept(features)
        return last(features) + self.base

    @torch.no_grad()
    def set_gradients(self, batch: Tensor, gradients_at: Callable[[Tensor], Tensor]) -> Tensor:
        """Backpropagate a loss's gradients at the outputs, in half of autograd's time.

        It returns their sum over the rows.
        """
        *hidden, last = layers = [*self.layers]
        inputs = [batch]
        for layer in hidden:
            features = torch.addmm(layer.bias, inputs[-1], layer.weight.T).relu_()
            inputs.append(features.mul_(self._kept(features)) if self._dropout else features)
        gradients = gradients_at(torch.addmm(last.bias, inputs[-1], last.weight.T).add_(self.base))
        for layer, features in zip(reversed(layers), reversed(inputs), strict=True):
            layer.weight.grad, layer.bias.grad = gradients.T @ features, gradients.sum(0)
            if features is not batch:
                gradients = torch.ops.aten.threshold_backward(gradients @ layer.weight, features, 0)
                gradients = gradients.div_(1 - self._dropout) if self._dropout else gradients
        return last.bias.grad

    def _kept(self, features: Tensor) -> Tensor:
        share, random = 1 - self._dropout, thread_generator() if features.is_cpu else None
        return torch.empty_like(features).bernoulli_(share, generator=random).div_(share)

    @torch.no_grad()
    def shrunk(self, factors: Tensor) -> "Perceptron":
        """A copy in which each output's distance from `base` is multiplied by its factor."""
        network = copy.deepcopy(self)
        weight, bias = network.layers[-1].parameters()
        weight.mul_(factors.unsqueeze(1))
        bias.mul_(factors)
        return network
