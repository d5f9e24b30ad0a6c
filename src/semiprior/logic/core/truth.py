"""Evaluating formulas on many assignments at once, where some labels may be unknown."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from semiprior.logic.core.columns import UNKNOWN, Column
from semiprior.logic.core.formulas import And, Formula, Is, Node, Not, Or, Path, Sum, Table, bits
from semiprior.logic.core.paths import is_path, may_be_path
from semiprior.logic.core.theory import Theory

Assignments = NDArray[np.int64]
Truths = NDArray[np.int8]

# Kleene's three truth values, in the order that makes `and` a minimum and `or` a maximum.
NO, MAYBE, YES = 0, 1, 2

_CELLS_AT_ONCE = 50_000_000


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
    result = np.where(may_be_path(node, chosen == YES, chosen != NO), MAYBE, NO).astype(np.int8)
    whole = (result == MAYBE) & (chosen != MAYBE).all(axis=0)
    result[whole] = np.where(is_path(node, chosen[:, whole] == YES), YES, NO)
    return result
