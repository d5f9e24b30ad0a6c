"""The kernel as PyTorch operators over plain tensors, with their derivatives.

Every operator takes logits (rows, width), known values (rows, at most columns), and the three
arrays of a `Program`. They are registered through `torch.library.Library`, because `custom_op`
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
_SHARED = "Tensor logits, Tensor known, Tensor columns, Tensor starts, Tensor children"


def _register(name: str, signature: str, shapes: Callable) -> Any:
    """Where there is no pass for their device, tensors go through the host."""
    on_host, on_device = getattr(cpu, name), getattr(gpu, name, None)

    def run(logits: Tensor, known: Tensor, *rest: Any) -> Any:
        if on_device and (KERNEL or not logits.is_cpu):
            return on_device(KERNEL, logits, known, *rest)
        given = [as_array(each) if isinstance(each, Tensor) else each for each in rest]
        results = on_host(Program(*given[:3]), as_array(logits), as_array(known), *given[3:])
        tensors = [torch.from_numpy(result).to(logits.device) for result in results]
        return tuple(tensors) if len(tensors) > 1 else tensors[0]

    _LIBRARY.define(f"{name}({_SHARED}{signature}", tags=(torch.Tag.pt2_compliant_tag,))
    _LIBRARY.impl(name, run, "CompositeExplicitAutograd")
    torch.library.register_fake(f"semiprior::{name}", shapes, lib=_LIBRARY)
    return getattr(torch.ops.semiprior, name).default


def as_array(tensor: Tensor) -> np.ndarray:
    return np.ascontiguousarray(tensor.numpy(force=True))


def _value_and_slope_shapes(logits: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    return logits.new_empty(logits.shape[0], dtype=torch.float64), logits.new_empty(logits.shape)


def _assignment_shape(logits: Tensor, known: Tensor, columns: Tensor, *rest: Any) -> Tensor:
    return known.new_empty(*rest[2:3], logits.shape[0], columns.shape[0])


log_sum = _register("log_sum", ", bool normalise) -> (Tensor, Tensor)", _value_and_slope_shapes)
curvature = _register(
    "curvature",
    ", bool normalise, Tensor direction) -> Tensor",
    lambda logits, *_: logits.new_empty(logits.shape),
)
mode = _register("mode", ") -> Tensor", _assignment_shape)
top = _register("top", ", int count) -> Tensor", _assignment_shape)
sample = _register("sample", ", int count, Tensor seed) -> Tensor", _assignment_shape)


def _remember(ctx: Any, inputs: tuple, output: tuple[Tensor, Tensor]) -> None:
    *tensors, ctx.normalise = inputs
    ctx.save_for_backward(output[1], *tensors)
    ctx.set_materialize_grads(False)


def _backward(ctx: Any, of_values: Tensor | None, of_slopes: Tensor | None) -> tuple:
    slopes, *tensors = ctx.saved_tensors
    gradient = None if of_values is None else of_values.to(slopes.dtype).unsqueeze(1) * slopes
    if of_slopes is not None:
        curved = curvature(*tensors, ctx.normalise, of_slopes)
        gradient = curved if gradient is None else gradient + curved
    return gradient, None, None, None, None, None


def _no_third_derivative(ctx: Any, _: Tensor) -> None:
    raise NotImplementedError("sums over a circuit can be differentiated only twice.")


torch.library.register_autograd(log_sum, _backward, setup_context=_remember, lib=_LIBRARY)
torch.library.register_autograd(curvature, _no_third_derivative, lib=_LIBRARY)
