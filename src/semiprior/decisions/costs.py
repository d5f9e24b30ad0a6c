"""What each mistake costs, as a metric and as a way to decide."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from semiprior.decisions.metrics import Answers, Metric
from semiprior.decisions.policy import Policy
from semiprior.errors import DataError, counted, some_of
from semiprior.features.numbers import Number
from semiprior.features.recognition import TypeDetector
from semiprior.io.cells import text_of
from semiprior.io.provenance import require_columns, row_name, table_name
from semiprior.io.reading import read_table
from semiprior.io.titles import with_titles
from semiprior.logic.core.columns import Column
from semiprior.rules import Rules

_TITLES = ["truth", "predicted", "cost"]
# A label that has no costs still gets its likeliest value.
_TIE_BREAK = 1e-4


@dataclass(frozen=True)
class Costs:
    """The mean cost of a row, summed over its labels.

    Attributes:
        entries: A label's name, the true state, the predicted one, and the cost. For such a label,
            any other mistake costs 1, and any other right answer 0.
    """

    entries: list[tuple[str, int, int, float]]

    name = "cost"

    def policy(self, probabilities: Mapping[str, np.ndarray], weight: Tensor) -> Policy:
        sizes = [each.shape[1] for each in probabilities.values()]
        firsts = dict(zip(probabilities, accumulate(sizes, initial=0), strict=False))
        costed = {name for name, *_ in self.entries}
        least = _TIE_BREAK * min((abs(each[3]) for each in self.entries if each[3]), default=1)
        hits = np.repeat([1.0 if name in costed else least for name in probabilities], sizes)
        extra = [
            (firsts[name] + true, firsts[name] + answer, cost - (true != answer))
            for name, true, answer, cost in self.entries
        ]
        return Policy(hits.tolist(), [0.0] * len(hits), extra)

    def matrix(self, label: str, states: int) -> Tensor:
        """(truth, predicted). The last row is for a value that the model lacks."""
        matrix = 1 - torch.eye(states + 1, dtype=torch.float64)
        for name, true, answer, cost in self.entries:
            if name == label:
                matrix[true, answer] = cost
        return matrix

    def value(self, answers: Answers, truth: Tensor, weight: Tensor) -> Tensor:
        total, costed = weight.new_zeros(()), {name for name, *_ in self.entries}
        for at, (name, probabilities) in enumerate(answers.probabilities.items()):
            if name in costed and (rows := truth[:, at] != -1).any():
                matrix = self.matrix(name, probabilities.shape[1]).to(weight)
                costs = matrix[truth[rows, at].clamp(min=-1), answers.labels[rows, at]]
                total = total + weight[rows] @ costs / weight[rows].sum()
        return -total


@dataclass(frozen=True)
class DecidedBy:
    """A metric, of answers that have the least cost."""

    costs: Costs
    metric: Metric

    @property
    def name(self) -> str:
        return self.metric.name

    def policy(self, probabilities: Mapping[str, np.ndarray], weight: Tensor) -> Policy:
        return self.costs.policy(probabilities, weight)

    def value(self, answers: Answers, truth: Tensor, weight: Tensor) -> Tensor:
        return self.metric.value(answers, truth, weight)


def read_costs(given: Any, rules: Rules) -> Costs:
    """From a table or its path, or a mapping from (truth, predicted) to the cost."""
    if isinstance(given, Costs):  # those of a model that was loaded
        return given
    frame = _frame(given)
    require_columns(frame, _TITLES, "a table of costs needs")
    labels = [column for column in rules.theory.declared if not column.is_input]
    numbers = Number("cost", 0, 1, False, TypeDetector(frame).figures("cost")).values(frame)
    found: dict[tuple[str, int, int], float] = {}
    for at, (row, cost) in enumerate(zip(frame.to_dict("records"), numbers.tolist(), strict=True)):
        place = f"{table_name(frame)}, {row_name(frame, at)}"
        key = _pair(row, labels, place)
        if np.isnan(cost) or found.setdefault(key, cost) != cost:
            raise DataError(f"{place}: each pair of truth and prediction needs one cost, a number.")
    if not found:
        raise DataError(f"{table_name(frame)}: the table of costs has no rows.")
    for label in (label for label in labels if any(key[0] == label.name for key in found)):
        listed = sum(key[0] == label.name and key[1] != key[2] for key in found)
        if left := label.states * (label.states - 1) - listed:
            problem = (
                f"{counted(left, 'kind')} of mistake in `{label.name}` will cost 1, being unlisted"
            )
            warnings.warn(f"{table_name(frame)}: {problem}.", stacklevel=2)
    return Costs([(*key, cost) for key, cost in found.items()])


def _frame(given: Any) -> pd.DataFrame:
    if isinstance(given, str | os.PathLike):
        given = read_table(given, as_written=True)
    elif isinstance(given, Mapping) and all(
        isinstance(key, tuple) and len(key) == 2 for key in given
    ):
        given = pd.DataFrame([(*pair, cost) for pair, cost in given.items()], columns=_TITLES)
    elif isinstance(given, Mapping | list):
        given = pd.DataFrame(given)
    if not isinstance(given, pd.DataFrame):
        raise DataError(
            "`costs` is a table with the columns truth, predicted and cost, or its path."
        )
    return with_titles(given, [*_TITLES, "label"])


def _pair(row: dict[str, Any], labels: list[Column], place: str) -> tuple[str, int, int]:
    if not pd.isna(row.get("label")):
        labels = [label for label in labels if label.name == text_of(row["label"])]
        if not labels:
            raise DataError(f"{place}: no label is called `{row['label']}`.")
    texts = [text_of(row[title]) for title in _TITLES[:2]]
    suited = [label for label in labels if None not in map(label.position, texts)]
    if len(suited) > 1:
        names = some_of([f"`{label.name}`" for label in suited], 3)
        raise DataError(f"{place}: {names} all have these values. Say which in a column `label`.")
    if not suited and len(labels) > 1:
        raise DataError(f"{place}: no label has both `{texts[0]}` and `{texts[1]}` as values.")
    label = (suited or labels)[0]
    true, answer = map(label.position, texts)
    if true is None or answer is None:
        raise DataError(f"{place}: {label.no_such_value(texts[true is not None])}")
    return label.name, true, answer
