"""Smoothing: from an SDD over bits to a smooth circuit over the columns' states.

A column's state is encoded in binary by neighbouring variables of the vtree. Smooth means that
every term of a gate covers the same columns, so that the leaves' gradients are the marginals.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from semiprior.circuits.gates import ONE, Gates, Subcircuit
from semiprior.logic.formats.sdd_files import Sdd, SddDecision, SddLiteral


class Bit(NamedTuple):
    """One variable of a column's binary encoding."""

    column: int
    states: int  # those in whose code the bit is set


def smooth_circuit(diagram: Sdd, states: Sequence[int], bit_of: Mapping[int, Bit]) -> Subcircuit:
    return _Smoother(diagram, states, bit_of).circuit()


class _Smoother:
    def __init__(self, diagram: Sdd, states: Sequence[int], bit_of: Mapping[int, Bit]) -> None:
        self._diagram = diagram
        self._bit_of = bit_of
        self._gates = Gates(states)
        vtree = diagram.vtree
        self._parents = {child: node for node, pair in vtree.branches.items() for child in pair}
        # The vtree's nodes that lie within one column, and the highest of them for each column.
        self._column = {node: bit_of[variable].column for node, variable in vtree.variables.items()}
        for node, (left, right) in vtree.branches.items():
            if left in self._column and self._column[left] == self._column.get(right):
                self._column[node] = self._column[left]
        self._top = {column: node for node, column in self._column.items()}
        self._free = {node: self._gates.any_state(column) for column, node in self._top.items()}
        for node, (left, right) in vtree.branches.items():
            if node not in self._column:
                self._free[node] = self._gates.sum([(self._free[left], self._free[right])])
        self._masks: dict[int, int] = {}
        self._placed: dict[int, tuple[int | None, int]] = {}
        self._gaps: dict[tuple[int, int], int | None] = {}

    def circuit(self) -> Subcircuit:
        vtree, nodes = self._diagram.vtree, self._diagram.nodes
        for node, part in nodes.items():
            if isinstance(part, bool):
                self._masks[node] = -1 if part else 0
            elif isinstance(part, SddLiteral) or part.vtree in self._column:
                self._masks[node] = self._mask(part)
            else:
                left, right = vtree.branches[part.vtree]
                live = ((prime, sub) for prime, sub in part.elements if nodes[sub] is not False)
                terms = [(self._over(prime, left), self._over(sub, right)) for prime, sub in live]
                self._placed[node] = (self._gates.sum(terms), part.vtree)
        return self._gates.finish(self._over(next(reversed(nodes)), vtree.root))

    def _mask(self, part: SddLiteral | SddDecision) -> int:
        """The states in which a node within one column holds."""
        if isinstance(part, SddLiteral):
            states = self._bit_of[abs(part.signed)].states
            return states if part.signed > 0 else ~states
        mask = 0
        for prime, sub in part.elements:
            mask |= self._masks[prime] & self._masks[sub]
        return mask

    def _over(self, node: int, target: int) -> int | None:
        """The node as a gate over all the columns below the vtree's `target`."""
        part = self._diagram.nodes[node]
        if isinstance(part, bool):
            return self._free[target] if part else None
        if node not in self._placed:
            column = self._column[part.vtree]
            self._placed[node] = (
                self._gates.any_state(column, self._masks[node]),
                self._top[column],
            )
        gate, position = self._placed[node]
        return self._gates.sum([(gate, self._gap(position, target))])

    def _gap(self, low: int, high: int) -> int | None:
        """The product of the free columns that are below `high` and not below `low`."""
        path = []
        while low != high and (low, high) not in self._gaps:
            path.append(low)
            low = self._parents[low]
        gap = self._gaps.get((low, high), ONE)
        for node in reversed(path):
            left, right = self._diagram.vtree.branches[self._parents[node]]
            sibling = right if node == left else left
            gap = self._gaps[node, high] = self._gates.sum([(self._free[sibling], gap)])
        return gap
