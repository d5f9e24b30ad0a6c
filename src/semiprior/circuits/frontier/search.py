"""Frontier-based search over the product of automata, with its states written as gates.

A state is a row: one entry for each automaton that has begun and not ended. A forward pass finds
the states. A backward pass makes the gates, where hash-consing merges the equivalent ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import groupby
from operator import and_

import numpy as np

from semiprior.circuits.frontier.automata import (
    ACCEPT,
    REJECT,
    Automaton,
    Integers,
    Layer,
    WorkLimit,
    distinct_rows,
)
from semiprior.circuits.gates import ONE, Gates, Subcircuit

_MANY_FACTORS = 8


def frontier_search(
    automata: Sequence[Automaton], order: Sequence[int], states: Sequence[int], work: WorkLimit
) -> Subcircuit:
    """The circuit of what all the automata accept. They read places in `order`."""
    gates = Gates(states)
    frontier = _Frontier(automata, len(order), work)
    stages: list[_Branching | _Ending] = []
    for is_ending, run in groupby(range(len(order)), frontier.is_ending):
        if is_ending:
            stages.append(frontier.end({place: order[place] for place in run}, gates))
        else:
            stages += [frontier.branch(place, order[place], states[order[place]]) for place in run]
    below: list[int | None] = [ONE]
    for stage in reversed(stages):
        below = stage.nodes(gates, below)
    return gates.finish(below[0])


@dataclass(frozen=True)
class _Branching:
    """The transitions on one column: from each source, on a state of the column, to a target."""

    column: int
    count: int
    transitions: Integers

    def nodes(self, gates: Gates, below: Sequence[int | None]) -> list[int | None]:
        masks: list[dict[int, int]] = [{} for _ in range(self.count)]
        for source, state, target in zip(*self.transitions.tolist(), strict=True):
            if (child := below[target]) is not None:
                masks[source][child] = masks[source].get(child, 0) | 1 << state
        sets = {mask for by_child in masks for mask in by_child.values()}
        leaves = {mask: gates.any_state(self.column, mask) for mask in sorted(sets)}
        return [gates.sum([(leaves[m], child) for child, m in each.items()]) for each in masks]


@dataclass(frozen=True)
class _Ending:
    """Columns on which no later one depends. Each source gets a factor, and does not branch."""

    count: int
    sources: Integers
    factors: Integers
    targets: Integers

    def nodes(self, gates: Gates, below: Sequence[int | None]) -> list[int | None]:
        nodes: list[int | None] = [None] * self.count
        if not any(below[target] is not None for target in self.targets.tolist()):
            return nodes
        factors = _products(gates, self.factors)
        for source, factor, target in zip(self.sources, factors, self.targets, strict=True):
            nodes[source] = gates.sum([(factor, below[target])])
        return nodes


class _Frontier:
    def __init__(self, automata: Sequence[Automaton], places: int, work: WorkLimit) -> None:
        self._automata, self._work = automata, work
        self._reading: list[list[tuple[int, Layer]]] = [[] for _ in range(places)]
        for number, automaton in enumerate(automata):
            for place, layer in zip(automaton.columns, automaton.layers, strict=True):
                self._reading[place].append((number, layer))
        self._slots: dict[int, int] = {}
        is_possible = all(each.columns or each.start == ACCEPT for each in automata)
        self._rows: Integers = np.zeros((int(is_possible), 0), np.int32)
        self._count = 1
        self._branchings = sum(not self.is_ending(place) for place in range(places))

    def is_ending(self, place: int) -> bool:
        return all(self._automata[at].columns[-1] == place for at, _ in self._reading[place])

    def branch(self, place: int, column: int, states: int) -> _Branching:
        reading = self._reading[place]
        self._begin([place])
        tables = sum(len(layer.transitions) for _, layer in reading)
        self._work.spend(0, cells=(len(self._rows) * len(reading) + tables) * states)
        is_alive = np.ones((len(self._rows), states), bool)
        for number, layer in reading:
            is_alive &= layer.table[self._rows[:, self._slots[number]]] != REJECT
        transitions = int(is_alive.sum())
        self._branchings -= 1
        self._work.spend(
            transitions, cells=transitions * len(self._slots), steps_left=self._branchings
        )
        sources, taken = np.nonzero(is_alive)
        rows = self._rows[sources]
        for number, layer in reading:
            rows[:, self._slots[number]] = layer.table[rows[:, self._slots[number]], taken]
        count = self._count
        return _Branching(column, count, np.stack([sources, taken, self._merge(rows, [place])]))

    def end(self, columns: dict[int, int], gates: Gates) -> _Ending:
        """Read these places' columns. No automaton reads two of them."""
        self._begin(list(columns))
        self._work.spend(len(self._rows), cells=len(self._rows) * len(columns))
        factors = np.empty((len(self._rows), len(columns)), np.int64)
        for position, (place, column) in enumerate(columns.items()):
            masks, mask_of = self._accepted(place)
            nodes = [gates.any_state(column, mask) or -1 for mask in masks]
            factors[:, position] = np.array(nodes, np.int64)[mask_of]
        sources, count = np.flatnonzero((factors >= 0).all(axis=1)), self._count
        targets = self._merge(self._rows[sources], list(columns))
        return _Ending(count, sources, factors[sources], targets)

    def _accepted(self, place: int) -> tuple[list[int], Integers]:
        """Masks of the states that the column may take, and which of them each row has."""
        reading = self._reading[place]
        slots = [self._slots[number] for number, _ in reading]
        if len(reading) == 1:
            return reading[0][1].accepted, self._rows[:, slots[0]]
        kinds, kind_of = distinct_rows(self._rows[:, slots])
        self._work.spend(kinds.size // 8)
        accepted = [layer.accepted for _, layer in reading]
        masks = [reduce(and_, map(list.__getitem__, accepted, kind), -1) for kind in kinds.tolist()]
        return masks, kind_of

    def _begin(self, places: Sequence[int]) -> None:
        new = [at for place in places for at, _ in self._reading[place] if at not in self._slots]
        if new:
            self._work.spend(0, cells=len(self._rows) * len(new))
            self._slots |= {number: slot for slot, number in enumerate(new, len(self._slots))}
            starts = np.array([self._automata[number].start for number in new], np.int32)
            self._rows = np.hstack([self._rows, np.tile(starts, (len(self._rows), 1))])

    def _merge(self, rows: Integers, places: Sequence[int]) -> Integers:
        """Drop the automata that have ended, keep one of each row, and say where each went."""
        going = [
            number for number in self._slots if self._automata[number].columns[-1] > places[-1]
        ]
        self._rows, targets = distinct_rows(rows[:, [self._slots[number] for number in going]])
        self._slots = {number: slot for slot, number in enumerate(going)}
        self._count = len(self._rows)
        return targets


def _products(gates: Gates, factors: Integers) -> list[int]:
    """Each row's product. Under soft transitions, each differs from the usual in one factor."""
    usual = np.sort(factors, axis=0)[len(factors) // 2]
    is_unusual = factors != usual
    is_near = is_unusual.sum(axis=1) == 1
    if 2 * is_near.sum() < len(usual) or len(usual) < _MANY_FACTORS:
        return _balanced_products(gates, factors)
    others = _all_but_one(gates, usual.tolist(), ONE)
    rows, places = np.nonzero(is_unusual & is_near[:, None])
    products = np.empty(len(factors), np.int64)
    pairs = zip(factors[rows, places].tolist(), places.tolist(), strict=True)
    products[rows] = np.array([gates.sum([(factor, others[place])]) for factor, place in pairs])
    products[~is_near] = _balanced_products(gates, factors[~is_near])
    return products.tolist()


def _all_but_one(gates: Gates, nodes: list[int], outside: int | None) -> list[int | None]:
    """For each node, the product of `outside` and all the other nodes."""
    if len(nodes) == 1:
        return [outside]
    left, right = nodes[: len(nodes) // 2], nodes[len(nodes) // 2 :]
    return [
        *_all_but_one(gates, left, gates.sum([(outside, gates.product(right))])),
        *_all_but_one(gates, right, gates.sum([(outside, gates.product(left))])),
    ]


def _balanced_products(gates: Gates, factors: Integers) -> list[int]:
    """Each row's product as a balanced tree, so that rows which differ little share most of it."""
    while factors.shape[1] > 1:
        paired = factors.shape[1] // 2 * 2
        codes = factors[:, 0:paired:2] << 32 | factors[:, 1:paired:2]
        pairs, pair_of = np.unique(codes, return_inverse=True)
        nodes = np.array([gates.sum([divmod(pair, 1 << 32)]) for pair in pairs.tolist()], np.int64)
        factors = np.hstack([nodes[pair_of].reshape(codes.shape), factors[:, paired:]])
    return factors[:, 0].tolist()
