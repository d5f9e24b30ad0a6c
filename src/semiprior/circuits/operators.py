"""The kernel as PyTorch operators over plain tensors, with their derivatives.

Every operator takes logits (rows, width), known values (rows, at most columns), and the three
arrays of a `Program`. They are registered through `torch.library.Library`, because `custom_op`
costs more for each call than a small circuit does.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from semiprior.circuits.cpu import curvature as cpu_curvature
from semiprior.circuits.cpu import draws, modes, sums
from semiprior.circuits.cpu.program import Program, scratch_for
from semiprior.logic.columns import UNKNOWN

_LIBRARY = torch.library.Library("semiprior", "DEF")
_SHARED = "Tensor logits, Tensor known, Tensor columns, Tensor starts, Tensor children"


def _register(name: str, signature: str, kernel: Callable, shapes: Callable) -> Any:
    """`kernel` takes a program, then arrays. Tensors on other devices go through the host."""

    def run(logits: Tensor, known: Tensor, *rest: Any) -> Any:
        program = Program(*map(_array, rest[:3]))
        results = kernel(program, _array(logits), _array(known), *rest[3:])
        tensors = [torch.from_numpy(result) for result in results]
        tensors = tensors if logits.is_cpu else [tensor.to(logits.device) for tensor in tensors]
        return tuple(tensors) if len(tensors) > 1 else tensors[0]

    _LIBRARY.define(f"{name}({_SHARED}{signature}", tags=(torch.Tag.pt2_compliant_tag,))
    _LIBRARY.impl(name, run, "CompositeExplicitAutograd")
    torch.library.register_fake(f"semiprior::{name}", shapes, lib=_LIBRARY)
    return getattr(torch.ops.semiprior, name).default


def _array(tensor: Tensor) -> np.ndarray:
    return np.ascontiguousarray(tensor.numpy(force=True))


def _log_sum(program: Program, logits: np.ndarray, known: np.ndarray, normalise: bool) -> tuple:
    """A_V, less A_all if `normalise`, in float64; and its gradient."""
    values, slopes = np.empty(len(logits)), np.empty(logits.shape, logits.dtype)
    sums.log_sum(program, logits, known, normalise, scratch_for(program, logits), values, slopes)
    return values, slopes


def _curvature(
    program: Program, logits: np.ndarray, known: np.ndarray, normalise: bool, direction: Tensor
) -> tuple:
    """The Hessian of `log_sum` times a direction, row by row."""
    products, scratch = np.empty(logits.shape, logits.dtype), scratch_for(program, logits)
    cpu_curvature.curvature(program, logits, known, normalise, _array(direction), scratch, products)
    return (products,)


def _mode(program: Program, logits: np.ndarray, known: np.ndarray) -> tuple:
    assignments = np.empty((len(logits), len(program.columns)), np.int64)
    modes.mode(program, logits, known, scratch_for(program, logits), assignments)
    return (assignments,)


def _top(program: Program, logits: np.ndarray, known: np.ndarray, count: int) -> tuple:
    logits = logits.astype(np.float64)
    assignments = np.full((count, len(logits), len(program.columns)), UNKNOWN)
    draws.top(program, logits, known, scratch_for(program, logits), assignments)
    return (assignments,)


def _sample(
    program: Program, logits: np.ndarray, known: np.ndarray, count: int, seed: Tensor
) -> tuple:
    logits, random = logits.astype(np.float64), np.random.default_rng(int(seed))
    assignments = np.full((count, len(logits), len(program.columns)), UNKNOWN)
    draws.sample(program, logits, known, random, scratch_for(program, logits), assignments)
    return (assignments,)


def _value_and_slope_shapes(logits: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    return logits.new_empty(logits.shape[0], dtype=torch.float64), logits.new_empty(logits.shape)


def _assignment_shape(logits: Tensor, known: Tensor, columns: Tensor, *rest: Any) -> Tensor:
    return known.new_empty(*rest[2:3], logits.shape[0], columns.shape[0])


log_sum = _register(
    "log_sum", ", bool normalise) -> (Tensor, Tensor)", _log_sum, _value_and_slope_shapes
)
curvature = _register(
    "curvature",
    ", bool normalise, Tensor direction) -> Tensor",
    _curvature,
    lambda logits, *_: logits.new_empty(logits.shape),
)
mode = _register("mode", ") -> Tensor", _mode, _assignment_shape)
top = _register("top", ", int count) -> Tensor", _top, _assignment_shape)
sample = _register("sample", ", int count, Tensor seed) -> Tensor", _sample, _assignment_shape)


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
