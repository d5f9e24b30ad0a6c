"""The operators' passes on the CPU, over arrays."""

import numpy as np

from semiprior.inference.cpu import curvature as second
from semiprior.inference.cpu import draws, modes, sums
from semiprior.inference.cpu.program import Program, scratch_for
from semiprior.inference.cpu.threads import in_parts
from semiprior.logic.core.columns import UNKNOWN

Array = np.ndarray


def log_sum(program: Program, logits: Array, known: Array, normalise: bool) -> tuple[Array, Array]:
    """A_V, less A_all if `normalise`, in float64; and its gradient."""
    values, slopes = np.empty(len(logits)), np.empty(logits.shape, logits.dtype)

    def work(logits: Array, known: Array, values: Array, slopes: Array) -> None:
        scratch = scratch_for(program, logits)
        sums.log_sum(*program, logits, known, normalise, scratch, values, slopes)

    in_parts(work, len(program.children), logits, known, values, slopes)
    return values, slopes


def curvature(
    program: Program, logits: Array, known: Array, normalise: bool, direction: Array
) -> Array:
    """The Hessian of `log_sum` times a direction, row by row."""
    products = np.empty(logits.shape, logits.dtype)

    def work(logits: Array, known: Array, direction: Array, products: Array) -> None:
        scratch = scratch_for(program, logits)
        second.curvature(program, logits, known, normalise, direction, scratch, products)

    in_parts(work, len(program.children), logits, known, direction, products)
    return products


def mode(program: Program, logits: Array, known: Array) -> Array:
    assignments = np.empty((len(logits), len(program.columns)), np.int64)

    def work(logits: Array, known: Array, assignments: Array) -> None:
        modes.mode(*program, logits, known, scratch_for(program, logits), assignments)

    in_parts(work, len(program.children), logits, known, assignments)
    return assignments


def top(program: Program, logits: Array, known: Array, count: int) -> Array:
    logits = logits.astype(np.float64)
    assignments = np.full((count, len(logits), len(program.columns)), UNKNOWN)
    draws.top(program, logits, known, scratch_for(program, logits), assignments)
    return assignments


def sample(program: Program, logits: Array, known: Array, count: int, seed: Array) -> Array:
    logits, random = logits.astype(np.float64), np.random.default_rng(seed)
    assignments = np.full((count, len(logits), len(program.columns)), UNKNOWN)
    draws.sample(program, logits, known, random, scratch_for(program, logits), assignments)
    return assignments
