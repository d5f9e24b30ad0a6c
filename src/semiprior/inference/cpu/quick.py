"""Sums over a circuit by the quickest pass that is exact for each row."""

from functools import cached_property

import numpy as np

from semiprior.inference.cpu import passes, plain
from semiprior.inference.cpu.program import Program, vectors_for
from semiprior.inference.cpu.scaled import compiled
from semiprior.inference.cpu.tape import Tape, tape_of
from semiprior.inference.cpu.threads import in_parts, on_threads, rows_in_a_part

Array = np.ndarray

_NOTHING_KNOWN = np.empty((0, 0), np.int64)
_SLOPES_FOR_ONE_THREAD = 200_000


class QuickSums:
    """Each method gives a value for each row, and its gradient.

    Attributes:
        few_rows: A batch with fewer is not shared between threads.
    """

    def __init__(self, program: Program) -> None:
        self._program, self._terms = program, len(program.children)
        self.few_rows = 2 * rows_in_a_part(self._terms, int(program.columns[:, 3].sum()))

    @cached_property
    def whole(self) -> tuple[Tape, int]:
        """The tape for any sum, and the vectors of scratch that it needs."""
        return self._with_its_size(tape_of(self._program))

    @cached_property
    def free(self) -> tuple[Tape, int]:
        """Likewise, for log q with nothing known."""
        return self._with_its_size(tape_of(self._program, is_free=True))

    @staticmethod
    def _with_its_size(tape: Tape) -> tuple[Tape, int]:
        return tape, plain.vectors_needed(tape)

    def log_sum(self, logits: Array, known: Array) -> tuple[Array, Array]:
        """A_V, in float64."""
        return self._run(logits, known, False)[:2]

    def log_q(self, logits: Array, known: Array = _NOTHING_KNOWN) -> tuple[Array, Array]:
        """A_V − A_all."""
        values, slopes, _ = self._run(logits, known, True)
        return values.astype(slopes.dtype), slopes

    def log_share(
        self, logits: Array, narrowed: Array, known: Array = _NOTHING_KNOWN
    ) -> tuple[Array, Array]:
        """A_V under `narrowed`, less that under `known`."""
        part, slopes, unproved = self._run(logits, narrowed, False)
        total, of_total, _ = self._run(logits, known, False)
        slopes -= of_total
        if unproved:
            absent = np.isneginf(part) & ~np.isnan(total)
            total[absent], slopes[absent] = 0, 0
        return (part - total).astype(slopes.dtype), slopes

    def _run(self, logits: Array, known: Array, normalise: bool) -> tuple[Array, Array, bool]:
        """Also says whether any row took the slower pass, as all do whose value is not finite."""
        logits, known = np.ascontiguousarray(logits), np.ascontiguousarray(known)
        values, slopes = np.empty(len(logits)), np.empty(logits.shape, logits.dtype)
        tape, vectors = self.free if normalise and not known.shape[1] else self.whole
        arguments, turns = (*tape, logits, known, normalise), np.zeros(1, np.int64)

        def work() -> None:
            plain.log_sum_in_turns(*arguments, vectors_for(vectors, logits), values, slopes, turns)

        on_threads(work, 2 * len(logits) // self.few_rows)
        rows = np.isnan(values).nonzero()[0]
        if len(rows):
            theirs = known[rows] if known.shape[1] else np.empty((len(rows), 0), np.int64)
            values[rows], slopes[rows] = passes.log_sum(
                self._program, logits[rows], theirs, normalise
            )
        return values, slopes, len(rows) > 0


def scale_rows(slopes: Array, weights: Array) -> Array:
    """In place."""
    if weights.strides == (0,) and weights[:1].tolist() == [1]:  # as under a plain sum
        return slopes
    if slopes.size <= _SLOPES_FOR_ONE_THREAD:
        scale_few_rows(slopes, weights)
    else:
        in_parts(scale_few_rows, 0, slopes, weights)
    return slopes


@compiled
def scale_few_rows(slopes: Array, weights: Array) -> None:
    for at in range(len(slopes)):
        row, weight = slopes[at], slopes.dtype.type(weights[at])
        for position in range(len(row)):
            row[position] *= weight
