"""The three forms that compiled rules take, and which rows they can complete."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from semiprior.circuits.circuit import Circuit
from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.formulas import Formula
from semiprior.logic.core.theory import Theory
from semiprior.logic.core.truth import Assignments


@dataclass(frozen=True)
class Listing:
    """Every valid assignment, those with empty inputs too."""

    assignments: Assignments

    @property
    def filled(self) -> Assignments:
        """Those with no empty input."""
        return self.assignments[(self.assignments != UNKNOWN).all(axis=1)]


@dataclass(frozen=True)
class Factor:
    """A circuit over some columns, with leaves for those alone. Factors may share one circuit."""

    columns: tuple[int, ...]
    circuit: Circuit


@dataclass(frozen=True)
class Blocks:
    """An approximation of rules that are too hard to compile whole: relaxations, and factors.

    Attributes:
        circuits: Over all the columns, each with as many of the rules as fit. Each allows every
            valid label, which gives bounds and candidates for the mode.
        left_out: The constraints that no circuit holds, or no factor.
        factors: They share no constraint, so that messages between them count none twice.
        causes: The constraints that are to blame.
    """

    circuits: tuple[Circuit, ...]
    left_out: tuple[Formula, ...]
    factors: tuple[Factor, ...] = ()
    causes: tuple[Formula, ...] = ()


Compiled = Listing | Circuit | Blocks


def completable(theory: Theory, compiled: Compiled, known: Assignments) -> NDArray[np.bool_]:
    """Whether each row's unknown labels can be filled in validly; for blocks, in each block."""
    if isinstance(compiled, Blocks):
        return np.all([completable(theory, block, known) for block in compiled.circuits], axis=0)

    # Sets of rows are the bits of Python integers, so each step handles all rows at once.
    everyone = (1 << len(known)) - 1
    allowed = []
    for position, column in enumerate(theory.columns):
        given = known[:, position] if position < known.shape[1] else np.full(len(known), UNKNOWN)
        unknown = _as_bits(given == UNKNOWN)
        by_value = [_as_bits(given == state) for state in range(len(column.values))]
        allowed.append([*by_value, unknown] if column.is_input else [r | unknown for r in by_value])

    if isinstance(compiled, Listing):
        found = 0
        for assignment in compiled.assignments.tolist():
            rows = everyone
            for by_state, state in zip(allowed, assignment, strict=True):
                rows &= by_state[state]
            found |= rows
    else:
        nodes = [everyone, *(rows for by_state in allowed for rows in by_state)]
        for terms in compiled.gates():
            nodes.append(0)
            for left, right in terms:
                nodes[-1] |= nodes[left] & nodes[right]
        found = nodes[-1]
    packed = np.frombuffer(found.to_bytes(len(known) // 8 + 1, "little"), np.uint8)
    return np.unpackbits(packed, count=len(known), bitorder="little").astype(bool)


def _as_bits(flags: NDArray[np.bool_]) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")
