"""Hessian-vector products of the log-partition, by forward-over-reverse (Pearlmutter, 1994)."""

from semiprior.inference.cpu.arithmetic import Vector
from semiprior.inference.cpu.extended_range import (
    ExtendedWorkspace,
    backward,
    forward,
    workspace_in,
)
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
from semiprior.inference.cpu.scaled import Array, compiled, inlined


@inlined
def _share(program: Program, work: ExtendedWorkspace, gate: int, term: int) -> Vector:
    if program.starts[gate + 1] - program.starts[gate] == 1:
        return splat(work.terms, 1.0)
    return load(work.terms, term) / load(work.gate_totals, gate)


@compiled
def _value_tangents(
    program: Program, work: ExtendedWorkspace, direction: Array, tangents: Array
) -> None:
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
def _flow_tangents(
    program: Program, work: ExtendedWorkspace, tangents: Array, changes: Array
) -> None:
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
def hvp(
    program: Program,
    logits: Array,
    known: Array,
    normalise: bool,
    direction: Array,
    scratch: Array,
    products: Array,
) -> None:
    """Write to `products` the Hessian of `log_partition` times the direction."""
    work = workspace_in(scratch, program, logits.shape[1], known.shape[1])
    tangents, spare = take(work.spare, node_count(program))
    changes, _ = take(spare, node_count(program))
    for row in range(0, len(logits), scratch.shape[1]):
        forward(program, work, logits, known, row)
        backward(program, work)
        into_lanes(direction, row, work.logits)
        _value_tangents(program, work, work.logits, tangents)
        _flow_tangents(program, work, tangents, changes)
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
