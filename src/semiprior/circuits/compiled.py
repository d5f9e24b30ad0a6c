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
class Blocks:
    """Circuits over all the columns that each hold some of the rules. None holds `left_out`."""

    circuits: tuple[Circuit, ...]
    left_out: tuple[Formula, ...]


Compiled = Listing | Circuit | Blocks
