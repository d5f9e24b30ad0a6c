"""Log-sums and log-probabilities for a batch, with their gradients.

Results start as zeros. One that is not wanted has no cells for a row.
"""

import numpy as np

from semiprior.inference.chains.cpu.backward import backward
from semiprior.inference.chains.cpu.forward import forward
from semiprior.inference.chains.cpu.steps import step
from semiprior.inference.chains.cpu.tables import (
    Moves,
    Walk,
    add_moves,
    add_places,
    exclude,
    read_row,
    tables_for,
)
from semiprior.inference.cpu.scaled import compiled

Array = np.ndarray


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
    moves, walk = tables_for(table, emissions.shape[1])
    for row, length in enumerate(lengths):
        rests[row] = read_row(emissions[row], length, known[row], moves, walk.scores)
        if rests[row] == 0:
            rests[row] = _walk(moves, walk, length, 1.0, marginals[row], counts[row])
            for at in range(length):
                shifts[row, at] = walk.shifts[at]
        elif np.isnan(rests[row]):
            spoil(length, marginals[row], counts[row])


@compiled
def log_probs(
    table: Array,
    emissions: Array,
    lengths: Array,
    known: Array,
    narrowed: Array,
    values: Array,
    of_emissions: Array,
    of_moves: Array,
) -> None:
    """The share of the sequences that agree with `narrowed`, which knows all that `known` does."""
    moves, walk = tables_for(table, emissions.shape[1])
    shifts = np.empty(emissions.shape[1])
    for row, length in enumerate(lengths):
        slopes, counts = of_emissions[row], of_moves[row]
        value = read_row(emissions[row], length, known[row], moves, walk.scores)
        if value == 0:
            whole = _walk(moves, walk, length, -1.0, slopes, counts)
            for at in range(length):
                shifts[at] = walk.shifts[at]
            if _is_complete(narrowed[row], length, moves.tags):
                part = _follow(moves, walk, narrowed[row], length, slopes, counts)
            else:
                exclude(narrowed[row], length, moves, walk.scores)
                part = _walk(moves, walk, length, 1.0, slopes, counts)
            for at in range(length):
                value += walk.shifts[at] - shifts[at]
            value = min(value + (part - whole), 0.0) if min(part, whole) > -np.inf else -np.inf
        if np.isnan(value):
            spoil(length, slopes, counts)
        elif value == -np.inf:
            slopes.fill(0)
            counts.fill(0)
        values[row] = value


@step
def spoil(length: int, by_place: Array, by_move: Array) -> None:
    """A NaN that goes in comes out."""
    by_place[:length].fill(np.nan)
    by_move.fill(np.nan)


@step
def _walk(
    moves: Moves, walk: Walk, length: int, sign: float, slopes: Array, counts: Array
) -> float:
    """The log-sum less the shifts. Its gradient, times `sign`, is added to the last two."""
    rest, in_logs = forward(moves, walk, length)
    if length and rest > -np.inf and (len(slopes) or len(counts)):
        backward(moves, walk, length, in_logs, len(counts) > 0)
        add_places(walk.marginals, length, sign, slopes)
        add_moves(walk.counts, sign, counts)
    return rest


@step
def _is_complete(known: Array, length: int, tags: int) -> bool:
    found = 0
    for at in range(length):
        found += 0 <= known[at] < tags
    return found == length


@step
def _follow(
    moves: Moves, walk: Walk, sequence: Array, length: int, slopes: Array, counts: Array
) -> float:
    """As `_walk`, for one sequence alone."""
    start, end = moves.tags, moves.tags + 1
    rest, before = 0.0, start
    for at in range(length):
        tag = sequence[at]
        walk.shifts[at] = walk.scores[at, tag]
        rest += moves.out_of[before, tag] if walk.shifts[at] > -np.inf else -np.inf
        if len(slopes):
            slopes[at, tag] += 1
        if len(counts):
            counts[before, tag] += 1
        before = tag
    if length and len(counts):
        counts[end, before] += 1
    return rest + moves.out_of[end, before] if length else rest
