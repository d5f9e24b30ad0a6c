"""The kernel's tables, how a row gets into them and out again, and reductions across their lanes.

Every table is padded to whole vectors, with −∞ for a score and zero for a weight.
"""

import math
from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from semiprior.inference.cpu.arithmetic import Vector, negligible, split_exp
from semiprior.inference.cpu.lanes import (
    VECTOR_BYTES,
    Typed,
    load,
    power_of_two,
    splat,
    store,
    where,
)
from semiprior.inference.cpu.scaled import (
    Array,
    subroutine,
    subroutine_inlined,
    subroutine_refcounted,
)
from semiprior.logic.core.columns import UNKNOWN

LANES = VECTOR_BYTES // 8
# Below this, exp gives zero, so that no product of two is subnormal.
_NEGLIGIBLE = -350.0

# No product of three such weights underflows, even after rescaling.
LEAST_WEIGHT = 1e-90
LEAST_SCORE = math.log(LEAST_WEIGHT)


def _fold(builder: Typed, vector: Typed, join: Typed) -> Typed:
    count = LANES
    while count > 1:
        count //= 2
        positions = ir.VectorType(ir.IntType(32), count)
        halves = (positions(list(range(first, first + count))) for first in (0, count))
        vector = join(*(builder.shuffle_vector(vector, vector, half) for half in halves))
    return builder.extract_element(vector, ir.IntType(32)(0))


@intrinsic
def lane_sum(typing: Typed, value: Typed) -> Typed:
    def emit(context: Typed, builder: Typed, signature: Typed, arguments: Typed) -> Typed:
        return _fold(builder, arguments[0], builder.fadd)

    return value.dtype(value), emit


@intrinsic
def lane_max(typing: Typed, value: Typed) -> Typed:
    def emit(context: Typed, builder: Typed, signature: Typed, arguments: Typed) -> Typed:
        def larger(left: Typed, right: Typed) -> Typed:
            return builder.select(builder.fcmp_ordered(">", left, right), left, right)

        return _fold(builder, arguments[0], larger)

    return value.dtype(value), emit


@intrinsic
def cell(typing: Typed, table: Typed, index: Typed) -> Typed:
    """`table.flat[index]`, without the work for negative indices."""

    def emit(context: Typed, builder: Typed, signature: Typed, arguments: Typed) -> Typed:
        data = context.make_array(table)(context, builder, arguments[0]).data
        return builder.load(cgutils.gep_inbounds(builder, data, arguments[1]))

    return table.dtype(table, index), emit


@subroutine_refcounted
def aligned(rows: int, width: int) -> Array:
    """An empty table in which no vector straddles two cache lines."""
    memory = np.empty(rows * width + LANES)
    start = -np.int64(memory.ctypes.data) % VECTOR_BYTES // 8
    return memory[start : start + rows * width].reshape(rows, width)


@subroutine_inlined
def exp(table: Array, power: Vector) -> Vector:
    """For a power that is at most zero. NaN, which comes of −∞ less −∞, gives zero."""
    mantissa, exponent = split_exp(table, power)
    return where(power > _NEGLIGIBLE, mantissa * power_of_two(exponent), 0.0)


@subroutine_inlined
def weighted_sum(
    weights: Array, first: int, stride: int, count: int, table: Array, block: int
) -> Vector:
    """Σ_n weights.flat[first + n·stride] × one block of table[n], for n below `count`."""
    blocks = table.shape[1] // LANES
    # Separate sums, so that no multiplication waits for the one before.
    one = two = three = four = splat(table, 0.0)
    for _ in range(count >> 2):
        one = one + cell(weights, first) * load(table, block)
        two = two + cell(weights, first + stride) * load(table, block + blocks)
        three = three + cell(weights, first + 2 * stride) * load(table, block + 2 * blocks)
        four = four + cell(weights, first + 3 * stride) * load(table, block + 3 * blocks)
        first, block = first + 4 * stride, block + 4 * blocks
    for _ in range(count & 3):
        one = one + cell(weights, first) * load(table, block)
        first, block = first + stride, block + blocks
    return (one + two) + (three + four)


class Transitions(NamedTuple):
    """`Lattice.transitions`, and their weights exp(score − peak). `into` is the transposed one.

    Attributes:
        peak: NaN if a transition is NaN or +∞.
        can_scale: Whether each allowed transition has at least the least weight.
    """

    tags: int
    out_of: Array
    into: Array
    weights_out_of: Array
    weights_into: Array
    peak: float
    can_scale: bool


class Trellis(NamedTuple):
    """One row's tables, by place and tag. At the place after the last, column 0 is the end.

    Attributes:
        scores: The emissions, and −∞ where another tag is known.
        alphas: The forward variables: the weight of all prefixes that end in the tag, up to a
            factor for each place; or its logarithm.
        arrivals: The sum of the previous place's alphas, each times its transition to the tag.
        peaks: In logarithms, what was taken from each term of that sum.
        shifts: What was taken from each place's scores.
        counts: Laid out as `Transitions.into`.
    """

    scores: Array
    alphas: Array
    arrivals: Array
    peaks: Array
    shifts: Array
    marginals: Array
    counts: Array


@subroutine_refcounted
def tables_for(transitions: Array, length: int) -> tuple[Transitions, Trellis]:
    tags = transitions.shape[1]
    width = (tags + LANES - 1) // LANES * LANES
    out_of, into = aligned(tags + 2, width), aligned(tags + 2, width)
    read_transitions(transitions, -np.inf, into)
    out_of.fill(-np.inf)
    peak, least, is_sound = -np.inf, np.inf, True
    for row in range(tags + 2):
        for tag in range(tags):
            transition = out_of[row, tag] = transitions[row, tag]
            is_sound &= transition < np.inf
            if transition > -np.inf:
                peak, least = max(peak, transition), min(least, transition)
    peak = (peak if peak > -np.inf else 0.0) if is_sound else np.nan
    weights_out_of, weights_into = aligned(tags + 2, width), aligned(tags + 2, width)
    for vector in range(out_of.size // LANES):
        store(weights_out_of, vector, exp(out_of, load(out_of, vector) - peak))
        store(weights_into, vector, exp(into, load(into, vector) - peak))
    can_scale = least - peak > LEAST_SCORE
    places = length + 1
    trellis = Trellis(
        aligned(places, width),
        aligned(places, width),
        aligned(places, width),
        aligned(places, width),
        np.zeros(places),
        aligned(places, width),
        aligned(tags + 2, width),
    )
    return Transitions(tags, out_of, into, weights_out_of, weights_into, peak, can_scale), trellis


@subroutine
def read_transitions(given: Array, padding: float, into: Array) -> None:
    tags = given.shape[1]
    into.fill(padding)
    for tag in range(tags):
        for before in range(tags):
            into[tag, before] = given[before, tag]
        into[tags, tag], into[tags + 1, tag] = given[tags, tag], given[tags + 1, tag]


@subroutine
def read_places(given: Array, length: int, padding: float, table: Array) -> None:
    blocks = table.shape[1] // LANES
    for at in range(length):
        store(table, (at + 1) * blocks - 1, padding)
        for tag in range(given.shape[1]):
            table[at, tag] = given[at, tag]


@subroutine
def exclude(known: Array, length: int, transitions: Transitions, scores: Array) -> None:
    """Set to −∞ the scores of the tags that the known ones rule out."""
    blocks = scores.shape[1] // LANES
    for at in range(min(length, len(known))):
        tag = known[at]
        if tag == UNKNOWN:
            continue
        is_tag = 0 <= tag < transitions.tags
        kept = scores[at, tag] if is_tag else 0.0
        for block in range(blocks):
            store(scores, at * blocks + block, -np.inf)
        if is_tag:
            scores[at, tag] = kept


@subroutine
def read_row(
    emissions: Array, length: int, known: Array, transitions: Transitions, scores: Array
) -> float:
    """Load a row, and give zero. Or give its log-partition: NaN, or −∞ for an impossible length."""
    if not 0 <= length <= len(emissions):
        return -np.inf
    read_places(emissions, length, -np.inf, scores)
    exclude(known, length, transitions, scores)
    is_sound = length == 0 or transitions.peak == transitions.peak
    for score in scores.reshape(scores.size)[: length * scores.shape[1]]:
        is_sound &= score < np.inf
    return 0.0 if is_sound else np.nan


@subroutine
def add_places(table: Array, length: int, sign: float, result: Array) -> None:
    """What is negligible in the result's precision is left out: subnormal numbers are slow."""
    least = 2.0 ** negligible(result)
    for at in range(min(length, len(result))):
        for tag in range(result.shape[1]):
            value = table[at, tag]
            result[at, tag] += sign * value if abs(value) > least else 0.0


@subroutine
def add_transitions(into: Array, sign: float, result: Array) -> None:
    if len(result):
        tags = result.shape[1]
        for before in range(tags):
            for tag in range(tags):
                result[before, tag] += sign * into[tag, before]
        for row in range(tags, tags + 2):
            for tag in range(tags):
                result[row, tag] += sign * into[row, tag]
