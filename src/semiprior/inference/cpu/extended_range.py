"""The log-partition and its gradient in one fused pass, in numbers that cannot underflow.

The forward pass gives each node its value, and each term its weight within its gate. The backward
pass gives each node its flow: the probability that a valid label passes through it.
"""

import math
from typing import NamedTuple

import numpy as np

from semiprior.inference.cpu.arithmetic import (
    LN2,
    Vector,
    below,
    maximum,
    negligible,
    scale,
    split,
    split_exp,
)
from semiprior.inference.cpu.lanes import load, splat, store, where
from semiprior.inference.cpu.program import (
    Program,
    column_at,
    exclude,
    first_gate,
    into_lanes,
    node_count,
    out_of_lanes,
    take,
)
from semiprior.inference.cpu.scaled import Array, compiled, inlined, inlined_refcounted

# Rows of `totals`: the powers of two taken out of the leaves, and what is left of A_all.
_TAKEN_OUT, _ALL_MANTISSA, _ALL_EXPONENT = 0, 1, 2


class ExtendedWorkspace(NamedTuple):
    """Views of one thread's scratch memory."""

    logits: Array
    known: Array
    mantissas: Array
    exponents: Array
    terms: Array
    gate_totals: Array
    flows: Array
    theta: Array  # for each leaf, its probability without rules
    totals: Array
    spare: Array


@inlined_refcounted
def workspace_in(
    scratch: Array, program: Program, width: int, known_columns: int
) -> ExtendedWorkspace:
    nodes = node_count(program)
    logits, scratch = take(scratch, width)
    known, scratch = take(scratch, known_columns)
    mantissas, scratch = take(scratch, nodes)
    exponents, scratch = take(scratch, nodes)
    terms, scratch = take(scratch, len(program.children))
    gate_totals, scratch = take(scratch, len(program.starts))
    flows, scratch = take(scratch, nodes)
    theta, scratch = take(scratch, first_gate(program))
    totals, spare = take(scratch, 3)
    return ExtendedWorkspace(
        logits, known, mantissas, exponents, terms, gate_totals, flows, theta, totals, spare
    )


@inlined
def _weigh_yes_no(work: ExtendedWorkspace, no: int, position: int) -> tuple[Vector, Vector]:
    """The commonest column, with no loops. Gives its total, and the power of two taken out."""
    mantissa, exponent = split_exp(work.logits, load(work.logits, position))
    of_no, of_yes = where(exponent > 0.0, 0.0 - exponent, 0.0), where(exponent > 0.0, 0.0, exponent)
    store(work.mantissas, no + 1, mantissa)
    store(work.exponents, no, of_no)
    store(work.exponents, no + 1, of_yes)
    weight_of_no, weight_of_yes = scale(work.logits, of_no), mantissa * scale(work.logits, of_yes)
    total = weight_of_no + weight_of_yes
    inverse = 1.0 / total
    store(work.theta, no, weight_of_no * inverse)
    store(work.theta, no + 1, weight_of_yes * inverse)
    return total, 0.0 - of_no


@compiled
def _weigh_leaves(program: Program, work: ExtendedWorkspace) -> None:
    logits, mantissas, exponents, theta = work.logits, work.mantissas, work.exponents, work.theta
    zero = splat(logits, 0.0)
    taken_out, all_mantissa, all_exponent = zero, zero + 1.0, zero
    store(mantissas, 0, 1.0)
    store(exponents, 0, 0.0)
    for column in range(len(program.columns)):
        first_leaf, states, first_logit, width = column_at(program, column)
        stop = first_leaf + states
        for leaf in range(first_leaf, stop - width):
            store(mantissas, leaf, 1.0)
            store(exponents, leaf, 0.0)
        if width == 0:
            continue
        if width == 1 and states == 2:
            total, top = _weigh_yes_no(work, first_leaf, first_logit)
            all_mantissa, shift = split(all_mantissa * total)
            all_exponent, taken_out = all_exponent + shift, taken_out + top
            continue
        top = zero if width < states else zero - np.inf
        for position in range(width):
            mantissa, exponent = split_exp(logits, load(logits, first_logit + position))
            store(mantissas, stop - width + position, mantissa)
            store(exponents, stop - width + position, exponent)
            top = maximum(exponent, top)
        total = zero
        for leaf in range(first_leaf, stop):
            exponent = below(load(exponents, leaf), top)
            weight = load(mantissas, leaf) * scale(logits, exponent)
            store(exponents, leaf, exponent)
            store(theta, leaf, weight)
            total = total + weight
        inverse = 1.0 / total
        for leaf in range(first_leaf, stop):
            store(theta, leaf, load(theta, leaf) * inverse)
        all_mantissa, shift = split(all_mantissa * total)
        all_exponent = all_exponent + shift
        taken_out = taken_out + top
    store(work.totals, _TAKEN_OUT, taken_out)
    store(work.totals, _ALL_MANTISSA, all_mantissa)
    store(work.totals, _ALL_EXPONENT, all_exponent)


@compiled
def _evaluate_gates(program: Program, work: ExtendedWorkspace) -> None:
    starts, children = program.starts, program.children
    mantissas, exponents, terms = work.mantissas, work.exponents, work.terms
    lowest = splat(terms, np.finfo(terms.dtype).min)
    # A gate that is zero keeps a mantissa, so that nothing divides by zero.
    least = splat(terms, 2.0 ** negligible(terms))
    offset = first_gate(program)
    for gate in range(len(starts) - 1):
        start, stop = np.uint64(starts[gate]), np.uint64(starts[gate + 1])
        if stop - start == 1:
            left, right = children[start, 0], children[start, 1]
            top = load(exponents, left) + load(exponents, right)
            total = load(mantissas, left) * load(mantissas, right)
        else:
            top, total = lowest, least
            for term in range(start, stop):
                left, right = children[term, 0], children[term, 1]
                top = maximum(load(exponents, left) + load(exponents, right), top)
            for term in range(start, stop):
                left, right = children[term, 0], children[term, 1]
                gap = load(exponents, left) + load(exponents, right) - top
                weight = load(mantissas, left) * load(mantissas, right) * scale(terms, gap)
                store(terms, term, weight)
                total = total + weight
            store(work.gate_totals, gate, total)
        mantissa, shift = split(total)
        store(mantissas, offset + gate, mantissa)
        store(exponents, offset + gate, top + shift)


@compiled
def forward(
    program: Program, work: ExtendedWorkspace, logits: Array, known: Array, row: int
) -> None:
    """Give the nodes their values for the rows from `row` on, and the root its flow."""
    into_lanes(logits, row, work.logits)
    into_lanes(known, row, work.known)
    _weigh_leaves(program, work)
    exclude(program, work.known, work.exponents)
    _evaluate_gates(program, work)
    root = node_count(program) - 1
    is_possible = load(work.exponents, root) > np.finfo(work.terms.dtype).min
    nan_or_zero = load(work.totals, _ALL_MANTISSA) * 0.0
    for node in range(root):
        store(work.flows, node, 0.0)
    store(work.flows, root, where(is_possible, 1.0, 0.0) + nan_or_zero)


@compiled
def backward(program: Program, work: ExtendedWorkspace) -> None:
    starts, children, flows, terms = program.starts, program.children, work.flows, work.terms
    least = 2.0 ** negligible(terms)
    offset = first_gate(program)
    for gate in range(len(starts) - 2, -1, -1):
        start, stop = np.uint64(starts[gate]), np.uint64(starts[gate + 1])
        flow = load(flows, offset + gate)
        if stop - start == 1:
            left, right = children[start, 0], children[start, 1]
            store(flows, left, load(flows, left) + flow)
            store(flows, right, load(flows, right) + flow)
            continue
        flow = where(flow < least, 0.0, flow) / load(work.gate_totals, gate)
        for term in range(start, stop):
            left, right = children[term, 0], children[term, 1]
            share = flow * load(terms, term)
            store(flows, left, load(flows, left) + share)
            store(flows, right, load(flows, right) + share)


@compiled
def _gather_gradients(program: Program, work: ExtendedWorkspace, normalise: bool) -> None:
    """Write the marginals over the logits, less θ if the sum is normalised."""
    flows, theta = work.flows, work.theta
    root_flow = load(flows, node_count(program) - 1)
    for column in range(len(program.columns)):
        first_leaf, states, first_logit, width = column_at(program, column)
        for position in range(width):
            leaf = first_leaf + states - width + position
            gradient = load(flows, leaf)
            if normalise and width < states:
                # The same difference, in a form that does not cancel near 1.
                no, theta_of_no = load(flows, first_leaf), load(theta, first_leaf)
                gradient = gradient * theta_of_no - no * load(theta, leaf)
            elif normalise:
                gradient = gradient - load(theta, leaf)
            store(work.logits, first_logit + position, gradient * root_flow)


@inlined
def _log_partition(work: ExtendedWorkspace, lane: int, normalise: bool) -> float:
    root = len(work.flows) - 1
    if work.flows[root, lane] != 1.0:
        return -np.inf if work.flows[root, lane] == 0.0 else np.nan
    mantissa, exponent = np.float64(work.mantissas[root, lane]), work.exponents[root, lane]
    if not normalise:
        return math.log(mantissa) + (np.float64(exponent) + work.totals[_TAKEN_OUT, lane]) * LN2
    gap = np.float64(exponent) - work.totals[_ALL_EXPONENT, lane]
    return min(0.0, math.log(mantissa / work.totals[_ALL_MANTISSA, lane]) + gap * LN2)


@compiled
def log_partition(
    columns: Array,
    starts: Array,
    children: Array,
    logits: Array,
    known: Array,
    normalise: bool,
    scratch: Array,
    values: Array,
    gradients: Array,
) -> None:
    """Write A_V, or A_V − A_all, to `values`, and its gradient to `gradients`."""
    program = Program(columns, starts, children)  # passed whole, it would be slow to type
    work = workspace_in(scratch, program, logits.shape[1], known.shape[1])
    lanes = scratch.shape[1]
    for row in range(0, len(logits), lanes):
        forward(program, work, logits, known, row)
        backward(program, work)
        _gather_gradients(program, work, normalise)
        out_of_lanes(work.logits, row, gradients)
        for lane in range(min(lanes, len(logits) - row)):
            values[row + lane] = _log_partition(work, lane, normalise)
