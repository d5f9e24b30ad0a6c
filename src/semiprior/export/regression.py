"""A regressor's graph: columns in, numbers that obey the rules out."""

from typing import NamedTuple

import numpy as np

from semiprior.export.members import logits_of
from semiprior.inference.linear import MARGIN, TOLERANCE, Constraints
from semiprior.onnx_graph import DOUBLE, FLOAT, Node, OnnxGraph
from semiprior.tasks.fitted_regressor import FittedRegressor


def add_numbers(
    g: OnnxGraph, model: FittedRegressor, features: Node, terms: Node, coverage: float | None
) -> None:
    targets, rules = model.targets, model.constraints
    outputs = logits_of(g, model.network, features, terms)
    values = g("Add", g("Mul", outputs, np.array(targets.scale)), np.array(targets.centre))
    values = _signed(g, rules, values)
    sides = _sides(g, rules, values) if rules.rules and len(rules.rules.left) else None
    values = _obeying(g, rules, values, sides) if sides else values
    for at, name in enumerate(model.names):
        g.output(name, g.columns(values, at), DOUBLE)
    if coverage is None:
        return
    factors = model.conformal.factors(coverage) * targets.scale
    assert model.spread is not None
    given = g("Concat", g("Cast", g("Cast", outputs, to=FLOAT), to=DOUBLE), features, axis=1)
    reach = g("Mul", logits_of(g, model.spread, given, ""), factors)
    low = g("Min", _signed(g, rules, g("Sub", values, reach)), values)
    high = g("Max", _signed(g, rules, g("Add", values, reach)), values)
    low, high = _tightened(g, rules, low, high, values, sides) if sides else (low, high)
    for at, name in enumerate(model.names):
        for title, ends in [("low", low), ("high", high)]:
            ends = g("Where", g("IsNaN", values), np.nan, ends)
            g.output(f"{title}({name})", g.columns(ends, at), DOUBLE)


class _Sides(NamedTuple):
    """For each inequality: its right side, the size of its terms, and its empty inputs' count."""

    right: Node
    sizes: Node
    lapsed: Node


def _signed(g: OnnxGraph, constraints: Constraints, values: Node) -> Node:
    return g("Where", g("Less", g("Mul", values, constraints.signs), 0.0), 0.0, values)


def _sides(g: OnnxGraph, constraints: Constraints, values: Node) -> _Sides:
    rules = constraints.rules
    assert rules is not None
    extra = [(0, len(constraints.left) - len(rules.left))]
    # A last input of zeros gives the rows' number where the rules have no input.
    given = [g("Unsqueeze", g.input(name, DOUBLE), [1]) for name in rules.inputs]
    inputs = g("Concat", *given, g("Mul", g.columns(values, [0]), 0.0), axis=1)
    right = np.pad(rules.right, [*extra, (0, 1)]).T
    is_empty = g("IsNaN", inputs)
    inputs = g("Where", is_empty, 0.0, inputs)
    lapsed = g("MatMul", g("Cast", is_empty, to=DOUBLE), 1.0 * (right != 0))
    fixed = np.abs(rules.constants) + np.abs(rules.left) @ constraints.scale
    sizes = g("Add", g("MatMul", g("Abs", inputs), np.abs(right)), np.pad(fixed, extra))
    sides = g("Add", g("MatMul", inputs, right), np.pad(rules.constants, extra))
    sides = g("Sub", sides, g("Mul", sizes, MARGIN * np.pad(rules.signs == "<", extra)))
    return _Sides(sides, sizes, lapsed)


def _tightened(
    g: OnnxGraph, constraints: Constraints, low: Node, high: Node, values: Node, sides: _Sides
) -> tuple[Node, Node]:
    """As `Constraints.tightened`."""
    assert constraints.rules is not None
    right = g("Where", g("Greater", sides.lapsed, 0.0), np.inf, sides.right)
    for _ in range(constraints.rounds_of_tightening):
        for number, row in enumerate(constraints.rules.left):
            least = g("MatMul", low, row.clip(min=0)[:, None])
            least = g("Add", least, g("MatMul", high, row.clip(max=0)[:, None]))
            slack = g("Sub", g.columns(right, [number]), least)
            reach = g("Div", slack, np.where(row == 0, 1.0, abs(row)))
            highest = g("Min", g("Max", g("Add", low, reach), values), high)
            lowest = g("Min", g("Max", g("Sub", high, reach), low), values)
            low, high = g("Where", row < 0, lowest, low), g("Where", row > 0, highest, high)
    return low, high


def _obeying(g: OnnxGraph, constraints: Constraints, values: Node, of_rules: _Sides) -> Node:
    """As `Constraints.obeying`, where no label is known."""
    rules, size, (sides, sizes, lapsed) = constraints.rules, len(constraints.signs), of_rules
    assert rules is not None
    solver, count = constraints.solver(np.ones(size, bool)), len(rules.left)
    extra = [(0, len(constraints.left) - count)]

    def mixed(mixes: np.ndarray) -> Node:
        has_lapsed = g("Greater", g("MatMul", lapsed, 1.0 * (mixes.T > 0)), 0.0)
        return g("Where", has_lapsed, np.inf, g("MatMul", sides, mixes.T))

    def breaks(mixes: np.ndarray) -> Node:
        mixes = np.vstack([mixes, np.zeros(mixes.shape[1])])
        is_broken = g("Less", mixed(mixes), g("MatMul", sizes, -TOLERANCE * mixes.T))
        return g("ReduceMax", g("Cast", is_broken, to=DOUBLE), [1])

    is_invalid = g("Greater", breaks(solver.mixes[~solver.mixes[:, count:].any(1)]), 0.0)
    of_signs = 1.0 * (np.arange(len(constraints.left)) >= count)
    lapsed = g("Add", lapsed, g("Mul", breaks(solver.mixes), of_signs))
    residuals = g("Sub", sides, g("MatMul", values, constraints.left.T))
    residuals = g("Where", g("Greater", lapsed, 0.0), 0.0, residuals)
    values = g("Add", values, g("MatMul", residuals, np.pad(solver.correction.T, [*extra, (0, 0)])))
    for at, stage in enumerate(solver.stages):
        is_own, own = np.arange(size) == at, g.columns(values, [at])
        for sign, operator in [(-1, "Max"), (1, "Min")]:
            if (rows := stage.left[:, at] == sign).any():
                others = g("MatMul", values, (stage.left[rows] * ~is_own).T)
                bound = g("ReduceMin", g("Sub", mixed(stage.mix[rows]), others), [1])
                own = g(operator, own, g("Mul", bound, float(sign)))
        values = g("Where", is_own, own, values)
    return g("Where", is_invalid, np.nan, values)
