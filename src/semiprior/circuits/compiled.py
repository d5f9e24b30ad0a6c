"""The three forms that compiled rules take."""

from dataclasses import dataclass

from semiprior.circuits.circuit import Circuit
from semiprior.logic.core.formulas import Formula
from semiprior.logic.core.truth import Assignments


@dataclass(frozen=True)
class Listing:
    """Every valid assignment, those with empty inputs too."""

    assignments: Assignments


@dataclass(frozen=True)
class Factor:
    """A circuit over some columns, with leaves for those alone. Factors may share one circuit."""

    columns: tuple[int, ...]
    circuit: Circuit


@dataclass(frozen=True)
class Blocks:
    """Rules that are too hard to compile whole, cut up in two ways.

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
