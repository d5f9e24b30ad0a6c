"""Dispatching a lattice's queries: to the kernel on the CPU, and to plain torch elsewhere."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from semiprior.inference import operators as circuits
from semiprior.inference.chains import log_space, operators
from semiprior.inference.chains.cpu import passes
from semiprior.inference.chains.lattice import ChainSums, Lattice
from semiprior.inference.eager import is_in_memory, is_in_transform, is_on_host


def sums(lattice: Lattice, *, marginals: bool = False, counts: bool = False) -> ChainSums:
    """Forward-backward. Marginals and counts may be empty, unless they are asked for."""
    if not _has_kernel(lattice):
        return log_space.sums(lattice, marginals or counts)
    by_emissions, by_transitions = _needs_gradients(lattice)
    return ChainSums(*operators.sums(*lattice, marginals or by_emissions, counts or by_transitions))


def log_probs(lattice: Lattice, narrowed: Tensor) -> Tensor:
    """The log-probability of the tags in `narrowed`, which knows all that the lattice does."""
    if not _bypasses_dispatcher(lattice):
        return _log_ratio(lattice, narrowed)
    needs = _needs_gradients(lattice)
    results = passes.log_probs(lattice, narrowed, *needs)
    return _LogProbs.apply(*lattice, narrowed, results) if any(needs) else results[0]


def top(lattice: Lattice, count: int) -> Tensor:
    """The best sequences, best first: (count, rows, length)."""
    if _bypasses_dispatcher(lattice):
        return passes.top(lattice, count).transpose(0, 1)
    if _has_kernel(lattice):
        return operators.top(*lattice.detached(), count).transpose(0, 1)
    return log_space.top(lattice, count)


def sample(lattice: Lattice, count: int) -> Tensor:
    """Independent samples: (count, rows, length)."""
    if not _has_kernel(lattice):
        return log_space.sample(lattice, count)
    seed = torch.randint(2**62, (), device="cpu")
    return operators.sample(*lattice.detached(), count, seed).transpose(0, 1).contiguous()


def _has_kernel(lattice: Lattice) -> bool:
    return lattice.emissions.is_cpu and not circuits.KERNEL and not is_in_transform()


def _bypasses_dispatcher(lattice: Lattice) -> bool:
    """Whether to go round the registered operators, which cost as much as a small batch does."""
    return is_on_host(lattice.emissions) and not circuits.KERNEL


def _needs_gradients(lattice: Lattice) -> tuple[bool, bool]:
    is_on = torch.is_grad_enabled()
    return is_on and lattice.emissions.requires_grad, is_on and lattice.transitions.requires_grad


def _log_ratio(lattice: Lattice, narrowed: Tensor) -> Tensor:
    whole, part = sums(lattice), sums(lattice._replace(known=narrowed))
    log_ratio = (part.shifts - whole.shifts).sum(1) + (part.rests - whole.rests)
    return log_ratio.masked_fill(part.rests.isneginf() & ~whole.rests.isnan(), -torch.inf)


class _LogProbs(torch.autograd.Function):
    """Ties log-probabilities that are already computed, with their gradients, into the graph."""

    @staticmethod
    def forward(ctx: Any, *given: Any) -> Tensor:
        *tensors, (values, ctx.by_place, ctx.by_transition) = given
        ctx.save_for_backward(*tensors)
        return values

    @staticmethod
    def backward(ctx: Any, grad_values: Tensor) -> tuple:
        by_place, by_transition = ctx.by_place, ctx.by_transition
        if torch.is_grad_enabled():  # the gradient is to be differentiated in its turn
            *fields, narrowed = ctx.saved_tensors
            lattice = Lattice(*fields)
            whole, part = sums(lattice), sums(lattice._replace(known=narrowed))
            is_absent = (part.rests.isneginf() & ~whole.rests.isnan()).view(-1, 1, 1)
            by_place = (part.marginals - whole.marginals).masked_fill(is_absent, 0)
            by_transition = (part.counts - whole.counts).masked_fill(is_absent, 0)
        elif is_in_memory(grad_values):
            # numpy, because each call to torch costs as much as a row does.
            weights = grad_values.numpy(force=True)
            per_place = weights[:, None, None] * by_place.numpy()
            summed = np.einsum("r,rij->ij", weights.astype(np.float64), by_transition.numpy())
            return _asked(ctx, *map(torch.from_numpy, (per_place, summed.astype(weights.dtype))))
        by_row = grad_values.reshape(-1, 1, 1)
        return _asked(ctx, by_row * by_place, (by_row * by_transition).sum(0))


def _asked(ctx: Any, *gradients: Tensor) -> tuple:
    """By the emissions and the transitions. One that nothing needs was left empty by the kernel."""
    kept = [each if ctx.needs_input_grad[at] else None for at, each in enumerate(gradients)]
    return *kept, None, None, None, None
