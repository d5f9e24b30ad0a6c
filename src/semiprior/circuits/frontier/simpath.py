"""The automaton of a path constraint: Simpath (Knuth, 2011), vectorised over the states.

The edges chosen so far form fragments. All that matters of them is the frontier: the nodes that
have edges both read and unread. Each of these has a slot, and a state is a row of their roles.

A role is `3 * mate + way`. The mate is the slot of the fragment's other end or, for a node that is
not used yet, its own. In the one state where the cycle is closed, every role is `_INSIDE`.
"""

from collections.abc import Sequence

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
from semiprior.circuits.frontier.product import AutomatonProduct
from semiprior.logic.core.formulas import HUB, Edge

_INSIDE = -1
# What the next edge at a fragment's end must do.
_ARRIVE, _EITHER, _LEAVE = range(3)


def path_automaton(parts: AutomatonProduct, edges: Sequence[Edge], work: WorkLimit) -> Automaton:
    """The path's automaton. Part k says that edge k is chosen, and reads one column at most."""
    groups = [sorted({part for _, held in step.cases for part in held}) for step in parts.steps]
    fragments = _Fragments([[edges[part] for part in group] for group in [parts.given, *groups]])
    rows, (start,) = fragments.advance(fragments.unused[None], [[edges[p] for p in parts.given]])
    tables = []
    for done, step in enumerate(parts.steps, start=1):
        transitions = len(rows) * len(step.cases)
        work.spend(transitions, cells=transitions * rows.shape[1], steps_left=len(groups) - done)
        choices = [[edges[part] for part in held] for _, held in step.cases]
        rows, targets = fragments.advance(rows, choices)
        tables.append(targets.reshape(len(choices), -1).T)

    # Backward, states that lead alike become one. The last entry is for the target −1.
    merged = np.append(np.where((rows == _INSIDE).all(axis=1), ACCEPT, REJECT), REJECT)
    layers = []
    for step, table in zip(reversed(parts.steps), reversed(tables), strict=True):
        settled = np.repeat([[REJECT], [ACCEPT]], len(step.cases), axis=1)
        kept, numbers = distinct_rows(np.vstack([settled, merged[table]]))
        masks = [mask for mask, _ in step.cases]
        layers.append(Layer([list(zip(masks, row, strict=True)) for row in kept.tolist()]))
        merged = np.append(numbers[len(settled) :], REJECT)
    return Automaton(parts.columns, layers[::-1], int(merged[start]))


class _Fragments:
    """Follows the frontier through groups of edges, one group at a time."""

    def __init__(self, groups: Sequence[Sequence[Edge]]) -> None:
        self._groups = iter(groups)
        self._slots = _slots(groups)
        self.unused = 3 * np.arange(max(self._slots.values()) + 1, dtype=np.int32) + _EITHER
        # For each node, how many unread edges could serve each way.
        self._serving = {node: np.zeros(3, int) for node in self._slots}
        for group in groups:
            self._count(group, 1)
        self._can_serve = np.ones((len(self.unused), 3), bool)

    def advance(
        self, rows: Integers, choices: Sequence[Sequence[Edge]]
    ) -> tuple[Integers, Integers]:
        """The states after the next group, and where each choice takes each row, or −1."""
        group = next(self._groups)
        self._count(group, -1)
        nodes = {node for edge in group for node in (edge.tail, edge.head)}
        for node in nodes:
            self._can_serve[self._slots[node]] = self._serving[node] > 0
        after, is_alive = map(
            np.concatenate, zip(*(self._with(rows, chosen) for chosen in choices), strict=True)
        )
        is_served = self._can_serve[np.arange(len(self.unused)), after % 3]
        is_alive &= (is_served | (after == _INSIDE) | (after == self.unused)).all(axis=1)
        if not self._serving[HUB].any():
            is_alive &= after[:, HUB] == _INSIDE
        after = after[is_alive]
        free = [self._slots[node] for node in nodes - {HUB} if not self._serving[node].any()]
        after[np.ix_((after != _INSIDE).any(axis=1), free)] = self.unused[free]
        targets = np.full(len(is_alive), -1)
        states, targets[is_alive] = distinct_rows(after)
        return states, targets

    def _count(self, group: Sequence[Edge], change: int) -> None:
        for edge in group:
            self._serving[edge.tail] += change * np.array([not edge.is_one_way, 1, 1])
            self._serving[edge.head] += change * np.array([1, 1, not edge.is_one_way])

    def _with(self, rows: Integers, chosen: Sequence[Edge]) -> tuple[Integers, Integers]:
        """The rows with these edges added, and which have no branch, clash or stray cycle."""
        rows, is_alive = rows.copy(), np.ones(len(rows), bool)
        every = np.arange(len(rows))
        for edge in chosen:
            tail, head = self._slots[edge.tail], self._slots[edge.head]
            is_alive &= (rows[:, tail] != _INSIDE) & (rows[:, head] != _INSIDE) & (tail != head)
            far_tail, tail_way = np.divmod(rows[:, tail], 3)
            far_head, head_way = np.divmod(rows[:, head], 3)
            along = (tail_way == _LEAVE) | (head_way == _ARRIVE) | edge.is_one_way
            against = (tail_way == _ARRIVE) | (head_way == _LEAVE)
            is_alive &= ~(along & against)
            turn = along.astype(np.int32) - against
            rows[:, [tail, head]] = _INSIDE
            closing = np.flatnonzero(far_tail == head)
            is_open = (rows[closing] != _INSIDE) & (rows[closing] != self.unused)
            is_alive[closing] &= (rows[closing, HUB] == _INSIDE) & ~is_open.any(axis=1)
            rows[every, far_tail] = 3 * far_head + _EITHER - turn
            rows[every, far_head] = 3 * far_tail + _EITHER + turn
            rows[closing] = _INSIDE
        return rows, is_alive


def _slots(groups: Sequence[Sequence[Edge]]) -> dict[int, int]:
    """A slot for each node, which a later node takes over. The hub keeps its own."""
    touched = [sorted({node for e in group for node in (e.tail, e.head)}) for group in groups]
    last = {node: step for step, nodes in enumerate(touched) for node in nodes}
    slots, free, count = {HUB: HUB}, list[int](), 1
    for step, nodes in enumerate(touched):
        for node in (node for node in nodes if node not in slots):
            slots[node], count = (free.pop(), count) if free else (count, count + 1)
        free += [slots[node] for node in nodes if last[node] == step and node != HUB]
    return slots
