"""Layered automata, which represent formulas, and the limit on the work of building them."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from semiprior.logic.core.formulas import bits, mask_key
from semiprior.logic.core.unfolding import TooLargeError

# numpy handles about this many entries in the time of one element.
_CELLS = 64

Integers = NDArray[np.integer]

# The first two states of every layer, which are never left.
REJECT, ACCEPT = 0, 1

# From one state: masks that partition the column's states, each with the state that it leads to.
Transitions = list[tuple[int, int]]

# A state before it is numbered: all that matters of what was read. A bool accepts or rejects.
StateKey = Hashable


class WorkLimit:
    """Counts what an attempt builds, so that it gives up at the same point on every machine."""

    def __init__(self, most: int) -> None:
        self.spent, self._most = 0, most

    def spend(self, elements: int, *, cells: int = 0, steps_left: int = 0) -> None:
        cost = elements + cells // _CELLS
        self.spent += cost
        self.foresee(cost, steps_left)

    def foresee(self, cost: int, steps_left: int) -> None:
        """Give up early unless a quarter of the steps left could cost this much each."""
        if self.spent + cost * (steps_left // 4) > self._most:
            raise TooLargeError


def distinct_rows(rows: Integers) -> tuple[Integers, Integers]:
    """The different rows, in the order that they first occur, and which of them each row is."""
    if not rows.size:
        return rows[:1], np.zeros(len(rows), np.int64)
    rows = np.ascontiguousarray(rows)
    keys = rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel()
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    order = firsts.argsort()
    return rows[firsts[order]], order.argsort()[inverse]


@dataclass(frozen=True)
class Layer:
    """The transitions from each state on reading one column."""

    transitions: list[Transitions]

    @cached_property
    def accepted(self) -> list[int]:
        """For each state, the mask that leads to `ACCEPT`."""
        return [sum(mask for mask, target in row if target == ACCEPT) for row in self.transitions]

    @cached_property
    def table(self) -> NDArray[np.int32]:
        """The next state, by this state and the column's."""
        width = sum(mask for mask, _ in self.transitions[REJECT]).bit_length()
        table = [[REJECT] * width for _ in self.transitions]
        for row, transitions in zip(table, self.transitions, strict=True):
            for mask, target in transitions:
                for state in bits(mask if target != REJECT else 0):
                    row[state] = target
        return np.array(table, np.int32)


@dataclass(frozen=True)
class Automaton:
    """A deterministic automaton with a layer for each of its columns, in rising order."""

    columns: Sequence[int]
    layers: Sequence[Layer]
    start: int

    @classmethod
    def of_mask(cls, column: int, mask: int, states: int) -> "Automaton":
        every = (1 << states) - 1
        start = [(m, target) for m, target in [(every & ~mask, REJECT), (mask, ACCEPT)] if m]
        return cls([column], [Layer([[(every, REJECT)], [(every, ACCEPT)], start])], ACCEPT + 1)

    def negated(self) -> "Automaton":
        def other(state: int) -> int:
            return state if state > ACCEPT else ACCEPT - state

        layers = []
        for layer in self.layers:
            undecided = [[(mask, other(to)) for mask, to in row] for row in layer.transitions[2:]]
            layers.append(Layer(layer.transitions[:2] + undecided))
        return Automaton(self.columns, layers, other(self.start))


def explore(
    columns: Sequence[int],
    states: Sequence[int],
    start: StateKey,
    successors: Callable[[int, StateKey], Iterable[tuple[int, StateKey]]],
    work: WorkLimit,
) -> Automaton:
    """Build the automaton that `successors` describes, and minimise it. Missing ones reject."""
    numbers: dict[StateKey, int] = {}
    first = _number(start, numbers)
    found: list[list[Transitions]] = []
    for step in range(len(columns)):
        keys, numbers = list(numbers), {}
        before = work.spent
        found.append([])
        for key in keys:
            row = [(mask, _number(after, numbers)) for mask, after in successors(step, key)]
            work.spend(len(row))
            found[-1].append(row)
        work.foresee(work.spent - before, len(columns) - step - 1)
    layers, merged = [], [REJECT, ACCEPT]
    for column, rows in zip(reversed(columns), reversed(found), strict=True):
        layer, merged = _merged(rows, merged, (1 << states[column]) - 1)
        layers.append(layer)
    return Automaton(columns, layers[::-1], merged[first])


def _number(key: StateKey, numbers: dict[StateKey, int]) -> int:
    if isinstance(key, bool):
        return ACCEPT if key else REJECT
    return numbers.setdefault(key, ACCEPT + 1 + len(numbers))


def _merged(rows: list[Transitions], targets: list[int], every: int) -> tuple[Layer, list[int]]:
    """Merge the rows with equal transitions into one state, and give each row's new number."""
    numbers: dict[Hashable, int] = {}
    kept: list[Transitions] = []
    merged = []
    for row in [[(every, REJECT)], [(every, ACCEPT)], *rows]:
        masks: dict[int, int] = {}
        failing = every
        for mask, old in row:
            if (target := targets[old]) != REJECT and mask:
                masks[target] = masks.get(target, 0) | mask
                failing ^= mask
        signature = frozenset((target, mask_key(mask)) for target, mask in masks.items())
        merged.append(numbers.setdefault(signature, len(kept)))
        if merged[-1] == len(kept):
            transitions = [(mask, target) for target, mask in masks.items()]
            kept.append([*transitions, (failing, REJECT)] if failing else transitions)
    return Layer(kept), merged
