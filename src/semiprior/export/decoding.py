"""The mode of the posterior and its probability, as parts of the graph."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch

from semiprior.circuits.circuit import Circuit
from semiprior.circuits.compiled import Listing
from semiprior.circuits.levels import Levels
from semiprior.decisions.policy import Policy
from semiprior.errors import SemipriorError
from semiprior.inference.cpu.program import column_table
from semiprior.inference.layout import Layout
from semiprior.logic.core.columns import UNKNOWN
from semiprior.onnx_graph import DOUBLE, Node, OnnxGraph
from semiprior.rules import Rules

# Runtimes differ on −∞ − −∞ inside their reductions, so what is impossible gets this.
_BOTTOM = -1e30


class Decoded(NamedTuple):
    """Assignments (rows, columns) and confidence (rows,); −1s and 0 where no label is valid.

    Attributes:
        marginals: Adds to the graph, and gives by name each output's values' probabilities.
    """

    assignments: Node
    confidence: Node
    marginals: Callable[[], dict[str, Node]]


def decoded(
    g: OnnxGraph, rules: Rules, logits: Node, inputs: dict[int, Node], policy: Policy | None
) -> Decoded:
    """`inputs` holds the states of the input columns, by position."""
    compiled, columns = rules.compiled, rules.theory.columns
    table = column_table(columns)
    arrays = (compiled.starts, compiled.children) if isinstance(compiled, Circuit) else _NO_GATES
    levels = Levels.of(table, *arrays)
    leaves = _leaves(g, rules, levels, logits, inputs)
    if isinstance(compiled, Listing):
        states = np.where(compiled.assignments == UNKNOWN, table[:, 1] - 1, compiled.assignments)
        has_leaf = np.zeros((len(states), len(levels.leaves)), np.float32)
        np.put_along_axis(has_leaf, states + table[:, 0], 1, axis=1)
        scores = g("MatMul", leaves, has_leaf.T)
        best, total = g("ReduceMax", scores, [1]), _log_sum(g, scores, 1, keep=True)
        choice = g("ArgMax", scores, axis=1)
        if policy is not None:
            worth = _worth(g, policy, rules, compiled, g("Exp", g("Sub", scores, total)))
            choice = g(
                "ArgMax", g("Where", g("Greater", scores, _BOTTOM / 2), worth, _BOTTOM), axis=1
            )
            best = g("GatherElements", scores, choice, axis=1)
        assignments = g("Gather", compiled.assignments, g("Squeeze", choice, [1]))

        def of_leaves() -> Node:
            return g("MatMul", g("Exp", g("Sub", scores, total)), has_leaf)

    elif policy is not None:
        raise SemipriorError(
            "a model that decides by costs, `balanced` or `f1` can be exported only if its valid "
            "labels are few enough to list. Use `predict`, or fit with another metric."
        )
    else:
        assignments, best, total, of_leaves = _through_circuit(g, levels, leaves, len(columns))

    def marginals() -> dict[str, Node]:
        chances = of_leaves()
        spans = zip(columns, table[:, :2].tolist(), strict=True)
        own = (
            (x.name, at + np.arange(count)) for x, (at, count) in spans if x.name in rules.outputs
        )
        return {name: g.columns(chances, places) for name, places in own}

    exists = g("Greater", best, _BOTTOM / 2)
    confidence = g("Where", exists, g("Exp", g("Sub", best, total)), 0.0)
    return Decoded(
        g("Where", exists, assignments, UNKNOWN), g("Squeeze", confidence, [1]), marginals
    )


_NO_GATES = (np.array([0, 1], np.int32), np.zeros((1, 2), np.int32))


def _worth(g: OnnxGraph, policy: Policy, rules: Rules, listing: Listing, chances: Node) -> Node:
    """Each listed assignment's expected utility, which is linear in the marginals."""
    layout = Layout(rules.theory.columns[: len(rules.names)])
    holds = layout.one_hot(torch.tensor(listing.assignments)).double()
    at_zero = policy.worth(holds.new_zeros(1, layout.states))
    slopes = policy.worth(torch.eye(layout.states, dtype=holds.dtype)) - at_zero
    return g("MatMul", g("Gemm", g("MatMul", chances, holds), slopes, at_zero), holds.T)


def _leaves(
    g: OnnxGraph, rules: Rules, levels: Levels, logits: Node, inputs: dict[int, Node]
) -> Node:
    theory = rules.theory
    # The last place is for the leaves with no logit, and for those of derived columns.
    places = np.full(sum(column.width for column in theory.columns) + 1, -1)
    places[theory.own_logits] = np.arange(rules.width)
    fixed = np.zeros(len(places))
    fixed[len(places) - 1 - len(theory.soft) : -1] = theory.soft_logits
    own = g.columns(g("Pad", logits, [0, 0, 0, 1]), places[levels.leaves[:, 0]])
    leaves = g("Add", own, fixed[levels.leaves[:, 0]])
    if not inputs:
        return leaves
    states = g("Concat", *(g("Unsqueeze", state, [1]) for state in inputs.values()), axis=1)
    order = {column: place for place, column in enumerate(inputs)}
    given = g.columns(states, [order.get(column, 0) for column in levels.leaves[:, 1]])
    is_label = ~np.isin(levels.leaves[:, 1], list(inputs))
    allowed = g("Or", g("Equal", given, levels.values.astype(np.int64)), is_label)
    return g("Where", allowed, leaves, _BOTTOM)


def _log_sum(g: OnnxGraph, terms: Node, axis: int, *, keep: bool) -> Node:
    top = g("ReduceMax", terms, [axis])
    total = g("Add", g("Log", g("ReduceSum", g("Exp", g("Sub", terms, top)), [axis])), top)
    return total if keep else g("Squeeze", total, [axis])


def _through_circuit(g: OnnxGraph, levels: Levels, leaves: Node, columns: int) -> tuple[Any, ...]:
    """Gates are padded to equal sizes within a level, with terms that repeat but count nothing."""
    bests = totals = leaves
    steps, terms = [], []
    for first, stop in pairwise(levels.bounds.tolist()):
        starts, sizes = levels.starts[first:stop], np.diff(levels.starts[first : stop + 1])
        places = np.arange(sizes.max())
        pairs = levels.children[starts[:, None] + np.minimum(places, sizes[:, None] - 1)]
        padding = np.where(places < sizes[:, None], 0, _BOTTOM)
        of_best, of_total = (
            g("Add", g("Add", *(g.columns(nodes, pairs[..., side]) for side in (0, 1))), padding)
            for nodes in (bests, totals)
        )
        offsets = np.arange(len(pairs)) * len(places)
        choice = g("Add", g("ArgMax", of_best, axis=2, keepdims=0), offsets)
        steps.append((len(levels.leaves) + np.arange(first, stop), pairs.reshape(-1, 2), choice))
        terms.append(of_total)
        bests = g("Concat", bests, g("ReduceMax", of_best, [2], keepdims=0), axis=1)
        totals = g("Concat", totals, _log_sum(g, of_total, 2, keep=False), axis=1)

    is_root = (np.arange(levels.nodes) == levels.nodes - 1).astype(np.int64)
    chosen = g("Expand", is_root, g("Shape", bests))
    for gates, pairs, choice in reversed(steps):
        marks = g.columns(chosen, gates)
        for side in pairs.T:
            children = g("Gather", side, choice)
            chosen = g("ScatterElements", chosen, children, marks, axis=1, reduction="add")
    marks = g("Mul", g.columns(chosen, np.arange(1, len(levels.leaves))), levels.values[1:] + 1)
    unknown = g("Expand", UNKNOWN, g("Concat", g("Shape", marks, end=1), [columns], axis=0))
    owners = g("Expand", levels.leaves[1:, 1], g("Shape", marks))
    assignments = g("ScatterElements", unknown, owners, marks, axis=1, reduction="add")

    def of_leaves() -> Node:
        """Each gate shares its probability among its terms."""
        flows = g("Cast", g("Expand", is_root, g("Shape", bests)), to=DOUBLE)
        for (gates, pairs, _), scores in zip(reversed(steps), reversed(terms), strict=True):
            own = g("Unsqueeze", g.columns(flows, gates), [2])
            shares = g("Flatten", g("Mul", g("Softmax", scores), own))
            for side in pairs.T:
                children = g("Expand", side, g("Shape", shares))
                flows = g("ScatterElements", flows, children, shares, axis=1, reduction="add")
        return flows

    return assignments, g.columns(bests, [-1]), g.columns(totals, [-1]), of_leaves
