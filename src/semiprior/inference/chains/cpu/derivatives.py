"""A batch's log-partitions and log-probabilities, with gradients and Hessian-vector products.

Results start as zeros. One that is not wanted has no cells for a row.
"""

import numpy as np

from semiprior.inference.chains.cpu.forward_backward import backward, fill_sources, forward
from semiprior.inference.chains.cpu.trellis import (
    LANES,
    Transitions,
    Trellis,
    add_places,
    add_transitions,
    aligned,
    exclude,
    lane_sum,
    read_places,
    read_row,
    read_transitions,
    tables_for,
)
from semiprior.inference.cpu.lanes import load, splat, store
from semiprior.inference.cpu.scaled import Array, compiled, subroutine


@compiled
def sums(
    table: Array,
    emissions: Array,
    lengths: Array,
    known: Array,
    rests: Array,
    shifts: Array,
    marginals: Array,
    counts: Array,
) -> None:
    """Fill the fields of `ChainSums`."""
    transitions, trellis = tables_for(table, emissions.shape[1])
    for row, length in enumerate(lengths):
        rests[row] = read_row(emissions[row], length, known[row], transitions, trellis.scores)
        if rests[row] == 0:
            rests[row] = _forward_backward(
                transitions, trellis, length, 1.0, marginals[row], counts[row]
            )
            for at in range(length):
                shifts[row, at] = trellis.shifts[at]
        elif np.isnan(rests[row]):
            _fill_nan(length, marginals[row], counts[row])


@compiled
def log_probs(
    table: Array,
    emissions: Array,
    lengths: Array,
    known: Array,
    narrowed: Array,
    values: Array,
    grad_emissions: Array,
    grad_transitions: Array,
) -> None:
    """The log-probability of the tags in `narrowed`, which knows all that `known` does."""
    transitions, trellis = tables_for(table, emissions.shape[1])
    shifts = np.empty(emissions.shape[1])
    for row, length in enumerate(lengths):
        gradients, counts = grad_emissions[row], grad_transitions[row]
        value = read_row(emissions[row], length, known[row], transitions, trellis.scores)
        if value == 0:
            whole = _forward_backward(transitions, trellis, length, -1.0, gradients, counts)
            for at in range(length):
                shifts[at] = trellis.shifts[at]
            if _is_complete(narrowed[row], length, transitions.tags):
                part = _score_path(transitions, trellis, narrowed[row], length, gradients, counts)
            else:
                exclude(narrowed[row], length, transitions, trellis.scores)
                part = _forward_backward(transitions, trellis, length, 1.0, gradients, counts)
            for at in range(length):
                value += trellis.shifts[at] - shifts[at]
            value = min(value + (part - whole), 0.0) if min(part, whole) > -np.inf else -np.inf
        if np.isnan(value):
            _fill_nan(length, gradients, counts)
        elif value == -np.inf:
            gradients.fill(0)
            counts.fill(0)
        values[row] = value


@subroutine
def _fill_nan(length: int, by_place: Array, by_transition: Array) -> None:
    """A NaN that goes in comes out."""
    by_place[:length].fill(np.nan)
    by_transition.fill(np.nan)


@subroutine
def _forward_backward(
    transitions: Transitions,
    trellis: Trellis,
    length: int,
    sign: float,
    gradients: Array,
    counts: Array,
) -> float:
    """The log-partition less the shifts. Its gradient, times `sign`, is added to the last two."""
    rest, in_logs = forward(transitions, trellis, length)
    if length and rest > -np.inf and (len(gradients) or len(counts)):
        backward(transitions, trellis, length, in_logs, len(counts) > 0)
        add_places(trellis.marginals, length, sign, gradients)
        add_transitions(trellis.counts, sign, counts)
    return rest


@subroutine
def _is_complete(known: Array, length: int, tags: int) -> bool:
    found = 0
    for at in range(length):
        found += 0 <= known[at] < tags
    return found == length


@subroutine
def _score_path(
    transitions: Transitions,
    trellis: Trellis,
    sequence: Array,
    length: int,
    gradients: Array,
    counts: Array,
) -> float:
    """As `_forward_backward`, for one sequence alone."""
    start, end = transitions.tags, transitions.tags + 1
    rest, before = 0.0, start
    for at in range(length):
        tag = sequence[at]
        trellis.shifts[at] = trellis.scores[at, tag]
        rest += transitions.out_of[before, tag] if trellis.shifts[at] > -np.inf else -np.inf
        if len(gradients):
            gradients[at, tag] += 1
        if len(counts):
            counts[before, tag] += 1
        before = tag
    if length and len(counts):
        counts[end, before] += 1
    return rest + transitions.out_of[end, before] if length else rest


@compiled
def hvp(
    table: Array,
    emissions: Array,
    lengths: Array,
    known: Array,
    along_emissions: Array,
    along_transitions: Array,
    grad_emissions: Array,
    grad_transitions: Array,
) -> None:
    """The Hessian of the log-partition times a direction: how marginals and counts move along it.

    The direction scores a sequence as the emissions and transitions do.
    """
    transitions, trellis = tables_for(table, emissions.shape[1])
    places, width = trellis.scores.shape
    tangents, direction = aligned(places, width), aligned(transitions.tags + 2, width)
    means, changes = aligned(places, width), aligned(places, width)
    for row, length in enumerate(lengths):
        rest = read_row(emissions[row], length, known[row], transitions, trellis.scores)
        if np.isnan(rest):
            _fill_nan(length, grad_emissions[row], grad_transitions[row])
        if rest != 0 or length == 0:
            continue
        rest, in_logs = forward(transitions, trellis, length)
        if rest > -np.inf:
            read_places(along_emissions[row], length, 0.0, tangents)
            read_transitions(along_transitions[row], 0.0, direction)
            _tangents_forward(transitions, trellis, length, in_logs, direction, tangents, means)
            _tangents_backward(
                transitions, trellis, length, in_logs, direction, tangents, means, changes
            )
            add_places(changes, length, 1.0, grad_emissions[row])
            add_transitions(trellis.counts, 1.0, grad_transitions[row])


@subroutine
def _tangents_forward(
    transitions: Transitions,
    trellis: Trellis,
    length: int,
    in_logs: bool,
    direction: Array,
    tangents: Array,
    means: Array,
) -> None:
    """A prefix's expected score under the direction: `means` before a tag, `tangents` with it."""
    tags, sources = transitions.tags, trellis.scores  # the scores are no longer needed
    blocks = tangents.shape[1] // LANES
    for block in range(blocks):
        store(tangents, block, load(tangents, block) + load(direction, tags * blocks + block))
    for at in range(1, length + 1):
        for tag in range(tags if at < length else 1):
            if trellis.arrivals[at, tag] == 0:
                continue
            row, mean = tag if at < length else tags + 1, splat(tangents, 0.0)
            fill_sources(transitions, trellis, at, tag, row, in_logs, sources, 0)
            for block in range(blocks):
                before, transition = (at - 1) * blocks + block, row * blocks + block
                tangent = load(tangents, before) + load(direction, transition)
                mean = mean + load(sources, block) * tangent
            means[at, tag] = lane_sum(mean)
            tangents[at, tag] += means[at, tag]


@subroutine
def _tangents_backward(
    transitions: Transitions,
    trellis: Trellis,
    length: int,
    in_logs: bool,
    direction: Array,
    tangents: Array,
    means: Array,
    changes: Array,
) -> None:
    """The changes of the marginals, and in `trellis.counts` those of the counts."""
    tags, sources = transitions.tags, trellis.scores
    marginals, counts = trellis.marginals, trellis.counts
    blocks = tangents.shape[1] // LANES
    for table in (counts, marginals[:length], changes[: length + 1]):
        table.fill(0)
    marginals[length, 0] = 1
    for at in range(length, 0, -1):
        for tag in range(tags if at < length else 1):
            marginal, row = marginals[at, tag], tag if at < length else tags + 1
            if marginal == 0:
                continue
            fill_sources(transitions, trellis, at, tag, row, in_logs, sources, 0)
            for block in range(blocks):
                before, transition = (at - 1) * blocks + block, row * blocks + block
                excess = load(tangents, before) + load(direction, transition) - means[at, tag]
                change = load(sources, block) * (changes[at, tag] + marginal * excess)
                store(marginals, before, load(marginals, before) + marginal * load(sources, block))
                store(changes, before, load(changes, before) + change)
                store(counts, transition, load(counts, transition) + change)
    for block in range(blocks):
        store(counts, tags * blocks + block, load(changes, block))
