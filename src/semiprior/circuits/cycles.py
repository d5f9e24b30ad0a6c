"""Peeling a factor graph to its 2-core: the rules that lie on cycles."""

from collections import defaultdict, deque
from collections.abc import Collection, Sequence
from typing import NamedTuple


class Peeled(NamedTuple):
    """A factor graph split into its trees and its 2-core, as positions of scopes.

    Attributes:
        trees: Leaves first. Each shares at most one column with all that follow it and the core.
        hanging: Those of them that do share one.
        core: The rest, each with how many columns it shares with the others.
    """

    trees: list[int]
    hanging: list[int]
    core: dict[int, int]


def peeled(scopes: Sequence[Collection[int]]) -> Peeled:
    """Remove leaf factors until only those on or between cycles are left.

    Cycles make compiling hard, and belief propagation approximate.
    """
    users = users_of(scopes)
    shared = [sum(len(users[column]) > 1 for column in scope) for scope in scopes]
    waiting = deque(at for at, count in enumerate(shared) if count <= 1)
    trees, hanging = [], []
    while waiting:
        trees.append(at := waiting.popleft())
        if shared[at]:
            hanging.append(at)
        for column in scopes[at]:
            users[column].remove(at)
            if len(users[column]) == 1:
                (last,) = users[column]
                shared[last] -= 1
                if shared[last] == 1:
                    waiting.append(last)
    return Peeled(trees, hanging, {at: count for at, count in enumerate(shared) if count > 1})


def users_of(scopes: Sequence[Collection[int]]) -> dict[int, set[int]]:
    """For each column, the positions of the scopes that hold it."""
    users: dict[int, set[int]] = defaultdict(set)
    for at, scope in enumerate(scopes):
        for column in scope:
            users[column].add(at)
    return users
