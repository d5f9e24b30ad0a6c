"""Several labels for a row: samples, and the k best. Each follows one path at a time."""

import numpy as np

from semiprior.inference.cpu.modes import score_leaves
from semiprior.inference.cpu.program import (
    Program,
    column_at,
    first_gate,
    into_lanes,
    node_count,
    take,
)
from semiprior.inference.cpu.scaled import compiled
from semiprior.inference.cpu.sums import forward, work_in
from semiprior.logic.core.columns import UNKNOWN


@compiled
def _leaf_meanings(program: Program) -> np.ndarray:
    """Each leaf's column, and its entry in an assignment."""
    meanings = np.zeros((first_gate(program), 2), np.int64)
    for column in range(len(program.columns)):
        first_leaf, states, _, width = column_at(program, column)
        for state in range(states):
            is_empty = width == 0 and state == states - 1
            meanings[first_leaf + state, 0] = column
            meanings[first_leaf + state, 1] = UNKNOWN if is_empty else state
    return meanings


@compiled
def _draw_term(weights: np.ndarray, start: int, stop: int, remaining: float) -> int:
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
    logits: np.ndarray,
    known: np.ndarray,
    random: np.random.Generator,
    scratch: np.ndarray,
    assignments: np.ndarray,
) -> None:
    """Fill `assignments`, shaped (samples, rows, columns), for the rows that have a valid label."""
    work = work_in(scratch, program, logits.shape[1], known.shape[1])
    meanings = _leaf_meanings(program)
    offset, root, lanes = first_gate(program), node_count(program) - 1, scratch.shape[1]
    waiting = np.empty(2 * node_count(program), np.int64)
    for row in range(len(logits)):
        lane = row % lanes
        if lane == 0:
            forward(program, work, logits, known, row)
        weights = work.terms[:, lane]
        for draw in range(len(assignments) if work.flows[root, lane] == 1.0 else 0):
            waiting[0], size = root, 1
            while size:
                size -= 1
                node = waiting[size]
                if node >= offset:
                    term, stop = program.starts[node - offset], program.starts[node - offset + 1]
                    if stop - term > 1:
                        point = random.random() * work.gate_totals[node - offset, lane]
                        term = _draw_term(weights, term, stop, point)
                    waiting[size] = program.children[term, 0]
                    waiting[size + 1] = program.children[term, 1]
                    size += 2
                elif node:
                    assignments[draw, row, meanings[node, 0]] = meanings[node, 1]


@compiled
def _rank_gates(program: Program, best: np.ndarray, origins: np.ndarray) -> None:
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
def top(
    program: Program,
    logits: np.ndarray,
    known: np.ndarray,
    scratch: np.ndarray,
    assignments: np.ndarray,
) -> None:
    """Fill `assignments`, shaped (k, rows, columns), best first, as far as valid labels last."""
    offset, nodes, k = first_gate(program), node_count(program), len(assignments)
    lane_logits, scratch = take(scratch, logits.shape[1])
    lane_known, scratch = take(scratch, known.shape[1])
    scores, scratch = take(scratch, offset)
    meanings = _leaf_meanings(program)
    best = np.empty((nodes, k))
    origins = np.empty((nodes, k, 3), np.int32)
    waiting = np.empty((2 * nodes, 2), np.int64)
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
            waiting[0, 0], waiting[0, 1] = nodes - 1, place
            size = 1 if best[nodes - 1, place] > -np.inf else 0
            while size:
                size -= 1
                node, rank = waiting[size, 0], waiting[size, 1]
                if node >= offset:
                    for side in range(2):
                        waiting[size, 0] = program.children[origins[node, rank, 0], side]
                        waiting[size, 1] = origins[node, rank, 1 + side]
                        size += 1
                elif node:
                    assignments[place, row, meanings[node, 0]] = meanings[node, 1]
