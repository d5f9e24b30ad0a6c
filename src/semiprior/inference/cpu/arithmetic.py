"""Extended-range arithmetic on vectors: a mantissa near 1, and a separate power of two.

They neither underflow, as probabilities do, nor need an exp and a log at every gate, as
logarithms do. Zero has an exponent of −∞, or the lowest float.
"""

import math
from typing import Any

import numpy as np

from semiprior.inference.cpu.lanes import (
    as_exponent,
    exponent_of,
    floor,
    power_of_two,
    splat,
    where,
)
from semiprior.inference.cpu.scaled import Array, inlined

Vector = Any

LN2 = math.log(2)
# ln 2 in two parts. The first is so short that its product with an exponent is exact.
_LN2_HIGH = 0.693359375
_LN2_LOW = -2.1219444005469058e-4
_TAYLOR = tuple(1 / math.factorial(power) for power in range(14))
_ROOT_TWO = math.sqrt(2)
_ATANH = tuple(2 / power for power in range(1, 24, 2))
_OF_TWO = tuple(term * LN2**power for power, term in enumerate(_TAYLOR))


@inlined
def negligible(rows: Array) -> float:
    """The exponent below which a share counts as zero, so that no product of two is subnormal."""
    return np.finfo(rows.dtype).minexp / 2 + 3


@inlined
def maximum(left: Vector, right: Vector) -> Vector:
    return where(left > right, left, right)


@inlined
def below(value: Vector, top: Vector) -> Vector:
    """`value − top`, and zero where both are the same infinity."""
    return where(value == top, 0.0, value - top)


@inlined
def scale(rows: Array, exponent: Vector) -> Vector:
    """2 to a power that is at most zero."""
    return where(exponent > negligible(rows), power_of_two(exponent), 0.0)


@inlined
def split(value: Vector) -> tuple[Vector, Vector]:
    """A positive value as a mantissa in [1, 2) and an exponent. NaN stays in the mantissa."""
    exponent = exponent_of(value)
    return value * power_of_two(0.0 - exponent), exponent


@inlined
def split_exp(rows: Array, logit: Vector) -> tuple[Vector, Vector]:
    """exp(logit) as a mantissa and an exponent."""
    exponent = floor(logit * (1 / LN2) + 0.5)
    rest = logit - exponent * _LN2_HIGH - exponent * _LN2_LOW
    # For a huge or infinite logit the rest is noise, and the exponent says it all.
    rest = where(rest * rest < 1.0, rest, where(logit == logit, 0.0, logit))
    degree = 7 if np.finfo(rows.dtype).bits == 32 else 13
    mantissa = rest * _TAYLOR[degree] + _TAYLOR[degree - 1]
    for power in range(degree - 2, -1, -1):
        mantissa = mantissa * rest + _TAYLOR[power]
    return mantissa, exponent


@inlined
def normal_exp(rows: Array, logit: Vector) -> Vector:
    """exp(logit), where that is a normal number, by as short a chain of operations as will do."""
    limits = np.finfo(rows.dtype)
    # Adding this rounds to a whole number, and leaves a float's exponent in the lowest bits.
    carrier = 2.0**limits.nmant + limits.maxexp - 1
    carried = logit * (1 / LN2) + carrier
    rest = logit * (1 / LN2) - (carried - carrier)
    square, degree = rest * rest, 7 if limits.bits == 32 else 13
    value = rest * _OF_TWO[degree] + _OF_TWO[degree - 1]
    for power in range(degree - 2, 0, -2):
        value = value * square + (rest * _OF_TWO[power] + _OF_TWO[power - 1])
    return value * as_exponent(carried)


@inlined
def log_of(rows: Array, mantissa: Vector, exponent: Vector) -> Vector:
    """The natural logarithm of mantissa × 2^exponent, by the series of artanh."""
    mantissa, shift = split(mantissa)
    is_high = mantissa > _ROOT_TWO
    mantissa = where(is_high, mantissa * 0.5, mantissa)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    degree = 4 if np.finfo(rows.dtype).bits == 32 else 11
    series = splat(rows, _ATANH[degree])
    for power in range(degree - 1, -1, -1):
        series = series * (ratio * ratio) + _ATANH[power]
    log = series * ratio + (exponent + where(is_high, shift + 1.0, shift)) * LN2
    return where(exponent > np.finfo(rows.dtype).min / 2, log, -np.inf)
