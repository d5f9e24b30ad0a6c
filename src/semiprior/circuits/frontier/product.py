"""The product construction: the automaton of a formula, from those of its parts.

A part's truth is read at its last column. So what a connective or a sum has to remember depends
only on the step, and each has an `Accumulator` that knows nothing of its parts' insides.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import or_
from typing import Any, Protocol

from semiprior.circuits.frontier.automata import ACCEPT, Automaton, StateKey, WorkLimit, explore
from semiprior.logic.core.formulas import bits


@dataclass(frozen=True)
class ProductStep:
    """The parts that end at one column.

    Attributes:
        cases: The column's states, as masks, by which of the parts that read nothing else hold.
        longer: The parts that read earlier columns too.
    """

    cases: list[tuple[int, tuple[int, ...]]]
    longer: list[int]


class Accumulator(Protocol):
    """What a connective or a sum keeps of its parts' truths. After the last step, a bool."""

    start: StateKey

    def read(self, step: int, key: Any, held: Sequence[int]) -> Iterable[tuple[int, StateKey]]:
        """Where the column's states lead, given those of the step's longer parts that hold."""


class AutomatonProduct:
    """The product of some automata. Parts that read no column accept or reject from the start."""

    def __init__(
        self, automata: Sequence[Automaton], states: Sequence[int], work: WorkLimit
    ) -> None:
        self._automata, self._states, self._work = automata, states, work
        self.columns = sorted({column for each in automata for column in each.columns})
        step_of = {column: step for step, column in enumerate(self.columns)}
        self.given = [at for at, a in enumerate(automata) if not a.columns and a.start == ACCEPT]
        short: list[list[int]] = [[] for _ in self.columns]
        # For each step, the longer parts that read its column, with the number of their layer.
        self._moving: list[list[tuple[int, int]]] = [[] for _ in self.columns]
        for part, automaton in enumerate(automata):
            work.spend(len(automaton.columns))
            for layer, column in enumerate(automaton.columns):
                if len(automaton.columns) == 1:
                    short[step_of[column]].append(part)
                else:
                    self._moving[step_of[column]].append((part, layer))
        self.steps = [
            ProductStep(self._cases(column, parts), [p for p, at in moving if self._is_last(p, at)])
            for column, parts, moving in zip(self.columns, short, self._moving, strict=True)
        ]

    def combined(self, accumulator: Accumulator) -> Automaton:
        """The automaton of the connective or the sum that the accumulator computes."""

        def successors(step: int, both: Any) -> Iterator[tuple[int, StateKey]]:
            key, begun = both
            for mask, states in self._advanced(step, dict(begun)):
                held = [part for part in self.steps[step].longer if states.pop(part) == ACCEPT]
                begun = tuple(states.items())
                for case, after in accumulator.read(step, key, held):
                    if case & mask:
                        yield case & mask, after if isinstance(after, bool) else (after, begun)

        start = (
            accumulator.start if isinstance(accumulator.start, bool) else (accumulator.start, ())
        )
        return explore(self.columns, self._states, start, successors, self._work)

    def _advanced(self, step: int, begun: dict[int, int]) -> list[tuple[int, dict[int, int]]]:
        """The longer parts' states after the column, for masks of its own."""
        outcomes = [((1 << self._states[self.columns[step]]) - 1, begun)]
        for part, layer in self._moving[step]:
            automaton = self._automata[part]
            transitions = automaton.layers[layer].transitions[begun.get(part, automaton.start)]
            self._work.spend(len(outcomes) * (1 + (len(transitions) + len(begun)) // 16))
            outcomes = [
                (mask & own, states | {part: target})
                for mask, states in outcomes
                for own, target in transitions
                if mask & own
            ]
        return outcomes

    def _is_last(self, part: int, layer: int) -> bool:
        return layer == len(self._automata[part].columns) - 1

    def _cases(self, column: int, parts: Sequence[int]) -> list[tuple[int, tuple[int, ...]]]:
        holding: list[list[int]] = [[] for _ in range(self._states[column])]
        for part in parts:
            automaton = self._automata[part]
            mask = automaton.layers[0].accepted[automaton.start]
            self._work.spend(mask.bit_count() // 16)
            for state in bits(mask):
                holding[state].append(part)
        self._work.spend(len(holding) // 16)
        masks: dict[tuple[int, ...], int] = {}
        for state, held in enumerate(map(tuple, holding)):
            masks[held] = masks.get(held, 0) | 1 << state
        return [(mask, held) for held, mask in masks.items()]


class OrAccumulator:
    """Accumulates a disjunction."""

    def __init__(self, parts: AutomatonProduct) -> None:
        self._holding = [sum(mask for mask, held in step.cases if held) for step in parts.steps]
        self.start: StateKey = None if parts.steps and not parts.given else bool(parts.given)

    def read(self, step: int, key: None, held: Sequence[int]) -> list[tuple[int, StateKey]]:
        holding = -1 if held else self._holding[step]
        return [(holding, True), (~holding, None if step + 1 < len(self._holding) else False)]


class SumAccumulator:
    """Accumulates the weights of the parts that hold, whose total must be in one of the ranges.

    Only undecided totals are kept. With the largest places first, these are a few at each digit,
    however large the numbers are.
    """

    def __init__(
        self, parts: AutomatonProduct, weights: Sequence[int], ranges: Sequence[tuple[int, int]]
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
        self.start: StateKey = given if parts.steps else any(a <= given <= b for a, b in ranges)

    def read(self, step: int, total: int, held: Sequence[int]) -> Iterator[tuple[int, StateKey]]:
        """Find the totals by bisection, which is quick even for thousands of values."""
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
