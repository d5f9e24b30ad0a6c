"""The CPU kernel for chains as PyTorch operators, with their derivatives."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from semiprior.inference.chains.cpu import passes
from semiprior.inference.chains.lattice import Lattice
from semiprior.inference.operators import define_operator, refuse_derivative, register_backward

_LATTICE = "Tensor emissions, Tensor transitions, Tensor lengths, Tensor known"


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


def _sequence_shape(emissions: Tensor, transitions: Tensor, lengths: Tensor, *rest: Any) -> Tensor:
    return lengths.new_empty(emissions.shape[0], rest[1], emissions.shape[1])


sums = _define(
    passes.sums,
    "bool with_marginals, bool with_counts) -> (Tensor, Tensor, Tensor, Tensor)",
    _sum_shapes,
)
hvp = _define(
    passes.hvp,
    "Tensor along_emissions, Tensor along_transitions) -> (Tensor, Tensor)",
    lambda emissions, *_: _sum_shapes(emissions, True, True)[2:],
)
top = _define(passes.top, "int count) -> Tensor", _sequence_shape)
sample = _define(passes.sample, "int count, Tensor seed) -> Tensor", _sequence_shape)


def _save(ctx: Any, inputs: tuple, output: tuple[Tensor, ...]) -> None:
    ctx.save_for_backward(*inputs[:4], *output[2:])
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)


def _backward(
    ctx: Any,
    grad_rests: Tensor | None,
    _: Any,
    grad_marginals: Tensor | None,
    grad_counts: Tensor | None,
) -> tuple:
    """The forward call has computed the marginals or counts of whatever needs a gradient."""
    *lattice, marginals, counts = ctx.saved_tensors
    emissions, transitions = lattice[:2]
    by_place: Any = 0
    by_transition: Any = 0
    if grad_marginals is not None or grad_counts is not None:
        if grad_marginals is None or not marginals.shape[1]:
            grad_marginals = torch.zeros_like(emissions)
        if grad_counts is None or not counts.shape[1]:
            grad_counts = counts.new_zeros(emissions.shape[0], *transitions.shape)
        by_place, by_transition = hvp(*lattice, grad_marginals, grad_counts)
    weights = counts.new_zeros(()) if grad_rests is None else grad_rests.reshape(-1, 1, 1)
    grad_emissions = grad_transitions = None
    if ctx.needs_input_grad[0]:
        grad_emissions = by_place + weights.to(marginals.dtype) * marginals
    if ctx.needs_input_grad[1]:
        grad_transitions = (by_transition + weights * counts).sum(0).to(transitions.dtype)
    return grad_emissions, grad_transitions, None, None, None, None


register_backward(sums, _backward, _save)
refuse_derivative(hvp, "on the CPU, sums over a chain can be differentiated only twice.")
