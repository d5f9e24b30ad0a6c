"""Listing the valid assignments by trying every candidate, where the candidates are few."""

import math

import numpy as np

from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.formulas import Table
from semiprior.logic.core.theory import Theory
from semiprior.logic.core.truth import YES, Assignments, obeyed, with_indicators

_CANDIDATES = 20_000
_WORK = 200_000_000


def largest_table(theory: Theory) -> Table:
    """The table that fixes most columns in every valid assignment, or a table of no columns."""
    nodes = (theory.formulas.nodes[formula] for formula in theory.constraints)
    tables = [node for node in nodes if isinstance(node, Table)]
    return max(tables, key=lambda table: len(table.columns), default=Table((), ((),)))


def list_valid(theory: Theory) -> Assignments | None:
    """Every valid assignment, those with empty inputs too, or None if that is too much work."""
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
