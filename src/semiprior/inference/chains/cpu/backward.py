"""From the last place to the first, sharing each tag's probability among the tags before it."""

import numpy as np

from semiprior.inference.chains.cpu.steps import inlined, step
from semiprior.inference.chains.cpu.tables import Moves, Walk
from semiprior.inference.chains.cpu.vectors import LANES, exp, weighted_sum
from semiprior.inference.cpu.lanes import load, store, where


@step
def backward(moves: Moves, walk: Walk, length: int, in_logs: bool, counting: bool) -> None:
    """After a forward walk with a finite sum, fill the marginals, and the counts if `counting`."""
    tags, marginals, counts = moves.tags, walk.marginals, walk.counts
    blocks = marginals.shape[1] // LANES
    counts.fill(0)
    fill_sources(moves, walk, length, 0, tags + 1, in_logs, marginals, length - 1)
    if in_logs:
        _in_logs(moves, walk, length)
    else:
        _scaled(moves, walk, length, counting)
    for block in range(blocks):
        store(counts, tags * blocks + block, load(marginals, block))
        store(counts, (tags + 1) * blocks + block, load(marginals, (length - 1) * blocks + block))


@inlined
def fill_sources(
    moves: Moves, walk: Walk, at: int, tag: int, row: int, in_logs: bool, table: np.ndarray, to: int
) -> None:
    """Fill `table[to]` with each previous tag's probability, given a tag that can be reached.

    `row` holds the moves into that tag.
    """
    prefixes = walk.prefixes
    blocks, share = prefixes.shape[1] // LANES, 1 / walk.arrivals[at, tag]
    for block in range(blocks):
        prefix = load(prefixes, (at - 1) * blocks + block)
        if in_logs:
            term = prefix + load(moves.into, row * blocks + block)
            weight = exp(prefixes, term - walk.peaks[at, tag])
        else:
            weight = prefix * load(moves.weights_into, row * blocks + block)
        store(table, to * blocks + block, weight * share)


@step
def _scaled(moves: Moves, walk: Walk, length: int, counting: bool) -> None:
    tags, weights = moves.tags, moves.weights_into
    prefixes, marginals = walk.prefixes, walk.marginals
    ratios, counts = walk.peaks, walk.counts  # a scaled walk has no use for the peaks
    arrivals, width = walk.arrivals, prefixes.shape[1]
    blocks = width // LANES
    for at in range(length - 1, 0, -1):
        for vector in range(at * blocks, (at + 1) * blocks):
            arrival = load(arrivals, vector)
            store(ratios, vector, where(arrival > 0.0, load(marginals, vector) / arrival, 0.0))
        for block in range(blocks):
            vector = (at - 1) * blocks + block
            suffix = weighted_sum(ratios, at * width, 1, tags, weights, block)
            store(marginals, vector, load(prefixes, vector) * suffix)
    for tag in range(tags if counting else 0):
        for block in range(blocks):
            total = weighted_sum(ratios, width + tag, width, length - 1, prefixes, block)
            store(counts, tag * blocks + block, total * load(weights, tag * blocks + block))


@step
def _in_logs(moves: Moves, walk: Walk, length: int) -> None:
    marginals, counts = walk.marginals, walk.counts
    blocks = marginals.shape[1] // LANES
    for at in range(length - 1, 0, -1):
        for block in range(blocks):
            store(marginals, (at - 1) * blocks + block, 0.0)
        for tag in range(moves.tags):
            if marginals[at, tag] == 0:
                continue
            fill_sources(moves, walk, at, tag, tag, True, marginals, length)  # a spare row
            for block in range(blocks):
                pairs = marginals[at, tag] * load(marginals, length * blocks + block)
                vector = (at - 1) * blocks + block
                store(marginals, vector, load(marginals, vector) + pairs)
                store(counts, tag * blocks + block, load(counts, tag * blocks + block) + pairs)
