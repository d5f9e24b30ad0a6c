"""Fractional belief propagation between circuits (Wiegerinck and Heskes, 2003), a row in each lane.

A column's belief is its logits plus a message from each factor that mentions it, times that
factor's power, all in logs. An update takes a factor's old messages whole out of the beliefs, and
evaluates its circuit on what is left. The circuit's derivatives are the new messages. A belief of
−∞ is proven, and stays. With powers of 1 the sum is the Bethe approximation.
"""

from typing import NamedTuple

import numpy as np

from semiprior.inference.cpu.arithmetic import (
    Vector,
    below,
    log_of,
    maximum,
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
    out_of_lanes,
    take,
)
from semiprior.inference.cpu.scaled import Array, compiled, inlined

# What an update does with the new messages: takes them, damps them, or takes them for good.
REPLACE, DAMP, FINAL = 0, 1, 2

_DAMPING = 0.75


@inlined
def get(numbers: Array, node: int) -> tuple[Vector, Vector]:
    """A node's number: its mantissa, then its exponent."""
    return load(numbers, 2 * node), load(numbers, 2 * node + 1)


@inlined
def put(numbers: Array, node: int, mantissa: Vector, exponent: Vector) -> None:
    store(numbers, 2 * node, mantissa)
    store(numbers, 2 * node + 1, exponent)


@inlined
def _added(
    rows: Array, mantissa: Vector, exponent: Vector, more: Vector, its_exponent: Vector
) -> tuple[Vector, Vector]:
    """The first exponent must be above −∞."""
    gap = its_exponent - exponent
    is_larger = gap > 0.0
    shrink = scale(rows, where(is_larger, 0.0 - gap, gap))
    total = where(is_larger, mantissa * shrink + more, more * shrink + mantissa)
    return total, where(is_larger, its_exponent, exponent)


@compiled
def differentiate(
    program: Program, first: int, stop: int, root: int, values: Array, gradients: Array
) -> None:
    """Evaluate the gates from `first` to `stop`, the last of which is the node `root`.

    The leaves must have their values, and gradients of zero. Unlike the flows of `extended_range`,
    these keep what is negligible under the present logits: another factor may rule out all else.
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
        put(gradients, offset + gate, zero, lowest)
    put(gradients, root, zero + 1.0, zero)
    for gate in range(stop - 1, first - 1, -1):
        gradient, exponent = get(gradients, offset + gate)
        gradient, shift = split(gradient)
        exponent = exponent + shift
        for term in range(np.uint64(starts[gate]), np.uint64(starts[gate + 1])):
            for side in range(2):
                child, sibling = children[term, side], children[term, 1 - side]
                if child:
                    value, of_value = get(values, sibling)
                    total, top = get(gradients, child)
                    total, top = _added(values, total, top, gradient * value, exponent + of_value)
                    put(gradients, child, total, top)


class FactorGraph(NamedTuple):
    """The factors' circuits end to end, each with its own numbering of nodes.

    Attributes:
        factors: The start and stop of each one's `leaves`, and of its gates.
        leaves: For each leaf of each factor, its number among the leaves of all columns.
        schedule: In turn, a factor and what to do with its messages. Its last is its one `FINAL`.
    """

    columns: Array
    starts: Array
    children: Array
    factors: Array
    leaves: Array
    schedule: Array
    powers: Array


class _MessageWorkspace(NamedTuple):
    beliefs: Array
    messages: Array
    # Of the nodes of one factor.
    values: Array
    gradients: Array


def vectors_needed(graph: FactorGraph) -> int:
    leaves = 1 + int(graph.columns[:, 1].sum())
    return 5 * leaves + len(graph.leaves) + 4 * _most_nodes(graph.factors)


@compiled
def _most_nodes(factors: Array) -> int:
    most = 1
    for first_leaf, stop_leaf, first, stop in factors:
        most = max(most, 1 + stop_leaf - first_leaf + stop - first)
    return most


@inlined
def _update_messages(
    graph: FactorGraph, work: _MessageWorkspace, factor: int, is_damped: bool, most: Vector
) -> Vector:
    """Renew the factor's messages. Gives its part in the log of the whole sum."""
    beliefs, messages, values, gradients = work
    factors, leaves = graph.factors, graph.leaves
    start, stop, power = factors[factor, 0], factors[factor, 1], graph.powers[factor]
    zero, lowest = splat(values, 0.0), splat(values, np.finfo(values.dtype).min)
    for at in range(start, stop):
        mantissa, exponent = split_exp(values, load(beliefs, leaves[at]) - load(messages, at))
        put(values, 1 + at - start, mantissa, exponent)
        put(gradients, 1 + at - start, zero, lowest)
    root = stop - start + factors[factor, 3] - factors[factor, 2]
    program = Program(graph.columns, graph.starts, graph.children)
    differentiate(program, factors[factor, 2], factors[factor, 3], root, values, gradients)
    total, of_total = get(values, root)
    log_total = log_of(values, total, of_total)
    inverse = where(log_total > -np.inf, 1.0 / total, 1.0)
    of_inverse = where(log_total > -np.inf, 0.0 - of_total, -np.inf)
    for at in range(start, stop):
        gradient, exponent = get(gradients, 1 + at - start)
        old, new = load(messages, at), log_of(values, gradient * inverse, exponent + of_inverse)
        is_possible = new > -np.inf
        if is_damped:
            new = maximum(where(new > most, most, new), 0.0 - most)
            new = old + (new - old) * _DAMPING
        belief = load(beliefs, leaves[at]) + (new - old) * power
        store(beliefs, leaves[at], where(is_possible, belief, -np.inf))
        store(messages, at, where(is_possible, new, 0.0))
    return log_total * power


@inlined
def _add_lanes(vector: Vector, spare: Array, totals: Array) -> None:
    """Long sums are kept in float64."""
    store(spare, 0, vector)
    for lane in range(len(totals)):
        totals[lane] += spare[0, lane]


@compiled
def _normalise(
    program: Program, logs: Array, shares: Array, totals: Array, inputs_too: bool
) -> None:
    """Turn each column's `logs` into log-probabilities and `shares`, and add up what that takes."""
    for column in range(len(program.columns)):
        first, states, _, width = column_at(program, column)
        if not (width or inputs_too):
            continue
        top, total = splat(logs, -np.inf), splat(logs, 0.0)
        for leaf in range(first, first + states):
            top = maximum(load(logs, leaf), top)
        for leaf in range(first, first + states):
            mantissa, exponent = split_exp(logs, below(load(logs, leaf), top))
            store(shares, leaf, mantissa * scale(logs, exponent))
            total = total + load(shares, leaf)
        log_total, inverse = log_of(logs, total, splat(logs, 0.0)), 1.0 / total
        for leaf in range(first, first + states):
            store(logs, leaf, below(load(logs, leaf), top) - log_total)
            store(shares, leaf, load(shares, leaf) * inverse)
        # No column has the leaf 0, so it is spare.
        _add_lanes(top, shares, totals)
        _add_lanes(log_total, shares, totals)


@compiled
def _initial_beliefs(program: Program, logits: Array, beliefs: Array) -> Vector:
    """Start from the logits. Gives a bound on a sensible message, which is NaN if a logit is."""
    most = splat(logits, 0.0)
    for column in range(len(program.columns)):
        first_leaf, states, first_logit, width = column_at(program, column)
        for leaf in range(first_leaf, first_leaf + states - width):
            store(beliefs, leaf, 0.0)
        for position in range(width):
            logit = load(logits, first_logit + position)
            store(beliefs, first_leaf + states - width + position, logit)
            size = where(logit < 0.0, 0.0 - logit, logit)
            most = most + where(size > 1e30, 0.0, size) + 1.0
    return most * 2.0 + 100.0


@compiled
def log_partition(
    graph: FactorGraph,
    logits: Array,
    known: Array,
    normalise: bool,
    scratch: Array,
    values: Array,
    gradients: Array,
) -> None:
    """Write the estimate of A_V, or of A_V − A_all, to `values`; the beliefs to `gradients`."""
    program, lanes = Program(graph.columns, graph.starts, graph.children), scratch.shape[1]
    in_lanes, scratch = take(scratch, logits.shape[1])
    given, scratch = take(scratch, known.shape[1])
    beliefs, scratch = take(scratch, first_gate(program))
    theta, scratch = take(scratch, first_gate(program))
    shares, scratch = take(scratch, first_gate(program))
    messages, scratch = take(scratch, len(graph.leaves))
    of_nodes, scratch = take(scratch, 2 * _most_nodes(graph.factors))
    work = _MessageWorkspace(beliefs, messages, of_nodes, scratch)
    put(of_nodes, 0, splat(scratch, 1.0), splat(scratch, 0.0))
    for row in range(0, len(logits), lanes):
        into_lanes(logits, row, in_lanes)
        into_lanes(known, row, given)
        most = _initial_beliefs(program, in_lanes, beliefs)
        of_all, totals = np.zeros(lanes), np.zeros(lanes)
        _normalise(program, beliefs, theta, of_all, False)
        exclude(program, given, beliefs)
        messages[:] = 0.0
        for update in range(len(graph.schedule)):
            factor, kind = graph.schedule[update, 0], graph.schedule[update, 1]
            log_total = _update_messages(graph, work, factor, kind == DAMP, most)
            if kind == FINAL:
                _add_lanes(log_total, shares, totals)
        _normalise(program, beliefs, shares, totals, True)
        _add_lanes(most * 0.0, shares, totals)
        for lane in range(lanes):
            # Gradients are zero where nothing is valid, and NaN where a logit is.
            shares[0, lane] = 0.0 if totals[lane] == -np.inf else 1.0 + totals[lane] * 0.0
        for column in range(len(program.columns)):
            first_leaf, states, first_logit, width = column_at(program, column)
            for position in range(width):
                leaf = first_leaf + states - width + position
                gradient = (
                    load(shares, leaf) - load(theta, leaf) if normalise else load(shares, leaf)
                )
                store(in_lanes, first_logit + position, gradient * load(shares, 0))
        out_of_lanes(in_lanes, row, gradients)
        for lane in range(min(lanes, len(logits) - row)):
            total = totals[lane]
            values[row + lane] = np.minimum(total, 0.0) if normalise else total + of_all[lane]
