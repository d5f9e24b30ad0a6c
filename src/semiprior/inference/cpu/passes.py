"""The passes over a circuit on the CPU, on arrays and shared between threads."""

from functools import cached_property

import numpy as np

from semiprior.inference.cpu import decoding, extended_range, hessian, plain_floats
from semiprior.inference.cpu.program import Program, scratch_for, vectors_for
from semiprior.inference.cpu.scaled import Array, compiled
from semiprior.inference.cpu.tape import Tape, tape_of
from semiprior.inference.cpu.threads import on_threads, parallel_rows, rows_in_a_chunk
from semiprior.logic.core.columns import UNKNOWN

_NOTHING_KNOWN = np.empty((0, 0), np.int64)


def log_partition(
    program: Program, logits: Array, known: Array, normalise: bool
) -> tuple[Array, Array]:
    """A_V, less A_all if `normalise`, in float64; and its gradient. In extended range."""
    values, gradients = np.empty(len(logits)), np.empty(logits.shape, logits.dtype)

    def work(logits: Array, known: Array, values: Array, gradients: Array) -> None:
        scratch = scratch_for(program, logits)
        extended_range.log_partition(*program, logits, known, normalise, scratch, values, gradients)

    parallel_rows(work, len(program.children), logits, known, values, gradients)
    return values, gradients


def hvp(program: Program, logits: Array, known: Array, normalise: bool, direction: Array) -> Array:
    """The Hessian of `log_partition` times a direction, row by row."""
    products = np.empty(logits.shape, logits.dtype)

    def work(logits: Array, known: Array, direction: Array, products: Array) -> None:
        scratch = scratch_for(program, logits)
        hessian.hvp(program, logits, known, normalise, direction, scratch, products)

    parallel_rows(work, len(program.children), logits, known, direction, products)
    return products


def mode(program: Program, logits: Array, known: Array) -> Array:
    assignments = np.empty((len(logits), len(program.columns)), np.int64)

    def work(logits: Array, known: Array, assignments: Array) -> None:
        decoding.mode(*program, logits, known, scratch_for(program, logits), assignments)

    parallel_rows(work, len(program.children), logits, known, assignments)
    return assignments


def top(program: Program, logits: Array, known: Array, count: int) -> Array:
    logits = logits.astype(np.float64)
    assignments = np.full((count, len(logits), len(program.columns)), UNKNOWN)
    decoding.top(program, logits, known, scratch_for(program, logits), assignments)
    return assignments


def sample(program: Program, logits: Array, known: Array, count: int, seed: Array) -> Array:
    logits, random = logits.astype(np.float64), np.random.default_rng(seed)
    assignments = np.full((count, len(logits), len(program.columns)), UNKNOWN)
    decoding.sample(program, logits, known, random, scratch_for(program, logits), assignments)
    return assignments


class CircuitKernel:
    """Values and gradients for each row: in plain floats, or in extended range where need be.

    Attributes:
        few_rows: A batch with fewer is not shared between threads.
    """

    def __init__(self, program: Program) -> None:
        self._program, self._terms = program, len(program.children)
        self.few_rows = 2 * rows_in_a_chunk(self._terms, int(program.columns[:, 3].sum()))

    @cached_property
    def whole(self) -> tuple[Tape, int]:
        """The tape for any sum, and the vectors of scratch that it needs."""
        return self._with_its_size(tape_of(self._program))

    @cached_property
    def free(self) -> tuple[Tape, int]:
        """The shorter tape for log q with nothing known, and its vectors of scratch."""
        return self._with_its_size(tape_of(self._program, is_free=True))

    @staticmethod
    def _with_its_size(tape: Tape) -> tuple[Tape, int]:
        return tape, plain_floats.vectors_needed(tape)

    def log_partition(self, logits: Array, known: Array) -> tuple[Array, Array]:
        """A_V, in float64."""
        return self._run(logits, known, False)[:2]

    def log_q(self, logits: Array, known: Array = _NOTHING_KNOWN) -> tuple[Array, Array]:
        """A_V − A_all."""
        values, gradients, _ = self._run(logits, known, True)
        return values.astype(gradients.dtype), gradients

    def log_conditional(
        self, logits: Array, narrowed: Array, known: Array = _NOTHING_KNOWN
    ) -> tuple[Array, Array]:
        """A_V under `narrowed`, less that under `known`."""
        part, gradients, unproved = self._run(logits, narrowed, False)
        total, of_total, _ = self._run(logits, known, False)
        gradients -= of_total
        if unproved:
            absent = np.isneginf(part) & ~np.isnan(total)
            total[absent], gradients[absent] = 0, 0
        return (part - total).astype(gradients.dtype), gradients

    def _run(self, logits: Array, known: Array, normalise: bool) -> tuple[Array, Array, bool]:
        """Also says whether any row took the slower pass, as all do whose value is not finite."""
        logits, known = np.ascontiguousarray(logits), np.ascontiguousarray(known)
        values, gradients = np.empty(len(logits)), np.empty(logits.shape, logits.dtype)
        tape, vectors = self.free if normalise and not known.shape[1] else self.whole
        arguments, counter = (*tape, logits, known, normalise), np.zeros(1, np.int64)

        def work() -> None:
            plain_floats.log_partition_in_chunks(
                *arguments, vectors_for(vectors, logits), values, gradients, counter
            )

        on_threads(work, 2 * len(logits) // self.few_rows)
        rows = np.isnan(values).nonzero()[0]
        if len(rows):
            theirs = known[rows] if known.shape[1] else np.empty((len(rows), 0), np.int64)
            values[rows], gradients[rows] = log_partition(
                self._program, logits[rows], theirs, normalise
            )
        return values, gradients, len(rows) > 0


def scale_rows(gradients: Array, weights: Array) -> Array:
    """Multiply each row by its weight, in place."""
    if weights.strides == (0,) and weights[:1].tolist() == [1]:  # as under a plain sum
        return gradients
    parallel_rows(scale_few_rows, 0, gradients, weights)
    return gradients


@compiled
def scale_few_rows(gradients: Array, weights: Array) -> None:
    for at in range(len(gradients)):
        row, weight = gradients[at], gradients.dtype.type(weights[at])
        for position in range(len(row)):
            row[position] *= weight
