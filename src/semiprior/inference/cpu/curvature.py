"""The second derivative of the sum, along a direction: the same passes, with tangents."""

import numpy as np

from semiprior.inference.cpu.lanes import load, splat, store
from semiprior.inference.cpu.program import (
    Program,
    column_at,
    first_gate,
    into_lanes,
    node_count,
    out_of_lanes,
    take,
)
from semiprior.inference.cpu.scaled import Vector, compiled, inlined
from semiprior.inference.cpu.sums import Work, forward, go_down, work_in


@inlined
def _share(program: Program, work: Work, gate: int, term: int) -> Vector:
    if program.starts[gate + 1] - program.starts[gate] == 1:
        return splat(work.terms, 1.0)
    return load(work.terms, term) / load(work.gate_totals, gate)


@compiled
def _tangents_up(program: Program, work: Work, direction: np.ndarray, tangents: np.ndarray) -> None:
    """The change in each node's logarithm."""
    offset = first_gate(program)
    for leaf in range(offset):
        store(tangents, leaf, 0.0)
    for column in range(len(program.columns)):
        first_leaf, states, first_logit, width = column_at(program, column)
        for position in range(width):
            leaf = first_leaf + states - width + position
            store(tangents, leaf, load(direction, first_logit + position))
    for gate in range(len(program.starts) - 1):
        tangent = splat(tangents, 0.0)
        for term in range(program.starts[gate], program.starts[gate + 1]):
            left, right = program.children[term, 0], program.children[term, 1]
            of_term = load(tangents, left) + load(tangents, right)
            tangent = tangent + _share(program, work, gate, term) * of_term
        store(tangents, offset + gate, tangent)


@compiled
def _changes_down(program: Program, work: Work, tangents: np.ndarray, changes: np.ndarray) -> None:
    """The change in each node's flow."""
    offset = first_gate(program)
    for node in range(len(changes)):
        store(changes, node, 0.0)
    for gate in range(len(program.starts) - 2, -1, -1):
        flow, change = load(work.flows, offset + gate), load(changes, offset + gate)
        for term in range(program.starts[gate], program.starts[gate + 1]):
            left, right = program.children[term, 0], program.children[term, 1]
            lead = load(tangents, left) + load(tangents, right) - load(tangents, offset + gate)
            passed = _share(program, work, gate, term) * (change + flow * lead)
            store(changes, left, load(changes, left) + passed)
            store(changes, right, load(changes, right) + passed)


@compiled
def curvature(
    program: Program,
    logits: np.ndarray,
    known: np.ndarray,
    normalise: bool,
    direction: np.ndarray,
    scratch: np.ndarray,
    products: np.ndarray,
) -> None:
    """Write to `products` the Hessian of `log_sum` times the direction."""
    work = work_in(scratch, program, logits.shape[1], known.shape[1])
    tangents, spare = take(work.spare, node_count(program))
    changes, _ = take(spare, node_count(program))
    for row in range(0, len(logits), scratch.shape[1]):
        forward(program, work, logits, known, row)
        go_down(program, work)
        into_lanes(direction, row, work.logits)
        _tangents_up(program, work, work.logits, tangents)
        _changes_down(program, work, tangents, changes)
        root_flow = load(work.flows, len(changes) - 1)
        for column in range(len(program.columns)):
            first_leaf, states, first_logit, width = column_at(program, column)
            leaves = range(first_leaf + states - width, first_leaf + states)
            mean = splat(changes, 0.0)
            for leaf in leaves:
                mean = mean + load(work.theta, leaf) * load(tangents, leaf)
            for position, leaf in enumerate(leaves):
                change = load(changes, leaf)
                if normalise:
                    change = change - load(work.theta, leaf) * (load(tangents, leaf) - mean)
                store(work.logits, first_logit + position, change * root_flow)
        out_of_lanes(work.logits, row, products)
