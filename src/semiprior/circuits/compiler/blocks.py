"""Covering rules that are too hard to compile together with spanning forests, which are not.

In one block the rules form a forest, and no tree of it has more than one wide rule. Such a
block is about as large as its rules are one by one. Factors are smaller still: the rules on one
set of labels.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from semiprior.circuits.circuit import Circuit
from semiprior.circuits.compiled import Factor
from semiprior.circuits.gates import Gates, Subcircuit
from semiprior.logic.core.formulas import Formula
from semiprior.logic.core.groups import UnionFind
from semiprior.logic.core.theory import Theory

MOST_BLOCKS = 32

_WIDE_BITS = 12


@dataclass(frozen=True)
class Unit:
    """Constraints over the same columns, which go into a block together."""

    constraints: tuple[Formula, ...]
    scope: frozenset[int]
    is_wide: bool


def units_of(scopes: Mapping[Formula, frozenset[int]], states: Sequence[int]) -> list[Unit]:
    by_scope: dict[frozenset[int], list[Formula]] = {}
    for constraint, scope in scopes.items():
        by_scope.setdefault(scope, []).append(constraint)
    return [
        Unit(tuple(constraints), scope, sum(math.log2(states[at]) for at in scope) > _WIDE_BITS)
        for scope, constraints in by_scope.items()
    ]


def by_labels(theory: Theory, scopes: Mapping[Formula, frozenset[int]]) -> list[list[Formula]]:
    """Group the constraints by their sets of labels. Apart, they would form the shortest cycles.

    Inputs are known, and a soft rule's indicator is its own, so no cycle passes through those.
    """
    labels = {at for at, column in enumerate(theory.declared) if not column.is_input}
    together: dict[frozenset[int], list[Formula]] = {}
    for constraint, scope in scopes.items():
        together.setdefault(scope & labels or scope, []).append(constraint)
    return list(together.values())


def factors_of(
    theory: Theory, subcircuits: Iterable[tuple[Sequence[int], Subcircuit]]
) -> tuple[Factor, ...]:
    """A factor for each subcircuit and its columns. A subcircuit that recurs gives one circuit."""
    listed = list(subcircuits)
    bound = {column for columns, _ in listed for column in columns}
    gates = Gates([2])
    unbroken = gates.finish(gates.any_state(0, 0b01))  # for a soft rule that is left out
    indicators = range(len(theory.declared), len(theory.columns))
    listed += [([column], unbroken) for column in indicators if column not in bound]
    distinct = {id(subcircuit): subcircuit for _, subcircuit in listed}
    circuits = {key: Circuit.of(subcircuit) for key, subcircuit in distinct.items()}
    return tuple(Factor(tuple(columns), circuits[id(subcircuit)]) for columns, subcircuit in listed)


def cover_with_forests(units: Sequence[Unit]) -> list[list[Formula]]:
    """Maximal blocks that together hold every unit, if `MOST_BLOCKS` can."""
    blocks: list[list[Formula]] = []
    waiting, placed = list(units), list[Unit]()
    while waiting and len(blocks) < MOST_BLOCKS:
        forest = _SpanningForest()
        taken = {unit for unit in waiting + placed if forest.takes(unit)}
        blocks.append([each for unit in units if unit in taken for each in unit.constraints])
        placed += [unit for unit in waiting if unit in taken]
        waiting = [unit for unit in waiting if unit not in taken]
    return blocks


class _SpanningForest:
    def __init__(self) -> None:
        self._trees = UnionFind()
        self._with_wide_rule: set[int] = set()

    def takes(self, unit: Unit) -> bool:
        """Add the unit, unless it closes a cycle or brings two wide rules into one tree."""
        trees = {self._trees.find(column) for column in unit.scope}
        wide_rules = len(trees & self._with_wide_rule) + unit.is_wide
        if len(trees) < len(unit.scope) or wide_rules > 1:
            return False
        tree = self._trees.merge(unit.scope)
        if wide_rules:
            self._with_wide_rule.add(tree)
        return True
