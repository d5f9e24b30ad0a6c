"""The evaluator for rules that compile to a circuit."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor

from semiprior.circuits.circuit import Circuit
from semiprior.inference import operators
from semiprior.inference.cpu import passes
from semiprior.inference.cpu.direct import are_positions
from semiprior.inference.cpu.program import Program, column_table
from semiprior.inference.cpu.quick import QuickSums
from semiprior.inference.eager import is_in_memory, is_on_host
from semiprior.inference.evaluators.direct import directly
from semiprior.inference.evaluators.interface import Evaluator
from semiprior.inference.evaluators.tied import RowFunction, tied
from semiprior.inference.operators import as_array
from semiprior.logic.core.columns import Column


class CircuitEvaluator(Evaluator):
    exact = True

    def __init__(self, columns: Sequence[Column], circuit: Circuit) -> None:
        self._arrays = Program(column_table(columns), circuit.starts, circuit.children)
        self._program = tuple(torch.tensor(array) for array in self._arrays)
        self._width = sum(column.width for column in columns)

    @cached_property
    def _quick(self) -> QuickSums:
        return QuickSums(self._arrays)

    @cached_property
    def _sum(self) -> RowFunction:
        return RowFunction(self._quick.log_sum, partial(_slopes, self._program, False))

    @cached_property
    def _q(self) -> RowFunction:
        return RowFunction(self._quick.log_q, partial(_slopes, self._program, True))

    @cached_property
    def _share(self) -> RowFunction:
        return RowFunction(self._quick.log_share, partial(_slopes_of_share, self._program))

    def log_sum(self, logits: Tensor, known: Tensor, *, normalise: bool = False) -> Tensor:
        if _is_plain(logits):
            return tied(self._q if normalise else self._sum, logits, known)
        values = operators.log_sum(logits, known, *self._program, normalise)[0]
        return values.to(logits.dtype) if normalise else values

    def log_prob_if_quick(self, logits: Tensor, labels: Any = None) -> Tensor | None:
        if not _is_plain(logits) or logits.dtype is not torch.float32:
            return None
        shape, sums = logits.shape, self._quick
        if len(shape) != 2 or shape[1] != self._width or not logits.is_contiguous():
            return None
        if not is_in_memory(logits):
            return None
        if shape[0] >= sums.few_rows and torch.get_num_threads() > 1:
            return tied(self._q, logits) if labels is None else None
        if labels is None:
            return directly(logits, (sums, self._q))
        if not isinstance(labels, Tensor) or not self._are_ready(labels, shape[0]):
            return None
        return directly(logits, (sums, self._share), labels)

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

    def log_share(self, logits: Tensor, known: Tensor, narrowed: Tensor) -> Tensor:
        if _is_plain(logits):
            return tied(self._share, logits, narrowed, known)
        return super().log_share(logits, known, narrowed)

    def marginals(self, logits: Tensor, known: Tensor) -> Tensor:
        if not _is_plain(logits) or (logits.requires_grad and torch.is_grad_enabled()):
            return _slopes(self._program, False, logits, known)
        return torch.from_numpy(self._quick.log_sum(as_array(logits), as_array(known))[1])

    def mode(self, logits: Tensor, known: Tensor) -> Tensor:
        if not _is_plain(logits):
            return operators.mode(logits.detach(), known, *self._program)
        return torch.from_numpy(passes.mode(self._arrays, as_array(logits), as_array(known)))

    def top(self, logits: Tensor, known: Tensor, count: int) -> Tensor:
        return operators.top(logits.detach(), known, *self._program, count)

    def sample(self, logits: Tensor, known: Tensor, count: int) -> Tensor:
        seed = torch.randint(2**62, (), device="cpu")
        return operators.sample(logits.detach(), known, *self._program, count, seed)


def _slopes(program: tuple, normalise: bool, logits: Tensor, known: Tensor | None = None) -> Tensor:
    if known is None:
        known = logits.new_empty((len(logits), 0), dtype=torch.long)
    return operators.log_sum(logits, known, *program, normalise)[1]


def _slopes_of_share(program: tuple, logits: Tensor, narrowed: Tensor, *known: Tensor) -> Tensor:
    part, of_part = operators.log_sum(logits, narrowed, *program, False)
    slopes = of_part - _slopes(program, False, logits, *known)
    return slopes.masked_fill(part.isneginf().unsqueeze(1), 0)


def _is_plain(logits: Tensor) -> bool:
    """Whether to go round the registered operator, which costs more than a small circuit does."""
    return is_on_host(logits) and type(logits) is Tensor and not operators.KERNEL
