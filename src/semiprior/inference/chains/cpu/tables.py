"""The kernel's tables, and how a row gets into them and out again.

Every table is padded to whole vectors, with −∞ for a score and zero for a weight.
"""

import math
from typing import NamedTuple

import numpy as np

from semiprior.inference.chains.cpu.steps import allocating, step
from semiprior.inference.chains.cpu.vectors import LANES, aligned, exp
from semiprior.inference.cpu.lanes import load, store
from semiprior.inference.cpu.scaled import negligible
from semiprior.logic.core.columns import UNKNOWN

# No product of three such weights underflows, even after rescaling.
LEAST_WEIGHT = 1e-90
LEAST_SCORE = math.log(LEAST_WEIGHT)


class Moves(NamedTuple):
    """`Lattice.moves`, and as weights exp(moves − peak). `into` has the square transposed.

    Attributes:
        peak: NaN if a move is NaN or +∞.
        are_mild: Whether each allowed move has at least the least weight.
    """

    tags: int
    out_of: np.ndarray
    into: np.ndarray
    weights_out_of: np.ndarray
    weights_into: np.ndarray
    peak: float
    are_mild: bool


class Walk(NamedTuple):
    """One row's tables, by place and tag. At the place after the last, column 0 is the end.

    Attributes:
        scores: The emissions, and −∞ where another tag is known.
        prefixes: The weight of all prefixes that end in the tag, up to a factor for each place;
            or its logarithm.
        arrivals: The sum of the previous place's prefixes, each times its move to the tag.
        peaks: In logarithms, what was taken from each term of that sum.
        shifts: What was taken from each place's scores.
        counts: Laid out as `Moves.into`.
    """

    scores: np.ndarray
    prefixes: np.ndarray
    arrivals: np.ndarray
    peaks: np.ndarray
    shifts: np.ndarray
    marginals: np.ndarray
    counts: np.ndarray


@allocating
def tables_for(moves: np.ndarray, length: int) -> tuple[Moves, Walk]:
    tags = moves.shape[1]
    width = (tags + LANES - 1) // LANES * LANES
    out_of, into = aligned(tags + 2, width), aligned(tags + 2, width)
    read_moves(moves, -np.inf, into)
    out_of.fill(-np.inf)
    peak, least, is_sound = -np.inf, np.inf, True
    for row in range(tags + 2):
        for tag in range(tags):
            move = out_of[row, tag] = moves[row, tag]
            is_sound &= move < np.inf
            if move > -np.inf:
                peak, least = max(peak, move), min(least, move)
    peak = (peak if peak > -np.inf else 0.0) if is_sound else np.nan
    weights_out_of, weights_into = aligned(tags + 2, width), aligned(tags + 2, width)
    for vector in range(out_of.size // LANES):
        store(weights_out_of, vector, exp(out_of, load(out_of, vector) - peak))
        store(weights_into, vector, exp(into, load(into, vector) - peak))
    are_mild = least - peak > LEAST_SCORE
    places = length + 1
    walk = Walk(
        aligned(places, width),
        aligned(places, width),
        aligned(places, width),
        aligned(places, width),
        np.zeros(places),
        aligned(places, width),
        aligned(tags + 2, width),
    )
    return Moves(tags, out_of, into, weights_out_of, weights_into, peak, are_mild), walk


@step
def read_moves(given: np.ndarray, padding: float, into: np.ndarray) -> None:
    tags = given.shape[1]
    into.fill(padding)
    for tag in range(tags):
        for before in range(tags):
            into[tag, before] = given[before, tag]
        into[tags, tag], into[tags + 1, tag] = given[tags, tag], given[tags + 1, tag]


@step
def read_places(given: np.ndarray, length: int, padding: float, table: np.ndarray) -> None:
    blocks = table.shape[1] // LANES
    for at in range(length):
        store(table, (at + 1) * blocks - 1, padding)
        for tag in range(given.shape[1]):
            table[at, tag] = given[at, tag]


@step
def exclude(known: np.ndarray, length: int, moves: Moves, scores: np.ndarray) -> None:
    blocks = scores.shape[1] // LANES
    for at in range(min(length, len(known))):
        tag = known[at]
        if tag == UNKNOWN:
            continue
        is_tag = 0 <= tag < moves.tags
        kept = scores[at, tag] if is_tag else 0.0
        for block in range(blocks):
            store(scores, at * blocks + block, -np.inf)
        if is_tag:
            scores[at, tag] = kept


@step
def read_row(
    emissions: np.ndarray, length: int, known: np.ndarray, moves: Moves, scores: np.ndarray
) -> float:
    """Zero if the row is to be walked. If not, its log-sum: NaN, or −∞ for an impossible length."""
    if not 0 <= length <= len(emissions):
        return -np.inf
    read_places(emissions, length, -np.inf, scores)
    exclude(known, length, moves, scores)
    is_sound = length == 0 or moves.peak == moves.peak
    for score in scores.reshape(scores.size)[: length * scores.shape[1]]:
        is_sound &= score < np.inf
    return 0.0 if is_sound else np.nan


@step
def add_places(table: np.ndarray, length: int, sign: float, result: np.ndarray) -> None:
    """What is negligible in the result's precision is left out: subnormal numbers are slow."""
    least = 2.0 ** negligible(result)
    for at in range(min(length, len(result))):
        for tag in range(result.shape[1]):
            value = table[at, tag]
            result[at, tag] += sign * value if abs(value) > least else 0.0


@step
def add_moves(into: np.ndarray, sign: float, result: np.ndarray) -> None:
    if len(result):
        tags = result.shape[1]
        for before in range(tags):
            for tag in range(tags):
                result[before, tag] += sign * into[tag, before]
        for row in range(tags, tags + 2):
            for tag in range(tags):
                result[row, tag] += sign * into[row, tag]
