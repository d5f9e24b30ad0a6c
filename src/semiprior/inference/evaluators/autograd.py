"""Autograd functions that call the CPU kernel directly, at less cost than a registered operator."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from semiprior.inference.cpu import pointers
from semiprior.inference.cpu.passes import CircuitKernel, scale_rows
from semiprior.inference.cpu.program import vectors_for
from semiprior.inference.eager import is_in_memory

_FLOAT32 = np.empty(0, np.float32)


class RowFunction(NamedTuple):
    """A value for each row of logits. Both functions take those, and then any other arguments.

    Attributes:
        on_arrays: Gives the values and their gradients, which the backward pass scales in place.
        gradients: On tensors, for a gradient that is to be differentiated in its turn.
    """

    on_arrays: Callable[..., tuple[np.ndarray, np.ndarray]]
    gradients: Callable[..., Tensor]


class _FromArrays(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, function: RowFunction, *tensors: Tensor) -> Tensor:
        values, gradients = function.on_arrays(*map(Tensor.numpy, tensors))
        ctx.kept = function, gradients
        ctx.save_for_backward(*tensors)
        return torch.from_numpy(values)

    @staticmethod
    def backward(ctx: Any, grad_values: Tensor) -> tuple:
        (function, *unused), ctx.kept = ctx.kept, ctx.kept[:1]
        if not unused or torch.is_grad_enabled() or not is_in_memory(grad_values):
            return None, _recomputed_gradient(function, ctx.saved_tensors, grad_values), None, None
        gradient = torch.from_numpy(scale_rows(unused[0], grad_values.numpy(force=True)))
        return None, gradient, None, None  # autograd ignores a None too many


def _recomputed_gradient(
    function: RowFunction, tensors: tuple[Tensor, ...], grad_values: Tensor
) -> Tensor:
    """For a second backward pass, for one that is to be differentiated, and for a batch of them."""
    if torch.is_grad_enabled():
        gradients = function.gradients(*tensors)
    else:
        gradients = torch.from_numpy(function.on_arrays(*map(Tensor.numpy, tensors))[1])
    return grad_values.to(gradients.dtype).unsqueeze(1) * gradients


# `Function.apply` first looks for `torch.func`'s transforms, which callers have ruled out.
from_arrays: Callable[..., Tensor] = super(torch.autograd.Function, _FromArrays).apply


def on_pointers(
    kernel: CircuitKernel, function: RowFunction, logits: Tensor, *labels: Tensor
) -> tuple[Tensor, Tensor]:
    """A small batch's values and gradients, with no graph.

    The logits, and any labels, are contiguous and of the right type and shape.
    """
    rows, (tape, vectors) = logits.shape[0], kernel.whole if labels else kernel.free
    values, gradients = logits.new_empty(rows), torch.empty_like(logits)
    if pointers.log_prob(
        *tape,
        vectors_for(vectors, _FLOAT32),
        rows,
        logits.data_ptr(),
        labels[0].data_ptr() if labels else 0,
        values.data_ptr(),
        gradients.data_ptr(),
    ):
        left = np.isnan(values.numpy())
        again = function.on_arrays(*(each.numpy(force=True)[left] for each in (logits, *labels)))
        values.numpy()[left], gradients.numpy()[left] = again
    return values, gradients


class _FromPointers(torch.autograd.Function):
    """`on_pointers` under autograd."""

    @staticmethod
    def forward(
        ctx: Any, logits: Tensor, how: tuple[CircuitKernel, RowFunction], *labels: Tensor
    ) -> Tensor:
        (values, ctx.gradients), ctx.function = on_pointers(*how, logits, *labels), how[1]
        ctx.save_for_backward(logits, *labels)
        return values

    @staticmethod
    def backward(ctx: Any, grad_values: Tensor) -> tuple:
        gradients, ctx.gradients = ctx.gradients, None
        if gradients is None or torch.is_grad_enabled() or not is_in_memory(grad_values):
            return _recomputed_gradient(ctx.function, ctx.saved_tensors, grad_values), None, None
        pointers.scale_rows(
            *gradients.shape, gradients.data_ptr(), grad_values.data_ptr(), *grad_values.stride()
        )
        return gradients, None, None


from_pointers = super(torch.autograd.Function, _FromPointers).apply
