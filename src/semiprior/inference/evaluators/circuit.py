"""The evaluator for rules that compile to a circuit."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from semiprior.circuits.circuit import Circuit
from semiprior.inference import operators
from semiprior.inference.cpu import passes
from semiprior.inference.cpu.program import Program, column_table
from semiprior.inference.operators import as_array
from semiprior.logic.core.columns import Column


class CircuitEvaluator:
    exact = True

    def __init__(self, columns: Sequence[Column], circuit: Circuit) -> None:
        self._arrays = Program(column_table(columns), circuit.starts, circuit.children)
        self._program = tuple(torch.tensor(array) for array in self._arrays)

    def log_sum(self, logits: Tensor, known: Tensor, *, normalise: bool = False) -> Tensor:
        if not _is_plain(logits):
            values = operators.log_sum(logits, known, *self._program, normalise)[0]
            return values.to(logits.dtype) if normalise else values
        values, slopes = passes.log_sum(self._arrays, as_array(logits), as_array(known), normalise)
        if normalise:
            values = values.astype(slopes.dtype, copy=False)
        if not (logits.requires_grad and torch.is_grad_enabled()):
            return torch.from_numpy(values)
        return _Summed.apply(logits, known, (values, slopes, self._program, normalise))

    def marginals(self, logits: Tensor, known: Tensor) -> Tensor:
        return operators.log_sum(logits, known, *self._program, False)[1]

    def mode(self, logits: Tensor, known: Tensor) -> Tensor:
        if not _is_plain(logits):
            return operators.mode(logits.detach(), known, *self._program)
        return torch.from_numpy(passes.mode(self._arrays, as_array(logits), as_array(known))[0])

    def top(self, logits: Tensor, known: Tensor, count: int) -> Tensor:
        return operators.top(logits.detach(), known, *self._program, count)

    def sample(self, logits: Tensor, known: Tensor, count: int) -> Tensor:
        seed = torch.randint(2**62, (), device="cpu")
        return operators.sample(logits.detach(), known, *self._program, count, seed)


def _is_plain(logits: Tensor) -> bool:
    """Whether to go round the registered operator, which costs more than a small circuit does."""
    return (
        not torch.compiler.is_compiling()
        and logits.is_cpu
        and type(logits) is Tensor
        and not operators.KERNEL
        and not torch._C._are_functorch_transforms_active()
    )


class _Summed(torch.autograd.Function):
    """Ties sums that are already computed, with their slopes, into the graph."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, known: Tensor, results: tuple) -> Tensor:
        values, ctx.slopes, ctx.program, ctx.normalise = results
        ctx.save_for_backward(logits, known)
        return torch.from_numpy(values)

    @staticmethod
    def backward(ctx: Any, of_values: Tensor) -> tuple:
        if torch.is_grad_enabled():  # the gradient is to be differentiated in its turn
            slopes = operators.log_sum(*ctx.saved_tensors, *ctx.program, ctx.normalise)[1]
        elif torch._C._has_storage(of_values):  # a batch of gradients has none
            weights = of_values.numpy(force=True).astype(ctx.slopes.dtype, copy=False)
            return torch.from_numpy(weights[:, None] * ctx.slopes), None, None
        else:
            slopes = torch.from_numpy(ctx.slopes)
        return of_values.to(slopes.dtype).unsqueeze(1) * slopes, None, None
