"""The automaton of a formula, from those of its parts.

A part's truth is read at its last column. So what a connective or a sum has to remember
depends only on the step, and each has a `Reader` that knows nothing of its parts' insides.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from semiprior.circuits.frontier.automata import HOLDS, Automaton, Memory, explore
from semiprior.circuits.frontier.work import Work
from semiprior.logic.core.formulas import bits


@dataclass(frozen=True)
class Step:
    """The parts that end at one column.

    Attributes:
        cases: The column's states, as masks, by which of the parts that read nothing else hold.
        longer: The parts that read earlier columns too.
    """

    cases: list[tuple[int, tuple[int, ...]]]
    longer: list[int] = field(default_factory=list)


class Reader(Protocol):
    """Its memory is a bool after the last step."""

    start: Memory

    def read(self, step: int, memory: Any, held: Sequence[int]) -> Iterable[tuple[int, Memory]]:
        """Where the column's states lead, given those of the step's longer parts that hold."""


class Parts:
    """Parts, by position, side by side. Those that read no column hold or fail from the start."""

    def __init__(self, automata: Sequence[Automaton], states: Sequence[int], work: Work) -> None:
        self._automata, self._states, self._work = automata, states, work
        self.columns = sorted({column for each in automata for column in each.columns})
        step_of = {column: step for step, column in enumerate(self.columns)}
        self.given = [at for at, a in enumerate(automata) if not a.columns and a.start == HOLDS]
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
            Step(self._cases(column, parts), [p for p, at in moving if self._is_last(p, at)])
            for column, parts, moving in zip(self.columns, short, self._moving, strict=True)
        ]

    def read_by(self, reader: Reader) -> Automaton:
        def moves(step: int, both: Any) -> Iterator[tuple[int, Memory]]:
            memory, begun = both
            for mask, states in self._advanced(step, dict(begun)):
                held = [part for part in self.steps[step].longer if states.pop(part) == HOLDS]
                begun = tuple(states.items())
                for case, after in reader.read(step, memory, held):
                    if case & mask:
                        yield case & mask, after if isinstance(after, bool) else (after, begun)

        start = reader.start if isinstance(reader.start, bool) else (reader.start, ())
        return explore(self.columns, self._states, start, moves, self._work)

    def _advanced(self, step: int, begun: dict[int, int]) -> list[tuple[int, dict[int, int]]]:
        """The longer parts' states after the column, for masks of its own."""
        outcomes = [((1 << self._states[self.columns[step]]) - 1, begun)]
        for part, layer in self._moving[step]:
            automaton = self._automata[part]
            moves = automaton.layers[layer].moves[begun.get(part, automaton.start)]
            self._work.spend(len(outcomes) * (1 + (len(moves) + len(begun)) // 16))
            outcomes = [
                (mask & own, states | {part: target})
                for mask, states in outcomes
                for own, target in moves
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


class AnyReader:
    """Some part holds."""

    def __init__(self, parts: Parts) -> None:
        self._holding = [sum(mask for mask, held in step.cases if held) for step in parts.steps]
        self.start: Memory = None if parts.steps and not parts.given else bool(parts.given)

    def read(self, step: int, memory: None, held: Sequence[int]) -> list[tuple[int, Memory]]:
        holding = -1 if held else self._holding[step]
        return [(holding, True), (~holding, None if step + 1 < len(self._holding) else False)]
