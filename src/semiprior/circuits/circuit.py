"""A circuit as flat arrays, and what can be read from it without logits."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from semiprior.circuits.gates import Subcircuit
from semiprior.logic.core.columns import UNKNOWN, Column
from semiprior.logic.core.truth import Assignments


@dataclass(frozen=True)
class Circuit:
    """A smooth, deterministic and decomposable circuit, with nodes numbered as in `gates.py`.

    Gate g sums the products `children[starts[g]:starts[g + 1]]`. The last gate is the root.
    """

    starts: NDArray[np.int32]
    children: NDArray[np.int32]

    @classmethod
    def of(cls, subcircuit: Subcircuit) -> "Circuit":
        starts = np.cumsum([0, *map(len, subcircuit.gates)], dtype=np.int32)
        terms = [term for terms in subcircuit.gates for term in terms]
        return cls(starts, np.array(terms, np.int32).reshape(-1, 2))

    @property
    def edges(self) -> int:
        return self.children.size

    def gates(self) -> Iterator[list[list[int]]]:
        terms, starts = self.children.tolist(), self.starts.tolist()
        return (terms[start:stop] for start, stop in pairwise(starts))

    def counts(self, columns: Sequence[Column]) -> list[int]:
        """Each node's model count, over assignments with no empty input."""
        counts = [1]
        for column in columns:
            counts += [1] * len(column.values) + [0] * column.is_input
        for terms in self.gates():
            counts.append(sum(counts[left] * counts[right] for left, right in terms))
        return counts

    def possible_states(self, columns: Sequence[Column]) -> list[set[int]]:
        """The states that each column takes in some valid assignment with no empty input."""
        counts = self.counts(columns)
        reached = {len(counts) - 1}
        for back, terms in enumerate(reversed(list(self.gates())), start=1):
            if len(counts) - back in reached:
                live = (term for term in terms if math.prod(counts[child] > 0 for child in term))
                reached.update(child for term in live for child in term)
        leaves = iter(range(1, len(counts)))
        return [{s for s in range(column.states) if next(leaves) in reached} for column in columns]

    def assignments(self, columns: Sequence[Column]) -> Assignments:
        """Every valid assignment with no empty input. The caller knows that they are few."""
        counts = self.counts(columns)
        leaves = [
            (at, state) for at, column in enumerate(columns) for state in range(column.states)
        ]
        gates = list(self.gates())
        assignments = np.full((counts[-1], len(columns)), UNKNOWN)
        # Each entry says: these rows are the node's assignments with these numbers.
        rows = np.arange(counts[-1])
        waiting = [(len(counts) - 1, rows, rows)]
        while waiting:
            node, rows, numbers = waiting.pop()
            if 0 < node <= len(leaves):
                column, state = leaves[node - 1]
                assignments[rows, column] = state
            for left, right in gates[node - len(leaves) - 1] if node > len(leaves) else ():
                size = counts[left] * counts[right]
                here = (numbers >= 0) & (numbers < size)
                if here.any():
                    of_left, of_right = np.divmod(numbers[here], counts[right])
                    waiting += [(left, rows[here], of_left), (right, rows[here], of_right)]
                numbers = numbers - size
        return assignments
