"""The compilers' unit of work: one connected component of constraints."""

from collections.abc import Sequence
from dataclasses import dataclass

from semiprior.logic.core.formulas import FALSE, TRUE, Formula, Formulas, Node, renumbered


@dataclass(frozen=True)
class Job:
    """Constraints, numbered afresh so that jobs of one shape are equal and compile once."""

    states: tuple[int, ...]
    nodes: tuple[Node, ...]
    constraints: tuple[Formula, ...]


def cut_out(
    formulas: Formulas,
    states: Sequence[int],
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
