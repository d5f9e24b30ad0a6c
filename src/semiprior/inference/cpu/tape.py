"""A circuit and its derivative as one list of sums of products, for the pass in `plain.py`.

The derivative by a node is the sum, over its uses, of its gate's derivative times its sibling. So
the way down is only more gates. Of n nodes, node k has slot k, and its derivative slot n + k.
"""

from random import Random
from typing import NamedTuple

import numpy as np

from semiprior.circuits.gates import ONE
from semiprior.inference.cpu.program import Program

# Values are scaled once they have taken in so many columns. Scaled ones count as half as many.
_COLUMNS_UNSCALED = 12
_PRIME = 2**61 - 1


class Tape(NamedTuple):
    """What the pass does, in order.

    Attributes:
        columns: As in a `Program`.
        terms: For each product in turn its two slots, and then the slot of the sum that it ends,
            or 0. One loop over these is a third faster than a loop in a loop.
        stages: Where each stage's terms stop, and the range of slots that is then scaled. The
            first half goes up the circuit, and the second mirrors it. The last of each half has
            an empty range at the end of its slots.
    """

    columns: np.ndarray
    terms: np.ndarray
    stages: np.ndarray


def tape_of(program: Program) -> Tape:
    columns, starts, children = program
    leaves = int(columns[-1, 0] + columns[-1, 1])
    nodes, fan_in = leaves + len(starts) - 1, np.diff(starts)
    owners = np.repeat(np.arange(leaves, nodes), fan_in)
    sizes, scopes, ranks = _scopes(program, leaves, owners)

    # Gates over the same columns lie side by side. Equal lengths in a row help branch prediction.
    up = leaves + np.lexsort([fan_in, *(each[leaves:] for each in (ranks, scopes, sizes))])
    slots = np.arange(nodes)
    slots[up] = np.arange(leaves, nodes)
    uses = np.bincount(children.ravel(), minlength=nodes)
    down = np.lexsort([-uses, ranks, scopes, sizes, np.arange(nodes) >= leaves])[-2:0:-1]
    turns = np.full(nodes, -1)
    turns[down] = np.arange(len(down))

    forward = slots[children[np.argsort(slots[owners], kind="stable")]]
    backward = np.stack([nodes + slots[owners].repeat(2), slots[children[:, ::-1].ravel()]], 1)
    backward = backward[np.argsort(turns[children.ravel()], kind="stable")[uses[ONE] :]]
    lengths = np.concatenate([fan_in[up - leaves], uses[down]])
    sums, stops = np.concatenate([slots[up], nodes + slots[down]]), 3 * lengths.cumsum()
    terms = np.pad(np.concatenate([forward, backward]), [(0, 0), (0, 1)]).ravel()
    terms[stops[lengths > 0] - 1] = sums[lengths > 0]

    in_order, stages, mirrored = scopes[up], [], []
    firsts = np.flatnonzero(np.r_[True, in_order[1:] != in_order[:-1]])
    is_scaled = np.isin(in_order[firsts], _scaled_scopes(children, owners, sizes, scopes, ranks))
    for first, stop in np.stack([firsts, np.r_[firsts[1:], len(up)]], 1)[is_scaled].tolist():
        ours = np.array([first, stop]) + leaves
        stages.append((stops[stop - 1], *ours))
        mirrored.append((stops[2 * len(up) - 2 - first], *(nodes + ours)))
    stages += [(3 * len(forward), nodes, nodes), *mirrored[::-1], (len(terms), *[2 * nodes] * 2)]
    return Tape(columns, terms.astype(np.uint32), np.array(stages, np.uint32))


def _scopes(program: Program, leaves: int, owners: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each node: how many columns lie below it, a 63-bit hash of which they are, and the
    longest chain of gates below it over the same ones.
    """
    columns, starts, children = program
    marks = np.random.default_rng(0).integers(2**63, size=len(columns)).repeat(columns[:, 1])
    sizes, scopes = [0] + [1] * (leaves - 1), [0, *marks.tolist()]
    for left, right in np.append(children, [[1, ONE]], 0)[starts[:-1]].tolist():
        sizes.append(sizes[left] + sizes[right])
        scopes.append(scopes[left] ^ scopes[right])
    ranks = [0] * len(sizes)
    is_alone = (children == ONE).any(1)
    for gate, child in np.stack([owners, children.max(1)], 1)[is_alone].tolist():
        ranks[gate] = max(ranks[gate], ranks[child] + 1)
    return np.array(sizes), np.array(scopes), np.array(ranks)


def _scaled_scopes(
    children: np.ndarray,
    owners: np.ndarray,
    sizes: np.ndarray,
    scopes: np.ndarray,
    ranks: np.ndarray,
) -> list[int]:
    """Sets of columns whose gates can share a factor, as each valid label passes just one of them.

    A flow of 1 starts at the root, and each set shares its own at random among the ways that its
    gates split it. Modulo a large prime, only a set that no way avoids gets 1 back.
    """
    if not len(owners):
        return []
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
