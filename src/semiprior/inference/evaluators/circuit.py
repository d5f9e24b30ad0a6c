"""The evaluator for rules that compile to a circuit."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor

from semiprior.circuits.circuit import Circuit
from semiprior.inference import operators
from semiprior.inference.cpu import passes
from semiprior.inference.cpu.passes import CircuitKernel
from semiprior.inference.cpu.pointers import are_positions
from semiprior.inference.cpu.program import Program, column_table
from semiprior.inference.eager import is_in_memory, is_on_host
from semiprior.inference.evaluators.autograd import (
    RowFunction,
    from_arrays,
    from_pointers,
    on_pointers,
)
from semiprior.inference.evaluators.evaluator import Evaluator
from semiprior.inference.operators import as_array
from semiprior.logic.core.columns import Column


class CircuitEvaluator(Evaluator):
    """Weighted model counting on an arithmetic circuit, with marginals by its derivatives."""

    exact = True

    def __init__(self, columns: Sequence[Column], circuit: Circuit) -> None:
        self._arrays = Program(column_table(columns), circuit.starts, circuit.children)
        self._program = tuple(torch.tensor(array) for array in self._arrays)
        self._width = sum(column.width for column in columns)

    @cached_property
    def _kernel(self) -> CircuitKernel:
        return CircuitKernel(self._arrays)

    @cached_property
    def _sum(self) -> RowFunction:
        return RowFunction(self._kernel.log_partition, partial(_gradients, self._program, False))

    @cached_property
    def _q(self) -> RowFunction:
        return RowFunction(self._kernel.log_q, partial(_gradients, self._program, True))

    @cached_property
    def _conditional(self) -> RowFunction:
        return RowFunction(
            self._kernel.log_conditional, partial(_conditional_gradients, self._program)
        )

    def log_partition(self, logits: Tensor, known: Tensor, *, normalise: bool = False) -> Tensor:
        if _bypasses_dispatcher(logits):
            return from_arrays(self._q if normalise else self._sum, logits, known)
        values = operators.log_partition(logits, known, *self._program, normalise)[0]
        return values.to(logits.dtype) if normalise else values

    def fast_log_prob(self, logits: Tensor, labels: Any = None) -> Tensor | None:
        if not self._are_plain(logits):
            return None
        shape, kernel = logits.shape, self._kernel
        if shape[0] >= kernel.few_rows and torch.get_num_threads() > 1:
            return from_arrays(self._q, logits) if labels is None else None
        if labels is None:
            return from_pointers(logits, (kernel, self._q))
        if not isinstance(labels, Tensor) or not self._are_ready(labels, shape[0]):
            return None
        return from_pointers(logits, (kernel, self._conditional), labels)

    def fast_log_q_and_gradient(self, logits: Tensor) -> tuple[Tensor, Tensor] | None:
        if not self._are_plain(logits):
            return None
        if logits.shape[0] < self._kernel.few_rows or torch.get_num_threads() == 1:
            return on_pointers(self._kernel, self._q, logits)
        values, gradients = self._kernel.log_q(as_array(logits))
        return torch.from_numpy(values), torch.from_numpy(gradients)

    def _are_plain(self, logits: Tensor) -> bool:
        return (
            _bypasses_dispatcher(logits)
            and logits.dtype is torch.float32
            and logits.shape[1:] == (self._width,)
            and logits.is_contiguous()
            and is_in_memory(logits)
        )

    def _are_ready(self, labels: Tensor, rows: int) -> bool:
        columns = self._arrays.columns
        return (
            labels.dtype is torch.long
            and labels.is_cpu
            and labels.shape == (rows, len(columns))
            and is_in_memory(labels)
            and labels.is_contiguous()
            and not labels.is_inference()
            and are_positions(columns, rows, labels.data_ptr())
        )

    def log_conditional(self, logits: Tensor, known: Tensor, narrowed: Tensor) -> Tensor:
        if _bypasses_dispatcher(logits):
            return from_arrays(self._conditional, logits, narrowed, known)
        return super().log_conditional(logits, known, narrowed)

    def marginals(self, logits: Tensor, known: Tensor) -> Tensor:
        if not _bypasses_dispatcher(logits) or (logits.requires_grad and torch.is_grad_enabled()):
            return _gradients(self._program, False, logits, known)
        return torch.from_numpy(self._kernel.log_partition(as_array(logits), as_array(known))[1])

    def mode(self, logits: Tensor, known: Tensor) -> Tensor:
        if not _bypasses_dispatcher(logits):
            return operators.mode(logits.detach(), known, *self._program)
        return torch.from_numpy(passes.mode(self._arrays, as_array(logits), as_array(known)))

    def top(self, logits: Tensor, known: Tensor, count: int) -> Tensor:
        return operators.top(logits.detach(), known, *self._program, count)

    def sample(self, logits: Tensor, known: Tensor, count: int) -> Tensor:
        seed = torch.randint(2**62, (), device="cpu")
        return operators.sample(logits.detach(), known, *self._program, count, seed)


def _gradients(
    program: tuple, normalise: bool, logits: Tensor, known: Tensor | None = None
) -> Tensor:
    if known is None:
        known = logits.new_empty((len(logits), 0), dtype=torch.long)
    return operators.log_partition(logits, known, *program, normalise)[1]


def _conditional_gradients(
    program: tuple, logits: Tensor, narrowed: Tensor, *known: Tensor
) -> Tensor:
    part, of_part = operators.log_partition(logits, narrowed, *program, False)
    gradients = of_part - _gradients(program, False, logits, *known)
    return gradients.masked_fill(part.isneginf().unsqueeze(1), 0)


def _bypasses_dispatcher(logits: Tensor) -> bool:
    """Whether to go round the registered operator, which costs more than a small circuit does."""
    return is_on_host(logits) and type(logits) is Tensor and not operators.KERNEL
