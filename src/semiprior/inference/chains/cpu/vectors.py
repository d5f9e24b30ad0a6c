"""What a chain needs of vectors besides `lanes`, because here the lanes hold one row's tags."""

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from semiprior.inference.chains.cpu.steps import allocating, inlined
from semiprior.inference.cpu.lanes import VECTOR_BYTES, Typed, load, power_of_two, splat, where
from semiprior.inference.cpu.scaled import Vector, split_exp

LANES = VECTOR_BYTES // 8
# Below this, exp gives zero, so that no product of two is subnormal.
_NEGLIGIBLE = -350.0


def _fold(builder: Typed, vector: Typed, join: Typed) -> Typed:
    count = LANES
    while count > 1:
        count //= 2
        positions = ir.VectorType(ir.IntType(32), count)
        halves = (positions(list(range(first, first + count))) for first in (0, count))
        vector = join(*(builder.shuffle_vector(vector, vector, half) for half in halves))
    return builder.extract_element(vector, ir.IntType(32)(0))


@intrinsic
def total_of(typing: Typed, value: Typed) -> Typed:
    def emit(context: Typed, builder: Typed, signature: Typed, arguments: Typed) -> Typed:
        return _fold(builder, arguments[0], builder.fadd)

    return value.dtype(value), emit


@intrinsic
def peak_of(typing: Typed, value: Typed) -> Typed:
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


@allocating
def aligned(rows: int, width: int) -> np.ndarray:
    """An empty table in which no vector straddles two cache lines."""
    memory = np.empty(rows * width + LANES)
    start = -np.int64(memory.ctypes.data) % VECTOR_BYTES // 8
    return memory[start : start + rows * width].reshape(rows, width)


@inlined
def exp(table: np.ndarray, power: Vector) -> Vector:
    """For a power that is at most zero. NaN, which comes of −∞ less −∞, gives zero."""
    mantissa, exponent = split_exp(table, power)
    return where(power > _NEGLIGIBLE, mantissa * power_of_two(exponent), 0.0)


@inlined
def weighted_sum(
    weights: np.ndarray, first: int, stride: int, count: int, table: np.ndarray, block: int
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
