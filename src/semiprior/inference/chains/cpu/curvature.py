"""The Hessian of the log-sum times a direction: how marginals and counts move along it.

The direction scores a sequence as the emissions and moves do. The forward pass finds what it is
expected to give each prefix, and the backward pass differentiates the sharing of probability.
"""

import numpy as np

from semiprior.inference.chains.cpu.backward import fill_sources
from semiprior.inference.chains.cpu.forward import forward
from semiprior.inference.chains.cpu.steps import step
from semiprior.inference.chains.cpu.sums import spoil
from semiprior.inference.chains.cpu.tables import (
    Moves,
    Walk,
    add_moves,
    add_places,
    read_moves,
    read_places,
    read_row,
    tables_for,
)
from semiprior.inference.chains.cpu.vectors import LANES, aligned, total_of
from semiprior.inference.cpu.lanes import load, splat, store
from semiprior.inference.cpu.scaled import compiled

Array = np.ndarray


@compiled
def curvature(
    table: Array,
    emissions: Array,
    lengths: Array,
    known: Array,
    along_emissions: Array,
    along_moves: Array,
    of_emissions: Array,
    of_moves: Array,
) -> None:
    moves, walk = tables_for(table, emissions.shape[1])
    places, width = walk.scores.shape
    gains, steps = aligned(places, width), aligned(moves.tags + 2, width)
    means, changes = aligned(places, width), aligned(places, width)
    for row, length in enumerate(lengths):
        rest = read_row(emissions[row], length, known[row], moves, walk.scores)
        if np.isnan(rest):
            spoil(length, of_emissions[row], of_moves[row])
        if rest != 0 or length == 0:
            continue
        rest, in_logs = forward(moves, walk, length)
        if rest > -np.inf:
            read_places(along_emissions[row], length, 0.0, gains)
            read_moves(along_moves[row], 0.0, steps)
            _expect(moves, walk, length, in_logs, steps, gains, means)
            _share(moves, walk, length, in_logs, steps, gains, means, changes)
            add_places(changes, length, 1.0, of_emissions[row])
            add_moves(walk.counts, 1.0, of_moves[row])


@step
def _expect(
    moves: Moves, walk: Walk, length: int, in_logs: bool, steps: Array, gains: Array, means: Array
) -> None:
    """What a prefix is expected to gain: `means` before a tag, and `gains` with it."""
    tags, sources = moves.tags, walk.scores  # the scores are no longer needed
    blocks = gains.shape[1] // LANES
    for block in range(blocks):
        store(gains, block, load(gains, block) + load(steps, tags * blocks + block))
    for at in range(1, length + 1):
        for tag in range(tags if at < length else 1):
            if walk.arrivals[at, tag] == 0:
                continue
            row, mean = tag if at < length else tags + 1, splat(gains, 0.0)
            fill_sources(moves, walk, at, tag, row, in_logs, sources, 0)
            for block in range(blocks):
                gain = load(gains, (at - 1) * blocks + block) + load(steps, row * blocks + block)
                mean = mean + load(sources, block) * gain
            means[at, tag] = total_of(mean)
            gains[at, tag] += means[at, tag]


@step
def _share(
    moves: Moves,
    walk: Walk,
    length: int,
    in_logs: bool,
    steps: Array,
    gains: Array,
    means: Array,
    changes: Array,
) -> None:
    """The changes of the marginals, and in `walk.counts` those of the counts."""
    tags, sources, marginals, counts = moves.tags, walk.scores, walk.marginals, walk.counts
    blocks = gains.shape[1] // LANES
    for table in (counts, marginals[:length], changes[: length + 1]):
        table.fill(0)
    marginals[length, 0] = 1
    for at in range(length, 0, -1):
        for tag in range(tags if at < length else 1):
            marginal, row = marginals[at, tag], tag if at < length else tags + 1
            if marginal == 0:
                continue
            fill_sources(moves, walk, at, tag, row, in_logs, sources, 0)
            for block in range(blocks):
                before, move = (at - 1) * blocks + block, row * blocks + block
                surplus = load(gains, before) + load(steps, move) - means[at, tag]
                change = load(sources, block) * (changes[at, tag] + marginal * surplus)
                store(marginals, before, load(marginals, before) + marginal * load(sources, block))
                store(changes, before, load(changes, before) + change)
                store(counts, move, load(counts, move) + change)
    for block in range(blocks):
        store(counts, tags * blocks + block, load(changes, block))
