"""Which columns lie below each gate, and so which gates can be scaled by a shared factor."""

from random import Random
from typing import NamedTuple

import numpy as np

from semiprior.circuits.gates import ONE
from semiprior.inference.cpu.program import Program

# Values are scaled once they have taken in so many columns. Scaled ones count as half as many.
_COLUMNS_UNSCALED = 12
_PRIME = 2**61 - 1


class Scopes(NamedTuple):
    """Each array has an entry for each node.

    Attributes:
        sizes: How many columns lie below it.
        hashes: 63 bits that say which they are.
        ranks: The longest chain of gates below it over the same ones.
    """

    sizes: np.ndarray
    hashes: np.ndarray
    ranks: np.ndarray


def scopes_of(program: Program, owners: np.ndarray) -> Scopes:
    """`owners` is the gate of each product."""
    columns, starts, children = program
    marks = np.random.default_rng(0).integers(2**63, size=len(columns)).repeat(columns[:, 1])
    sizes, scopes = [0] + [1] * len(marks), [0, *marks.tolist()]
    for left, right in np.append(children, [[1, ONE]], 0)[starts[:-1]].tolist():
        sizes.append(sizes[left] + sizes[right])
        scopes.append(scopes[left] ^ scopes[right])
    ranks = [0] * len(sizes)
    is_alone = (children == ONE).any(1)
    for gate, child in np.stack([owners, children.max(1)], 1)[is_alone].tolist():
        ranks[gate] = max(ranks[gate], ranks[child] + 1)
    return Scopes(np.array(sizes), np.array(scopes), np.array(ranks))


def scaled_scopes(children: np.ndarray, owners: np.ndarray, of_nodes: Scopes) -> list[int]:
    """Sets of columns whose gates can share a factor, as each valid label passes just one of them.

    A flow of 1 starts at the root, and each set shares its own at random among the ways that its
    gates split it. Modulo a large prime, only a set that no way avoids gets 1 back.
    """
    if not len(owners):
        return []
    sizes, scopes, ranks = of_nodes
    names, firsts, numbers = np.unique(scopes, return_index=True, return_inverse=True)
    ways = np.column_stack([numbers[owners], np.sort(numbers[children], 1)])
    splits: dict[int, list[list[int]]] = {}
    for whole, *parts in np.unique(ways[(children != ONE).all(1)], axis=0).tolist():
        splits.setdefault(whole, []).append(parts)
    unscaled, root, random = sizes[firsts].tolist(), int(numbers[-1]), Random(0)
    rising, flows = sorted(splits, key=unscaled.__getitem__), [0] * len(names)
    flows[root] = 1
    for scope in reversed(rising):
        shares = [random.randrange(_PRIME) for _ in splits[scope][1:]]
        for share, parts in zip([1 - sum(shares), *shares], splits[scope], strict=True):
            for part in parts:
                flows[part] = (flows[part] + share * flows[scope]) % _PRIME
    # A gate that feeds another over the same columns would be scaled twice.
    barred, scaled = {root, *numbers[ranks > 0].tolist()}, []
    for scope in rising:
        unscaled[scope] = max(unscaled[left] + unscaled[right] for left, right in splits[scope])
        if unscaled[scope] >= _COLUMNS_UNSCALED and flows[scope] == 1 and scope not in barred:
            scaled.append(int(names[scope]))
            unscaled[scope] = _COLUMNS_UNSCALED // 2
    return scaled
