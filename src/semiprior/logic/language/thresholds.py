"""Numeric inputs, which rules see only through the constants that they are compared with."""

from semiprior.logic.core.columns import Column, Cut, numeric_input
from semiprior.logic.core.formulas import Formula, Formulas, Is


class Thresholds:
    """Collects the cuts. Until all are known, a comparison is a placeholder in the graph."""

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

    def settle(self, columns: list[Column]) -> None:
        """Give the columns their stretches, and the placeholders their states."""
        for column, placeholders in self._cuts.items():
            cuts = tuple(sorted(placeholders))
            columns[column] = numeric_input(columns[column].name, cuts)
            stretches = (1 << len(cuts) + 1) - 1
            for passed, cut in enumerate(cuts, start=1):
                self._formulas.nodes[placeholders[cut]] = Is(column, stretches >> passed << passed)

    def _beyond(self, column: int, cut: Cut) -> Formula:
        placeholders = self._cuts.setdefault(column, {})
        if cut not in placeholders:
            placeholders[cut] = self._formulas.add(Is(column, -1 - len(placeholders)))
        return placeholders[cut]
