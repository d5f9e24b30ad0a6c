"""The log-partition and its gradient in plain floats, for the rows that those can hold.

Every sum starts from a tiny ε instead of zero. So no number is subnormal, and none is too small.
The root is then too large by at most ε times the sum of its derivatives by all the nodes, and a
marginal by ε times the sum of their values. Both sums are taken on the way. Where they are too
large to prove a row exact, its value is NaN, and it is left to `extended_range.py`.
"""

import math
from typing import NamedTuple

import numpy as np

from semiprior.inference.cpu.arithmetic import LN2, Vector, maximum, negligible, normal_exp, split
from semiprior.inference.cpu.lanes import (
    VECTOR_WORDS,
    exponent_of,
    load,
    load_at,
    minus_magnitude,
    power_of_two,
    splat,
    store,
    store_at,
    where,
)
from semiprior.inference.cpu.program import column_at, first_gate, into_lanes, out_of_lanes, take
from semiprior.inference.cpu.scaled import Array, compiled, inlined, inlined_refcounted
from semiprior.inference.cpu.tape import FACTOR, INVERSE, PAIR, PRODUCT, Tape
from semiprior.inference.cpu.threads import fetch_and_increment
from semiprior.logic.core.columns import UNKNOWN

# Scaling takes the values' sum to this power of two, as values fall faster than they rise.
_HEADROOM = 16.0
_ROWS_IN_A_CHUNK = 64
# Rows of `totals`: the powers of two that scaling took out, and a sum that bounds the error.
_TAKEN_OUT, _BOUND = range(2)


class _PlainWorkspace(NamedTuple):
    logits: Array
    known: Array
    slots: Array
    weights: Array  # θ: the leaves before any is ruled out
    totals: Array


def vectors_needed(tape: Tape) -> int:
    leaves = int(tape.columns[-1, 0] + tape.columns[-1, 1])
    return int(tape.runs[-1, 1]) + 2 * leaves + len(tape.columns) + 8


@inlined_refcounted
def _workspace_in(scratch: Array, tape: Tape, width: int, known_columns: int) -> _PlainWorkspace:
    logits, scratch = take(scratch, width)
    known, scratch = take(scratch, known_columns)
    slots, scratch = take(scratch, tape.runs[-1, 1])
    weights, totals = take(scratch, first_gate(tape)) if known_columns else (slots, scratch)
    return _PlainWorkspace(logits, known, slots, weights, totals)


@inlined
def _least_power(rows: Array) -> float:
    """The exponent of ε."""
    return np.finfo(rows.dtype).minexp + 6


@inlined
def _exp(rows: Array, gap: Vector) -> Vector:
    """exp of what is at most zero. It is at least ε, and NaN stays."""
    return normal_exp(rows, maximum(splat(rows, _least_power(rows) * LN2), gap))


@inlined
def _weigh_leaves(tape: Tape, work: _PlainWorkspace) -> None:
    """In two loops, as a processor overlaps the iterations of a short one better."""
    logits, weights = work.logits, work.weights
    zero, epsilon = splat(logits, 0.0), 2.0 ** _least_power(logits)
    for column in range(len(tape.columns)):
        first_leaf, states, first_logit, width = column_at(tape, column)
        if width == 1 and states == 2:
            logit = load(logits, first_logit)
            store(weights, first_leaf, _exp(logits, minus_magnitude(logit)))
        elif width:
            top = zero - np.inf
            for position in range(first_logit, first_logit + width):
                top = maximum(load(logits, position), top)
            for state in range(width):
                gap = load(logits, first_logit + state) - top
                store(weights, first_leaf + state, _exp(logits, gap))
    bound = zero  # so that it takes up any NaN
    for column in range(len(tape.columns)):
        first_leaf, states, first_logit, width = column_at(tape, column)
        if width == 1 and states == 2:
            odds, is_yes = load(weights, first_leaf), load(logits, first_logit) > 0.0
            larger = 1.0 / (odds + 1.0)
            smaller, bound = odds * larger, bound + odds
            store(weights, first_leaf, where(is_yes, smaller, larger))
            store(weights, first_leaf + 1, where(is_yes, larger, smaller))
        elif width:
            total = zero
            for leaf in range(first_leaf, first_leaf + states):
                total = total + load(weights, leaf)
            inverse, bound = 1.0 / total, bound + total
            for leaf in range(first_leaf, first_leaf + states):
                store(weights, leaf, load(weights, leaf) * inverse + epsilon)
        else:
            for leaf in range(first_leaf, first_leaf + states):
                store(weights, leaf, 1.0)
    store(work.slots, 0, 1.0)
    store(work.totals, _BOUND, bound)


@inlined
def _add_log_all(tape: Tape, work: _PlainWorkspace, values: Array) -> None:
    """A_all sums each column's largest logit, less the logarithm of its largest θ."""
    logits, spare = work.logits, work.totals
    zero = splat(logits, 0.0)
    mantissa, exponent = zero + 1.0, zero
    for column in range(len(tape.columns)):
        first_leaf, states, first_logit, width = column_at(tape, column)
        top, theta = zero if width < states else zero - np.inf, zero
        for position in range(first_logit, first_logit + width):
            top = maximum(load(logits, position), top)
        for leaf in range(first_leaf, first_leaf + states):
            theta = maximum(load(work.weights, leaf), theta)
        mantissa, shift = split(mantissa * theta)
        exponent = exponent + shift
        store(spare, 2, top)
        for lane in range(len(values)):
            values[lane] += spare[2, lane]
    store(spare, 2, mantissa)
    store(spare, 3, exponent)
    for lane in range(len(values)):
        values[lane] -= math.log(np.float64(spare[2, lane])) + np.float64(spare[3, lane]) * LN2


@inlined
def _exclude(tape: Tape, work: _PlainWorkspace) -> None:
    """The leaves that a row's inputs and known labels rule out are exactly zero."""
    for column in range(len(tape.columns)):
        first_leaf, states, _, width = column_at(tape, column)
        given = load(work.known, column) if column < len(work.known) else splat(work.known, UNKNOWN)
        for state in range(states):
            weight = load(work.weights, first_leaf + state)
            kept = where(given == state, weight, 0.0)
            if width > 0 or state == states - 1:
                kept = where(given == UNKNOWN, weight, kept)
            store(work.slots, first_leaf + state, kept)


@inlined
def _product(slots: Array, places: Array, at: np.uint64, after: int) -> Vector:
    left, right = places[at + np.uint64(after)], places[at + np.uint64(after + 1)]
    return load_at(slots, left) * load_at(slots, right)


@inlined
def _long_sum(slots: Array, places: Array, at: np.uint64, last: np.uint64) -> Vector:
    """Sum the products from `at` to `last`, in two halves that do not wait for each other."""
    even = odd = splat(slots, 2.0 ** _least_power(slots))
    step = min(np.uint64(4), last)  # 4, but LLVM cannot tell: its unrolling slows short sums
    while at < last:
        even, odd = even + _product(slots, places, at, 0), odd + _product(slots, places, at, 2)
        at += step
    if at == last:
        even = even + _product(slots, places, at, 0)
    return even + odd


@inlined
def _run_tape(tape: Tape, work: _PlainWorkspace) -> None:
    runs, places, slots = tape.runs, tape.places, work.slots
    epsilon = splat(slots, 2.0 ** _least_power(slots))
    bound, taken_out, at = load(work.totals, _BOUND), splat(slots, 0.0), np.uint64(first_gate(tape))
    for run in range(len(runs) - 1):
        kind, step, stop = runs[run, 0], np.uint64(runs[run, 1]), runs[run, 2]
        if kind == PRODUCT:
            while at < stop:
                total = epsilon + _product(slots, places, at, 1)
                store_at(slots, places[at], total)
                bound, at = bound + total, at + step
        elif kind == PAIR:
            while at < stop:
                total = epsilon + _product(slots, places, at, 1) + _product(slots, places, at, 3)
                store_at(slots, places[at], total)
                bound, at = bound + total, at + step
        else:
            while at < stop:
                result = total = _long_sum(
                    slots, places, at + np.uint64(1), at + step - np.uint64(2)
                )
                if kind == FACTOR:
                    exponent = exponent_of(total) - _HEADROOM
                    exponent = maximum(exponent, splat(slots, _least_power(slots)))
                    result, taken_out = power_of_two(0.0 - exponent), taken_out + exponent
                elif kind == INVERSE:
                    result = total = 1.0 / total
                store_at(slots, places[at], result)
                bound, at = bound + total, at + step
    store(work.totals, _TAKEN_OUT, taken_out)
    store(work.totals, _BOUND, bound)


@inlined
def _kept(rows: Array, share: Vector) -> Vector:
    return where(share > 2.0 ** negligible(rows), share, 0.0)


@inlined
def _marginal(tape: Tape, slots: Array, leaf: int) -> Vector:
    derivative = load_at(slots, tape.places[np.uint64(leaf)])
    return _kept(slots, load(slots, leaf) * derivative + 2.0 ** _least_power(slots))


@inlined
def _gather_gradients(tape: Tape, work: _PlainWorkspace, normalise: bool) -> None:
    """Write the marginals over the logits, less θ if the sum is normalised.

    On a free tape a label's marginals lack the labellings that leave it free, of zero gradient.
    """
    slots, weights = work.slots, work.weights
    for column in range(len(tape.columns)):
        first_leaf, states, first_logit, width = column_at(tape, column)
        if width == 1 and states == 2:
            no, yes = _marginal(tape, slots, first_leaf), _marginal(tape, slots, first_leaf + 1)
            if normalise:  # the difference, in a form that does not cancel near 1
                of_no, of_yes = load(weights, first_leaf), load(weights, first_leaf + 1)
                gap = yes * _kept(slots, of_no) - no * _kept(slots, of_yes)
                store(work.logits, first_logit, gap)
            else:
                store(work.logits, first_logit, yes / (yes + no))
        elif width:
            total = splat(slots, 0.0)
            for state in range(width):
                marginal = _marginal(tape, slots, first_leaf + state)
                store(work.logits, first_logit + state, marginal)
                total = total + marginal
            for state in range(width if normalise else 0):
                expected = total * _kept(slots, load(weights, first_leaf + state))
                gradient = load(work.logits, first_logit + state) - expected
                store(work.logits, first_logit + state, gradient)


@inlined
def _log_q(tape: Tape, work: _PlainWorkspace, lane: int) -> float:
    totals = work.totals
    if not totals[_BOUND, lane] < 2.0 ** (negligible(totals) - _least_power(totals) - 4):
        return np.nan
    root = np.float64(work.slots[tape.places[0] // VECTOR_WORDS, lane])
    return math.log(root) + np.float64(totals[_TAKEN_OUT, lane]) * LN2


@compiled
def log_partition(
    columns: Array,
    runs: Array,
    places: Array,
    logits: Array,
    known: Array,
    normalise: bool,
    scratch: Array,
    values: Array,
    gradients: Array,
) -> int:
    """Write A_V, or A_V − A_all, to `values`, and its gradient. Gives the number of NaNs."""
    tape = Tape(columns, runs, places)  # passed whole, it would be slow to type
    work = _workspace_in(scratch, tape, logits.shape[1], known.shape[1])
    lanes, unproved = scratch.shape[1], 0
    for row in range(0, len(logits), lanes):
        into_lanes(logits, row, work.logits)
        _weigh_leaves(tape, work)
        if known.shape[1]:
            into_lanes(known, row, work.known)
            _exclude(tape, work)
        _run_tape(tape, work)
        theirs = values[row : row + lanes]
        for lane in range(len(theirs)):
            value = _log_q(tape, work, lane)
            theirs[lane] = 0.0 if value > 0 and normalise else value
        if not normalise:
            _add_log_all(tape, work, theirs)
        for lane in range(len(theirs)):
            if not math.isfinite(theirs[lane]):
                theirs[lane], unproved = np.nan, unproved + 1
        _gather_gradients(tape, work, normalise)
        out_of_lanes(work.logits, row, gradients)
    return unproved


@compiled
def log_partition_in_chunks(
    columns: Array,
    runs: Array,
    places: Array,
    logits: Array,
    known: Array,
    normalise: bool,
    scratch: Array,
    values: Array,
    gradients: Array,
    counter: Array,
) -> None:
    """`log_partition` on the chunks that this thread claims, without Python's lock."""
    first = _ROWS_IN_A_CHUNK * fetch_and_increment(counter)
    while first < len(logits):
        at = slice(first, first + _ROWS_IN_A_CHUNK)
        log_partition(
            columns,
            runs,
            places,
            logits[at],
            known[at],
            normalise,
            scratch,
            values[at],
            gradients[at],
        )
        first = _ROWS_IN_A_CHUNK * fetch_and_increment(counter)
