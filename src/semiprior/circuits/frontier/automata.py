"""A formula as an automaton that reads its columns in rising order."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from semiprior.circuits.frontier.work import Work
from semiprior.logic.core.formulas import bits, mask_key

# The first two states of every layer, which are never left.
FAILS, HOLDS = 0, 1

# From one state: a mask of the column's states, and where they lead. The masks share out all.
Moves = list[tuple[int, int]]

# What has been read matters only through this. A bool says that the formula is settled.
Memory = Hashable


@dataclass(frozen=True)
class Layer:
    """The moves from each state on reading one column."""

    moves: list[Moves]

    @cached_property
    def accepted(self) -> list[int]:
        """For each state, the mask that leads to `HOLDS`."""
        return [sum(mask for mask, target in moves if target == HOLDS) for moves in self.moves]

    @cached_property
    def table(self) -> NDArray[np.int32]:
        """The next state, by this state and the column's."""
        width = sum(mask for mask, _ in self.moves[FAILS]).bit_length()
        table = [[FAILS] * width for _ in self.moves]
        for row, moves in zip(table, self.moves, strict=True):
            for mask, target in moves:
                for state in bits(mask if target != FAILS else 0):
                    row[state] = target
        return np.array(table, np.int32)


@dataclass(frozen=True)
class Automaton:
    """It has a layer for each of its columns. After the last, it holds or fails."""

    columns: Sequence[int]
    layers: Sequence[Layer]
    start: int

    @classmethod
    def of_mask(cls, column: int, mask: int, states: int) -> "Automaton":
        every = (1 << states) - 1
        moves = [(m, target) for m, target in [(every & ~mask, FAILS), (mask, HOLDS)] if m]
        return cls([column], [Layer([[(every, FAILS)], [(every, HOLDS)], moves])], HOLDS + 1)

    def negated(self) -> "Automaton":
        def other(state: int) -> int:
            return state if state > HOLDS else HOLDS - state

        layers = [
            Layer(layer.moves[:2] + [[(m, other(to)) for m, to in row] for row in layer.moves[2:]])
            for layer in self.layers
        ]
        return Automaton(self.columns, layers, other(self.start))


def explore(
    columns: Sequence[int],
    states: Sequence[int],
    start: Memory,
    moves: Callable[[int, Memory], Iterable[tuple[int, Memory]]],
    work: Work,
) -> Automaton:
    """The smallest automaton that does what `moves` does at each step. A missing move fails."""
    numbers: dict[Memory, int] = {}
    first = _number(start, numbers)
    found: list[list[Moves]] = []
    for step in range(len(columns)):
        memories, numbers = list(numbers), {}
        before = work.spent
        found.append([])
        for memory in memories:
            row = [(mask, _number(after, numbers)) for mask, after in moves(step, memory)]
            work.spend(len(row))
            found[-1].append(row)
        work.foresee(work.spent - before, len(columns) - step - 1)
    layers, merged = [], [FAILS, HOLDS]
    for column, rows in zip(reversed(columns), reversed(found), strict=True):
        layer, merged = _merged(rows, merged, (1 << states[column]) - 1)
        layers.append(layer)
    return Automaton(columns, layers[::-1], merged[first])


def _number(memory: Memory, numbers: dict[Memory, int]) -> int:
    if isinstance(memory, bool):
        return HOLDS if memory else FAILS
    return numbers.setdefault(memory, HOLDS + 1 + len(numbers))


def _merged(rows: list[Moves], targets: list[int], every: int) -> tuple[Layer, list[int]]:
    """One state for all the rows that lead alike, and each row's new number."""
    numbers: dict[Hashable, int] = {}
    kept: list[Moves] = []
    merged = []
    for row in [[(every, FAILS)], [(every, HOLDS)], *rows]:
        masks: dict[int, int] = {}
        failing = every
        for mask, old in row:
            if (target := targets[old]) != FAILS and mask:
                masks[target] = masks.get(target, 0) | mask
                failing ^= mask
        key = frozenset((target, mask_key(mask)) for target, mask in masks.items())
        merged.append(numbers.setdefault(key, len(kept)))
        if merged[-1] == len(kept):
            moves = [(mask, target) for target, mask in masks.items()]
            kept.append([*moves, (failing, FAILS)] if failing else moves)
    return Layer(kept), merged
