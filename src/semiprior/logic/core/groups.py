"""Connected components of the factor graph, in which constraints are joined by shared columns."""

from collections.abc import Collection, Hashable, Mapping
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)


class UnionFind:
    """Disjoint sets of columns, with path compression."""

    def __init__(self) -> None:
        self._parents: dict[int, int] = {}

    def find(self, column: int) -> int:
        root = column
        while root in self._parents:
            root = self._parents[root]
        while column != root:
            self._parents[column], column = root, self._parents[column]
        return root

    def merge(self, columns: Collection[int]) -> int:
        root, *others = {self.find(column) for column in columns}
        self._parents.update(dict.fromkeys(others, root))
        return root


def connected_components(scopes: Mapping[Key, Collection[int]]) -> list[list[Key]]:
    """The keys, grouped into components whose scopes are connected, smallest first."""
    partition = UnionFind()
    for scope in scopes.values():
        if scope:
            partition.merge(scope)
    groups: dict[int | None, list[Key]] = {}
    for key, scope in scopes.items():
        groups.setdefault(partition.find(min(scope)) if scope else None, []).append(key)
    return sorted(groups.values(), key=len)
