"""The mode and the k best by max-product with backtracking, and ancestral sampling."""

import numpy as np

from semiprior.inference.cpu.arithmetic import below, maximum
from semiprior.inference.cpu.extended_range import forward, workspace_in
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
from semiprior.inference.cpu.scaled import Array, compiled
from semiprior.logic.core.columns import UNKNOWN


@compiled
def score_leaves(program: Program, logits: Array, known: Array, scores: Array) -> None:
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
def _max_product(program: Program, scores: Array) -> None:
    starts, children = program.starts, program.children
    offset = first_gate(program)
    for gate in range(len(starts) - 1):
        best = splat(scores, -np.inf)
        for term in range(np.uint64(starts[gate]), np.uint64(starts[gate + 1])):
            best = maximum(load(scores, children[term, 0]) + load(scores, children[term, 1]), best)
        store(scores, offset + gate, best)


@compiled
def _backtrack(program: Program, scores: Array, chosen: Array) -> None:
    """Mark the nodes of one best label. Of tied terms only the first is taken."""
    starts, children = program.starts, program.children
    offset, root = first_gate(program), node_count(program) - 1
    for node in range(root):
        store(chosen, node, 0.0)
    store(chosen, root, where(load(scores, root) > -np.inf, 1.0, 0.0))
    for gate in range(len(starts) - 2, -1, -1):
        pending, best = load(chosen, offset + gate), load(scores, offset + gate)
        if is_zero(pending):  # most of the circuit is off every lane's best label
            continue
        for term in range(np.uint64(starts[gate]), np.uint64(starts[gate + 1])):
            left, right = children[term, 0], children[term, 1]
            taken = where(load(scores, left) + load(scores, right) == best, pending, 0.0)
            pending = pending - taken
            store(chosen, left, load(chosen, left) + taken)
            store(chosen, right, load(chosen, right) + taken)


@compiled
def mode(
    columns: Array,
    starts: Array,
    children: Array,
    logits: Array,
    known: Array,
    scratch: Array,
    assignments: Array,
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
        _max_product(program, scores)
        _backtrack(program, scores, chosen)
        for column in range(len(program.columns)):
            first_leaf, count, _, width = column_at(program, column)
            state = splat(states, UNKNOWN)
            for value in range(count - (width == 0)):
                state = where(load(chosen, first_leaf + value) > 0.0, value, state)
            store(states, column, state)
        out_of_lanes(states, row, assignments)


@compiled
def _leaf_states(program: Program) -> Array:
    """Each leaf's column, and its entry in an assignment."""
    leaf_states = np.zeros((first_gate(program), 2), np.int64)
    for column in range(len(program.columns)):
        first_leaf, states, _, width = column_at(program, column)
        for state in range(states):
            is_empty = width == 0 and state == states - 1
            leaf_states[first_leaf + state, 0] = column
            leaf_states[first_leaf + state, 1] = UNKNOWN if is_empty else state
    return leaf_states


@compiled
def _sample_term(weights: Array, start: int, stop: int, remaining: float) -> int:
    drawn = start
    for term in range(start, stop):
        if weights[term] > 0:
            drawn = term
            remaining -= weights[term]
            if remaining < 0:
                break
    return drawn


@compiled
def sample(
    program: Program,
    logits: Array,
    known: Array,
    random: np.random.Generator,
    scratch: Array,
    assignments: Array,
) -> None:
    """Fill `assignments`, shaped (samples, rows, columns), for the rows that have a valid label."""
    work = workspace_in(scratch, program, logits.shape[1], known.shape[1])
    leaf_states = _leaf_states(program)
    offset, root, lanes = first_gate(program), node_count(program) - 1, scratch.shape[1]
    pending = np.empty(2 * node_count(program), np.int64)
    for row in range(len(logits)):
        lane = row % lanes
        if lane == 0:
            forward(program, work, logits, known, row)
        weights = work.terms[:, lane]
        for draw in range(len(assignments) if work.flows[root, lane] == 1.0 else 0):
            pending[0], size = root, 1
            while size:
                size -= 1
                node = pending[size]
                if node >= offset:
                    term, stop = program.starts[node - offset], program.starts[node - offset + 1]
                    if stop - term > 1:
                        point = random.random() * work.gate_totals[node - offset, lane]
                        term = _sample_term(weights, term, stop, point)
                    pending[size] = program.children[term, 0]
                    pending[size + 1] = program.children[term, 1]
                    size += 2
                elif node:
                    assignments[draw, row, leaf_states[node, 0]] = leaf_states[node, 1]


@compiled
def _rank_gates(program: Program, best: Array, origins: Array) -> None:
    """Each gate's k best scores, and for each its term and the ranks within the two children."""
    offset, k = first_gate(program), best.shape[1]
    for gate in range(len(program.starts) - 1):
        node = offset + gate
        for term in range(program.starts[gate], program.starts[gate + 1]):
            left, right = program.children[term, 0], program.children[term, 1]
            for left_rank in range(k):
                # A pair of ranks (i, j) is behind (i + 1)(j + 1) − 1 others of the same term.
                for right_rank in range(k // (left_rank + 1)):
                    score = best[left, left_rank] + best[right, right_rank]
                    if not score > best[node, k - 1]:
                        break
                    rank = k - 1
                    while rank and best[node, rank - 1] < score:
                        best[node, rank] = best[node, rank - 1]
                        for part in range(3):
                            origins[node, rank, part] = origins[node, rank - 1, part]
                        rank -= 1
                    best[node, rank] = score
                    origins[node, rank, 0] = term
                    origins[node, rank, 1] = left_rank
                    origins[node, rank, 2] = right_rank


@compiled
def top(program: Program, logits: Array, known: Array, scratch: Array, assignments: Array) -> None:
    """Fill `assignments`, shaped (k, rows, columns), best first, as far as valid labels last."""
    offset, nodes, k = first_gate(program), node_count(program), len(assignments)
    lane_logits, scratch = take(scratch, logits.shape[1])
    lane_known, scratch = take(scratch, known.shape[1])
    scores, scratch = take(scratch, offset)
    leaf_states = _leaf_states(program)
    best = np.empty((nodes, k))
    origins = np.empty((nodes, k, 3), np.int32)
    pending = np.empty((2 * nodes, 2), np.int64)
    for row in range(len(logits)):
        lane = row % scratch.shape[1]
        if lane == 0:
            into_lanes(logits, row, lane_logits)
            into_lanes(known, row, lane_known)
            score_leaves(program, lane_logits, lane_known, scores)
        best.fill(-np.inf)
        for leaf in range(offset):
            best[leaf, 0] = scores[leaf, lane]
        _rank_gates(program, best, origins)
        for place in range(k):
            pending[0, 0], pending[0, 1] = nodes - 1, place
            size = 1 if best[nodes - 1, place] > -np.inf else 0
            while size:
                size -= 1
                node, rank = pending[size, 0], pending[size, 1]
                if node >= offset:
                    for side in range(2):
                        pending[size, 0] = program.children[origins[node, rank, 0], side]
                        pending[size, 1] = origins[node, rank, 1 + side]
                        size += 1
                elif node:
                    assignments[place, row, leaf_states[node, 0]] = leaf_states[node, 1]
