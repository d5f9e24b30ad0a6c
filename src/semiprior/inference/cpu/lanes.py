"""A SIMD vector type for numba: one row of the batch in each lane.

A vector is 64 bytes, so 16 float32 or 8 float64. LLVM splits it on narrower processors, where
that is still faster than their own width: it halves the cost of walking the circuit.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

VECTOR_BYTES = 64
VECTOR_WORDS = VECTOR_BYTES // 8

# What numba passes while it compiles is typed only at run time.
Typed = Any


class Lanes(types.Type):
    def __init__(self, dtype: Typed) -> None:
        self.dtype = dtype
        self.count = VECTOR_BYTES * 8 // dtype.bitwidth
        self.finfo = np.finfo(dtype.name)
        scalar = ir.FloatType() if dtype.bitwidth == 32 else ir.DoubleType()
        self.floats = ir.VectorType(scalar, self.count)
        self.integers = ir.VectorType(ir.IntType(dtype.bitwidth), self.count)
        super().__init__(f"Lanes({dtype})")


class Mask(types.Type):
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"Mask({count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Typed, lanes: Lanes) -> None:
        super().__init__(manager, lanes, lanes.floats)


@register_model(Mask)
class _MaskModel(models.PrimitiveModel):
    def __init__(self, manager: Typed, mask: Mask) -> None:
        super().__init__(manager, mask, ir.VectorType(ir.IntType(1), mask.count))


def _vector(context: Typed, builder: Typed, lanes: Lanes, kind: Typed, value: Typed) -> Typed:
    """The value as a vector: a scalar goes into every lane."""
    if isinstance(kind, Lanes):
        return value
    scalar = context.cast(builder, value, kind, lanes.dtype)
    first = builder.insert_element(lanes.floats(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), lanes.count)(None))


def _filled(vector: ir.VectorType, value: float) -> ir.Constant:
    return vector([vector.element(value)] * vector.count)


def _address(
    context: Typed, builder: Typed, signature: Typed, arguments: Typed, in_words: bool = False
) -> Typed:
    rows = signature.args[0]
    data = context.make_array(rows)(context, builder, arguments[0]).data
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    vector = Lanes(rows.dtype).floats
    steps = builder.bitcast(data, (ir.IntType(64) if in_words else vector).as_pointer())
    return builder.bitcast(builder.gep(steps, [index], inbounds=True), vector.as_pointer())


def _accessors(in_words: bool) -> tuple[Typed, Typed]:
    @intrinsic
    def load(typing: Typed, rows: Typed, index: Typed) -> Typed:
        def emit(context: Typed, builder: Typed, signature: Typed, arguments: Typed) -> Typed:
            return builder.load(_address(context, builder, signature, arguments, in_words), align=4)

        return Lanes(rows.dtype)(rows, index), emit

    @intrinsic
    def store(typing: Typed, rows: Typed, index: Typed, value: Typed) -> Typed:
        def emit(context: Typed, builder: Typed, signature: Typed, arguments: Typed) -> Typed:
            vector = _vector(context, builder, Lanes(rows.dtype), value, arguments[2])
            address = _address(context, builder, signature, arguments, in_words)
            builder.store(vector, address, align=4)
            return context.get_dummy_value()

        return types.none(rows, index, value), emit

    return load, store


# `rows[index]` and `rows[index] = value`, for a contiguous array whose rows are one vector wide.
load, store = _accessors(in_words=False)
# The same, given `VECTOR_WORDS * index`, which a processor turns into an address at no cost.
load_at, store_at = _accessors(in_words=True)


@intrinsic(prefer_literal=True)
def transpose(
    typing: Typed, vectors: Typed, at: Typed, batch: Typed, row: Typed, inward: Typed
) -> Typed:
    """Move a square between `vectors[at:]` and `batch[row:, at:]`, which holds floats or int64."""
    if not isinstance(inward, types.BooleanLiteral):
        return None
    lanes = Lanes(vectors.dtype)
    count, index = lanes.count, ir.VectorType(ir.IntType(32), lanes.count)
    is_float = isinstance(batch.dtype, types.Float)
    words = ir.VectorType(ir.IntType(32), count)
    stored = lanes.floats if is_float else ir.VectorType(ir.IntType(64), count)

    def emit(context: Typed, builder: Typed, signature: Typed, arguments: Typed) -> Typed:
        first = _address(context, builder, signature, arguments)
        ours = [builder.gep(first, [ir.IntType(32)(lane)]) for lane in range(count)]
        array = context.make_array(batch)(context, builder, arguments[2])
        width = cgutils.unpack_tuple(builder, array.shape)[1]
        theirs = []
        for lane in range(count):
            offset = builder.mul(builder.add(arguments[3], width.type(lane)), width)
            cell = builder.gep(array.data, [builder.add(offset, arguments[1])])
            theirs.append(builder.bitcast(cell, stored.as_pointer()))
        square = [
            builder.load(each, align=4) for each in (theirs if inward.literal_value else ours)
        ]
        if inward.literal_value and not is_float:
            square = [builder.sitofp(builder.trunc(each, words), lanes.floats) for each in square]
        # Each round swaps one bit of the vector's number with the same bit of the lane's.
        for bit in (1 << power for power in range(count.bit_length() - 1)):
            low = index([count + j - bit if j & bit else j for j in range(count)])
            high = index([count + j if j & bit else j + bit for j in range(count)])
            for k in (k for k in range(count) if not k & bit):
                pair = square[k], square[k + bit]
                square[k], square[k + bit] = (builder.shuffle_vector(*pair, m) for m in (low, high))
        if not inward.literal_value and not is_float:
            square = [builder.sext(builder.fptosi(each, words), stored) for each in square]
        for each, place in zip(square, ours if inward.literal_value else theirs, strict=True):
            builder.store(each, place, align=4)
        return context.get_dummy_value()

    return types.none(vectors, types.intp, batch, types.intp, inward), emit


@intrinsic
def splat(typing: Typed, rows: Typed, value: Typed) -> Typed:
    """The value in every lane of a vector like those of `rows`."""

    def emit(context: Typed, builder: Typed, signature: Typed, arguments: Typed) -> Typed:
        return _vector(context, builder, Lanes(rows.dtype), value, arguments[1])

    return Lanes(rows.dtype)(rows, value), emit


@intrinsic
def where(typing: Typed, mask: Typed, chosen: Typed, other: Typed) -> Typed:
    lanes = Lanes(types.float32 if mask.count == VECTOR_BYTES // 4 else types.float64)

    def emit(context: Typed, builder: Typed, signature: Typed, arguments: Typed) -> Typed:
        if_set = _vector(context, builder, lanes, chosen, arguments[1])
        if_clear = _vector(context, builder, lanes, other, arguments[2])
        return builder.select(arguments[0], if_set, if_clear)

    return lanes(mask, chosen, other), emit


@intrinsic
def is_zero(typing: Typed, value: Typed) -> Typed:
    """Whether every lane is zero."""

    def emit(context: Typed, builder: Typed, signature: Typed, arguments: Typed) -> Typed:
        others = builder.fcmp_unordered("!=", arguments[0], _filled(value.floats, 0.0))
        flags = builder.bitcast(others, ir.IntType(value.count))
        return builder.icmp_unsigned("==", flags, flags.type(0))

    return types.boolean(value), emit


def _unary(build: Callable[[Typed, Lanes, Typed], Typed]) -> Typed:
    """Make an intrinsic from a vector to a vector, out of a function that emits its LLVM."""

    @intrinsic
    def function(typing: Typed, lanes: Typed) -> Typed:
        def emit(context: Typed, builder: Typed, signature: Typed, arguments: Typed) -> Typed:
            return build(builder, lanes, arguments[0])

        return lanes(lanes), emit

    return function


@_unary
def floor(builder: Typed, lanes: Lanes, value: Typed) -> Typed:
    name = f"llvm.floor.v{lanes.count}f{lanes.dtype.bitwidth}"
    kind = ir.FunctionType(lanes.floats, [lanes.floats])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [value])


@_unary
def minus_magnitude(builder: Typed, lanes: Lanes, value: Typed) -> Typed:
    sign = builder.bitcast(_filled(lanes.floats, -0.0), lanes.integers)
    raw = builder.bitcast(value, lanes.integers)
    return builder.bitcast(builder.or_(raw, sign), lanes.floats)


def _shifted_up(builder: Typed, lanes: Lanes, value: Typed) -> Typed:
    """The power of two whose exponent field is the value's lowest bits."""
    raw = builder.bitcast(value, lanes.integers)
    shifted = builder.shl(raw, _filled(lanes.integers, lanes.finfo.nmant))
    return builder.bitcast(shifted, lanes.floats)


as_exponent = _unary(_shifted_up)


@_unary
def power_of_two(builder: Typed, lanes: Lanes, exponent: Typed) -> Typed:
    """2 to a whole power that is within the type's normal range."""
    fraction_bits, bias = lanes.finfo.nmant, lanes.finfo.maxexp - 1
    # Adding 2^fraction_bits leaves a whole number in the float's lowest bits.
    biased = builder.fadd(exponent, _filled(lanes.floats, 2.0**fraction_bits + bias))
    return _shifted_up(builder, lanes, biased)


@_unary
def exponent_of(builder: Typed, lanes: Lanes, value: Typed) -> Typed:
    """⌊log₂ value⌋, for a positive normal value."""
    fraction_bits, bias = lanes.finfo.nmant, lanes.finfo.maxexp - 1
    raw = builder.bitcast(value, lanes.integers)
    field = builder.lshr(raw, _filled(lanes.integers, fraction_bits))
    carrier = builder.bitcast(_filled(lanes.floats, 2.0**fraction_bits), lanes.integers)
    biased = builder.bitcast(builder.or_(field, carrier), lanes.floats)
    return builder.fsub(biased, _filled(lanes.floats, 2.0**fraction_bits + bias))


def _define(python_operator: Callable, instruction: str, *, compares: bool) -> None:
    """Let the operator work between vectors, and between a vector and a scalar."""

    @type_callable(python_operator)
    def typing(context: Typed) -> Typed:
        def result(left: Typed, right: Typed) -> Typed:
            lanes = left if isinstance(left, Lanes) else right
            if not isinstance(lanes, Lanes):
                return None
            return Mask(lanes.count) if compares else lanes

        return result

    def emit(context: Typed, builder: Typed, signature: Typed, arguments: Typed) -> Typed:
        left, right = signature.args
        lanes = left if isinstance(left, Lanes) else right
        first = _vector(context, builder, lanes, left, arguments[0])
        second = _vector(context, builder, lanes, right, arguments[1])
        if compares:
            return builder.fcmp_ordered(instruction, first, second)
        return getattr(builder, instruction)(first, second, flags=["contract"])

    for operands in [(Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)]:
        lower_builtin(python_operator, *operands)(emit)


for _operator, _instruction in [
    (operator.add, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
    (operator.truediv, "fdiv"),
]:
    _define(_operator, _instruction, compares=False)
for _operator, _instruction in [(operator.eq, "=="), (operator.gt, ">"), (operator.lt, "<")]:
    _define(_operator, _instruction, compares=True)
