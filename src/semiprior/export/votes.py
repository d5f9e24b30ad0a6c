"""The rules of thumb's votes in the graph, as `VoteModel.logits` adds them."""

from typing import NamedTuple

import numpy as np
import torch

from semiprior.errors import SemipriorError
from semiprior.export.inputs import InputStates
from semiprior.inference.layout import Layout
from semiprior.inference.proportions import TINY
from semiprior.logic.core.formulas import And, Formula, Is, Not, Or, Sum, bits
from semiprior.logic.core.knowledge import Knowledge, projected
from semiprior.logic.core.theory import Rule, Theory
from semiprior.logic.core.truth import YES, truths
from semiprior.models.votes import VoteModel
from semiprior.onnx_graph import DOUBLE, Node, OnnxGraph


class _Conclusion(NamedTuple):
    """What a rule says of each row, once its inputs are filled in.

    Attributes:
        labels: The columns of the labels that it mentions.
        combinations: Every combination of their states, shaped (combinations, labels).
        holds: 1 or 0, shaped (rows, combinations). A rule without inputs has one row for all.
    """

    labels: list[int]
    combinations: np.ndarray
    holds: Node


def with_votes(
    g: OnnxGraph, logits: Node, votes: VoteModel, knowledge: Knowledge, inputs: InputStates
) -> Node:
    layout = Layout(knowledge.theory.declared)
    labels = layout.label_columns.tolist()
    to_scores = layout.scores(torch.eye(layout.width)).split(layout.sizes, 1)
    to_logits = layout.logits(torch.eye(layout.states)).split(layout.sizes)
    chances = {
        label: g("Softmax", g("MatMul", logits, matrix))
        for label, matrix in zip(labels, to_scores, strict=True)
    }
    conclusions = [_conclusion(g, knowledge.theory, rule, inputs) for rule in knowledge.heuristics]
    weights, scores = _weights(g, votes, conclusions), dict[int, Node]()
    for rule, conclusion, weight in zip(knowledge.heuristics, conclusions, weights, strict=True):
        if rule.belief is not None:  # the decoder has it
            continue
        gain = g("Sub", g("Exp", weight), 1.0)
        for at, label in enumerate(conclusion.labels):
            score = g("Log", g("Add", g("Mul", gain, _given(g, conclusion, at, chances)), 1.0))
            scores[label] = g("Add", scores.get(label, 0.0), score)
    for label, matrix in zip(labels, to_logits, strict=True):
        if label in scores:
            logits = g("Add", logits, g("Mul", g("MatMul", scores[label], matrix), votes.scale))
    return logits


def _weights(g: OnnxGraph, votes: VoteModel, conclusions: list[_Conclusion]) -> list[Node]:
    """As `VoteModel.of_votes`, shaped (rows, 1), and 0 where the rule does not apply."""
    totals = [g.constant(float(weight)) for weight in votes.weights]
    for one, other, overlap in votes.overlaps:
        differences = g("Sub", conclusions[one].holds, conclusions[other].holds)
        agree = g("Cast", g("Equal", g("ReduceL1", differences, [1]), 0.0), to=DOUBLE)
        for own, copy in [(one, other), (other, one)]:
            totals[own] = g("Add", totals[own], g("Mul", agree, overlap * votes.weights[copy]))
    weights = []
    for weight, total, (*_, holds) in zip(votes.weights, totals, conclusions, strict=True):
        applies = g("Sub", g("ReduceMax", holds, [1]), g("ReduceMin", holds, [1]))
        weights.append(g("Mul", applies, g("Div", float(weight) ** 2, g("Max", total, TINY))))
    return weights


def _given(g: OnnxGraph, conclusion: _Conclusion, at: int, chances: dict[int, Node]) -> Node:
    """As `Claim.given_each`: the chance that it holds, given each state of its label `at`."""
    labels, combinations, joint = conclusion
    if len(labels) == 1:
        return joint
    for other, states in zip(labels, combinations.T, strict=True):
        if other != labels[at]:
            joint = g("Mul", joint, g.columns(chances[other], states))
    states = combinations[:, at]
    return g("MatMul", joint, np.eye(states.max() + 1, dtype=np.float32)[states])


def _conclusion(g: OnnxGraph, whole: Theory, rule: Rule, inputs: InputStates) -> _Conclusion:
    scope = sorted(whole.formulas.columns_of(rule.formula))
    labels = [at for at in scope if whole.declared[at].is_label]
    theory = projected(whole, [Rule(rule.formula, rule.place)], scope)
    combinations = np.indices([whole.declared[at].states for at in labels])
    combinations = combinations.reshape(len(labels), -1).T
    assignments = np.zeros((len(combinations), len(scope)), np.int64)
    assignments[:, np.isin(scope, labels)] = combinations

    found: dict[Formula, Node] = {}
    for formula in theory.formulas.below([root := theory.rules[0].formula]):
        if all(theory.declared[at].is_label for at in theory.formulas.columns_of(formula)):
            holds = truths(theory, [formula], assignments) == YES
            found[formula] = g.constant(holds.astype(np.float32))
        else:
            found[formula] = _truth(g, theory, formula, found, inputs)
    return _Conclusion(labels, combinations, found[root])


def _truth(
    g: OnnxGraph, theory: Theory, formula: Formula, found: dict[Formula, Node], inputs: InputStates
) -> Node:
    match theory.formulas.nodes[formula]:
        case Is(at, mask):
            column = theory.declared[at]
            by_state = np.isin(np.arange(column.states), [*bits(mask)]).astype(np.float32)
            return g("Gather", by_state[:, np.newaxis], inputs(column))  # −1 takes the last: empty
        case Not(part):
            return g("Sub", 1.0, found[part])
        case And(parts):
            return g("Min", *(found[part] for part in parts))
        case Or(parts):
            return g("Max", *(found[part] for part in parts))
        case Sum(addends, ranges):
            terms = (g("Mul", found[case], float(n)) for addend in addends for case, n in addend)
            total = g("Sum", *terms)
            clipped = (g("Clip", total, float(low), float(high)) for low, high in ranges)
            return g("Max", *(g("Cast", g("Equal", each, total), to=DOUBLE) for each in clipped))
    raise SemipriorError(
        f"{theory.rules[0]}\nA rule of thumb whose `path` depends on an input cannot be exported."
    )
