"""Ties a function of arrays into autograd's graph, at less cost than a registered operator.

A call on a small circuit spends most of its time here, where each line runs with cold caches.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from semiprior.inference.cpu.quick import scale_rows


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
        function, *unused = ctx.kept
        # A batch of gradients has no storage.
        if torch.is_grad_enabled() or not torch._C._has_storage(of_values):
            slopes = function.slopes(*ctx.saved_tensors)
            gradient = of_values.to(slopes.dtype).unsqueeze(1) * slopes
        else:
            again = unused or function.on_arrays(*map(Tensor.numpy, ctx.saved_tensors))[1:]
            ctx.kept = (function,)
            gradient = torch.from_numpy(scale_rows(again[0], of_values.numpy(force=True)))
        return None, gradient, None, None  # autograd ignores a None too many


# `Function.apply` first looks for `torch.func`'s transforms, which callers have ruled out.
tied: Callable[..., Tensor] = super(torch.autograd.Function, _Tied).apply
