"""How well some predictions match a labelled table."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from semiprior.decisions.goals import WORDINGS
from semiprior.decisions.metrics import Accuracy, Answers, Measured, Metric, measure
from semiprior.decisions.predictions import Predictions
from semiprior.io.distinct import cell_texts
from semiprior.logic.core.columns import UNKNOWN


@dataclass(frozen=True)
class ClassScore:
    """One value's scores. Each is None where it would be 0 of 0."""

    label: str
    value: str
    rows: int
    precision: float | None
    recall: float | None


@dataclass(frozen=True)
class Confusion:
    """So many `rows`, `of` those with the true value, got the predicted one."""

    label: str
    true: str
    predicted: str
    rows: int
    of: int


@dataclass(frozen=True)
class Scores:
    """A model's scores on a labelled table, as `evaluate` prints them.

    Attributes:
        rows: How many rows had a label to compare with.
        accuracy: The share of them with every known label right.
        valid: The share of predictions that obey the rules, checked afresh.
        labels: Each label's accuracy, or None where no row has it.
        metrics: Each that is defined on these rows, by name.
        classes: Each value that some row has or got.
        confusions: The commonest first.
    """

    rows: int
    accuracy: float
    standard_error: float
    valid: float
    labels: dict[str, float | None]
    metrics: dict[str, float]
    classes: list[ClassScore]
    confusions: list[Confusion]


def measured(
    predictions: Predictions, truth: pd.DataFrame, metric: Metric, weight: Any = None
) -> Measured:
    # A row without probabilities counts as if all its values were equally likely.
    filled = {k: np.nan_to_num(p, nan=1 / p.shape[1]) for k, p in predictions.probabilities.items()}
    answers = Answers(torch.from_numpy(predictions.label_states), filled)
    weight = (
        None
        if weight is None
        else torch.tensor(np.array(weight.tolist() if torch.is_tensor(weight) else weight, float))
    )
    return measure(metric, answers, torch.tensor(predictions.states_of(truth)), weight)


def score(
    predictions: Predictions,
    truth: pd.DataFrame,
    metrics: Sequence[Metric] = (),
    weight: Any = None,
) -> Scores:
    accuracy = measured(predictions, truth, Accuracy(), weight)
    values = {each.name: measured(predictions, truth, each, weight).value for each in metrics}
    right, filled = predictions.against(truth)
    rules, assignments = predictions.rules, predictions.assignments
    valid = rules.allows(assignments) & (assignments >= 0).any(axis=1)
    own = np.ones(len(right)) if weight is None else np.array(weight.tolist(), float)
    by_label = zip(rules.outputs, own @ right, own @ filled, strict=True)
    pairs = dict(_pairs(predictions, truth, own))
    confusions = (each for name in pairs for each in _confusions(name, pairs[name]))
    return Scores(
        int(filled.any(axis=1).sum()),
        accuracy.value,
        float(accuracy.influence.norm()),
        valid=float(valid.mean()),
        labels={name: float(hits / rows) if rows else None for name, hits, rows in by_label},
        metrics={name: WORDINGS[name].signed(v) for name, v in values.items() if not math.isnan(v)},
        classes=[each for name in pairs for each in _classes(name, pairs[name])],
        confusions=sorted(confusions, key=lambda each: -each.rows),
    )


class _Pair(NamedTuple):
    """The rows that have one true value and one predicted value, which is None if there is none."""

    true: str
    predicted: str | None
    rows: int
    weight: float


def _pairs(
    predictions: Predictions, truth: pd.DataFrame, weight: np.ndarray
) -> Iterator[tuple[str, list[_Pair]]]:
    """Each label's confusion matrix, without its zeros."""
    states = predictions.states_of(truth).T, predictions.label_states.T
    for name, true, predicted in zip(predictions.rules.outputs, *states, strict=True):
        values = [*map(str, predictions.form.spellings[name])]
        counts = (true != UNKNOWN) & (weight > 0)
        if (true < UNKNOWN).any():  # values that the model lacks
            codes, texts = cell_texts(truth[name])
            true, values = np.where(true < UNKNOWN, len(values) + codes, true), [*values, *texts]
        found, which = np.unique(np.c_[true, predicted][counts], return_inverse=True, axis=0)
        sums = (np.bincount(which.ravel(), each).tolist() for each in (None, weight[counts]))
        spelt = np.array([*values, None])[found].T
        yield name, [*map(_Pair, *spelt, *sums)]


def _classes(label: str, pairs: list[_Pair]) -> Iterator[ClassScore]:
    rows, true, predicted, hits = (defaultdict[str | None, float](float) for _ in range(4))
    for pair in pairs:
        rows[pair.true] += pair.rows
        true[pair.true] += pair.weight
        predicted[pair.predicted] += pair.weight
        hits[pair.true] += pair.weight * (pair.true == pair.predicted)
    for value in [each for each in {**true, **predicted} if each is not None]:
        precision, recall = (
            hits[value] / x[value] if x[value] else None for x in (predicted, true)
        )
        yield ClassScore(label, value, int(rows[value]), precision, recall)


def _confusions(label: str, pairs: list[_Pair]) -> Iterator[Confusion]:
    totals = Counter[str]()
    for pair in pairs:
        totals[pair.true] += pair.rows
    for true, predicted, rows, _ in pairs:
        if predicted is not None and predicted != true:
            yield Confusion(label, true, predicted, rows, totals[true])
