"""A circuit and its reverse-mode derivative as one list of sums of products, for `plain_floats`.

The derivative by a node is the sum, over its uses, of its gate's derivative times its sibling. So
the backward pass is only more sums, and so is scaling. Each result takes a slot that has just
fallen free, which is still in the cache.
"""

from random import Random
from typing import NamedTuple

import numpy as np

from semiprior.circuits.gates import ONE
from semiprior.inference.cpu.lanes import VECTOR_WORDS
from semiprior.inference.cpu.program import Program, first_gate
from semiprior.inference.cpu.scaled import Array, compiled

# Values are scaled once they have taken in so many columns. Scaled ones count as half as many.
_COLUMNS_UNSCALED = 12
_PRIME = 2**61 - 1


# What is stored of a sum: itself, a power of two that scales it, or one over it. Sums of one
# product and of two have loops of their own.
SUM, PRODUCT, PAIR, FACTOR, INVERSE = range(5)


class Scopes(NamedTuple):
    """Each node's scope: the columns below it.

    Attributes:
        sizes: How many columns lie below it.
        hashes: 63 bits that say which they are.
        ranks: The longest chain of gates below it over the same ones.
    """

    sizes: Array
    hashes: Array
    ranks: Array


def scopes_of(program: Program, owners: Array) -> Scopes:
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


def scaled_scopes(children: Array, owners: Array, of_nodes: Scopes) -> list[int]:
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


class Tape(NamedTuple):
    """What the pass does, in order. ONE and the leaves have the slots of their own numbers.

    Attributes:
        columns: As in a `Program`.
        runs: For each run of like sums: their kind, how many `places` each takes, and where
            those stop. A last, empty run says how many slots there are.
        places: Slots, in words. First those of the root and of the derivative by each leaf. Then,
            for each sum, its own and two for each product.
    """

    columns: Array
    runs: Array
    places: Array


class _Sums(NamedTuple):
    """Node k sums the products of the `terms` whose row is (k, left, right), at `times[k]`."""

    terms: Array
    times: Array
    kinds: Array


def tape_of(program: Program, *, is_free: bool = False) -> Tape:
    """The circuit's tape. With `is_free` no label is known, so a gate that allows all is 1."""
    leaves = int(program.columns[-1, 0] + program.columns[-1, 1])
    root = leaves + len(program.starts) - 2
    forward = _forward_sums(program, leaves, is_free)
    nodes = len(forward.times)
    kept = np.r_[root, nodes + 1 : nodes + leaves]
    return Tape(program.columns, *_laid_out(_with_derivatives(forward, root), kept))


def _forward_sums(program: Program, leaves: int, is_free: bool) -> _Sums:
    """The circuit's nodes, then a factor for each scaled scope, then each scaled gate anew."""
    nodes = leaves + len(program.starts) - 1
    owners = np.repeat(np.arange(leaves, nodes), np.diff(program.starts))
    scopes = scopes_of(program, owners)
    scaled = np.flatnonzero(np.isin(scopes.hashes, scaled_scopes(program.children, owners, scopes)))
    _, firsts, groups = np.unique(scopes.hashes[scaled], return_index=True, return_inverse=True)
    factors, anew = nodes + groups, nodes + len(firsts) + np.arange(len(scaled))

    inner, outer = np.arange(nodes), np.arange(nodes)
    outer[scaled] = anew
    _skip_idle_gates(program, is_free, inner, outer)
    terms = [
        np.column_stack([owners, outer[program.children]])[inner[owners] == owners],
        np.column_stack([factors, inner[scaled], np.full_like(scaled, ONE)]),
        np.column_stack([anew, inner[scaled], factors]),
    ]
    times = 3 * (scopes.sizes * (scopes.ranks.max() + 1) + scopes.ranks)
    times = np.concatenate([times, times[scaled[firsts]] + 1, times[scaled] + 2])
    kinds = np.repeat([SUM, FACTOR, SUM], [nodes, len(firsts), len(scaled)])
    return _Sums(np.concatenate(terms), times, kinds)


@compiled
def _skip_idle_gates(program: Program, is_free: bool, inner: Array, outer: Array) -> None:
    """Name the node that equals a gate, if there is one: in `outer` too, unless it is scaled."""
    columns, starts, children = program
    leaves = first_gate(program)
    states_from = np.zeros(len(outer), np.int64)  # at the first leaf of each label
    for column in range(len(columns)):
        if is_free and columns[column, 3]:
            states_from[columns[column, 0]] = columns[column, 1]
    for gate in range(leaves, len(outer) - 1):
        first, stop = starts[gate - leaves], starts[gate - leaves + 1]
        lowest, highest, are_alone = len(outer), 0, stop > first
        for term in range(first, stop):
            left, right = outer[children[term, 0]], outer[children[term, 1]]
            are_alone &= min(left, right) == ONE
            lowest, highest = min(lowest, max(left, right)), max(highest, max(left, right))
        if are_alone and states_from[lowest] == stop - first == highest - lowest + 1:
            inner[gate] = ONE
        elif are_alone and stop - first == 1:
            inner[gate] = highest
        if outer[gate] == gate:
            outer[gate] = inner[gate]


def _with_derivatives(forward: _Sums, root: int) -> _Sums:
    """Of n nodes, node n + k is the derivative of the root's logarithm by node k."""
    terms, times, kinds = forward
    nodes, end = len(times), times.max() + 1
    uses = terms[kinds[terms[:, 0]] == SUM]
    uses = np.concatenate([uses[:, [1, 0, 2]], uses[:, [2, 0, 1]]])
    uses = uses[(uses[:, 0] != ONE) & (kinds[uses[:, 0]] == SUM)]
    first_use = np.full(nodes, end - 1)
    np.minimum.at(first_use, uses[:, 0], times[uses[:, 1]])
    first_use[root] = end
    of_derivatives = np.where(np.arange(nodes) == root, INVERSE, SUM)
    return _Sums(
        np.concatenate([terms, [[nodes + root, root, ONE]], uses + np.array([nodes, nodes, 0])]),
        np.concatenate([times, 2 * end - first_use]),
        np.concatenate([kinds, of_derivatives]),
    )


def _laid_out(sums: _Sums, kept: Array) -> tuple[Array, Array]:
    """The runs and the places. The `kept` nodes are there at the end, even those with no terms."""
    terms, times, kinds = sums
    lengths = np.bincount(terms[:, 0], minlength=len(times))
    order = np.union1d(np.flatnonzero(lengths), kept)
    order = order[np.lexsort([lengths[order], kinds[order], times[order]])]
    positions = np.zeros(len(times), np.int64)
    positions[order] = np.arange(len(order))
    pairs = terms[np.argsort(positions[terms[:, 0]], kind="stable"), 1:].ravel()
    lengths, kinds = lengths[order], kinds[order]
    nodes = np.insert(pairs, 2 * (lengths.cumsum() - lengths), order)

    slots = _allocate_slots(np.concatenate([nodes, kept]), len(kept), len(times))
    stops = len(kept) + (1 + 2 * lengths).cumsum()
    is_last = np.r_[(lengths[1:] != lengths[:-1]) | (kinds[1:] != kinds[:-1]), True]
    kinds = np.select([kinds != SUM, lengths == 1, lengths == 2], [kinds, PRODUCT, PAIR], SUM)
    runs = np.column_stack([kinds, 1 + 2 * lengths, stops])[is_last]
    runs = np.concatenate([runs, [[SUM, max(slots.max() + 1, len(kept)), 0]]])
    places = VECTOR_WORDS * slots[np.concatenate([kept, nodes])]
    return runs.astype(np.uint32), places.astype(np.uint32)


@compiled
def _allocate_slots(mentions: Array, leaves: int, nodes: int) -> Array:
    """A node holds a slot from its first mention to its last. The last `leaves` hold theirs on."""
    slots, last = np.full(nodes, -1), np.zeros(nodes, np.int64)
    slots[:leaves] = np.arange(leaves)
    for at in range(len(mentions)):
        last[mentions[at]] = at
    free, pending, used = np.empty(nodes, np.int64), 0, leaves
    for at in range(len(mentions) - leaves):
        node = mentions[at]
        if slots[node] < 0 and pending:
            pending -= 1
            slots[node] = free[pending]
        elif slots[node] < 0:
            slots[node], used = used, used + 1
        if last[node] == at and node >= leaves:
            free[pending], pending = slots[node], pending + 1
    return slots
