"""The kernel's passes over tensors on the CPU, with no gradients.

Each precision takes seconds to compile, so only `log_probs` and the mode read float32 as it is.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from semiprior.inference.chains.cpu import decoding, derivatives
from semiprior.inference.chains.lattice import Lattice
from semiprior.inference.cpu.scaled import Array
from semiprior.inference.cpu.threads import parallel_rows
from semiprior.inference.operators import as_array
from semiprior.logic.core.columns import UNKNOWN

# In float32, a product of two smaller shares would be subnormal, and slow.
_NEGLIGIBLE = 1e-18


def sums(lattice: Lattice, with_marginals: bool, with_counts: bool) -> tuple[Tensor, ...]:
    """The fields of `ChainSums`."""
    arrays = _arrays(lattice.precise())
    rows, length, _ = arrays[1].shape
    gradients = _gradients(arrays[1], with_marginals, with_counts)
    results = np.zeros(rows), np.zeros((rows, length)), *gradients
    _run(derivatives.sums, *arrays, *results)
    rests, shifts, marginals, counts = map(torch.from_numpy, results)
    return rests, shifts, _like(lattice.emissions, marginals), counts


def log_probs(
    lattice: Lattice, narrowed: Tensor, by_emissions: bool, by_transitions: bool
) -> tuple[Tensor, ...]:
    """The values, and each one's gradients."""
    arrays = _arrays(lattice)
    values = np.zeros(len(narrowed), arrays[1].dtype)
    results = values, *_gradients(arrays[1], by_emissions, by_transitions)
    _run(derivatives.log_probs, *arrays, as_array(narrowed), *results)
    return tuple(map(torch.from_numpy, results))


def hvp(lattice: Lattice, along_emissions: Tensor, along_transitions: Tensor) -> tuple[Tensor, ...]:
    arrays = _arrays(lattice.precise())
    direction = as_array(along_emissions.double()), as_array(along_transitions)
    by_place, by_transition = _gradients(arrays[1], True, True)
    _run(derivatives.hvp, *arrays, *direction, by_place, by_transition)
    return _like(lattice.emissions, torch.from_numpy(by_place)), torch.from_numpy(by_transition)


def top(lattice: Lattice, count: int) -> Tensor:
    """The best sequences: (rows, count, length)."""
    rows, length, _ = lattice.emissions.shape
    sequences = np.full((rows, count, length), UNKNOWN)
    if count == 1:
        _run(decoding.mode, *_arrays(lattice), sequences[:, 0])
    else:
        _run(decoding.top, *_arrays(lattice.precise()), sequences)
    return torch.from_numpy(sequences)


def sample(lattice: Lattice, count: int, seed: Tensor) -> Tensor:
    """(rows, count, length). On one thread, so that the number of threads changes no sample."""
    rows, length, _ = lattice.emissions.shape
    sequences = np.full((rows, count, length), UNKNOWN)
    decoding.sample(*_arrays(lattice.precise()), np.random.default_rng(int(seed)), sequences)
    return torch.from_numpy(sequences)


def _arrays(lattice: Lattice) -> tuple[Array, Array, Array, Array]:
    emissions, transitions, lengths, known = map(as_array, lattice)
    return transitions.astype(np.float64, copy=False), emissions, lengths, known


def _like(emissions: Tensor, by_place: Tensor) -> Tensor:
    if emissions.dtype == by_place.dtype:
        return by_place
    return by_place.float().hardshrink(_NEGLIGIBLE)


def _gradients(emissions: Array, by_place: bool, by_transition: bool) -> tuple[Array, Array]:
    rows, length, tags = emissions.shape
    places = np.zeros((rows, length * by_place, tags), emissions.dtype)
    return places, np.zeros((rows, (tags + 2) * by_transition, tags))


def _run(kernel: Callable[..., None], transitions: Array, emissions: Array, *by_row: Array) -> None:
    terms = 1 + emissions.shape[1] * transitions.size // 2
    parallel_rows(partial(kernel, transitions), terms, emissions, *by_row)
