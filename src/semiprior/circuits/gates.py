"""Building a circuit in which every gate is a sum of products of two children."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from semiprior.logic.core.formulas import bits, mask_key

# Node 0 is the constant 1. Then comes a leaf for each state of each column, then the gates.
ONE = 0

Terms = tuple[tuple[int, int], ...]

_FLAT_SUM = 6


@dataclass(frozen=True)
class Subcircuit:
    """A finished circuit over some columns of its own."""

    gates: list[Terms]
    root: int

    @property
    def terms(self) -> int:
        return sum(map(len, self.gates))


class Gates:
    """A circuit builder that hash-conses its gates. `None` stands for false."""

    def __init__(self, states: Sequence[int]) -> None:
        self.states = states
        self.first_leaves = list(accumulate(states, initial=1))
        self.first_gate = self.first_leaves[-1]
        self._gates: dict[Terms, int] = {}
        self._sets: dict[tuple[int, int | bytes], int | None] = {}

    def sum(self, terms: Iterable[tuple[int | None, int | None]]) -> int | None:
        """The node for a sum of products of pairs."""
        kept = tuple(
            (left, right) for left, right in terms if left is not None and right is not None
        )
        if len(kept) == 1 and ONE in kept[0]:
            return max(kept[0])
        return self._gate(kept) if kept else None

    def product(self, nodes: Sequence[int | None]) -> int | None:
        """The product as a balanced tree, which keeps the circuit shallow."""
        if len(nodes) <= 1:
            return nodes[0] if nodes else ONE
        half = len(nodes) // 2
        return self.sum([(self.product(nodes[:half]), self.product(nodes[half:]))])

    def any_state(self, column: int, mask: int = -1) -> int | None:
        """The sum of some of a column's leaves. Halving lets similar sets share their gates."""
        mask &= (1 << self.states[column]) - 1
        if mask.bit_count() <= _FLAT_SUM:
            return self.sum((self.first_leaves[column] + state, ONE) for state in bits(mask))
        if (key := (column, mask_key(mask))) not in self._sets:
            lowest, highest = next(bits(mask)), mask.bit_length() - 1
            level = (lowest ^ highest).bit_length() - 1
            lower = mask & (1 << (highest >> level << level)) - 1
            halves = (self.any_state(column, half) for half in (lower, mask ^ lower))
            self._sets[key] = self.sum((half, ONE) for half in halves)
        return self._sets[key]

    def include(self, subcircuit: Subcircuit, columns: Sequence[int]) -> int:
        """Copy a subcircuit in, with these columns for its own."""
        nodes = [ONE]
        for column in columns:
            nodes.extend(range(self.first_leaves[column], self.first_leaves[column + 1]))
        for terms in subcircuit.gates:
            nodes.append(self._gate(tuple((nodes[left], nodes[right]) for left, right in terms)))
        return nodes[subcircuit.root]

    def finish(self, root: int | None) -> Subcircuit:
        """The subcircuit of the gates below the root, which comes last. False is an empty sum."""
        gates = list(self._gates)
        if root is None or root < self.first_gate:
            return Subcircuit([() if root is None else ((root, ONE),)], self.first_gate)
        needed = {root}
        for gate in range(root, self.first_gate - 1, -1):
            if gate in needed:
                needed.update(child for term in gates[gate - self.first_gate] for child in term)

        # Gates of one depth do not wait for each other, and equal sizes help branch prediction.
        depths = [0] * (root + 1)
        order = []
        for gate in sorted(node for node in needed if node >= self.first_gate):
            terms = gates[gate - self.first_gate]
            depths[gate] = 1 + max(depths[child] for term in terms for child in term)
            order.append((depths[gate], len(terms), gate))
        renumbered = list(range(root + 1))
        kept: list[Terms] = []
        for _, _, gate in sorted(order):
            renumbered[gate] = self.first_gate + len(kept)
            terms = gates[gate - self.first_gate]
            kept.append(tuple((renumbered[left], renumbered[right]) for left, right in terms))
        return Subcircuit(kept, renumbered[root])

    def _gate(self, terms: Terms) -> int:
        return self._gates.setdefault(terms, self.first_gate + len(self._gates))
