"""Launching the Triton kernel. Nothing here reads a tensor, so the host never waits."""

from contextlib import nullcontext

import torch
import triton
from torch import Tensor

from semiprior.circuits.levels import Levels
from semiprior.inference.gpu.kernel import evaluate
from semiprior.inference.gpu.layered import LayeredCircuit
from semiprior.logic.core.columns import UNKNOWN

_THREADS = 256
# Enough blocks for every multiprocessor of a large GPU.
_BLOCKS = 128
_MOST_SCRATCH = 1 << 25


class TritonCircuit(LayeredCircuit):
    """A circuit on Triton. Only the Hessian, for the entropy's gradient, stays in plain torch."""

    def __init__(self, levels: Levels, device: torch.device) -> None:
        super().__init__(levels, device)
        arrays = (levels.leaves, levels.values, levels.starts, levels.children, levels.bounds)
        self._arrays = [torch.tensor(array, device=device) for array in arrays]

    def log_partition(self, logits: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
        gradients = logits.new_empty(logits.shape)
        return self._launch(logits, known, gradients, is_max=False), gradients

    def mode(self, logits: Tensor, known: Tensor) -> Tensor:
        assignments = known.new_full((len(logits), self._columns), UNKNOWN)
        self._launch(logits, known, assignments, is_max=True)
        return assignments

    def _launch(self, logits: Tensor, known: Tensor, results: Tensor, *, is_max: bool) -> Tensor:
        logits, known = logits.contiguous(), known.contiguous()
        totals = logits.new_empty(len(logits), dtype=torch.float64)
        at_once = max(32, _MOST_SCRATCH // self._nodes)
        for first in range(0, len(logits), at_once):
            part, rows = slice(first, first + at_once), min(at_once, len(logits) - first)
            # The interpreter runs blocks one by one, so there they had better be few.
            lanes = min(32, triton.next_power_of_2(-(-rows // (_BLOCKS if logits.is_cuda else 1))))
            blocks = -(-rows // lanes)
            scratch = (blocks, self._nodes, lanes)
            with torch.cuda.device(logits.device) if logits.is_cuda else nullcontext():
                evaluate[(blocks,)](
                    logits[part],
                    known[part] if known.shape[1] else self._state,  # unread, but must point
                    *self._arrays,
                    totals.new_empty(scratch),
                    logits.new_zeros(scratch),
                    totals[part],
                    results[part],
                    rows,
                    logits.shape[1],
                    known.shape[1],
                    self._columns,
                    self._leaves,
                    len(self._levels),
                    self._nodes,
                    ROWS=lanes,
                    GATES=_THREADS // lanes,
                    IS_MAX=is_max,
                    num_warps=_THREADS // 32,
                )
        return totals
