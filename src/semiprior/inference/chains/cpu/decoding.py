"""Viterbi, list Viterbi and backward sampling. Results start as −1s."""

import numpy as np

from semiprior.inference.chains.cpu.forward_backward import (
    add_scores,
    best_arrival,
    best_source,
    fill_sources,
    forward,
)
from semiprior.inference.chains.cpu.trellis import LANES, Transitions, read_row, tables_for
from semiprior.inference.cpu.lanes import load, store
from semiprior.inference.cpu.scaled import Array, compiled, subroutine


@compiled
def mode(table: Array, emissions: Array, lengths: Array, known: Array, sequences: Array) -> None:
    """Viterbi (1967). Backpointers are recomputed, which costs less than recording them all."""
    transitions, trellis = tables_for(table, emissions.shape[1])
    tags, out_of, into = transitions.tags, transitions.out_of, transitions.into
    scores, best = trellis.scores, trellis.alphas
    blocks = scores.shape[1] // LANES
    for row, length in enumerate(lengths):
        if read_row(emissions[row], length, known[row], transitions, scores) != 0:
            continue
        for at in range(length):
            for block in range(blocks):
                if at:
                    store(best, at * blocks + block, best_arrival(best, at, out_of, block))
                else:
                    store(best, block, load(out_of, tags * blocks + block))
            add_scores(scores, best, at)
        tag = tags + 1
        for at in range(length, 0, -1):
            tag = best_source(best, at, into, tag)
            if tag < 0:
                break
            sequences[row, at - 1] = tag


@compiled
def top(table: Array, emissions: Array, lengths: Array, known: Array, sequences: Array) -> None:
    """List Viterbi. `sequences` is (rows, count, length). Each tag keeps its best prefixes."""
    transitions, trellis = tables_for(table, emissions.shape[1])
    tags, count, scores = transitions.tags, sequences.shape[1], trellis.scores
    best, arrived = np.empty((tags, count)), np.empty((tags, count))
    sources = np.empty((emissions.shape[1] + 1, tags, count), np.int64)
    heads = np.empty(tags, np.int64)
    for row, length in enumerate(lengths):
        if read_row(emissions[row], length, known[row], transitions, scores) != 0 or length == 0:
            continue
        for at in range(length):
            arrived.fill(-np.inf)
            shift = -np.finfo(np.float64).max
            for tag in range(tags):
                if at:
                    _merge(best, transitions, tag, heads, arrived[tag], sources[at, tag])
                else:
                    arrived[tag, 0] = transitions.out_of[tags, tag]
                shift = max(shift, arrived[tag, 0] + scores[at, tag])
            for tag in range(tags):
                for rank in range(count):
                    best[tag, rank] = (scores[at, tag] - shift) + arrived[tag, rank]
        arrived.fill(-np.inf)
        _merge(best, transitions, tags + 1, heads, arrived[0], sources[length, 0])
        for rank in range(count):
            state = sources[length, 0, rank]
            for at in range(length - 1 if arrived[0, rank] > -np.inf else -1, -1, -1):
                sequences[row, rank, at] = state // count
                state = sources[at, state // count, state % count]


@subroutine
def _merge(
    best: Array, transitions: Transitions, row: int, heads: Array, merged: Array, sources: Array
) -> None:
    """The best of all tags' prefixes after these transitions, each with its tag × count + rank."""
    heads.fill(0)
    for rank in range(len(merged)):
        source = -1
        for before in range(transitions.tags):
            score = best[before, heads[before]] + transitions.into[row, before]
            if score > merged[rank]:
                merged[rank], source = score, before
        if source < 0:
            return
        sources[rank] = source * len(merged) + heads[source]
        heads[source] += 1


@compiled
def sample(
    table: Array,
    emissions: Array,
    lengths: Array,
    known: Array,
    random: np.random.Generator,
    sequences: Array,
) -> None:
    """`sequences` is (rows, count, length). Each is drawn from its last tag to its first."""
    transitions, trellis = tables_for(table, emissions.shape[1])
    tags, sources = transitions.tags, trellis.marginals
    for row, length in enumerate(lengths):
        if read_row(emissions[row], length, known[row], transitions, trellis.scores) != 0:
            continue
        rest, in_logs = forward(transitions, trellis, length)
        for draw in range(sequences.shape[1] if rest > -np.inf else 0):
            tag = 0
            for at in range(length, 0, -1):
                into = tag if at < length else tags + 1
                fill_sources(transitions, trellis, at, tag, into, in_logs, sources, 0)
                left = random.random()
                # If rounding leaves some over, the last tag that is possible takes it.
                for before in range(tags):
                    if sources[0, before] > 0 and left >= 0:
                        tag, left = before, left - sources[0, before]
                sequences[row, draw, at - 1] = tag
