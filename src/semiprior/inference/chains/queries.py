"""What a posterior asks of a lattice: of the kernel on the CPU, and of plain torch elsewhere."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from semiprior.inference import operators as circuits
from semiprior.inference.chains import operators, plain
from semiprior.inference.chains.cpu import passes
from semiprior.inference.chains.lattice import Lattice, Sums
from semiprior.inference.eager import is_in_memory, is_in_transform, is_on_host


def sums(lattice: Lattice, *, marginals: bool = False, counts: bool = False) -> Sums:
    """Marginals and counts may be empty, unless they are asked for."""
    if not _has_kernel(lattice):
        return plain.sums(lattice, marginals or counts)
    by_emissions, by_moves = _needs_gradients(lattice)
    return Sums(*operators.sums(*lattice, marginals or by_emissions, counts or by_moves))


def log_probs(lattice: Lattice, narrowed: Tensor) -> Tensor:
    """The log of the share that agrees with `narrowed`, which knows all that the lattice does."""
    if not _is_direct(lattice):
        return _log_ratio(lattice, narrowed)
    needs = _needs_gradients(lattice)
    results = passes.log_probs(lattice, narrowed, *needs)
    return _LogProbs.apply(*lattice, narrowed, results) if any(needs) else results[0]


def top(lattice: Lattice, count: int) -> Tensor:
    """The best sequences, best first: (count, rows, length)."""
    if _is_direct(lattice):
        return passes.top(lattice, count).transpose(0, 1)
    if _has_kernel(lattice):
        return operators.top(*lattice.detached(), count).transpose(0, 1)
    return plain.top(lattice, count)


def sample(lattice: Lattice, count: int) -> Tensor:
    """Independent draws: (count, rows, length)."""
    if not _has_kernel(lattice):
        return plain.sample(lattice, count)
    seed = torch.randint(2**62, (), device="cpu")
    return operators.sample(*lattice.detached(), count, seed).transpose(0, 1).contiguous()


def _has_kernel(lattice: Lattice) -> bool:
    return lattice.emissions.is_cpu and not circuits.KERNEL and not is_in_transform()


def _is_direct(lattice: Lattice) -> bool:
    """Whether to go round the registered operators, which cost as much as a small batch does."""
    return is_on_host(lattice.emissions) and not circuits.KERNEL


def _needs_gradients(lattice: Lattice) -> tuple[bool, bool]:
    is_on = torch.is_grad_enabled()
    return is_on and lattice.emissions.requires_grad, is_on and lattice.moves.requires_grad


def _log_ratio(lattice: Lattice, narrowed: Tensor) -> Tensor:
    whole, part = sums(lattice), sums(lattice._replace(known=narrowed))
    log_ratio = (part.shifts - whole.shifts).sum(1) + (part.rests - whole.rests)
    return log_ratio.masked_fill(part.rests.isneginf() & ~whole.rests.isnan(), -torch.inf)


class _LogProbs(torch.autograd.Function):
    """Ties log-probabilities that are already computed, with their slopes, into the graph."""

    @staticmethod
    def forward(ctx: Any, *given: Any) -> Tensor:
        *tensors, (values, ctx.by_place, ctx.by_move) = given
        ctx.save_for_backward(*tensors)
        return values

    @staticmethod
    def backward(ctx: Any, of_values: Tensor) -> tuple:
        by_place, by_move = ctx.by_place, ctx.by_move
        if torch.is_grad_enabled():  # the gradient is to be differentiated in its turn
            *fields, narrowed = ctx.saved_tensors
            lattice = Lattice(*fields)
            whole, part = sums(lattice), sums(lattice._replace(known=narrowed))
            is_absent = (part.rests.isneginf() & ~whole.rests.isnan()).view(-1, 1, 1)
            by_place = (part.marginals - whole.marginals).masked_fill(is_absent, 0)
            by_move = (part.counts - whole.counts).masked_fill(is_absent, 0)
        elif is_in_memory(of_values):
            # numpy, because each call to torch costs as much as a row does.
            weights = of_values.numpy(force=True)
            of_emissions = torch.from_numpy(weights[:, None, None] * by_place.numpy())
            of_moves = np.einsum("r,rij->ij", weights.astype(np.float64), by_move.numpy())
            return _asked(ctx, of_emissions, torch.from_numpy(of_moves.astype(weights.dtype)))
        by_row = of_values.reshape(-1, 1, 1)
        return _asked(ctx, by_row * by_place, (by_row * by_move).sum(0))


def _asked(ctx: Any, of_emissions: Tensor, of_moves: Tensor) -> tuple:
    """A gradient that nothing needs was left empty by the kernel."""
    by_emissions, by_moves = ctx.needs_input_grad[:2]
    return of_emissions if by_emissions else None, of_moves if by_moves else None, *[None] * 4
