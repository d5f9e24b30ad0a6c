"""The forward-backward algorithm: with scaling (Rabiner, 1989) where exact, or in log space.

A weight too small for a float can still decide the result, if every likelier prefix runs into a
forbidden transition. So a row goes to log space as soon as one weight comes near that.
"""

import math

import numpy as np

from semiprior.inference.chains.cpu.trellis import (
    LANES,
    LEAST_SCORE,
    LEAST_WEIGHT,
    Transitions,
    Trellis,
    cell,
    exp,
    lane_max,
    lane_sum,
    weighted_sum,
)
from semiprior.inference.cpu.arithmetic import Vector, maximum
from semiprior.inference.cpu.lanes import load, splat, store, where
from semiprior.inference.cpu.scaled import Array, subroutine, subroutine_inlined

# A place's alphas are rescaled only when their sum leaves this range, which saves a logarithm.
_LEAST_SUM, _MOST_SUM = 1e-10, 1e10


@subroutine
def forward(transitions: Transitions, trellis: Trellis, length: int) -> tuple[float, bool]:
    """The log-partition less the shifts, and whether the trellis is in log space."""
    if length == 0:
        return 0.0, False
    if transitions.can_scale and _weigh(trellis, length):
        rest = _forward_scaled(transitions, trellis, length)
        if rest == rest:
            return rest, False
    return _forward_in_logs(transitions, trellis, length), True


@subroutine
def _weigh(trellis: Trellis, length: int) -> bool:
    """Put each emission's weight in the alphas, and say whether all are large enough."""
    scores, alphas, shifts = trellis.scores, trellis.alphas, trellis.shifts
    blocks = scores.shape[1] // LANES
    too_small = splat(scores, 0.0)
    for at in range(length):
        peaks = load(scores, at * blocks)
        for block in range(1, blocks):
            peaks = maximum(load(scores, at * blocks + block), peaks)
        peak = lane_max(peaks)
        shifts[at] = peak if peak > -np.inf else 0.0
        for vector in range(at * blocks, (at + 1) * blocks):
            score = load(scores, vector) - peak
            too_small = where(where(score > -np.inf, score, 0.0) < LEAST_SCORE, 1.0, too_small)
            store(alphas, vector, score)
    for vector in range(length * blocks):
        store(alphas, vector, exp(scores, load(alphas, vector)))
    return lane_sum(too_small) == 0


@subroutine
def _forward_scaled(transitions: Transitions, trellis: Trellis, length: int) -> float:
    """NaN if a prefix comes to weigh too little."""
    tags, weights = transitions.tags, transitions.weights_out_of
    alphas, arrivals = trellis.alphas, trellis.arrivals
    width = alphas.shape[1]
    blocks = width // LANES
    rest, too_small = (length + 1) * transitions.peak, splat(alphas, 0.0)
    for at in range(length):
        totals = splat(alphas, 0.0)
        for block in range(blocks):
            if at:
                arrival = weighted_sum(alphas, (at - 1) * width, 1, tags, weights, block)
            else:
                arrival = load(weights, tags * blocks + block)
            alpha = arrival * load(alphas, at * blocks + block)
            store(arrivals, at * blocks + block, arrival)
            store(alphas, at * blocks + block, alpha)
            totals = totals + alpha
            too_small = where(where(alpha > 0.0, alpha, 1.0) < LEAST_WEIGHT, 1.0, too_small)
        total = lane_sum(totals)
        if not _LEAST_SUM < total < _MOST_SUM:
            if lane_sum(too_small):
                return np.nan
            if total == 0:
                return -np.inf
            rest += math.log(total)
            for vector in range(at * blocks, (at + 1) * blocks):
                store(alphas, vector, load(alphas, vector) * (1 / total))
    totals = splat(alphas, 0.0)
    for block in range(blocks):
        end = load(weights, (tags + 1) * blocks + block)
        totals = totals + end * load(alphas, (length - 1) * blocks + block)
    arrivals[length, 0] = lane_sum(totals)
    return np.nan if lane_sum(too_small) else rest + np.log(arrivals[length, 0])


@subroutine
def _forward_in_logs(transitions: Transitions, trellis: Trellis, length: int) -> float:
    tags, out_of = transitions.tags, transitions.out_of
    scores, alphas = trellis.scores, trellis.alphas
    arrivals, peaks = trellis.arrivals, trellis.peaks
    blocks = alphas.shape[1] // LANES
    for block in range(blocks):
        store(alphas, block, load(out_of, tags * blocks + block))
    trellis.shifts[0] = add_scores(scores, alphas, 0)
    for at in range(1, length):
        for block in range(blocks):
            peak, total = best_arrival(alphas, at, out_of, block), splat(alphas, 0.0)
            for before in range(tags):
                term = alphas[at - 1, before] + load(out_of, before * blocks + block)
                total = total + exp(alphas, term - peak)
            store(peaks, at * blocks + block, peak)
            store(arrivals, at * blocks + block, total)
            store(alphas, at * blocks + block, peak)
        for tag in range(tags):
            alphas[at, tag] += np.log(arrivals[at, tag])
        trellis.shifts[at] = add_scores(scores, alphas, at)
    last = best_source(alphas, length, transitions.into, tags + 1)
    if last < 0:
        return -np.inf
    peaks[length, 0] = alphas[length - 1, last] + out_of[tags + 1, last]
    total = splat(alphas, 0.0)
    for block in range(blocks):
        term = load(alphas, (length - 1) * blocks + block)
        term = term + load(out_of, (tags + 1) * blocks + block)
        total = total + exp(alphas, term - peaks[length, 0])
    arrivals[length, 0] = lane_sum(total)
    return peaks[length, 0] + math.log(arrivals[length, 0])


@subroutine_inlined
def best_arrival(alphas: Array, at: int, out_of: Array, block: int) -> Vector:
    """For a block of tags, the most that a prefix and its transition to this place score."""
    tags, width = len(out_of) - 2, out_of.shape[1]
    blocks, first = width // LANES, (at - 1) * width
    even = odd = cell(alphas, first) + load(out_of, block)
    for before in range(tags & 1, tags, 2):
        vector = before * blocks + block
        even = maximum(cell(alphas, first + before) + load(out_of, vector), even)
        odd = maximum(cell(alphas, first + before + 1) + load(out_of, vector + blocks), odd)
    return maximum(even, odd)


@subroutine_inlined
def best_source(alphas: Array, at: int, into: Array, row: int) -> int:
    """The first tag before this place that scores most with these transitions, or else −1."""
    best, source = -np.inf, -1
    for before in range(len(into) - 2):
        score = alphas[at - 1, before] + into[row, before]
        if score > best:
            best, source = score, before
    return source


@subroutine_inlined
def add_scores(scores: Array, alphas: Array, at: int) -> float:
    """Add a place's scores less a shift, and return it. Taken first, it lets none swamp a sum."""
    blocks = scores.shape[1] // LANES
    peaks = splat(scores, -np.inf)
    for vector in range(at * blocks, (at + 1) * blocks):
        peaks = maximum(load(alphas, vector) + load(scores, vector), peaks)
    peak = lane_max(peaks)
    shift = peak if peak > -np.inf else 0.0
    for vector in range(at * blocks, (at + 1) * blocks):
        store(alphas, vector, (load(scores, vector) - shift) + load(alphas, vector))
    return shift


@subroutine
def backward(
    transitions: Transitions, trellis: Trellis, length: int, in_logs: bool, counting: bool
) -> None:
    """After a finite `forward`, fill the marginals, and the counts if `counting`."""
    tags, marginals, counts = transitions.tags, trellis.marginals, trellis.counts
    blocks = marginals.shape[1] // LANES
    counts.fill(0)
    fill_sources(transitions, trellis, length, 0, tags + 1, in_logs, marginals, length - 1)
    if in_logs:
        _backward_in_logs(transitions, trellis, length)
    else:
        _backward_scaled(transitions, trellis, length, counting)
    for block in range(blocks):
        store(counts, tags * blocks + block, load(marginals, block))
        store(counts, (tags + 1) * blocks + block, load(marginals, (length - 1) * blocks + block))


@subroutine_inlined
def fill_sources(
    transitions: Transitions,
    trellis: Trellis,
    at: int,
    tag: int,
    row: int,
    in_logs: bool,
    table: Array,
    to: int,
) -> None:
    """Fill `table[to]` with each previous tag's probability, given a tag that can be reached.

    `row` holds the transitions into that tag.
    """
    alphas = trellis.alphas
    blocks, share = alphas.shape[1] // LANES, 1 / trellis.arrivals[at, tag]
    for block in range(blocks):
        alpha = load(alphas, (at - 1) * blocks + block)
        if in_logs:
            term = alpha + load(transitions.into, row * blocks + block)
            weight = exp(alphas, term - trellis.peaks[at, tag])
        else:
            weight = alpha * load(transitions.weights_into, row * blocks + block)
        store(table, to * blocks + block, weight * share)


@subroutine
def _backward_scaled(
    transitions: Transitions, trellis: Trellis, length: int, counting: bool
) -> None:
    tags, weights = transitions.tags, transitions.weights_into
    alphas, marginals = trellis.alphas, trellis.marginals
    ratios, counts = trellis.peaks, trellis.counts  # scaling has no use for the peaks
    arrivals, width = trellis.arrivals, alphas.shape[1]
    blocks = width // LANES
    for at in range(length - 1, 0, -1):
        for vector in range(at * blocks, (at + 1) * blocks):
            arrival = load(arrivals, vector)
            store(ratios, vector, where(arrival > 0.0, load(marginals, vector) / arrival, 0.0))
        for block in range(blocks):
            vector = (at - 1) * blocks + block
            suffix = weighted_sum(ratios, at * width, 1, tags, weights, block)
            store(marginals, vector, load(alphas, vector) * suffix)
    for tag in range(tags if counting else 0):
        for block in range(blocks):
            total = weighted_sum(ratios, width + tag, width, length - 1, alphas, block)
            store(counts, tag * blocks + block, total * load(weights, tag * blocks + block))


@subroutine
def _backward_in_logs(transitions: Transitions, trellis: Trellis, length: int) -> None:
    marginals, counts = trellis.marginals, trellis.counts
    blocks = marginals.shape[1] // LANES
    for at in range(length - 1, 0, -1):
        for block in range(blocks):
            store(marginals, (at - 1) * blocks + block, 0.0)
        for tag in range(transitions.tags):
            if marginals[at, tag] == 0:
                continue
            fill_sources(transitions, trellis, at, tag, tag, True, marginals, length)  # a spare row
            for block in range(blocks):
                pairs = marginals[at, tag] * load(marginals, length * blocks + block)
                vector = (at - 1) * blocks + block
                store(marginals, vector, load(marginals, vector) + pairs)
                store(counts, tag * blocks + block, load(counts, tag * blocks + block) + pairs)
