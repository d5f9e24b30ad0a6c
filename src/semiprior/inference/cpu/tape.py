"""A circuit and its derivative as one list of sums of products, for the pass in `plain.py`.

The derivative by a node is the sum, over its uses, of its gate's derivative times its sibling. So
the way down is only more sums, and so is scaling. Each result takes a slot that has just fallen
free, which is still in the cache.
"""

from typing import NamedTuple

import numpy as np

from semiprior.circuits.gates import ONE
from semiprior.inference.cpu.lanes import VECTOR_WORDS
from semiprior.inference.cpu.program import Program, first_gate
from semiprior.inference.cpu.scaled import compiled
from semiprior.inference.cpu.scopes import scaled_scopes, scopes_of

Array = np.ndarray

# What is stored of a sum: itself, a power of two that scales it, or one over it. Sums of one
# product and of two have loops of their own.
SUM, PRODUCT, PAIR, FACTOR, INVERSE = range(5)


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
    """With `is_free` no label may be known, and a gate that allows all of its labels is then 1."""
    leaves = int(program.columns[-1, 0] + program.columns[-1, 1])
    root = leaves + len(program.starts) - 2
    way_up = _way_up(program, leaves, is_free)
    nodes = len(way_up.times)
    kept = np.r_[root, nodes + 1 : nodes + leaves]
    return Tape(program.columns, *_laid_out(_both_ways(way_up, root), kept))


def _way_up(program: Program, leaves: int, is_free: bool) -> _Sums:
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


def _both_ways(way_up: _Sums, root: int) -> _Sums:
    """Of n nodes, node n + k is the derivative of the root's logarithm by node k."""
    terms, times, kinds = way_up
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
    turns = np.zeros(len(times), np.int64)
    turns[order] = np.arange(len(order))
    pairs = terms[np.argsort(turns[terms[:, 0]], kind="stable"), 1:].ravel()
    lengths, kinds = lengths[order], kinds[order]
    nodes = np.insert(pairs, 2 * (lengths.cumsum() - lengths), order)

    slots = _slots(np.concatenate([nodes, kept]), len(kept), len(times))
    stops = len(kept) + (1 + 2 * lengths).cumsum()
    is_last = np.r_[(lengths[1:] != lengths[:-1]) | (kinds[1:] != kinds[:-1]), True]
    kinds = np.select([kinds != SUM, lengths == 1, lengths == 2], [kinds, PRODUCT, PAIR], SUM)
    runs = np.column_stack([kinds, 1 + 2 * lengths, stops])[is_last]
    runs = np.concatenate([runs, [[SUM, max(slots.max() + 1, len(kept)), 0]]])
    places = VECTOR_WORDS * slots[np.concatenate([kept, nodes])]
    return runs.astype(np.uint32), places.astype(np.uint32)


@compiled
def _slots(mentions: Array, leaves: int, nodes: int) -> Array:
    """A node holds a slot from its first mention to its last. The last `leaves` hold theirs on."""
    slots, last = np.full(nodes, -1), np.zeros(nodes, np.int64)
    slots[:leaves] = np.arange(leaves)
    for at in range(len(mentions)):
        last[mentions[at]] = at
    free, waiting, used = np.empty(nodes, np.int64), 0, leaves
    for at in range(len(mentions) - leaves):
        node = mentions[at]
        if slots[node] < 0 and waiting:
            waiting -= 1
            slots[node] = free[waiting]
        elif slots[node] < 0:
            slots[node], used = used, used + 1
        if last[node] == at and node >= leaves:
            free[waiting], waiting = slots[node], waiting + 1
    return slots
