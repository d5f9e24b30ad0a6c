"""Variable trees (vtrees), whose shape decides how large an SDD gets."""

import heapq
from collections.abc import Collection, Sequence
from itertools import combinations

from semiprior.circuits.cycles import users_of
from semiprior.logic.core.groups import UnionFind

# A column, or a pair of trees.
Shape = int | tuple["Shape", "Shape"]

# Among more neighbours than this, counting the fill is slow and tells nothing.
_WIDEST = 32


def balanced(shapes: Sequence[Shape]) -> Shape:
    if len(shapes) == 1:
        return shapes[0]
    half = len(shapes) // 2
    return (balanced(shapes[:half]), balanced(shapes[half:]))


def min_fill(columns: int, scopes: Sequence[Collection[int]]) -> Shape:
    """A vtree from a min-fill elimination order: a column, then the parts that it separates."""
    touching = users_of(scopes)
    parts = UnionFind()
    shapes: dict[int, Shape] = {}
    last_seen: dict[int, int] = {}
    for column in _elimination_order(columns, scopes):
        below = sorted({parts.find(last_seen[at]) for at in touching[column] if at in last_seen})
        last_seen.update(dict.fromkeys(touching[column], column))
        under = [shapes.pop(part) for part in below]
        shapes[parts.merge([column, *below])] = (column, balanced(under)) if under else column
    return balanced(list(shapes.values()))


def _elimination_order(columns: int, scopes: Sequence[Collection[int]]) -> list[int]:
    """Fewest new edges first. Columns of wide rules stay to the end, in a chain as declared."""
    neighbours: list[set[int]] = [set() for _ in range(columns)]
    pinned: set[int] = set()
    for scope in {frozenset(scope) for scope in scopes}:
        if len(scope) > _WIDEST:
            pinned.update(scope)
        else:
            for column in scope:
                neighbours[column].update(scope - {column})

    def cost(column: int) -> tuple[int, int, int] | None:
        around = neighbours[column]
        if column in pinned or len(around) > _WIDEST:
            return None
        fill = sum(other not in neighbours[one] for one, other in combinations(around, 2))
        return (fill, len(around), -column)

    costs = {column: cost(column) for column in range(columns)}
    queue = sorted(entry for entry in costs.values() if entry)
    order = []
    while queue:
        entry = heapq.heappop(queue)
        column = -entry[-1]
        if costs.get(column) != entry:
            continue
        order.append(column)
        del costs[column]
        for neighbour in neighbours[column]:
            neighbours[neighbour] |= neighbours[column]
            neighbours[neighbour] -= {column, neighbour}
        for neighbour in neighbours[column]:
            costs[neighbour] = updated = cost(neighbour)
            if updated:
                heapq.heappush(queue, updated)
    return order + sorted(costs, reverse=True)
