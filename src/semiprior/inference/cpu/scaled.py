"""Numbers as a mantissa near 1 and a separate power of two, both held in float vectors.

They neither underflow, as probabilities do, nor need an exp and a log at every gate, as
logarithms do. Zero has an exponent of −∞, or the lowest float.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

from semiprior.inference.cpu.lanes import exponent_of, floor, power_of_two, where

Vector = Any

inlined = njit(forceinline=True, error_model="numpy")

LN2 = math.log(2)
# ln 2 in two parts. The first is so short that its product with an exponent is exact.
_LN2_HIGH = 0.693359375
_LN2_LOW = -2.1219444005469058e-4
_TAYLOR = tuple(1 / math.factorial(power) for power in range(14))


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
def exp_of_rest(rows: np.ndarray, logit: Vector, exponent: Vector) -> Vector:
    """exp(logit) / 2^exponent, for a logit of moderate size and the nearest such power."""
    return _small_exp(rows, _rest(logit, exponent))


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
