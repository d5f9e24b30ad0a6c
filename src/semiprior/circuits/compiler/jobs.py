"""One connected group of rules, cut out for the compiler."""

from collections.abc import Sequence
from dataclasses import dataclass

from semiprior.logic.core.formulas import FALSE, TRUE, Formula, Node, renumbered
from semiprior.logic.core.theory import Theory


@dataclass(frozen=True)
class Job:
    """Numbered afresh, so that groups of one shape are equal and compile once."""

    states: tuple[int, ...]
    nodes: tuple[Node, ...]
    constraints: tuple[Formula, ...]


def job_for(theory: Theory, constraints: Sequence[Formula], columns: Sequence[int]) -> Job:
    formulas = theory.formulas.below([TRUE, FALSE, *constraints])
    new_formulas = {formula: position for position, formula in enumerate(formulas)}
    new_columns = {column: position for position, column in enumerate(columns)}
    nodes = (renumbered(theory.formulas.nodes[at], new_formulas, new_columns) for at in formulas)
    return Job(
        states=tuple(theory.columns[column].states for column in columns),
        nodes=tuple(nodes),
        constraints=tuple(new_formulas[constraint] for constraint in constraints),
    )
