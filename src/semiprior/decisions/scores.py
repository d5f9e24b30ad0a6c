"""How well some predictions match a labelled table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from semiprior.decisions.metrics import Accuracy, Answers, measure
from semiprior.decisions.predictions import Predictions


@dataclass(frozen=True)
class Scores:
    """
    Attributes:
        rows: How many rows had a label to compare with.
        accuracy: The share of them with every known label right.
        valid: The share of predictions that obey the rules, checked afresh.
        labels: Each label's accuracy, or None where no row has it.
    """

    rows: int
    accuracy: float
    standard_error: float
    valid: float
    labels: dict[str, float | None]


def accuracy(
    predictions: Predictions, truth: pd.DataFrame, weight: Any = None
) -> tuple[float, float]:
    """The share of labelled rows with every known label right, and its standard error."""
    answers = Answers(torch.from_numpy(predictions.label_states), predictions.probabilities)
    weight = None if weight is None else torch.tensor(np.asarray(weight, float))
    measured = measure(Accuracy(), answers, torch.tensor(predictions.states_of(truth)), weight)
    return measured.value, float(measured.pulls.norm())


def score(predictions: Predictions, truth: pd.DataFrame) -> Scores:
    right, filled = predictions.against(truth)
    rules, assignments = predictions.rules, predictions.assignments
    valid = rules.allows(assignments) & (assignments >= 0).any(axis=1)
    by_label = zip(rules.labels, right.sum(axis=0), filled.sum(axis=0), strict=True)
    return Scores(
        int(filled.any(axis=1).sum()),
        *accuracy(predictions, truth),
        valid=float(valid.mean()),
        labels={name: float(hits / rows) if rows else None for name, hits, rows in by_label},
    )
