"""Dealing rules that are too hard to compile together into blocks that are not.

In one block the rules form a forest, and no tree of it has more than one wide rule. Such a
block is about as large as its rules are one by one.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from semiprior.logic.core.formulas import Formula
from semiprior.logic.core.groups import Partition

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


def deal(units: Sequence[Unit]) -> list[list[Formula]]:
    """Blocks that together hold every unit, if `MOST_BLOCKS` can. Each is filled up."""
    blocks: list[list[Formula]] = []
    waiting, placed = list(units), list[Unit]()
    while waiting and len(blocks) < MOST_BLOCKS:
        forest = _Forest()
        taken = {unit for unit in waiting + placed if forest.takes(unit)}
        blocks.append([each for unit in units if unit in taken for each in unit.constraints])
        placed += [unit for unit in waiting if unit in taken]
        waiting = [unit for unit in waiting if unit not in taken]
    return blocks


class _Forest:
    def __init__(self) -> None:
        self._trees = Partition()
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
