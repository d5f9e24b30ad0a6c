"""The whole graph: columns in, labels out."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from semiprior.drift.familiarity import MOST_IN_A_GUESS, POWER, Familiarity
from semiprior.errors import SemipriorError, some_of
from semiprior.estimators.classifier import SemiSupervisedClassifier
from semiprior.export.decoding import decoded
from semiprior.export.features import encoded, term_numbers
from semiprior.export.inputs import InputStates
from semiprior.export.members import logits_of
from semiprior.export.regression import add_numbers
from semiprior.export.votes import with_votes
from semiprior.features.dates import DateTime
from semiprior.features.embeddings import UNREADABLE_LENGTH, Embedded
from semiprior.features.text_models import LANGUAGES
from semiprior.files import StrPath, write_whole
from semiprior.io.cells import text_of, whole_number
from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.encoding import NO_SUCH_VALUE
from semiprior.models.words import WordModel
from semiprior.onnx_graph import DOUBLE, FLOAT, INT64, STRING, Node, OnnxGraph
from semiprior.tasks.fitted_regressor import FittedRegressor

_TAKES = (
    "It takes each column by name: numbers and yes/no (1 or 0) as float64, and categories as "
    "strings."
)


def write_onnx(model: Any, path: StrPath) -> str:
    """Write the file, and say what it holds."""
    check_is_fitted(model, "network_")
    if model.features_ is None:
        raise SemipriorError(
            "only a model of a table can be exported. For images or a network of your own, give "
            "`model.network_` to torch.onnx.export: it makes the logits."
        )
    g = OnnxGraph()
    features, vocabularies = encoded(g, model.features_), model.encoder_.vocabularies
    reads_words = bool(vocabularies) and any(
        isinstance(each, WordModel) for each in model.network_.modules()
    )
    terms = term_numbers(g, model.encoder_, reads_words=reads_words)
    if isinstance(model.model_, FittedRegressor):
        add_numbers(g, model.model_, features, terms)
        summary = f"It gives numbers that obey any rules. {_TAKES}"
    else:
        summary = _add_classes(g, model, features, terms)
    if dates := [f"`{each.name}`" for each in model.features_ if isinstance(each, DateTime)]:
        summary += (
            f" Give {some_of(dates)} as float64 seconds since 1970 in UTC, or since midnight."
        )
    for each in model.features_:
        if isinstance(each, Embedded) and each.medium == "text":
            summary += f' Give `{each.name}` as `semiprior.text_vectors(texts, "{each.model}")`.'
    if names := [f"`{name}`" for name in g.inputs_for("terms")]:
        summary += f" Give a text's words as {some_of(names)}: see `semiprior.text_terms`."
    if names := [f"`{name}`" for name in g.inputs_for("text")]:
        summary += f" The rules test text. Give it as it was written, in {some_of(names)}."
    with write_whole(path) as stream:
        stream.write(g.model().SerializeToString())
    return f"Wrote {path}. {summary}"


def _add_classes(g: OnnxGraph, model: SemiSupervisedClassifier, features: Node, terms: Node) -> str:
    """Add a classifier's outputs, and say what they are."""
    rules, inputs = model.rules_, InputStates(g, model.features_)
    logits = logits_of(g, model.network_, features, terms)
    if familiarity := model.model_.familiarity:
        logits = _shrunk(g, familiarity, logits, features)
    for each in model.features_:
        if isinstance(each, Embedded) and [*each.languages] == LANGUAGES.get(each.model):
            logits = _guessed(g, logits, each)
    if votes := model.network_.votes:
        logits = with_votes(g, logits, votes, rules.knowledge, inputs)
    if rules.evaluator == "blocks":
        summary = (
            "The rules are too hard to compile whole, so the file gives only logits. They need "
            "not obey the rules: decode them with semiprior's posterior."
        )
    else:
        _add_labels(g, model, logits, inputs)
        summary = f"It gives valid labels and their confidence. {_TAKES}"
    g.output("logits", logits, DOUBLE, rules.width)
    return summary + " It takes no annotator's votes." * bool(model.model_.confusions)


def _guessed(g: OnnxGraph, logits: Node, text: Embedded) -> Node:
    """At about even odds where `text_vectors` has marked a text as unreadable."""
    vectors = g("Cast", g.input(text.name, FLOAT, text.width), to=DOUBLE)
    is_guess = g("Less", g("ReduceSumSquare", vectors, [1]), 2 * UNREADABLE_LENGTH**2)
    factors = g("Min", g("Div", MOST_IN_A_GUESS, g("ReduceMax", g("Abs", logits), [1])), 1.0)
    return g("Mul", logits, g("Where", is_guess, factors, 1.0))


def _shrunk(g: OnnxGraph, familiarity: Familiarity, logits: Node, features: Node) -> Node:
    points, centres = g.columns(features, familiarity.places), familiarity.centres
    lengths = g("Add", g("ReduceSumSquare", points, [1]), np.square(centres, dtype=float).sum(1))
    nearest = g("ReduceMin", g("Gemm", points, centres, lengths, alpha=-2.0, transB=1), [1])
    beyond = g("Max", g("Div", nearest, familiarity.radius**2), 1.0)
    return g("Mul", logits, g("Pow", beyond, -POWER / 2))


def _add_labels(
    g: OnnxGraph, model: SemiSupervisedClassifier, logits: Node, inputs: InputStates
) -> None:
    rules = model.rules_
    given = {at: inputs(each) for at, each in enumerate(rules.theory.declared) if each.is_input}
    assignments, confidence = decoded(g, rules, logits, given, model.model_.decision_rule.policy)
    if inputs.states:  # `predict` refuses a cell that is no value of its column
        is_read = g("Greater", g("Min", *inputs.states.values()), NO_SUCH_VALUE)
        assignments = g("Where", g("Unsqueeze", is_read, [1]), assignments, UNKNOWN)
        confidence = g("Where", is_read, confidence, 0.0)
    for name, values in model.form_.spellings.items():
        states = g.columns(assignments, rules.names.index(name))
        # A state of −1 takes the last entry, which stands for an empty cell.
        wholes = [v if isinstance(v, int) else whole_number(text_of(v)) for v in values]
        if None not in wholes:
            g.output(name, g("Gather", np.array([*wholes, -1], np.int64), states), INT64)
        else:
            g.output(name, g("Gather", np.array([*map(str, values), ""], object), states), STRING)
    g.output("confidence", confidence, DOUBLE)
