"""Sums and tables rewritten as decision diagrams of `and` and `or`."""

from collections.abc import Callable, Sequence
from itertools import accumulate

from semiprior.logic.core.formulas import FALSE, TRUE, Addend, Formula, Formulas


class TooLargeError(Exception):
    """The result would pass the size allowed."""


def unfold_sum(
    formulas: Formulas, addends: Sequence[Addend], ranges: Sequence[tuple[int, int]], most: int
) -> Formula:
    """A sum as a decision diagram over its addends, in which equal running totals share a node."""
    amounts = [[amount for _, amount in addend] for addend in reversed(addends)]
    least_to_come = list(accumulate(map(min, amounts), initial=0))[::-1]
    most_to_come = list(accumulate(map(max, amounts), initial=0))[::-1]

    def settled(step: int, total: int) -> Formula | None:
        least, most = total + least_to_come[step], total + most_to_come[step]
        if any(low <= least and most <= high for low, high in ranges):
            return TRUE
        return None if any(least <= high and low <= most for low, high in ranges) else FALSE

    levels = [{0: settled(0, 0)}]
    for step, addend in enumerate(addends):
        open_totals = [total for total, outcome in levels[step].items() if outcome is None]
        most -= len(open_totals) * len(addend)
        if most < 0:
            raise TooLargeError
        totals = {total + amount for total in open_totals for _, amount in addend}
        levels.append({total: settled(step + 1, total) for total in sorted(totals)})

    rest: dict[int, Formula] = {}
    for step in reversed(range(len(levels))):
        rest = {
            total: _decision(formulas, addends[step], total, rest) if outcome is None else outcome
            for total, outcome in levels[step].items()
        }
    return rest[0]


def _decision(formulas: Formulas, addend: Addend, total: int, rest: dict[int, Formula]) -> Formula:
    return formulas.any_of([formulas.all_of([case, rest[total + add]]) for case, add in addend])


def unfold_table(
    formulas: Formulas,
    columns: Sequence[int],
    rows: Sequence[Sequence[int]],
    rank: Callable[[int], int],
) -> Formula:
    """A table as a decision diagram over its columns, taken in order of `rank`."""
    order = sorted(range(len(columns)), key=lambda position: rank(columns[position]))
    rest = {tuple(row[position] for position in order): TRUE for row in rows}
    for position in reversed(order):
        branches: dict[tuple[int, ...], dict[Formula, int]] = {}
        for start, formula in sorted(rest.items()):
            states = branches.setdefault(start[:-1], {})
            states[formula] = states.get(formula, 0) | 1 << start[-1]
        rest = {
            start: formulas.any_of(
                formulas.all_of([formulas.has(columns[position], mask), formula])
                for formula, mask in states.items()
            )
            for start, states in branches.items()
        }
    return rest[()]
