"""Evaluating formulas on many assignments at once, in Kleene's three-valued logic."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from semiprior.logic.core.columns import UNKNOWN, Column
from semiprior.logic.core.formulas import (
    HUB,
    And,
    Formula,
    Is,
    Node,
    Not,
    Or,
    Path,
    Sum,
    Table,
    bits,
)
from semiprior.logic.core.theory import Theory

# Shaped (edges, rows).
Flags = NDArray[np.bool_]

Assignments = NDArray[np.int64]
Truths = NDArray[np.int8]

# Kleene's three truth values, in the order that makes `and` a minimum and `or` a maximum.
NO, MAYBE, YES = 0, 1, 2

_CELLS_AT_ONCE = 50_000_000


_CANDIDATES = 20_000
_WORK = 200_000_000


def _may_be_path(path: Path, certain: Flags, possible: Flags) -> Flags:
    """Whether each node can still have degree 2 or, unless it is the hub, 0."""
    fits = np.ones(certain.shape[1], bool)
    for node, edges in enumerate(path.incident_edges()):
        least, most = certain[edges].sum(axis=0), possible[edges].sum(axis=0)
        fits &= ((least <= 2) & (most >= 2)) | ((least == 0) & (node != HUB))
    return fits


def _is_path(path: Path, chosen: Flags) -> Flags:
    """Whether a walk from the hub takes all chosen edges, for rows that pass `_may_be_path`."""
    _, tails, heads, is_one_way = np.array(path.edges).T
    touching = [np.array(edges, np.int32) for edges in path.incident_edges()]
    # A node has two edges, so their sum less the one that led there is the one that leads on.
    sums = np.array([edges @ chosen[edges] for edges in touching])
    left = chosen.sum(axis=0)
    along, against = np.zeros((2, len(left)), bool)
    rows, node = np.arange(len(left)), np.full(len(left), HUB)
    edge = touching[HUB][chosen[touching[HUB]].argmax(axis=0)]
    while len(rows):
        left[rows] -= 1
        along[rows] |= (is_one_way[edge] == 1) & (tails[edge] == node)
        against[rows] |= (is_one_way[edge] == 1) & (heads[edge] == node)
        node = tails[edge] + heads[edge] - node
        edge = sums[node, rows] - edge
        rows, node, edge = (each[node != HUB] for each in (rows, node, edge))
    return (left == 0) & ~(along & against)


def truths(theory: Theory, roots: Sequence[Formula], assignments: Assignments) -> Truths:
    """Each formula's truth on each row, shaped (formulas, rows). YES and NO are certain."""
    formulas = theory.formulas.below(roots)
    result = np.empty((len(roots), len(assignments)), np.int8)
    chunk = max(1, _CELLS_AT_ONCE // max(1, len(formulas)))
    for start in range(0, len(assignments), chunk):
        states = np.ascontiguousarray(assignments[start : start + chunk].T)
        found: dict[Formula, Truths] = {}
        for formula in formulas:
            found[formula] = _truth(theory.formulas.nodes[formula], found, states, theory.columns)
        for position, root in enumerate(roots):
            result[position, start : start + chunk] = found[root]
    return result


def obeyed(theory: Theory, assignments: Assignments) -> Truths:
    """The truth of all hard rules together, for each row."""
    roots = [rule.formula for rule in theory.hard]
    return truths(theory, roots, assignments).min(axis=0, initial=YES)


def with_indicators(theory: Theory, assignments: Assignments) -> Assignments:
    """Complete assignments of the declared columns, extended by which soft rules they break."""
    broken = truths(theory, [rule.formula for rule in theory.soft], assignments) == NO
    return np.hstack([assignments, broken.T])


def _truth(
    node: Node, found: dict[Formula, Truths], states: Assignments, columns: Sequence[Column]
) -> Truths:
    match node:
        case Is(column, mask):
            return _by_state(columns[column], mask)[states[column]]
        case Not(part):
            return (YES - found[part]).astype(np.int8)
        case And(parts) | Or(parts):
            neutral, combine = (YES, np.minimum) if isinstance(node, And) else (NO, np.maximum)
            result = np.full(states.shape[1], neutral, np.int8)
            for part in parts:
                combine(result, found[part], out=result)
            return result
        case Sum():
            return _sum_truth(node, found, states.shape[1])
        case Table():
            return _table_truth(node, states, columns)
        case Path(edges):
            return _path_truth(node, np.array([found[edge.chosen] for edge in edges]))


def _by_state(column: Column, mask: int) -> Truths:
    """The last entry is for −1: an input's empty state, or a label that is unknown."""
    by_state = np.full(len(column.values) + 1, NO, np.int8)
    by_state[list(bits(mask))] = YES
    if not column.is_input:
        by_state[UNKNOWN] = YES if mask.bit_count() == len(column.values) else MAYBE
    return by_state


def _sum_truth(node: Sum, found: dict[Formula, Truths], rows: int) -> Truths:
    least, most = np.zeros(rows, np.int64), np.zeros(rows, np.int64)
    for addend in node.addends:
        possible = np.array([found[case] != NO for case, _ in addend])
        amounts = np.array([[amount] for _, amount in addend])
        least += np.where(possible, amounts, amounts.max()).min(axis=0)
        most += np.where(possible, amounts, amounts.min()).max(axis=0)
    result = np.full(rows, NO, np.int8)
    for low, high in node.ranges:
        result[(least <= high) & (most >= low) & (result == NO)] = MAYBE
        result[(least >= low) & (most <= high)] = YES
    return result


def _table_truth(node: Table, states: Assignments, columns: Sequence[Column]) -> Truths:
    given = states[list(node.columns)].T
    is_label = np.array([not columns[column].is_input for column in node.columns])
    allowed = np.array(node.rows)
    patterns, pattern_of = np.unique((given == UNKNOWN) & is_label, axis=0, return_inverse=True)
    result = np.empty(len(given), np.int8)
    for position, unknown in enumerate(patterns):
        rows = np.flatnonzero(pattern_of.ravel() == position)
        listed = {row.tobytes() for row in allowed[:, ~unknown]}
        found = [row.tobytes() in listed for row in given[rows][:, ~unknown]]
        result[rows] = np.where(found, MAYBE if unknown.any() else YES, NO)
    return result


def _path_truth(node: Path, chosen: Truths) -> Truths:
    result = np.where(_may_be_path(node, chosen == YES, chosen != NO), MAYBE, NO).astype(np.int8)
    whole = (result == MAYBE) & (chosen != MAYBE).all(axis=0)
    result[whole] = np.where(_is_path(node, chosen[:, whole] == YES), YES, NO)
    return result


def largest_table(theory: Theory) -> Table:
    """The table that fixes most columns in every valid assignment, or a table of no columns."""
    nodes = (theory.formulas.nodes[formula] for formula in theory.constraints)
    tables = [node for node in nodes if isinstance(node, Table)]
    return max(tables, key=lambda table: len(table.columns), default=Table((), ((),)))


def list_valid(theory: Theory) -> Assignments | None:
    """Every valid assignment, those with empty inputs too, by brute force; None if too many."""
    table = largest_table(theory)
    free = sorted(set(range(len(theory.declared))).difference(table.columns))
    if len(free) > 32:
        return None
    shape = [len(table.rows), *(theory.declared[column].states for column in free)]
    size = math.prod(shape)
    if size > max(_CANDIDATES, len(table.rows)) or size * len(theory.formulas.nodes) > _WORK:
        return None
    rows, *states = np.unravel_index(np.arange(size), shape)
    candidates = np.empty((size, len(theory.declared)), np.int64)
    candidates[:, list(table.columns)] = np.array(table.rows, np.int64)[rows]
    for column, state in zip(free, states, strict=True):
        is_empty = state == len(theory.declared[column].values)
        candidates[:, column] = np.where(is_empty, UNKNOWN, state)
    return with_indicators(theory, candidates[obeyed(theory, candidates) == YES])
