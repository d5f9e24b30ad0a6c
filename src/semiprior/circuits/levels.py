"""A circuit in levels, for evaluators that take many gates at once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from semiprior.logic.core.columns import UNKNOWN

Integers = NDArray[np.int32]


@dataclass(frozen=True)
class Levels:
    """A levelised circuit: the gates from `bounds[k]` to `bounds[k + 1]` need only earlier ones.

    Attributes:
        leaves: For each leaf, the constant 1 first: its logit or −1, its column or −1, its state,
            and whether it is allowed where its column is unknown.
        values: For each leaf, the value that it stands for in an assignment.
    """

    starts: Integers
    children: Integers
    bounds: Integers
    leaves: Integers
    values: Integers

    @classmethod
    def of(cls, columns: Integers, starts: Integers, children: Integers) -> "Levels":
        """Levelise a circuit whose gates are sorted by depth, given its table of columns."""
        leaves, values = [(-1, -1, 0, 1)], [UNKNOWN]
        for column, (_, states, first_logit, width) in enumerate(columns.tolist()):
            for state in range(states):
                position = state - (states - width)
                is_empty = width == 0 and state == states - 1
                logit = first_logit + position if position >= 0 else -1
                leaves.append((logit, column, state, width > 0 or is_empty))
                values.append(UNKNOWN if is_empty else state)
        latest = np.append(children.max(axis=1, initial=0), 0)
        needs = np.maximum.reduceat(latest, starts[:-1]) - len(leaves)
        bounds = [0]
        for gate, need in enumerate(needs.tolist()):
            if need >= bounds[-1]:
                bounds.append(gate)
        arrays = ([*bounds, len(needs)], leaves, values)
        return cls(starts, children, *(np.array(each, np.int32) for each in arrays))

    @property
    def nodes(self) -> int:
        return len(self.leaves) + len(self.starts) - 1
