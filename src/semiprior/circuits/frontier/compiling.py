"""Compiling one job: order its columns, translate its constraints to automata, and search."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from semiprior.circuits.compiler.jobs import Job, cut_out
from semiprior.circuits.frontier import one_hot
from semiprior.circuits.frontier.automata import Automaton, StateKey, WorkLimit, explore
from semiprior.circuits.frontier.ordering import (
    ConstraintGraph,
    Topology,
    candidate_orders,
    topology_of,
)
from semiprior.circuits.frontier.product import AutomatonProduct, OrAccumulator, SumAccumulator
from semiprior.circuits.frontier.search import frontier_search
from semiprior.circuits.frontier.simpath import path_automaton
from semiprior.circuits.gates import Subcircuit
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
from semiprior.logic.core.unfolding import TooLargeError

# Constraints on the same few columns become one automaton. The search multiplies wider ones faster.
_FEW = 4


class FrontierResult(NamedTuple):
    """A circuit, and the topology of the rules along the variable order that gave it."""

    subcircuit: Subcircuit
    topology: Topology


def compile_by_frontier(job: Job, size: int) -> FrontierResult | None:
    """The circuit in the most promising order, or else in the next with a quarter of `size`."""
    if ends := one_hot.end_columns(job):
        found = compile_by_frontier(one_hot.encoded(job, ends), size)
        return found and found._replace(subcircuit=one_hot.decoded(found.subcircuit, job, ends))
    graph = ConstraintGraph.of(job)
    for order, most in zip(candidate_orders(graph), [size, size // 4], strict=False):
        with suppress(TooLargeError):
            automata = _automata_of(job, graph.scopes, order, WorkLimit(most))
            subcircuit = frontier_search(automata, order, job.states, WorkLimit(most))
            return FrontierResult(subcircuit, topology_of(graph, order))
    return None


def _automata_of(
    job: Job, scopes: Sequence[frozenset[int]], order: Sequence[int], work: WorkLimit
) -> list[Automaton]:
    """Automata that all hold where the constraints do. Their columns are places in `order`."""
    formulas = Formulas(job.nodes)
    place_of = {column: place for place, column in enumerate(order)}
    bundles: dict[tuple[frozenset[int], Formula | None], list[Formula]] = {}
    for constraint, scope in zip(job.constraints, scopes, strict=True):
        key = (scope, None if len(scope) <= _FEW else constraint)
        bundles.setdefault(key, []).append(constraint)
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


def _translated(job: Job, work: WorkLimit) -> Automaton:
    automata: list[Automaton] = []
    for node in [*job.nodes, And(job.constraints)]:
        automata.append(_automaton(node, automata, job.states, work))
    return automata[-1]


def _automaton(
    node: Node, automata: Sequence[Automaton], states: Sequence[int], work: WorkLimit
) -> Automaton:
    match node:
        case Is(column, mask):
            return Automaton.of_mask(column, mask, states[column])
        case Not(part):
            return automata[part].negated()
        case And((part,)):
            return automata[part]
        case And(members):
            parts = AutomatonProduct([automata[each].negated() for each in members], states, work)
            return parts.combined(OrAccumulator(parts)).negated()
        case Or(members):
            parts = AutomatonProduct([automata[each] for each in members], states, work)
            return parts.combined(OrAccumulator(parts))
        case Sum(addends, ranges):
            cases = [case for addend in addends for case in addend]
            # A case that adds nothing matters only for its columns, which the other cases have.
            cases = [(f, amount) for f, amount in cases if amount or len(automata[f].columns) < 2]
            parts = AutomatonProduct([automata[case] for case, _ in cases], states, work)
            return parts.combined(SumAccumulator(parts, [amount for _, amount in cases], ranges))
        case Path(edges):
            parts = AutomatonProduct([automata[edge.chosen] for edge in edges], states, work)
            return path_automaton(parts, edges, work)
        case Table():
            return _of_table(node, states, work)


def _of_table(table: Table, states: Sequence[int], work: WorkLimit) -> Automaton:
    """A table's automaton, whose state is the rows that agree with what has been read."""
    columns = sorted(table.columns)
    places = [table.columns.index(column) for column in columns]

    def successors(step: int, rows: Any) -> Iterator[tuple[int, StateKey]]:
        work.spend(len(rows) // 16)
        by_state: dict[int, list[int]] = {}
        for row in rows:
            by_state.setdefault(table.rows[row][places[step]], []).append(row)
        for state, agreeing in by_state.items():
            yield 1 << state, True if step + 1 == len(columns) else tuple(agreeing)

    return explore(columns, states, tuple(range(len(table.rows))), successors, work)
