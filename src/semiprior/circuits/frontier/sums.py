"""Reading a sum. Only the totals that the remaining parts can still decide are remembered.

With the largest places first, these are a few at each digit, however large the numbers are.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from operator import or_

from semiprior.circuits.frontier.automata import Memory
from semiprior.circuits.frontier.reading import Parts


class SumReader:
    """The weights of the parts that hold add up to a total in one of the ranges."""

    def __init__(
        self, parts: Parts, weights: Sequence[int], ranges: Sequence[tuple[int, int]]
    ) -> None:
        self._weights, self._ranges = weights, ranges
        # For each step: what the column can add, rising, and the mask of all before each amount.
        self._amounts: list[list[int]] = []
        self._before: list[list[int]] = []
        least, most = [], []
        for step in parts.steps:
            masks: dict[int, int] = {}
            for mask, held in step.cases:
                masks[self._total(held)] = masks.get(self._total(held), 0) | mask
            self._amounts.append(amounts := sorted(masks))
            self._before.append(list(accumulate((masks[a] for a in amounts), or_, initial=0)))
            least.append(amounts[0] + sum(min(0, weights[part]) for part in step.longer))
            most.append(amounts[-1] + sum(max(0, weights[part]) for part in step.longer))
        self._least_to_come = list(accumulate(reversed(least), initial=0))[::-1]
        self._most_to_come = list(accumulate(reversed(most), initial=0))[::-1]
        given = self._total(parts.given)
        self.start: Memory = given if parts.steps else any(a <= given <= b for a, b in ranges)

    def read(self, step: int, total: int, held: Sequence[int]) -> Iterator[tuple[int, Memory]]:
        """Bisection keeps this quick for a column with thousands of values."""
        total += self._total(held)
        amounts, before = self._amounts[step], self._before[step]
        least, most = total + self._least_to_come[step + 1], total + self._most_to_come[step + 1]
        done = 0
        for low, high in self._ranges:
            first = max(done, bisect_left(amounts, low - most))
            done = bisect_right(amounts, high - least)
            sure = range(bisect_left(amounts, low - least), bisect_right(amounts, high - most))
            if sure:
                yield before[sure.stop] ^ before[sure.start], True
            unsure = (
                [*range(first, sure.start), *range(sure.stop, done)] if sure else range(first, done)
            )
            for at in unsure:
                yield before[at + 1] ^ before[at], total + amounts[at]

    def _total(self, held: Sequence[int]) -> int:
        return sum(self._weights[part] for part in held)
