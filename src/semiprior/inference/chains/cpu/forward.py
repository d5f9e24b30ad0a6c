"""From the first place to the last: with scaled weights where that is exact, or in logarithms.

A weight too small for a float can still decide the result, if every likelier prefix runs into a
forbidden move. So a row goes to logarithms as soon as one weight comes near that.
"""

import math

import numpy as np

from semiprior.inference.chains.cpu.steps import inlined, step
from semiprior.inference.chains.cpu.tables import LEAST_SCORE, LEAST_WEIGHT, Moves, Walk
from semiprior.inference.chains.cpu.vectors import LANES, cell, exp, peak_of, total_of, weighted_sum
from semiprior.inference.cpu.lanes import load, splat, store, where
from semiprior.inference.cpu.scaled import Vector, maximum

# A place's prefixes are rescaled only when their sum leaves this range, which saves a logarithm.
_LEAST_SUM, _MOST_SUM = 1e-10, 1e10


@step
def forward(moves: Moves, walk: Walk, length: int) -> tuple[float, bool]:
    """The log-sum less the shifts, and whether the walk is in logarithms."""
    if length == 0:
        return 0.0, False
    if moves.are_mild and _weigh(walk, length):
        rest = _scaled(moves, walk, length)
        if rest == rest:
            return rest, False
    return _in_logs(moves, walk, length), True


@step
def _weigh(walk: Walk, length: int) -> bool:
    """Put each emission's weight in the prefixes, and say whether all are large enough."""
    scores, prefixes, shifts = walk.scores, walk.prefixes, walk.shifts
    blocks = scores.shape[1] // LANES
    too_small = splat(scores, 0.0)
    for at in range(length):
        peaks = load(scores, at * blocks)
        for block in range(1, blocks):
            peaks = maximum(load(scores, at * blocks + block), peaks)
        peak = peak_of(peaks)
        shifts[at] = peak if peak > -np.inf else 0.0
        for vector in range(at * blocks, (at + 1) * blocks):
            score = load(scores, vector) - peak
            too_small = where(where(score > -np.inf, score, 0.0) < LEAST_SCORE, 1.0, too_small)
            store(prefixes, vector, score)
    for vector in range(length * blocks):
        store(prefixes, vector, exp(scores, load(prefixes, vector)))
    return total_of(too_small) == 0


@step
def _scaled(moves: Moves, walk: Walk, length: int) -> float:
    """NaN if a prefix comes to weigh too little."""
    tags, weights = moves.tags, moves.weights_out_of
    prefixes, arrivals = walk.prefixes, walk.arrivals
    width = prefixes.shape[1]
    blocks = width // LANES
    rest, too_small = (length + 1) * moves.peak, splat(prefixes, 0.0)
    for at in range(length):
        totals = splat(prefixes, 0.0)
        for block in range(blocks):
            if at:
                arrival = weighted_sum(prefixes, (at - 1) * width, 1, tags, weights, block)
            else:
                arrival = load(weights, tags * blocks + block)
            prefix = arrival * load(prefixes, at * blocks + block)
            store(arrivals, at * blocks + block, arrival)
            store(prefixes, at * blocks + block, prefix)
            totals = totals + prefix
            too_small = where(where(prefix > 0.0, prefix, 1.0) < LEAST_WEIGHT, 1.0, too_small)
        total = total_of(totals)
        if not _LEAST_SUM < total < _MOST_SUM:
            if total_of(too_small):
                return np.nan
            if total == 0:
                return -np.inf
            rest += math.log(total)
            for vector in range(at * blocks, (at + 1) * blocks):
                store(prefixes, vector, load(prefixes, vector) * (1 / total))
    totals = splat(prefixes, 0.0)
    for block in range(blocks):
        end = load(weights, (tags + 1) * blocks + block)
        totals = totals + end * load(prefixes, (length - 1) * blocks + block)
    arrivals[length, 0] = total_of(totals)
    return np.nan if total_of(too_small) else rest + np.log(arrivals[length, 0])


@step
def _in_logs(moves: Moves, walk: Walk, length: int) -> float:
    tags, out_of = moves.tags, moves.out_of
    scores, prefixes, arrivals, peaks = walk.scores, walk.prefixes, walk.arrivals, walk.peaks
    blocks = prefixes.shape[1] // LANES
    for block in range(blocks):
        store(prefixes, block, load(out_of, tags * blocks + block))
    walk.shifts[0] = add_scores(scores, prefixes, 0)
    for at in range(1, length):
        for block in range(blocks):
            peak, total = best_arrival(prefixes, at, out_of, block), splat(prefixes, 0.0)
            for before in range(tags):
                term = prefixes[at - 1, before] + load(out_of, before * blocks + block)
                total = total + exp(prefixes, term - peak)
            store(peaks, at * blocks + block, peak)
            store(arrivals, at * blocks + block, total)
            store(prefixes, at * blocks + block, peak)
        for tag in range(tags):
            prefixes[at, tag] += np.log(arrivals[at, tag])
        walk.shifts[at] = add_scores(scores, prefixes, at)
    last = best_source(prefixes, length, moves.into, tags + 1)
    if last < 0:
        return -np.inf
    peaks[length, 0] = prefixes[length - 1, last] + out_of[tags + 1, last]
    total = splat(prefixes, 0.0)
    for block in range(blocks):
        term = load(prefixes, (length - 1) * blocks + block)
        term = term + load(out_of, (tags + 1) * blocks + block)
        total = total + exp(prefixes, term - peaks[length, 0])
    arrivals[length, 0] = total_of(total)
    return peaks[length, 0] + math.log(arrivals[length, 0])


@inlined
def best_arrival(prefixes: np.ndarray, at: int, out_of: np.ndarray, block: int) -> Vector:
    """For a block of tags, the most that a prefix and its move to this place score."""
    tags, width = len(out_of) - 2, out_of.shape[1]
    blocks, first = width // LANES, (at - 1) * width
    even = odd = cell(prefixes, first) + load(out_of, block)
    for before in range(tags & 1, tags, 2):
        vector = before * blocks + block
        even = maximum(cell(prefixes, first + before) + load(out_of, vector), even)
        odd = maximum(cell(prefixes, first + before + 1) + load(out_of, vector + blocks), odd)
    return maximum(even, odd)


@inlined
def best_source(prefixes: np.ndarray, at: int, into: np.ndarray, row: int) -> int:
    """The first tag before this place that scores most with these moves, or −1 if none can."""
    best, source = -np.inf, -1
    for before in range(len(into) - 2):
        score = prefixes[at - 1, before] + into[row, before]
        if score > best:
            best, source = score, before
    return source


@inlined
def add_scores(scores: np.ndarray, prefixes: np.ndarray, at: int) -> float:
    """Add a place's scores less a shift, and return it. Taken first, it lets none swamp a sum."""
    blocks = scores.shape[1] // LANES
    peaks = splat(scores, -np.inf)
    for vector in range(at * blocks, (at + 1) * blocks):
        peaks = maximum(load(prefixes, vector) + load(scores, vector), peaks)
    peak = peak_of(peaks)
    shift = peak if peak > -np.inf else 0.0
    for vector in range(at * blocks, (at + 1) * blocks):
        store(prefixes, vector, (load(scores, vector) - shift) + load(prefixes, vector))
    return shift
