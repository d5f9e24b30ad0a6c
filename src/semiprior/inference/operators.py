"""The circuit kernel as PyTorch operators, and how all kernels are registered.

A circuit's operator takes logits (rows, width), known values (rows, at most columns), and the three
arrays of a `Program`. All are registered through `torch.library.Library`, because `custom_op`
costs more for each call than a small circuit does.
"""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from semiprior.inference.cpu import passes as cpu
from semiprior.inference.cpu.program import Program
from semiprior.inference.gpu import passes as gpu

# `triton` or `torch` sends every tensor that way, to test or to time it.
KERNEL = os.environ.get("SEMIPRIOR_KERNEL", "")

_LIBRARY = torch.library.Library("semiprior", "DEF")
_ANY_DEVICE = "CompositeExplicitAutograd"
_CIRCUIT = "Tensor logits, Tensor known, Tensor columns, Tensor starts, Tensor children"


def define_operator(schema: str, run: Callable, shapes: Callable, key: str = _ANY_DEVICE) -> Any:
    """Register `run` under `torch.ops.semiprior`. `shapes` stands in for it on fake tensors."""
    name = _LIBRARY.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    _LIBRARY.impl(name, run, key)
    torch.library.register_fake(f"semiprior::{name}", shapes, lib=_LIBRARY)
    return getattr(torch.ops.semiprior, name).default


def define_log_partition(schema: str, run: Callable, hvp: Callable) -> Any:
    """Register an operator from (logits, …, normalise) to a value for each row, and its gradient.

    `hvp` takes the same arguments and a direction, and gives the Hessian-vector product.
    """

    def shapes(logits: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
        values = logits.new_empty(logits.shape[0], dtype=torch.float64)
        return values, logits.new_empty(logits.shape)

    def save(ctx: Any, inputs: tuple, output: tuple[Tensor, Tensor]) -> None:
        *tensors, ctx.normalise = inputs
        ctx.save_for_backward(output[1], *tensors)
        ctx.set_materialize_grads(False)

    def backward(ctx: Any, grad_values: Tensor | None, direction: Tensor | None) -> tuple:
        gradients, *tensors = ctx.saved_tensors
        total = None
        if grad_values is not None:
            total = grad_values.to(gradients.dtype).unsqueeze(1) * gradients
        if direction is not None:
            product = hvp(*tensors, ctx.normalise, direction)
            total = product if total is None else total + product
        return total, *[None] * len(tensors)

    operator = define_operator(f"{schema} -> (Tensor, Tensor)", run, shapes)
    register_backward(operator, backward, save)
    return operator


def register_backward(operator: Any, backward: Callable, save: Callable | None = None) -> None:
    torch.library.register_autograd(operator, backward, setup_context=save, lib=_LIBRARY)


def refuse_derivative(operator: Any, message: str) -> None:
    def backward(ctx: Any, *_: Tensor) -> None:
        raise NotImplementedError(message)

    register_backward(operator, backward)


def as_array(tensor: Tensor) -> np.ndarray:
    return np.ascontiguousarray(tensor.numpy(force=True))


def _dispatch(on_host: Callable, on_device: Callable | None = None) -> Callable:
    """Where there is no pass for their device, tensors go through the host."""

    def run(logits: Tensor, known: Tensor, *rest: Any) -> Any:
        if on_device and (KERNEL or not logits.is_cpu):
            return on_device(KERNEL, logits, known, *rest)
        given = [as_array(each) if isinstance(each, Tensor) else each for each in rest]
        results = on_host(Program(*given[:3]), as_array(logits), as_array(known), *given[3:])
        if isinstance(results, tuple):
            return tuple(torch.from_numpy(each).to(logits.device) for each in results)
        return torch.from_numpy(results).to(logits.device)

    return run


def _assignment_shape(logits: Tensor, known: Tensor, columns: Tensor, *rest: Any) -> Tensor:
    return known.new_empty(*rest[2:3], logits.shape[0], columns.shape[0])


hvp = define_operator(
    f"hvp({_CIRCUIT}, bool normalise, Tensor direction) -> Tensor",
    _dispatch(cpu.hvp, gpu.hvp),
    lambda logits, *_: logits.new_empty(logits.shape),
)
refuse_derivative(hvp, "sums over a circuit can be differentiated only twice.")
log_partition = define_log_partition(
    f"log_partition({_CIRCUIT}, bool normalise)",
    _dispatch(cpu.log_partition, gpu.log_partition),
    hvp,
)
mode = define_operator(
    f"mode({_CIRCUIT}) -> Tensor", _dispatch(cpu.mode, gpu.mode), _assignment_shape
)
top = define_operator(
    f"top({_CIRCUIT}, int count) -> Tensor", _dispatch(cpu.top), _assignment_shape
)
sample = define_operator(
    f"sample({_CIRCUIT}, int count, Tensor seed) -> Tensor",
    _dispatch(cpu.sample),
    _assignment_shape,
)
