"""The whole graph: columns in, labels out."""

import numpy as np
from sklearn.utils.validation import check_is_fitted

from semiprior.drift.familiarity import POWER, Familiarity
from semiprior.errors import SemipriorError, some_of
from semiprior.estimators.classifier import SemiSupervisedClassifier
from semiprior.export.decoding import decoded
from semiprior.export.features import encoded, input_state, term_numbers
from semiprior.export.graph import DOUBLE, INT64, STRING, Node, OnnxGraph
from semiprior.export.members import logits_of
from semiprior.features.dates import DateTime
from semiprior.files import StrPath, write_whole
from semiprior.io.cells import text_of, whole_number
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
    if model.network_.votes or any(column.test for column in rules.theory.declared):
        raise SemipriorError(
            "a model with `soft:` rules of learnt trust, or with rules that test text, cannot be "
            "exported. Use `predict`; or label the table with it, and fit a model to those labels "
            "without such rules."
        )
    features, vocabularies = encoded(g, model.features_), model.encoder_.vocabularies
    reads_words = bool(vocabularies) and any(
        isinstance(each, WordModel) for each in model.network_.modules()
    )
    terms = term_numbers(g, model.encoder_, reads_words=reads_words)
    logits = logits_of(g, model.network_, features, terms)
    if familiarity := model.model_.familiarity:
        logits = _shrunk(g, familiarity, logits, features)
    if rules.evaluator == "blocks":
        summary = (
            "The rules are too hard to compile whole, so the file gives only logits. They need "
            "not obey the rules: decode them with semiprior's posterior."
        )
    else:
        _add_labels(g, model, logits)
        summary = (
            "It gives valid labels and their confidence. It takes each column by name: numbers "
            "and yes/no (1 or 0) as float64, and categories as strings."
        )
    if dates := [f"`{each.name}`" for each in model.features_ if isinstance(each, DateTime)]:
        summary += (
            f" Give {some_of(dates)} as float64 seconds since 1970 in UTC, or since midnight."
        )
    if reads_words:
        names = some_of([f"`{each.name} terms`" for each in vocabularies])
        summary += f" The model reads words too. Give them as {names}, as docs/commands.md shows."
    g.output("logits", logits, DOUBLE, rules.width)
    with write_whole(path) as stream:
        stream.write(g.model().SerializeToString())
    return f"Wrote {path}. {summary}"


def _shrunk(g: OnnxGraph, familiarity: Familiarity, logits: Node, features: Node) -> Node:
    points, centres = g.columns(features, familiarity.places), familiarity.centres
    lengths = g("Add", g("ReduceSumSquare", points, [1]), np.square(centres, dtype=float).sum(1))
    nearest = g("ReduceMin", g("Gemm", points, centres, lengths, alpha=-2.0, transB=1), [1])
    beyond = g("Max", g("Div", nearest, familiarity.radius**2), 1.0)
    return g("Mul", logits, g("Pow", beyond, -POWER / 2))


def _add_labels(g: OnnxGraph, model: SemiSupervisedClassifier, logits: Node) -> None:
    rules, features = model.rules_, {feature.name: feature for feature in model.features_ or []}
    inputs = {
        at: input_state(g, column, features[column.name])
        for at, column in enumerate(rules.theory.declared)
        if column.is_input
    }
    assignments, confidence = decoded(g, rules, logits, inputs, model.model_.decision_rule.policy)
    for name, values in model.form_.spellings.items():
        states = g.columns(assignments, rules.names.index(name))
        # A state of −1 takes the last entry, which stands for an empty cell.
        wholes = [v if isinstance(v, int) else whole_number(text_of(v)) for v in values]
        if None not in wholes:
            g.output(name, g("Gather", np.array([*wholes, -1], np.int64), states), INT64)
        else:
            g.output(name, g("Gather", np.array([*map(str, values), ""], object), states), STRING)
    g.output("confidence", confidence, DOUBLE)
