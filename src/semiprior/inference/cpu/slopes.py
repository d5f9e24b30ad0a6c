"""A circuit's derivatives by its leaves, each node's as a mantissa and then an exponent.

The flows of `sums` drop what is negligible under the present logits. A message must keep it,
since another factor may yet rule out all else.
"""

import math

import numpy as np

from semiprior.inference.cpu.lanes import load, splat, store, where
from semiprior.inference.cpu.program import Program
from semiprior.inference.cpu.scaled import LN2, Vector, compiled, inlined, scale, split

_ROOT_TWO = math.sqrt(2)
_ATANH = tuple(2 / power for power in range(1, 24, 2))


@inlined
def log_of(rows: np.ndarray, mantissa: Vector, exponent: Vector) -> Vector:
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


@inlined
def get(numbers: np.ndarray, node: int) -> tuple[Vector, Vector]:
    return load(numbers, 2 * node), load(numbers, 2 * node + 1)


@inlined
def put(numbers: np.ndarray, node: int, mantissa: Vector, exponent: Vector) -> None:
    store(numbers, 2 * node, mantissa)
    store(numbers, 2 * node + 1, exponent)


@inlined
def _added(
    rows: np.ndarray, mantissa: Vector, exponent: Vector, more: Vector, its_exponent: Vector
) -> tuple[Vector, Vector]:
    """The first exponent must be above −∞."""
    gap = its_exponent - exponent
    is_larger = gap > 0.0
    shrink = scale(rows, where(is_larger, 0.0 - gap, gap))
    total = where(is_larger, mantissa * shrink + more, more * shrink + mantissa)
    return total, where(is_larger, its_exponent, exponent)


@compiled
def differentiate(
    program: Program, first: int, stop: int, root: int, values: np.ndarray, slopes: np.ndarray
) -> None:
    """Evaluate the gates from `first` to `stop`, the last of which is the node `root`.

    The leaves must have their values, and slopes of zero.
    """
    starts, children = program.starts, program.children
    zero, lowest = splat(values, 0.0), splat(values, np.finfo(values.dtype).min)
    offset = root + 1 - stop
    for gate in range(first, stop):
        total, top = zero, lowest
        for term in range(np.uint64(starts[gate]), np.uint64(starts[gate + 1])):
            left, of_left = get(values, children[term, 0])
            right, of_right = get(values, children[term, 1])
            total, top = _added(values, total, top, left * right, of_left + of_right)
        total, shift = split(total)
        put(values, offset + gate, total, top + shift)
        put(slopes, offset + gate, zero, lowest)
    put(slopes, root, zero + 1.0, zero)
    for gate in range(stop - 1, first - 1, -1):
        slope, exponent = get(slopes, offset + gate)
        slope, shift = split(slope)
        exponent = exponent + shift
        for term in range(np.uint64(starts[gate]), np.uint64(starts[gate + 1])):
            for side in range(2):
                child, sibling = children[term, side], children[term, 1 - side]
                if child:
                    value, of_value = get(values, sibling)
                    total, top = get(slopes, child)
                    total, top = _added(values, total, top, slope * value, exponent + of_value)
                    put(slopes, child, total, top)
