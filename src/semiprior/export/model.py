"""The whole graph: columns in, labels out."""

import numpy as np
from sklearn.utils.validation import check_is_fitted

from semiprior.drift.familiarity import MOST_IN_A_GUESS, POWER, Familiarity
from semiprior.errors import SemipriorError, some_of
from semiprior.estimators.classifier import SemiSupervisedClassifier
from semiprior.export.decoding import decoded
from semiprior.export.features import encoded, term_numbers
from semiprior.export.graph import DOUBLE, FLOAT, INT64, STRING, Node, OnnxGraph
from semiprior.export.inputs import InputStates
from semiprior.export.members import logits_of
from semiprior.export.votes import with_votes
from semiprior.features.dates import DateTime
from semiprior.features.embeddings import UNREADABLE_LENGTH, Embedded
from semiprior.features.text_models import LANGUAGES
from semiprior.files import StrPath, write_whole
from semiprior.io.cells import text_of, whole_number
from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.encoding import NO_SUCH_VALUE
from semiprior.models.words import WordModel


def write_onnx(model: SemiSupervisedClassifier, path: StrPath) -> str:
    """Write the file, and say what it holds."""
    check_is_fitted(model, "network_")
    if model.features_ is None:
        raise SemipriorError(
            "only a model of a table can be exported. For images or a network of your own, give "
            "`model.network_` to torch.onnx.export: it makes the logits."
        )
    g, rules = OnnxGraph(), model.rules_
    inputs = InputStates(g, model.features_)
    features, vocabularies = encoded(g, model.features_), model.encoder_.vocabularies
    reads_words = bool(vocabularies) and any(
        isinstance(each, WordModel) for each in model.network_.modules()
    )
    terms = term_numbers(g, model.encoder_, reads_words=reads_words)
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
        summary = (
            "It gives valid labels and their confidence. It takes each column by name: numbers "
            "and yes/no (1 or 0) as float64, and categories as strings."
        )
    if dates := [f"`{each.name}`" for each in model.features_ if isinstance(each, DateTime)]:
        summary += (
            f" Give {some_of(dates)} as float64 seconds since 1970 in UTC, or since midnight."
        )
    for each in model.features_:
        if isinstance(each, Embedded) and each.medium == "text":
            summary += f' Give `{each.name}` as `semiprior.text_vectors(texts, "{each.model}")`.'
    if model.model_.confusions:
        summary += " It takes no annotator's votes."
    if names := [f"`{name}`" for name in g.inputs_for("terms")]:
        summary += f" Give a text's words as {some_of(names)}: see `semiprior.text_terms`."
    if names := [f"`{name}`" for name in g.inputs_for("text")]:
        summary += f" The rules test text. Give it as it was written, in {some_of(names)}."
    g.output("logits", logits, DOUBLE, rules.width)
    with write_whole(path) as stream:
        stream.write(g.model().SerializeToString())
    return f"Wrote {path}. {summary}"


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
