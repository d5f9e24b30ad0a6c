"""Formulas for numeric comparisons: of linear sums, and of numeric inputs with thresholds."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from semiprior.io.cells import Value
from semiprior.logic.core.columns import Column, Cut, numeric_input
from semiprior.logic.core.formulas import FALSE, TRUE, Addend, Formula, Formulas, Is, Sum

Ranges = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class LinearSum:
    """A sum of addends and a constant."""

    addends: tuple[Addend, ...] = ()
    constant: int = 0

    def times(self, factor: int) -> "LinearSum":
        scaled = (tuple((case, amount * factor) for case, amount in one) for one in self.addends)
        return LinearSum(tuple(scaled), self.constant * factor)

    @property
    def bounds(self) -> tuple[int, int]:
        """The least and the greatest total of the addends."""
        amounts = [[amount for _, amount in addend] for addend in self.addends]
        return sum(map(min, amounts)), sum(map(max, amounts))


def total(sums: Sequence[LinearSum]) -> LinearSum:
    addends = tuple(addend for linear in sums for addend in linear.addends)
    return LinearSum(addends, sum(linear.constant for linear in sums))


def count(formulas: Formulas, parts: Sequence[Formula]) -> LinearSum:
    """The sum that counts how many of the parts hold."""
    open_parts = (part for part in parts if part not in (TRUE, FALSE))
    addends = tuple(((formulas.negation(part), 0), (part, 1)) for part in open_parts)
    return LinearSum(addends, parts.count(TRUE))


def whole_ranges(relation: str, bound: float) -> Ranges:
    """The whole numbers x for which `x relation bound` holds."""
    below, above = (-math.inf, math.ceil(bound) - 1), (math.floor(bound) + 1, math.inf)
    ranges: dict[str, Ranges] = {
        "=": [(math.ceil(bound), math.floor(bound))],
        "!=": [below, above],
        "<": [below],
        ">": [above],
        "<=": [(-math.inf, math.floor(bound))],
        ">=": [(math.ceil(bound), math.inf)],
    }
    return ranges[relation]


def within(formulas: Formulas, linear: LinearSum, ranges: Ranges) -> Formula:
    """The formula which says that the sum lies in one of the ranges."""
    least, most = linear.bounds
    merged: list[tuple[int, int]] = []
    for low, high in sorted(ranges):
        low, high = max(low - linear.constant, least), min(high - linear.constant, most)
        if low > high:
            continue
        if merged and low <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(merged[-1][1], int(high)))
        else:
            merged.append((int(low), int(high)))
    if not merged:
        return FALSE
    if merged == [(least, most)]:
        return TRUE
    return formulas.add(Sum(linear.addends, tuple(merged)))


def distinct(formulas: Formulas, choices: Iterable[Mapping[Value, Formula]]) -> Formula:
    """An all-different constraint. Each choice maps its values to the formula for taking them."""
    takers: dict[Value, list[Formula]] = {}
    choosers = 0
    for choice in choices:
        choosers += 1
        for value, formula in choice.items():
            takers.setdefault(value, []).append(formula)
    if choosers > len(takers):
        return FALSE
    # With no value to spare, each is taken. Saying so saves solvers a pigeonhole proof.
    least = 1 if choosers == len(takers) else 0
    counts = (count(formulas, parts) for parts in takers.values())
    return formulas.all_of([within(formulas, times, [(least, 1)]) for times in counts])


class Thresholds:
    """Discretises numeric inputs at the constants that they are compared with.

    Until all cuts are known, a comparison is a placeholder in the graph.
    """

    def __init__(self, formulas: Formulas) -> None:
        self._formulas = formulas
        self._cuts: dict[int, dict[Cut, Formula]] = {}

    def compare(self, column: int, relation: str, bound: float) -> Formula:
        if relation in ("=", "!="):
            equal = self.between(column, bound, bound)
            return equal if relation == "=" else self._formulas.negation(equal)
        beyond = self._beyond(column, Cut(bound, above=relation in (">", "<=")))
        return beyond if relation in (">", ">=") else self._formulas.negation(beyond)

    def between(self, column: int, low: float, high: float) -> Formula:
        ends = [self.compare(column, ">=", low), self.compare(column, "<=", high)]
        return self._formulas.all_of(ends)

    def cuts(self, column: int) -> int:
        return len(self._cuts.get(column, ()))

    def resolve(self, columns: list[Column]) -> None:
        """Give the columns their intervals, and the placeholders their states."""
        for column, placeholders in self._cuts.items():
            cuts = tuple(sorted(placeholders))
            columns[column] = numeric_input(columns[column].name, cuts)
            intervals = (1 << len(cuts) + 1) - 1
            for passed, cut in enumerate(cuts, start=1):
                self._formulas.nodes[placeholders[cut]] = Is(column, intervals >> passed << passed)

    def _beyond(self, column: int, cut: Cut) -> Formula:
        placeholders = self._cuts.setdefault(column, {})
        if cut not in placeholders:
            placeholders[cut] = self._formulas.add(Is(column, -1 - len(placeholders)))
        return placeholders[cut]
