"""Explanations of a classifier's predictions, in the user's own columns."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from torch import Tensor

from semiprior.attribution.contributions import Contributions
from semiprior.decisions.predictions import Predictions
from semiprior.errors import DataError, did_you_mean
from semiprior.inference.torch_defaults import torch_defaults
from semiprior.io.cells import text_of
from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.truth import Assignments
from semiprior.progress import Progress
from semiprior.rules import Rules
from semiprior.tasks.explaining import ClassifierExplainer, Explanations

if TYPE_CHECKING:
    from semiprior.estimators.predictor import NetworkUser, Predictor


@torch_defaults()
def explanations_of(
    model: "Predictor",
    X: Any,
    features: Tensor,
    predictions: Predictions,
    of: Mapping[str, Any] | None = None,
) -> Explanations:
    """Of the labels `of`, or else of those that the `predictions` filled in."""
    is_own = model.features_ is None or model.network is not None
    given, answers = _question(predictions, of)
    explainer = ClassifierExplainer(model.model_, given, model.device, is_own_network=is_own)
    found = explainer.explain(model.table(X), features, answers)
    labels = model.form_.frame(model.rules_, answers).set_axis(predictions.index)
    return tabulated(model, X, features, explainer, found, labels, explainer.known)


def tabulated(
    model: "NetworkUser",
    X: Any,
    features: Tensor,
    explainer: Any,
    contributions_of_rows: Iterable[Contributions | None],
    labels: pd.DataFrame,
    known: pd.DataFrame,
) -> Explanations:
    """`labels` are what is explained, and `known` those that the rows came with."""
    index, columns = labels.index, explainer.mixer.columns
    effects, baselines = np.full((len(index), len(columns)), np.nan), np.full(len(index), np.nan)
    words: list[dict[str, dict[str, float]]] = []
    with Progress("Explaining", len(index), show=model.verbose, delay=2.0) as progress:
        for row, found in enumerate(contributions_of_rows):
            words.append(found.words if found else {})
            if found:
                effects[row], baselines[row] = found.effects, found.baseline
            progress.advance()

    cells = model.encoder_.table(X)
    known = known.set_axis(index)
    if model.features_ is None:
        flat = features.flatten(1).numpy() if features.dim() == 2 else "the array"
        cells = pd.DataFrame(flat, index, [name for name in columns if name not in known])
    # X may have its titles in another spelling, or numbers for them.
    titles = dict(zip(cells.columns, getattr(X, "columns", []), strict=False))
    cells = cells.assign(**dict(known.items()))
    contributions = pd.DataFrame(effects, index, columns)
    contributions = contributions.reindex(columns=cells.columns, fill_value=0.0)
    contributions.loc[np.isnan(baselines)] = np.nan
    return Explanations(
        labels,
        contributions.rename(columns=titles),
        pd.Series(baselines, index, name="baseline"),
        [{titles.get(name, name): own for name, own in each.items()} for each in words],
        cells.rename(columns=titles),
        explainer.background.table.drop(columns=known.columns),
    )


def _question(
    predictions: Predictions, of: Mapping[str, Any] | None
) -> tuple[Assignments, Assignments]:
    """For each row, what is given and what is asked about. Nothing, if no label is valid."""
    assert predictions.given is not None
    rules, given, answers = predictions.rules, predictions.given, predictions.assignments
    is_output = np.isin(rules.names, rules.outputs)
    if of is None:
        return given, np.where(is_output & (given == UNKNOWN), answers, UNKNOWN)
    asked = _assignment(rules, of)
    is_answered = (answers != UNKNOWN).any(1, keepdims=True)
    return np.where(asked == UNKNOWN, given, UNKNOWN), np.where(is_answered, asked, UNKNOWN)


def _assignment(rules: Rules, labels: Mapping[str, Any]) -> Assignments:
    if not isinstance(labels, Mapping) or not labels:
        raise DataError(f"`of` maps labels to values, as in {{{rules.outputs[0]!r}: VALUE}}.")
    assignment = np.full(len(rules.names), UNKNOWN)
    for name, value in labels.items():
        if name not in rules.outputs:
            hint = did_you_mean(str(name), rules.outputs)
            raise DataError(f"no label is called `{name}`.{hint}")
        column = rules.theory.declared[at := rules.names.index(name)]
        if (state := column.position(text_of(value))) is None:
            raise DataError(column.no_such_value(text_of(value)))
        assignment[at] = state
    return assignment
