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
from semiprior.export.media import RawInputs, VectorInputs, described
from semiprior.export.members import logits_of
from semiprior.export.regression import add_numbers
from semiprior.export.sets import set_of
from semiprior.export.votes import with_votes
from semiprior.features.dates import DateTime
from semiprior.features.embeddings import Embedded
from semiprior.features.words import Bag
from semiprior.files import StrPath, write_whole
from semiprior.io.cells import text_of, whole_number
from semiprior.io.writing import as_json
from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.encoding import NO_SUCH_VALUE
from semiprior.models.words import WordModel
from semiprior.onnx_graph import DOUBLE, INT64, STRING, Node, OnnxGraph
from semiprior.tasks.fitted_regressor import FittedRegressor

_TAKES = (
    "It takes each column by name: numbers and yes/no (1 or 0) as float64, and categories as "
    "strings."
)


def write_onnx(
    model: Any, path: StrPath, *, with_encoder: bool = False, coverage: float | None = None
) -> str:
    """Write the file, and say what it holds."""
    check_is_fitted(model, "network_")
    if model.features_ is None:
        raise SemipriorError(
            "only a model of a table can be exported. For images or a network of your own, give "
            "`model.network_` to torch.onnx.export: it makes the logits."
        )
    g, embedded = OnnxGraph(), [each for each in model.features_ if isinstance(each, Embedded)]
    prose = [x.name for x in model.features_ if isinstance(x, Bag)]
    prose += [x.name for x in embedded if x.medium == "text"]
    media = RawInputs(g, prose) if with_encoder else VectorInputs(g)
    features, vocabularies = encoded(media, model.features_), model.encoder_.vocabularies
    reads_words = bool(vocabularies) and any(
        isinstance(each, WordModel) for each in model.network_.modules()
    )
    terms = term_numbers(media, model.encoder_, reads_words=reads_words)
    if isinstance(model.model_, FittedRegressor):
        add_numbers(g, model.model_, features, terms, coverage)
        summary = f"It gives numbers that obey any rules. {_TAKES}"
        labels = dict.fromkeys(model.model_.names)
    else:
        summary, labels = _add_classes(media, model, features, terms, coverage), model.model_.values
    g.metadata |= {"labels": as_json(labels), "encoders": described(embedded)}
    if dates := [f"`{each.name}`" for each in model.features_ if isinstance(each, DateTime)]:
        summary += (
            f" Give {some_of(dates)} as float64 seconds since 1970 in UTC, or since midnight."
        )
    with write_whole(path) as stream:
        stream.write(g.model().SerializeToString())
    return " ".join([f"Wrote {path}.", summary, *media.advice(embedded)])


def _add_classes(
    media: VectorInputs,
    model: SemiSupervisedClassifier,
    features: Node,
    terms: Node,
    coverage: float | None,
) -> str:
    """Add a classifier's outputs, and say what they are."""
    g, rules, inputs = media.g, model.rules_, InputStates(media, model.features_)
    logits = logits_of(g, model.network_, features, terms)
    if familiarity := model.model_.familiarity:
        logits = _shrunk(g, familiarity, logits, features)
    for each in model.features_:
        if isinstance(each, Embedded) and (is_guess := media.are_unreadable(each)):
            logits = _guessed(g, logits, is_guess)
    if votes := model.network_.votes:
        logits = with_votes(g, logits, votes, rules.knowledge, inputs)
    if rules.evaluator == "blocks" and coverage is not None:
        raise SemipriorError("these rules are too hard to compile whole, so no sets are exported.")
    if rules.evaluator == "blocks":
        summary = (
            "The rules are too hard to compile whole, so the file gives only logits. They need "
            "not obey the rules: decode them with semiprior's posterior."
        )
    else:
        _add_labels(g, model, logits, inputs, coverage)
        summary = f"It gives valid labels and their confidence. {_TAKES}"
    g.output("logits", logits, DOUBLE, rules.width)
    return summary + " It takes no annotator's votes." * bool(model.model_.confusions)


def _guessed(g: OnnxGraph, logits: Node, is_guess: Node) -> Node:
    """At about even odds in these rows."""
    factors = g("Min", g("Div", MOST_IN_A_GUESS, g("ReduceMax", g("Abs", logits), [1])), 1.0)
    return g("Mul", logits, g("Where", is_guess, factors, 1.0))


def _shrunk(g: OnnxGraph, familiarity: Familiarity, logits: Node, features: Node) -> Node:
    points, centres = g.columns(features, familiarity.places), familiarity.centres
    lengths = g("Add", g("ReduceSumSquare", points, [1]), np.square(centres, dtype=float).sum(1))
    nearest = g("ReduceMin", g("Gemm", points, centres, lengths, alpha=-2.0, transB=1), [1])
    beyond = g("Max", g("Div", nearest, familiarity.radius**2), 1.0)
    return g("Mul", logits, g("Pow", beyond, -POWER / 2))


def _add_labels(
    g: OnnxGraph,
    model: SemiSupervisedClassifier,
    logits: Node,
    inputs: InputStates,
    coverage: float | None,
) -> None:
    rules, deciding = model.rules_, model.model_.decision_rule
    given = {at: inputs(each) for at, each in enumerate(rules.theory.declared) if each.is_input}
    assignments, confidence, marginals = decoded(g, rules, logits, given, deciding.policy)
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
    if coverage is not None:
        least, chances = deciding.guarantees.least_probability(coverage), marginals()
        for name, values in model.form_.spellings.items():
            states = g.columns(assignments, rules.names.index(name))
            g.output(f"set({name})", set_of(g, chances[name], states, values, least), STRING)
