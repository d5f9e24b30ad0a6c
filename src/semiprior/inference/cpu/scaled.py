"""Numbers as a mantissa near 1 and a separate power of two, both held in float vectors.

They neither underflow, as probabilities do, nor need an exp and a log at every gate, as
logarithms do. Zero has an exponent of −∞, or the lowest float.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

from semiprior.inference.cpu.lanes import as_exponent, exponent_of, floor, power_of_two, where

Vector = Any

# Counting references to arrays would cost more than a gate does. So only a function marked as
# `counted` may return one.
inlined = njit(forceinline=True, error_model="numpy", _nrt=False)
counted = njit(forceinline=True, error_model="numpy", _nrt=True)

LN2 = math.log(2)
# ln 2 in two parts. The first is so short that its product with an exponent is exact.
_LN2_HIGH = 0.693359375
_LN2_LOW = -2.1219444005469058e-4
_TAYLOR = tuple(1 / math.factorial(power) for power in range(14))
_OF_TWO = tuple(term * LN2**power for power, term in enumerate(_TAYLOR))


def compiled(function: Callable, **options: bool) -> Any:
    try:
        return njit(function, cache=True, nogil=True, error_model="numpy", **options)
    except RuntimeError:  # numba has nowhere to write, so each process compiles anew
        return njit(function, nogil=True, error_model="numpy", **options)


@inlined
def negligible(rows: np.ndarray) -> float:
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
def scale(rows: np.ndarray, exponent: Vector) -> Vector:
    """2 to a power that is at most zero."""
    return where(exponent > negligible(rows), power_of_two(exponent), 0.0)


@inlined
def split(value: Vector) -> tuple[Vector, Vector]:
    """A positive value as a mantissa in [1, 2) and an exponent. NaN stays in the mantissa."""
    exponent = exponent_of(value)
    return value * power_of_two(0.0 - exponent), exponent


@inlined
def split_exp(rows: np.ndarray, logit: Vector) -> tuple[Vector, Vector]:
    """exp(logit) as a mantissa and an exponent."""
    exponent = floor(logit * (1 / LN2) + 0.5)
    rest = _rest(logit, exponent)
    # For a huge or infinite logit the rest is noise, and the exponent says it all.
    rest = where(rest * rest < 1.0, rest, where(logit == logit, 0.0, logit))
    return _small_exp(rows, rest), exponent


@inlined
def normal_exp(rows: np.ndarray, logit: Vector) -> Vector:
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
def _rest(logit: Vector, exponent: Vector) -> Vector:
    return logit - exponent * _LN2_HIGH - exponent * _LN2_LOW


@inlined
def _small_exp(rows: np.ndarray, rest: Vector) -> Vector:
    degree = 7 if np.finfo(rows.dtype).bits == 32 else 13
    mantissa = rest * _TAYLOR[degree] + _TAYLOR[degree - 1]
    for power in range(degree - 2, -1, -1):
        mantissa = mantissa * rest + _TAYLOR[power]
    return mantissa
