"""Belief propagation between circuits, with a row of the batch in each lane.

A column's *belief* is its logits plus a *message* from each factor that mentions it, times that
factor's *power*, all in logs. A visit to a factor takes its old messages whole out of the beliefs,
and evaluates its circuit on what is left. The circuit's derivatives are the new messages. A belief
of −∞ is proven, and stays. With powers of 1 the sum is Bethe's estimate; below, it is fractional.
"""

from typing import NamedTuple

import numpy as np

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
from semiprior.inference.cpu.scaled import (
    Vector,
    below,
    compiled,
    inlined,
    maximum,
    scale,
    split_exp,
)
from semiprior.inference.cpu.slopes import differentiate, get, log_of, put

# What a visit does with the new messages: takes them, takes a share, or takes them for good.
TAKE, DAMP, SETTLE = 0, 1, 2

_SHARE = 0.75


class FactorGraph(NamedTuple):
    """The factors' circuits end to end, each with its own numbering of nodes.

    Attributes:
        factors: The start and stop of each one's `leaves`, and of its gates.
        leaves: For each leaf of each factor, its number among the leaves of all columns.
        visits: In turn, a factor and what to do with its messages. Each is settled once, last.
    """

    columns: np.ndarray
    starts: np.ndarray
    children: np.ndarray
    factors: np.ndarray
    leaves: np.ndarray
    visits: np.ndarray
    powers: np.ndarray


class _Work(NamedTuple):
    beliefs: np.ndarray
    messages: np.ndarray
    # Of the nodes of one factor.
    values: np.ndarray
    slopes: np.ndarray


def vectors_needed(graph: FactorGraph) -> int:
    leaves = 1 + int(graph.columns[:, 1].sum())
    return 5 * leaves + len(graph.leaves) + 4 * _most_nodes(graph.factors)


@compiled
def _most_nodes(factors: np.ndarray) -> int:
    most = 1
    for first_leaf, stop_leaf, first, stop in factors:
        most = max(most, 1 + stop_leaf - first_leaf + stop - first)
    return most


@inlined
def _visit(graph: FactorGraph, work: _Work, factor: int, is_damped: bool, most: Vector) -> Vector:
    """Renew the factor's messages. Gives its part in the log of the whole sum."""
    beliefs, messages, values, slopes = work
    factors, leaves = graph.factors, graph.leaves
    start, stop, power = factors[factor, 0], factors[factor, 1], graph.powers[factor]
    zero, lowest = splat(values, 0.0), splat(values, np.finfo(values.dtype).min)
    for at in range(start, stop):
        mantissa, exponent = split_exp(values, load(beliefs, leaves[at]) - load(messages, at))
        put(values, 1 + at - start, mantissa, exponent)
        put(slopes, 1 + at - start, zero, lowest)
    root = stop - start + factors[factor, 3] - factors[factor, 2]
    program = Program(graph.columns, graph.starts, graph.children)
    differentiate(program, factors[factor, 2], factors[factor, 3], root, values, slopes)
    total, of_total = get(values, root)
    log_total = log_of(values, total, of_total)
    inverse = where(log_total > -np.inf, 1.0 / total, 1.0)
    of_inverse = where(log_total > -np.inf, 0.0 - of_total, -np.inf)
    for at in range(start, stop):
        slope, exponent = get(slopes, 1 + at - start)
        old, new = load(messages, at), log_of(values, slope * inverse, exponent + of_inverse)
        is_possible = new > -np.inf
        if is_damped:
            new = maximum(where(new > most, most, new), 0.0 - most)
            new = old + (new - old) * _SHARE
        belief = load(beliefs, leaves[at]) + (new - old) * power
        store(beliefs, leaves[at], where(is_possible, belief, -np.inf))
        store(messages, at, where(is_possible, new, 0.0))
    return log_total * power


@inlined
def _add_lanes(vector: Vector, spare: np.ndarray, totals: np.ndarray) -> None:
    """Long sums are kept in float64."""
    store(spare, 0, vector)
    for lane in range(len(totals)):
        totals[lane] += spare[0, lane]


@compiled
def _normalise(
    program: Program, logs: np.ndarray, shares: np.ndarray, totals: np.ndarray, inputs_too: bool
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
def _believe(program: Program, logits: np.ndarray, beliefs: np.ndarray) -> Vector:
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
def log_sum(
    graph: FactorGraph,
    logits: np.ndarray,
    known: np.ndarray,
    normalise: bool,
    scratch: np.ndarray,
    values: np.ndarray,
    slopes: np.ndarray,
) -> None:
    """Write the estimate of A_V, or of A_V − A_all, to `values`; the beliefs to `slopes`."""
    program, lanes = Program(graph.columns, graph.starts, graph.children), scratch.shape[1]
    in_lanes, scratch = take(scratch, logits.shape[1])
    given, scratch = take(scratch, known.shape[1])
    beliefs, scratch = take(scratch, first_gate(program))
    theta, scratch = take(scratch, first_gate(program))
    shares, scratch = take(scratch, first_gate(program))
    messages, scratch = take(scratch, len(graph.leaves))
    of_nodes, scratch = take(scratch, 2 * _most_nodes(graph.factors))
    work = _Work(beliefs, messages, of_nodes, scratch)
    put(of_nodes, 0, splat(scratch, 1.0), splat(scratch, 0.0))
    for row in range(0, len(logits), lanes):
        into_lanes(logits, row, in_lanes)
        into_lanes(known, row, given)
        most = _believe(program, in_lanes, beliefs)
        of_all, totals = np.zeros(lanes), np.zeros(lanes)
        _normalise(program, beliefs, theta, of_all, False)
        exclude(program, given, beliefs)
        messages[:] = 0.0
        for visit in range(len(graph.visits)):
            factor, kind = graph.visits[visit, 0], graph.visits[visit, 1]
            log_total = _visit(graph, work, factor, kind == DAMP, most)
            if kind == SETTLE:
                _add_lanes(log_total, shares, totals)
        _normalise(program, beliefs, shares, totals, True)
        _add_lanes(most * 0.0, shares, totals)
        for lane in range(lanes):
            # Slopes are zero where nothing is valid, and NaN where a logit is.
            shares[0, lane] = 0.0 if totals[lane] == -np.inf else 1.0 + totals[lane] * 0.0
        for column in range(len(program.columns)):
            first_leaf, states, first_logit, width = column_at(program, column)
            for position in range(width):
                leaf = first_leaf + states - width + position
                slope = load(shares, leaf) - load(theta, leaf) if normalise else load(shares, leaf)
                store(in_lanes, first_logit + position, slope * load(shares, 0))
        out_of_lanes(in_lanes, row, slopes)
        for lane in range(min(lanes, len(logits) - row)):
            total = totals[lane]
            values[row + lane] = np.minimum(total, 0.0) if normalise else total + of_all[lane]
