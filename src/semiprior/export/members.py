"""The ensemble's members, each as its `forward` computes it."""

import numpy as np
from torch import nn

from semiprior.errors import SemipriorError
from semiprior.features.neighbours import FALL, LEAST_GAP, LIFT, NEIGHBOURS
from semiprior.models.boosted import BoostedTrees
from semiprior.models.ensemble import Ensemble
from semiprior.models.factors import FactorModel
from semiprior.models.kernel import LEAST_EXPONENT, KernelModel
from semiprior.models.mlp import Perceptron
from semiprior.models.neighbours import NeighbourModel
from semiprior.models.slots import SharedPerceptron
from semiprior.models.stored import ProbabilityModel
from semiprior.models.trees import Forest
from semiprior.models.warped import WarpedKernelModel
from semiprior.models.words import WordModel
from semiprior.onnx_graph import DOUBLE, INT64, Node, OnnxGraph


def logits_of(g: OnnxGraph, ensemble: Ensemble, features: Node, terms: Node) -> Node:
    total, scaled = g.constant(ensemble.bias), g("Mul", features, ensemble.scale)
    for weight, member in zip(ensemble.weights, ensemble.members, strict=True):
        total = g("Add", total, g("Mul", _member(g, member, scaled, terms), weight))
    return total


def _member(g: OnnxGraph, member: nn.Module, features: Node, terms: Node) -> Node:
    if isinstance(member, Ensemble):
        return logits_of(g, member, features, terms)
    if isinstance(member, WordModel):
        return _words(g, member, features, terms)
    if isinstance(member, BoostedTrees):
        return _boosted(g, member, features, terms)
    if isinstance(member, FactorModel):
        return _factors(g, member, features, terms)
    if isinstance(member, Perceptron):
        return _perceptron(g, member, features)
    if isinstance(member, SharedPerceptron):
        parts = (g.columns(features, np.r_[span]) for span in member.spans)
        return g("Concat", *(_member(g, member.slots.network, x, terms) for x in parts), axis=1)
    if isinstance(member, NeighbourModel):
        return _neighbours(g, member, features)
    if isinstance(member, WarpedKernelModel):
        return _warped(g, member, features)
    if isinstance(member, KernelModel):
        outputs = _kernel(g, member, features)
    elif isinstance(member, Forest):
        outputs = _forest(g, member, features)
    else:
        raise SemipriorError(
            f"a {type(member).__name__} cannot be exported: only a table's models."
        )
    return _odds(g, member, outputs) if isinstance(member, ProbabilityModel) else outputs


def _perceptron(g: OnnxGraph, model: Perceptron, features: Node) -> Node:
    for at, layer in enumerate(model.layers):
        features = g("Max", features, 0.0) if at else features
        features = g("Gemm", features, layer.weight, layer.bias, transB=1)
    return g("Add", features, model.base)


def _words(g: OnnxGraph, model: WordModel, features: Node, terms: Node) -> Node:
    places = g("Gather", model.places, g("Clip", terms, 0, len(model.places) - 1))
    rarities = g("Gather", model.rarities, places)
    lengths = g("Max", g("Sqrt", g("ReduceSumSquare", rarities, [1])), 1e-12)
    weights = g("Unsqueeze", g("Div", rarities, lengths), [2])
    by_terms = g(
        "ReduceSum", g("Mul", g("Gather", model.by_term, places), weights), [1], keepdims=0
    )
    return g("Add", g("Gemm", features, model.by_column, model.intercepts), by_terms)


def _factors(g: OnnxGraph, model: FactorModel, features: Node, terms: Node) -> Node:
    row = g("Concat", features, g("Cast", terms, to=DOUBLE), axis=1) if terms else features
    numbers = g("MatMul", g.columns(row, np.arange(len(model.numbering))), model.numbering)
    entities = g("Gather", model.entities, g("Cast", numbers, to=INT64))
    vectors = g("Gather", model.vectors, g("Transpose", entities))
    sides = g("Max", g("Add", g("MatMul", vectors, model.roles), model.role_offsets), 0.0)
    products, logits = g("ReduceProd", sides, [0], keepdims=0), g("Add", model.offsets, model.base)
    if len(model.others):
        others = g.columns(features, model.others)
        products = g("Mul", products, g("Add", g("MatMul", others, model.gates), 1.0))
        logits = g("Add", g("MatMul", others, model.by_column), logits)
    return g("Add", g("MatMul", products, model.relations), logits)


def _kernel(g: OnnxGraph, model: KernelModel, features: Node) -> Node:
    lengths = g("Add", g("ReduceSumSquare", features, [1]), model.centres.double().square().sum(1))
    distances = g("Gemm", features, model.centres, lengths, alpha=-2.0, transB=1)
    kernel = g("Exp", g("Clip", g("Mul", distances, -model.gamma), LEAST_EXPONENT, 0.0))
    return g("Gemm", kernel, model.coefficients, model.intercepts)


def _warped(g: OnnxGraph, model: WarpedKernelModel, features: Node) -> Node:
    shifted = g("Div", g("Sub", features, model.shifts), model.widths)
    # onnxruntime has no Asinh of doubles.
    root = g("Sqrt", g("Add", g("Mul", shifted, shifted), 1.0))
    warped = g("Mul", g("Sign", shifted), g("Log", g("Add", g("Abs", shifted), root)))
    linear = g("MatMul", g("Concat", features, warped, axis=1), model.linear)
    return g("Add", _kernel(g, model, g("Mul", warped, model.scales)), linear)


def _boosted(g: OnnxGraph, model: BoostedTrees, features: Node, terms: Node) -> Node:
    if levels := int(model.shape[1]):
        numbers = g("Clip", g.columns(terms, np.arange(levels)), 0, len(model.by_level) - 1)
        features = g("Concat", features, g("Flatten", g("Gather", model.by_level, numbers)), axis=1)
    values = g("Gather", model.values, _leaves(g, model, features))
    return g("Gemm", values, model.to_logits, model.intercepts)


def _leaves(g: OnnxGraph, model: Forest | BoostedTrees, features: Node) -> Node:
    columns, thresholds, lefts = map(g.constant, (model.columns, model.thresholds, model.lefts))
    rows = g("Shape", features, end=1)
    nodes = g("Expand", model.roots, g("Concat", rows, [len(model.roots)], axis=0))
    for _ in range(int(model.depth)):
        values = g("GatherElements", features, g("Gather", columns, nodes), axis=1)
        goes_right = g("Greater", values, g("Gather", thresholds, nodes))
        nodes = g("Add", g("Gather", lefts, nodes), g("Cast", goes_right, to=INT64))
    return nodes


def _forest(g: OnnxGraph, model: Forest, features: Node) -> Node:
    rows, nodes = g("Shape", features, end=1), _leaves(g, model, features)
    zeros = g("Expand", 0, g("Concat", rows, [len(model.goals)], axis=0))
    leaves, ones = g("Gather", model.leaf_goals, nodes), g("Expand", 1, g("Shape", nodes))
    votes = g("Cast", g("ScatterElements", zeros, leaves, ones, axis=1, reduction="add"), to=DOUBLE)
    return g("Div", g("MatMul", votes, model.goals), float(len(model.roots)))


def _odds(g: OnnxGraph, model: ProbabilityModel, probabilities: Node) -> Node:
    inside = g("Clip", probabilities, 0.0, 1.0)
    yes, no = (g("Log", g("Add", each, model.floor)) for each in (inside, g("Sub", 1.0, inside)))
    odds = g("Sub", yes, g("Mul", no, model.is_yes_no))
    odds = g("MatMul", odds, model.to_logits) if model.to_logits.numel() else odds
    return g("Add", odds, model.offsets)


def _neighbours(g: OnnxGraph, model: NeighbourModel, features: Node) -> Node:
    turned = g("MatMul", features, model.axes) if model.axes.numel() else features
    lifted = g("Pad", turned, [0, 0, 0, 1], LIFT)
    unit = g("Div", lifted, g("Sqrt", g("ReduceSumSquare", lifted, [1])))
    count = min(NEIGHBOURS, len(model.points))
    cosines, nearest = g("TopK", g("MatMul", unit, model.points.T), [count], outputs=2)
    gaps = g("Max", g("Sub", 1.0, cosines), LEAST_GAP)
    closeness = g("Exp", g("Mul", g("Div", gaps, g.columns(gaps, [count - 1])), -FALL))
    shares = g("Unsqueeze", g("Div", closeness, g("ReduceSum", closeness, [1])), [2])
    return g("ReduceSum", g("Mul", g("Gather", model.logits, nearest), shares), [1], keepdims=0)
