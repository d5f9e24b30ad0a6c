"""The compilers' unit of work: one connected component of constraints."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from semiprior.logic.core.formulas import FALSE, TRUE, Formula, Formulas, Node, renumbered

# The worker imports this module, and starts faster without the numpy that a theory needs.
if TYPE_CHECKING:
    from semiprior.logic.core.theory import Theory


@dataclass(frozen=True)
class Job:
    """Constraints, numbered afresh so that jobs of one shape are equal and compile once."""

    states: tuple[int, ...]
    nodes: tuple[Node, ...]
    constraints: tuple[Formula, ...]


def job_for(theory: "Theory", constraints: Sequence[Formula], columns: Sequence[int]) -> Job:
    states = {column: theory.columns[column].states for column in columns}
    return cut_out(theory.formulas, states, constraints, columns)


def cut_out(
    formulas: Formulas,
    states: Mapping[int, int] | Sequence[int],
    constraints: Sequence[Formula],
    columns: Sequence[int],
) -> Job:
    """A job of these constraints, with their columns numbered in the order given."""
    below = formulas.below([TRUE, FALSE, *constraints])
    new_formulas = {formula: position for position, formula in enumerate(below)}
    new_columns = {column: position for position, column in enumerate(columns)}
    return Job(
        states=tuple(states[column] for column in columns),
        nodes=tuple(renumbered(formulas.nodes[at], new_formulas, new_columns) for at in below),
        constraints=tuple(new_formulas[constraint] for constraint in constraints),
    )
