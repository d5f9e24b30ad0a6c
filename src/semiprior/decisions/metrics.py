"""How well a model does on labelled rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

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


def score(predictions: Predictions, truth: pd.DataFrame) -> Scores:
    right, filled = predictions.against(truth)
    all_right = (right | ~filled)[filled.any(axis=1)].min(axis=1)
    rules, assignments = predictions.rules, predictions.assignments
    valid = rules.allows(assignments) & (assignments >= 0).any(axis=1)
    by_label = zip(rules.labels, right.sum(axis=0), filled.sum(axis=0), strict=True)
    return Scores(
        rows=len(all_right),
        accuracy=float(all_right.mean()),
        standard_error=float(all_right.std() / np.sqrt(len(all_right))),
        valid=float(valid.mean()),
        labels={name: float(hits / rows) if rows else None for name, hits, rows in by_label},
    )
