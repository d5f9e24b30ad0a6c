"""The best valid label: the same walk with max for sum, and the choices traced back."""

import numpy as np

from semiprior.inference.cpu.lanes import is_zero, load, splat, store, where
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
from semiprior.inference.cpu.scaled import below, compiled, maximum
from semiprior.logic.core.columns import UNKNOWN


@compiled
def score_leaves(
    program: Program, logits: np.ndarray, known: np.ndarray, scores: np.ndarray
) -> None:
    """Each leaf's logit below its column's best. A row with a NaN gets no leaf at all."""
    zero = splat(scores, 0.0)
    barred = zero
    store(scores, 0, 0.0)
    for column in range(len(program.columns)):
        first_leaf, states, first_logit, width = column_at(program, column)
        stop = first_leaf + states
        if width == 1 and states == 2:
            logit = load(logits, first_logit)
            barred = where(logit == logit, barred, -np.inf)
            store(scores, first_leaf, where(logit > 0.0, zero - logit, 0.0))
            store(scores, first_leaf + 1, where(logit < 0.0, logit, 0.0))
            continue
        top = zero if width < states else zero - np.inf
        for position in range(width):
            logit = load(logits, first_logit + position)
            top = maximum(logit, top)
            barred = where(logit == logit, barred, -np.inf)
        for leaf in range(first_leaf, stop - width):
            store(scores, leaf, zero - top)
        for position in range(width):
            store(scores, stop - width + position, below(load(logits, first_logit + position), top))
    for leaf in range(1, 1 + program.columns[0, 1]):
        store(scores, leaf, where(barred < 0.0, barred, load(scores, leaf)))
    exclude(program, known, scores)


@compiled
def _best_up(program: Program, scores: np.ndarray) -> None:
    starts, children = program.starts, program.children
    offset = first_gate(program)
    for gate in range(len(starts) - 1):
        best = splat(scores, -np.inf)
        for term in range(np.uint64(starts[gate]), np.uint64(starts[gate + 1])):
            best = maximum(load(scores, children[term, 0]) + load(scores, children[term, 1]), best)
        store(scores, offset + gate, best)


@compiled
def _trace_down(program: Program, scores: np.ndarray, chosen: np.ndarray) -> None:
    """Mark the nodes of one best label. Of tied terms only the first is taken."""
    starts, children = program.starts, program.children
    offset, root = first_gate(program), node_count(program) - 1
    for node in range(root):
        store(chosen, node, 0.0)
    store(chosen, root, where(load(scores, root) > -np.inf, 1.0, 0.0))
    for gate in range(len(starts) - 2, -1, -1):
        waiting, best = load(chosen, offset + gate), load(scores, offset + gate)
        if is_zero(waiting):  # most of the circuit is off every lane's best label
            continue
        for term in range(np.uint64(starts[gate]), np.uint64(starts[gate + 1])):
            left, right = children[term, 0], children[term, 1]
            taken = where(load(scores, left) + load(scores, right) == best, waiting, 0.0)
            waiting = waiting - taken
            store(chosen, left, load(chosen, left) + taken)
            store(chosen, right, load(chosen, right) + taken)


@compiled
def mode(
    columns: np.ndarray,
    starts: np.ndarray,
    children: np.ndarray,
    logits: np.ndarray,
    known: np.ndarray,
    scratch: np.ndarray,
    assignments: np.ndarray,
) -> None:
    program = Program(columns, starts, children)
    lane_logits, scratch = take(scratch, logits.shape[1])
    states, scratch = take(scratch, len(program.columns))
    scores, scratch = take(scratch, node_count(program))
    chosen, scratch = take(scratch, node_count(program))
    for row in range(0, len(logits), scratch.shape[1]):
        into_lanes(logits, row, lane_logits)
        into_lanes(known, row, states)
        score_leaves(program, lane_logits, states[: known.shape[1]], scores)
        _best_up(program, scores)
        _trace_down(program, scores, chosen)
        for column in range(len(program.columns)):
            first_leaf, count, _, width = column_at(program, column)
            state = splat(states, UNKNOWN)
            for value in range(count - (width == 0)):
                state = where(load(chosen, first_leaf + value) > 0.0, value, state)
            store(states, column, state)
        out_of_lanes(states, row, assignments)
