"""From a job's constraints to automata."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from semiprior.circuits.compiler.jobs import Job, cut_out
from semiprior.circuits.frontier.automata import Automaton, Memory, explore
from semiprior.circuits.frontier.paths import path_automaton
from semiprior.circuits.frontier.reading import AnyReader, Parts
from semiprior.circuits.frontier.sums import SumReader
from semiprior.circuits.frontier.work import Work
from semiprior.logic.core.formulas import (
    And,
    Formula,
    Formulas,
    Is,
    Node,
    Not,
    Or,
    Path,
    Sum,
    Table,
)

# Constraints on the same few columns become one automaton. The walk multiplies wider ones faster.
_FEW = 4


def automata_of(
    job: Job, scopes: Sequence[frozenset[int]], order: Sequence[int], work: Work
) -> list[Automaton]:
    """Automata that all hold where the constraints do. Their columns are places in `order`."""
    formulas = Formulas(job.nodes)
    place_of = {column: place for place, column in enumerate(order)}
    bundles: dict[tuple[frozenset[int], Formula | None], list[Formula]] = {}
    for constraint, scope in zip(job.constraints, scopes, strict=True):
        bundles.setdefault((scope, None if len(scope) <= _FEW else constraint), []).append(
            constraint
        )
    # The links of a chain are alike, so each shape is translated once.
    by_shape: dict[Job, Automaton] = {}
    automata = []
    for (scope, _), constraints in bundles.items():
        places = sorted(place_of[column] for column in scope)
        shape = cut_out(formulas, job.states, constraints, [order[place] for place in places])
        if (automaton := by_shape.get(shape)) is None:
            automaton = by_shape[shape] = _translated(shape, work)
        automata.append(replace(automaton, columns=places))
    return automata


def _translated(job: Job, work: Work) -> Automaton:
    automata: list[Automaton] = []
    for node in [*job.nodes, And(job.constraints)]:
        automata.append(_automaton(node, automata, job.states, work))
    return automata[-1]


def _automaton(
    node: Node, automata: Sequence[Automaton], states: Sequence[int], work: Work
) -> Automaton:
    match node:
        case Is(column, mask):
            return Automaton.of_mask(column, mask, states[column])
        case Not(part):
            return automata[part].negated()
        case And((part,)):
            return automata[part]
        case And(members):
            parts = Parts([automata[each].negated() for each in members], states, work)
            return parts.read_by(AnyReader(parts)).negated()
        case Or(members):
            parts = Parts([automata[each] for each in members], states, work)
            return parts.read_by(AnyReader(parts))
        case Sum(addends, ranges):
            cases = [case for addend in addends for case in addend]
            # A case that adds nothing matters only for its columns, which the other cases have.
            cases = [(f, amount) for f, amount in cases if amount or len(automata[f].columns) < 2]
            parts = Parts([automata[case] for case, _ in cases], states, work)
            return parts.read_by(SumReader(parts, [amount for _, amount in cases], ranges))
        case Path(edges):
            parts = Parts([automata[edge.chosen] for edge in edges], states, work)
            return path_automaton(parts, edges, work)
        case Table():
            return _of_table(node, states, work)
    raise AssertionError(node)


def _of_table(table: Table, states: Sequence[int], work: Work) -> Automaton:
    """The memory is the rows that agree with what has been read."""
    columns = sorted(table.columns)
    places = [table.columns.index(column) for column in columns]

    def moves(step: int, rows: Any) -> Iterator[tuple[int, Memory]]:
        work.spend(len(rows) // 16)
        by_state: dict[int, list[int]] = {}
        for row in rows:
            by_state.setdefault(table.rows[row][places[step]], []).append(row)
        for state, agreeing in by_state.items():
            yield 1 << state, True if step + 1 == len(columns) else tuple(agreeing)

    return explore(columns, states, tuple(range(len(table.rows))), moves, work)
