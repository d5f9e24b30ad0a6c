"""Ties a function of arrays into autograd's graph, at less cost than a registered operator."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from semiprior.inference.cpu.quick import scale_rows
from semiprior.inference.eager import is_in_memory


class RowFunction(NamedTuple):
    """A value for each row of logits. Both functions take those, and then any other arguments.

    Attributes:
        on_arrays: Gives the values and their slopes. Those become a gradient, in place.
        slopes: On tensors, for a gradient that is to be differentiated in its turn.
    """

    on_arrays: Callable[..., tuple[np.ndarray, np.ndarray]]
    slopes: Callable[..., Tensor]


class _Tied(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, function: RowFunction, *tensors: Tensor) -> Tensor:
        values, slopes = function.on_arrays(*map(Tensor.numpy, tensors))
        ctx.kept = function, slopes
        ctx.save_for_backward(*tensors)
        return torch.from_numpy(values)

    @staticmethod
    def backward(ctx: Any, of_values: Tensor) -> tuple:
        (function, *unused), ctx.kept = ctx.kept, ctx.kept[:1]
        if not unused or torch.is_grad_enabled() or not is_in_memory(of_values):
            return None, gradient_anew(function, ctx.saved_tensors, of_values), None, None
        gradient = torch.from_numpy(scale_rows(unused[0], of_values.numpy(force=True)))
        return None, gradient, None, None  # autograd ignores a None too many


def gradient_anew(function: RowFunction, tensors: tuple[Tensor, ...], of_values: Tensor) -> Tensor:
    """For a second pass back, for one that is to be differentiated, and for a batch of them."""
    if torch.is_grad_enabled():
        slopes = function.slopes(*tensors)
    else:
        slopes = torch.from_numpy(function.on_arrays(*map(Tensor.numpy, tensors))[1])
    return of_values.to(slopes.dtype).unsqueeze(1) * slopes


# `Function.apply` first looks for `torch.func`'s transforms, which callers have ruled out.
tied: Callable[..., Tensor] = super(torch.autograd.Function, _Tied).apply
