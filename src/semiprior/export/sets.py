"""Conformal sets as outputs of the graph, as `Predictions.sets` makes them."""

from collections.abc import Sequence

import numpy as np

from semiprior.export.normalisation import joined
from semiprior.onnx_graph import INT64, Node, OnnxGraph


def set_of(
    g: OnnxGraph, chances: Node, answers: Node, values: Sequence[object], least: np.ndarray
) -> Node:
    """The values that reach `least`, and the answer: the likeliest first, with `|` between."""
    is_likely = g("And", g("GreaterOrEqual", chances, least), g("Greater", chances, 0.0))
    is_answer = g("Equal", g("Unsqueeze", answers, [1]), np.arange(len(values)))
    is_valid = g("Unsqueeze", g("GreaterOrEqual", answers, 0), [1])
    order = g("TopK", chances, [len(values)], outputs=2)[1]
    is_in = g("GatherElements", g("And", is_valid, g("Or", is_likely, is_answer)), order, axis=1)
    is_first = g("Equal", g("CumSum", g("Cast", is_in, to=INT64), 1), 1)
    first, later = (
        g("Gather", np.array([f"{bar}{each}" for each in values], object), order)
        for bar in ("", "|")
    )
    return joined(g, g("Where", is_in, g("Where", is_first, first, later), np.array("", object)))
