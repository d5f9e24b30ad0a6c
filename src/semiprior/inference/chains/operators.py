"""The kernel for chains as PyTorch operators on the CPU, with their derivatives."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from semiprior.inference.chains.cpu import passes
from semiprior.inference.chains.lattice import Lattice
from semiprior.inference.operators import define_operator, refuse_derivative, register_backward

_LATTICE = "Tensor emissions, Tensor moves, Tensor lengths, Tensor known"


def _define(kernel: Callable, signature: str, shapes: Callable) -> Any:
    def run(*given: Any) -> Any:
        return kernel(Lattice(*given[:4]), *given[4:])

    return define_operator(f"chain_{kernel.__name__}({_LATTICE}, {signature}", run, shapes, "CPU")


def _sum_shapes(emissions: Tensor, *rest: Any) -> tuple[Tensor, ...]:
    (rows, length, tags), (with_marginals, with_counts) = emissions.shape, rest[-2:]
    return (
        emissions.new_empty(rows, dtype=torch.float64),
        emissions.new_empty(rows, length, dtype=torch.float64),
        emissions.new_empty(rows, length if with_marginals else 0, tags),
        emissions.new_empty(rows, tags + 2 if with_counts else 0, tags, dtype=torch.float64),
    )


def _sequence_shape(emissions: Tensor, moves: Tensor, lengths: Tensor, *rest: Any) -> Tensor:
    return lengths.new_empty(emissions.shape[0], rest[1], emissions.shape[1])


sums = _define(
    passes.sums,
    "bool with_marginals, bool with_counts) -> (Tensor, Tensor, Tensor, Tensor)",
    _sum_shapes,
)
curvature = _define(
    passes.curvature,
    "Tensor along_emissions, Tensor along_moves) -> (Tensor, Tensor)",
    lambda emissions, *_: _sum_shapes(emissions, True, True)[2:],
)
top = _define(passes.top, "int count) -> Tensor", _sequence_shape)
sample = _define(passes.sample, "int count, Tensor seed) -> Tensor", _sequence_shape)


def _remember(ctx: Any, inputs: tuple, output: tuple[Tensor, ...]) -> None:
    ctx.save_for_backward(*inputs[:4], *output[2:])
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)


def _backward(
    ctx: Any, of_rests: Tensor | None, _: Any, of_marginals: Tensor | None, of_counts: Tensor | None
) -> tuple:
    """Whatever needs a gradient has had its slopes computed."""
    emissions, moves, lengths, known, marginals, counts = ctx.saved_tensors
    by_place: Any = 0
    by_move: Any = 0
    if of_marginals is not None or of_counts is not None:
        if of_marginals is None or not marginals.shape[1]:
            of_marginals = torch.zeros_like(emissions)
        if of_counts is None or not counts.shape[1]:
            of_counts = counts.new_zeros(emissions.shape[0], *moves.shape)
        by_place, by_move = curvature(emissions, moves, lengths, known, of_marginals, of_counts)
    weights = counts.new_zeros(()) if of_rests is None else of_rests.reshape(-1, 1, 1)
    of_emissions = of_moves = None
    if ctx.needs_input_grad[0]:
        of_emissions = by_place + weights.to(marginals.dtype) * marginals
    if ctx.needs_input_grad[1]:
        of_moves = (by_move + weights * counts).sum(0).to(moves.dtype)
    return of_emissions, of_moves, None, None, None, None


register_backward(sums, _backward, _remember)
refuse_derivative(curvature, "on the CPU, sums over a chain can be differentiated only twice.")
