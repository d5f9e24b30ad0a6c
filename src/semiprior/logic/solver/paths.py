"""Encoding a path as CP-SAT's circuit constraint, with self-loops for the nodes that it skips."""

from collections.abc import Sequence
from typing import Any

from ortools.sat.python import cp_model

from semiprior.logic.core.formulas import HUB, Path

# One of CP-SAT's variables, its negation, or a bool.
Flag = Any


def require_path(model: cp_model.CpModel, path: Path, literals: Sequence[int]) -> None:
    """Constrain the edges with these literals to form the path."""
    always = model.new_constant(1)
    for _, against in _cycle(model, path, _flags(model, literals), always):
        model.add_bool_or([~against])


def path_literal(model: cp_model.CpModel, path: Path, literals: Sequence[int]) -> int:
    """A literal that is true exactly where the edges with these literals form the path."""
    chosen = _flags(model, literals)
    holds, is_cycle = model.new_bool_var(""), model.new_bool_var("")
    one_way = _cycle(model, path, chosen, is_cycle)
    model.add_implication(holds, is_cycle)
    model.add_bool_and([~against for _, against in one_way]).only_enforce_if(holds)
    # A cycle that is no path has one-way edges that disagree, whichever way it is walked.
    model.add_bool_or([holds, ~is_cycle, *(along for along, _ in one_way)])
    model.add_bool_or([holds, ~is_cycle, *(against for _, against in one_way)])
    faults = [*_wrong_degrees(model, path, chosen), _stray_part(model, path, chosen)]
    model.add_bool_or([is_cycle, *faults])
    return holds.index


def _flags(model: cp_model.CpModel, literals: Sequence[int]) -> list[Flag]:
    variables = (model.get_bool_var_from_proto_index(max(each, ~each)) for each in literals)
    return [v if each >= 0 else ~v for v, each in zip(variables, literals, strict=True)]


def _cycle(
    model: cp_model.CpModel, path: Path, chosen: Sequence[Flag], when: Flag
) -> list[tuple[Flag, Flag]]:
    """The edges form a cycle through the hub. Gives each one-way edge's two ways to be walked."""
    skipped = [~when, *(model.new_bool_var("") for _ in path.incident_edges()[1:])]
    arcs = [(node, node, flag) for node, flag in enumerate(skipped)]
    model.add_bool_and(skipped).only_enforce_if(~when)
    one_way = []
    for edge, flag in zip(path.edges, chosen, strict=True):
        if edge.tail == edge.head:
            model.add_implication(when, ~flag)
            continue
        along, against = model.new_bool_var(""), model.new_bool_var("")
        model.add(along + against == flag).only_enforce_if(when)
        arcs += [(edge.tail, edge.head, along), (edge.head, edge.tail, against)]
        if edge.is_one_way:
            one_way.append((along, against))
    model.add_circuit(arcs)
    return one_way


def _wrong_degrees(model: cp_model.CpModel, path: Path, chosen: Sequence[Flag]) -> list[Flag]:
    """For each node, a flag that can be set only if no cycle has as many edges there."""
    flags = []
    for node, edges in enumerate(path.incident_edges()):
        flags.append(model.new_bool_var(""))
        wrong = cp_model.Domain.from_values([2] if node == HUB else [0, 2]).complement()
        degree = cp_model.LinearExpr.sum([chosen[edge] for edge in edges])
        model.add_linear_expression_in_domain(degree, wrong).only_enforce_if(flags[-1])
    return flags


def _stray_part(model: cp_model.CpModel, path: Path, chosen: Sequence[Flag]) -> Flag:
    """A flag that can be set only if some chosen edge is cut off from the hub."""
    is_cut_off = [model.new_bool_var("") for _ in path.incident_edges()]
    model.add_bool_or([~is_cut_off[HUB]])
    strays = []
    for edge, flag in zip(path.edges, chosen, strict=True):
        tail, head = is_cut_off[edge.tail], is_cut_off[edge.head]
        model.add_bool_or([~flag, ~tail, head])
        model.add_bool_or([~flag, tail, ~head])
        strays.append(model.new_bool_var(""))
        model.add_bool_and([flag, tail]).only_enforce_if(strays[-1])
    exists = model.new_bool_var("")
    model.add_bool_or([~exists, *strays])
    return exists
