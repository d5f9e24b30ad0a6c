"""The sum over valid labels and its gradient in plain floats, for the rows that those can hold.

Every sum starts from a tiny ε instead of zero. So no number is subnormal, and none is too small.
The root is then too large by at most ε times the sum of its derivatives by all the nodes, and a
marginal by ε times the sum of their values. Both sums are taken on the way. Where they are too
large to prove a row exact, its value is NaN, and it is left to `sums.py`.
"""

import math
from typing import NamedTuple

import numpy as np

from semiprior.inference.cpu.lanes import (
    exponent_of,
    floor,
    load,
    power_of_two,
    splat,
    store,
    where,
)
from semiprior.inference.cpu.program import column_at, first_gate, into_lanes, out_of_lanes, take
from semiprior.inference.cpu.scaled import (
    LN2,
    Vector,
    compiled,
    exp_of_rest,
    inlined,
    maximum,
    negligible,
    split,
)
from semiprior.inference.cpu.tape import Tape
from semiprior.logic.core.columns import UNKNOWN

# Logits are raised to minus twice this. A row in which that might matter is not proved.
_LARGEST_LOGIT = 1e4
# Scaling takes the largest value to this power of two, as values fall faster than they rise.
_HEADROOM = 16.0
# Rows of `Work.totals`: the powers of two taken out of the leaves and out of the gates, what is
# left of A_all, and the sum that bounds the error.
_OF_LEAVES, _OF_GATES, _ALL_MANTISSA, _ALL_EXPONENT, _BOUND = range(5)


class Work(NamedTuple):
    logits: np.ndarray
    known: np.ndarray
    slots: np.ndarray
    weights: np.ndarray  # the leaves before any is ruled out
    sums: np.ndarray  # of each column's weights
    factors: np.ndarray
    totals: np.ndarray


def vectors_needed(tape: Tape) -> int:
    leaves = int(tape.columns[-1, 0] + tape.columns[-1, 1])
    return int(tape.stages[-1, 2]) + 2 * leaves + 2 * len(tape.columns) + len(tape.stages) + 8


@inlined
def _work_in(scratch: np.ndarray, tape: Tape, width: int, known_columns: int) -> Work:
    leaves = first_gate(tape)
    logits, scratch = take(scratch, width)
    known, scratch = take(scratch, known_columns)
    slots, scratch = take(scratch, tape.stages[-1, 2])
    weights, scratch = take(scratch, leaves) if known_columns else (slots, scratch)
    sums, scratch = take(scratch, len(tape.columns))
    factors, totals = take(scratch, len(tape.stages))
    return Work(logits, known, slots, weights, sums, factors, totals)


@inlined
def _least_power(rows: np.ndarray) -> float:
    """That of ε."""
    return np.finfo(rows.dtype).minexp + 6


@inlined
def _power(rows: np.ndarray, exponent: Vector) -> Vector:
    return power_of_two(maximum(exponent, splat(rows, _least_power(rows))))


@inlined
def _split_exp(logits: np.ndarray, position: int) -> tuple[Vector, Vector]:
    logit = maximum(splat(logits, -2 * _LARGEST_LOGIT), load(logits, position))  # NaN stays
    exponent = floor(logit * (1 / LN2) + 0.5)
    return exp_of_rest(logits, logit, exponent), exponent


@inlined
def _weigh_leaves(tape: Tape, work: Work) -> None:
    logits, weights = work.logits, work.weights
    zero = splat(logits, 0.0)
    taken_out, all_mantissa, all_exponent, largest = zero, zero + 1.0, zero, zero
    store(work.slots, 0, 1.0)
    for column in range(len(tape.columns)):
        first_leaf, states, first_logit, width = column_at(tape, column)
        if width == 0:
            for leaf in range(first_leaf, first_leaf + states):
                store(weights, leaf, 1.0)
            continue
        if width < states:
            mantissa, exponent = _split_exp(logits, first_logit)
            top = maximum(exponent, zero)
            of_no, of_yes = _power(logits, zero - top), mantissa * _power(logits, exponent - top)
            store(weights, first_leaf, of_no)
            store(weights, first_leaf + 1, of_yes)
            total = of_no + of_yes
        else:
            top, total = zero - np.inf, zero
            for position in range(first_logit, first_logit + width):
                top = maximum(load(logits, position), top)
            top = floor(top * (1 / LN2) + 0.5)
            for state in range(width):
                mantissa, exponent = _split_exp(logits, first_logit + state)
                weight = mantissa * _power(logits, exponent - top)
                store(weights, first_leaf + state, weight)
                total = total + weight
        store(work.sums, column, total)
        taken_out, largest = taken_out + top, maximum(top * top, largest)
        all_mantissa = all_mantissa * total
        if width > 1 or column % 32 == 0:
            all_mantissa, shift = split(all_mantissa)
            all_exponent = all_exponent + shift
    store(work.totals, _OF_LEAVES, taken_out)
    store(work.totals, _ALL_MANTISSA, all_mantissa)
    store(work.totals, _ALL_EXPONENT, all_exponent)
    store(work.totals, _BOUND, where(largest < _LARGEST_LOGIT**2, all_mantissa * 0.0, np.inf))


@inlined
def _exclude(tape: Tape, work: Work) -> None:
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
def _play(tape: Tape, work: Work) -> None:
    terms, stages, slots = tape.terms, tape.stages, work.slots
    total = epsilon = splat(slots, 2.0 ** _least_power(slots))
    bound, taken_out = load(work.totals, _BOUND), splat(slots, 0.0)
    turn, nodes = len(stages) // 2 - 1, len(slots) // 2
    at, one, two, three = np.uint64(0), np.uint64(1), np.uint64(2), np.uint64(3)
    for stage in range(len(stages)):
        end, first, stop = stages[stage, 0], stages[stage, 1], stages[stage, 2]
        while at < end:
            total = total + load(slots, terms[at]) * load(slots, terms[at + one])
            ended = terms[at + two]
            if ended != 0:
                store(slots, ended, total)
                bound, total = bound + total, epsilon
            at += three
        if stage == turn:
            inverse = 1.0 / load(slots, nodes - 1)
            store(slots, 2 * nodes - 1, inverse)
            bound = bound + inverse
        elif stage < turn:
            top = epsilon
            for slot in range(first, stop):
                top = maximum(load(slots, slot), top)
            exponent = maximum(exponent_of(top) - _HEADROOM, splat(slots, _least_power(slots)))
            store(work.factors, stage, power_of_two(0.0 - exponent))
            taken_out = taken_out + exponent
        for slot in range(first, stop):
            scaled = epsilon + load(slots, slot) * load(work.factors, min(stage, 2 * turn - stage))
            store(slots, slot, scaled)
            bound = bound + scaled
    store(work.totals, _OF_GATES, taken_out)
    store(work.totals, _BOUND, bound)


@inlined
def _kept(rows: np.ndarray, share: Vector) -> Vector:
    return where(share > 2.0 ** negligible(rows), share, 0.0)


@inlined
def _marginal(slots: np.ndarray, leaf: int) -> Vector:
    derivative = load(slots, len(slots) // 2 + leaf)
    return _kept(slots, load(slots, leaf) * derivative + 2.0 ** _least_power(slots))


@inlined
def _gather_slopes(tape: Tape, work: Work, normalise: bool) -> None:
    """Write the marginals over the logits, less θ if the sum is normalised."""
    slots, weights = work.slots, work.weights
    for column in range(len(tape.columns)):
        first_leaf, states, first_logit, width = column_at(tape, column)
        if width == 1 and states == 2:
            no, yes = _marginal(slots, first_leaf), _marginal(slots, first_leaf + 1)
            if normalise:  # the difference, in a form that does not cancel near 1
                of_no, of_yes = load(weights, first_leaf), load(weights, first_leaf + 1)
                gap = yes * _kept(slots, of_no) - no * _kept(slots, of_yes)
                store(work.logits, first_logit, gap / load(work.sums, column))
            else:
                store(work.logits, first_logit, yes / (yes + no))
        elif width:
            inverse = (1.0 if normalise else 0.0) / load(work.sums, column)
            for state in range(width):
                theta = _kept(slots, load(weights, first_leaf + state)) * inverse
                store(
                    work.logits, first_logit + state, _marginal(slots, first_leaf + state) - theta
                )


@inlined
def _log_sum(work: Work, lane: int, normalise: bool) -> float:
    totals = work.totals
    if not totals[_BOUND, lane] < 2.0 ** (negligible(totals) - _least_power(totals) - 4):
        return np.nan
    root = np.float64(work.slots[len(work.slots) // 2 - 1, lane])
    exponent = np.float64(totals[_OF_GATES, lane])
    if not normalise:
        return math.log(root) + (exponent + totals[_OF_LEAVES, lane]) * LN2
    exponent -= totals[_ALL_EXPONENT, lane]
    return min(0.0, math.log(root / totals[_ALL_MANTISSA, lane]) + exponent * LN2)


@compiled
def log_sum(
    columns: np.ndarray,
    terms: np.ndarray,
    stages: np.ndarray,
    logits: np.ndarray,
    known: np.ndarray,
    normalise: bool,
    scratch: np.ndarray,
    values: np.ndarray,
    slopes: np.ndarray,
) -> int:
    """Write A_V, or A_V − A_all, to `values`, and its gradient to `slopes`. Counts the NaNs."""
    tape = Tape(columns, terms, stages)  # passed whole, it would be slow to type
    work = _work_in(scratch, tape, logits.shape[1], known.shape[1])
    lanes, unproved = scratch.shape[1], 0
    # Nothing writes the derivative by a leaf that no gate uses, nor a root with no terms.
    nodes = len(work.slots) // 2
    for slot in range(nodes - 1, nodes + first_gate(tape)):
        store(work.slots, slot, 0.0)
    for row in range(0, len(logits), lanes):
        into_lanes(logits, row, work.logits)
        _weigh_leaves(tape, work)
        if known.shape[1]:
            into_lanes(known, row, work.known)
            _exclude(tape, work)
        _play(tape, work)
        _gather_slopes(tape, work, normalise)
        out_of_lanes(work.logits, row, slopes)
        for lane in range(min(lanes, len(logits) - row)):
            values[row + lane] = value = _log_sum(work, lane, normalise)
            unproved += value != value
    return unproved
