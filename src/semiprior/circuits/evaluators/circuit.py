"""The evaluator for rules that compile to a circuit."""

from collections.abc import Sequence

import torch
from torch import Tensor

from semiprior.circuits import operators
from semiprior.circuits.circuit import Circuit
from semiprior.circuits.cpu.program import column_table
from semiprior.logic.columns import Column


class CircuitEvaluator:
    exact = True

    def __init__(self, columns: Sequence[Column], circuit: Circuit) -> None:
        arrays = (column_table(columns), circuit.starts, circuit.children)
        self._program = tuple(torch.tensor(array) for array in arrays)

    def log_sum(self, logits: Tensor, known: Tensor, *, normalise: bool = False) -> Tensor:
        return operators.log_sum(logits, known, *self._program, normalise)[0]

    def marginals(self, logits: Tensor, known: Tensor) -> Tensor:
        return operators.log_sum(logits, known, *self._program, False)[1]

    def mode(self, logits: Tensor, known: Tensor) -> Tensor:
        return operators.mode(logits.detach(), known, *self._program)

    def top(self, logits: Tensor, known: Tensor, count: int) -> Tensor:
        return operators.top(logits.detach(), known, *self._program, count)

    def sample(self, logits: Tensor, known: Tensor, count: int) -> Tensor:
        seed = torch.randint(2**62, ())
        return operators.sample(logits.detach(), known, *self._program, count, seed)
