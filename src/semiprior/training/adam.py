"""AdamW, by a direct call to torch's fused step.

`torch.optim` takes a second to load, and a third of a small network's step.
"""

from typing import Any

import torch
from torch import Tensor

_USUAL: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "amsgrad": False,
    "maximize": False,
}
_MOMENTS = ("exp_avg", "exp_avg_sq", "step")


class Adam:
    def __init__(self, weights: list[Tensor], weight_decay: float = 0.0) -> None:
        self._weights, self._decay = weights, weight_decay
        self._moments = [
            (torch.zeros_like(each), torch.zeros_like(each), torch.zeros((), device=each.device))
            for each in weights
        ]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Follow the gradients, and clear them."""
        moving = [
            (each, each.grad, *moments)
            for each, moments in zip(self._weights, self._moments, strict=True)
            if each.grad is not None
        ]
        if moving:
            weights, slopes, means, squares, steps = zip(*moving, strict=True)
            torch._foreach_add_(steps, 1)
            torch._fused_adamw_(
                weights,
                slopes,
                means,
                squares,
                [],
                steps,
                lr=rate,
                weight_decay=self._decay,
                **_USUAL,
            )
        for each in self._weights:
            each.grad = None

    def state(self) -> dict[str, Tensor]:
        """Its own tensors, under their names in a checkpoint."""
        return {
            f"optimiser.{at}.{name}": moment
            for at, moments in enumerate(self._moments)
            for name, moment in zip(_MOMENTS, moments, strict=True)
        }
