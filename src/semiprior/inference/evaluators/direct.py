"""The shortest way from a small batch of logits to the kernel, and back into autograd's graph."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from semiprior.inference.cpu import direct
from semiprior.inference.cpu.program import vectors_for
from semiprior.inference.cpu.quick import QuickSums
from semiprior.inference.eager import is_in_memory
from semiprior.inference.evaluators.tied import RowFunction, gradient_anew

_FLOAT32 = np.empty(0, np.float32)


class _Direct(torch.autograd.Function):
    """It takes logits, and maybe labels, that are contiguous and of the right type and shape."""

    @staticmethod
    def forward(
        ctx: Any, logits: Tensor, how: tuple[QuickSums, RowFunction], *labels: Tensor
    ) -> Tensor:
        (sums, ctx.function), rows = how, logits.shape[0]
        tape, vectors = sums.whole if labels else sums.free
        values, slopes = logits.new_empty(rows), torch.empty_like(logits)
        if direct.log_prob(
            *tape,
            vectors_for(vectors, _FLOAT32),
            rows,
            logits.data_ptr(),
            labels[0].data_ptr() if labels else 0,
            values.data_ptr(),
            slopes.data_ptr(),
        ):
            left = np.isnan(values.numpy())
            again = ctx.function.on_arrays(*(each.numpy()[left] for each in (logits, *labels)))
            values.numpy()[left], slopes.numpy()[left] = again
        ctx.slopes = slopes
        ctx.save_for_backward(logits, *labels)
        return values

    @staticmethod
    def backward(ctx: Any, of_values: Tensor) -> tuple:
        slopes, ctx.slopes = ctx.slopes, None
        if slopes is None or torch.is_grad_enabled() or not is_in_memory(of_values):
            return gradient_anew(ctx.function, ctx.saved_tensors, of_values), None, None
        direct.scale_rows(
            *slopes.shape, slopes.data_ptr(), of_values.data_ptr(), *of_values.stride()
        )
        return slopes, None, None


directly = super(torch.autograd.Function, _Direct).apply
