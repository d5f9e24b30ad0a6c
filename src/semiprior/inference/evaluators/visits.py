"""In which order factors send their messages, how often, and with what power."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from semiprior.circuits.cycles import peeled, users_of
from semiprior.inference.cpu.messages import DAMP, SETTLE, TAKE

# Rounds go on for as long as one row's work stays within so many edges.
_EDGES = 300_000
_FEWEST_ROUNDS, _MOST_ROUNDS = 12, 40

# Round a cycle, evidence comes back and is counted again, until beliefs are certain without cause.
# Powers below 1 hold that back. Wide factors that overlap, as in a sudoku, need it most.
_WIDE, _OVERLAPPING_POWER = 4, 0.6
_CAUTION = 0.25


class Sender(NamedTuple):
    """A factor: the columns that it mentions beside inputs, and the edges that a visit costs."""

    labels: Collection[int]
    cost: int
    is_soft: bool


def plan(senders: Sequence[Sender]) -> tuple[list[tuple[int, int]], list[float]]:
    """The visits, and each factor's power.

    They go inwards along the trees, round and round the cycles that those hang from, and out
    again. With no cycle that is exact.
    """
    trees, hanging, core = peeled([sender.labels for sender in senders])
    affordable = _EDGES // (1 + sum(senders[factor].cost for factor in core))
    rounds = min(max(affordable, _FEWEST_ROUNDS), _MOST_ROUNDS)
    visits = [(factor, TAKE) for factor in hanging]
    for kind in [TAKE, *[DAMP] * (rounds - 2), SETTLE]:
        visits += [(factor, kind) for factor in core]
    visits += [(factor, SETTLE) for factor in reversed(trees)]
    return visits, _powers(senders, core)


def _powers(senders: Sequence[Sender], core: dict[int, int]) -> list[float]:
    users = users_of([sender.labels if at in core else () for at, sender in enumerate(senders)])
    links = sum(shared - 1 for shared in core.values())
    in_a_tree = sum(len(sharing) > 1 for sharing in users.values()) - 1
    closing_cycles = 1 - in_a_tree / max(links, 1)
    powers = [1.0] * len(senders)
    for factor, shared in core.items():
        # A soft rule forces nothing, and a lower power would loosen it from its indicator.
        if not senders[factor].is_soft:
            overlaps = shared >= _WIDE and _overlaps(factor, senders[factor].labels, users)
            powers[factor] = _OVERLAPPING_POWER if overlaps else 1 - _CAUTION * closing_cycles
    return powers


def _overlaps(factor: int, labels: Collection[int], users: dict[int, set[int]]) -> bool:
    """Whether it has two labels in common with another factor: the shortest of cycles."""
    common = Counter(other for label in labels for other in users[label] if other != factor)
    return max(common.values()) > 1
