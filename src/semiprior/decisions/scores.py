"""How well some predictions match a labelled table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from semiprior.decisions.goals import WORDINGS
from semiprior.decisions.metrics import Accuracy, Answers, Measured, Metric, measure
from semiprior.decisions.predictions import Predictions


@dataclass(frozen=True)
class Scores:
    """A model's scores on a labelled table, as `evaluate` prints them.

    Attributes:
        rows: How many rows had a label to compare with.
        accuracy: The share of them with every known label right.
        valid: The share of predictions that obey the rules, checked afresh.
        labels: Each label's accuracy, or None where no row has it.
        metrics: Each that is defined on these rows, by name.
    """

    rows: int
    accuracy: float
    standard_error: float
    valid: float
    labels: dict[str, float | None]
    metrics: dict[str, float]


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
    return Scores(
        int(filled.any(axis=1).sum()),
        accuracy.value,
        float(accuracy.influence.norm()),
        valid=float(valid.mean()),
        labels={name: float(hits / rows) if rows else None for name, hits, rows in by_label},
        metrics={name: WORDINGS[name].signed(v) for name, v in values.items() if not math.isnan(v)},
    )
