"""The learning curve: every model so far, scored on the same random rows."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from semiprior.decisions.metrics import Measured, Metric
from semiprior.decisions.predictions import Predictions, predictions_from
from semiprior.decisions.scores import measured
from semiprior.estimators.classifier import SemiSupervisedClassifier
from semiprior.selection.nested import FEWEST_SCORED
from semiprior.selection.verdict import Verdict

_WORTHWHILE = 0.03  # of a share; a smaller gain from doubling the labels is a plateau
_ONE_SIDED = 1.645


class Point(NamedTuple):
    """The score with so many labels, as its metric is printed."""

    labels: int
    score: float
    error: float


@dataclass(frozen=True)
class Snapshot:
    """A model's predictions for the random rows, out of fold for those that it learnt from.

    Attributes:
        is_unseen: Whether a row's prediction owes nothing to its label, or to its group's.
    """

    labels: int
    predictions: Predictions
    metric: Metric
    is_unseen: np.ndarray

    @classmethod
    def of(
        cls,
        model: SemiSupervisedClassifier,
        X: pd.DataFrame,
        rows: np.ndarray,
        is_learnt: np.ndarray,
    ) -> "Snapshot":
        """`is_learnt` is for each of the `rows` of X, the table that the model was fitted to."""
        some, is_unseen = X.iloc[rows], ~is_learnt
        logits = model.logits(some).float()
        if held_out := model.held_out_:
            places = pd.Index(model.used_rows_[held_out.positions.numpy()]).get_indexer(rows)
            logits[places >= 0] = held_out.outputs[places[places >= 0]].float()
            is_unseen = is_unseen | (places >= 0)
        given = model.rules_, model.form_, logits, model.known_cells(some)
        policy = model.model_.decision_rule.policy
        found = predictions_from(*given, skip=True, decode=True, policy=policy)
        return cls(sum(model.row_counts_[:2]), found, model.goal_.metric, is_unseen)

    def score(self, truth: pd.DataFrame, weight: np.ndarray) -> Measured | None:
        """None with too few rows. A row of weight 0 does not count."""
        if np.count_nonzero(weight := weight * self.is_unseen) < FEWEST_SCORED:
            return None
        found = measured(self.predictions, truth, self.metric, weight)
        return None if math.isnan(found.value) else found


def curve_of(
    snapshots: list[Snapshot], truth: pd.DataFrame, weight: np.ndarray, verdict: Verdict
) -> list[Point]:
    scores = ((each.labels, each.score(truth, weight)) for each in snapshots)
    return [Point(n, verdict.wording.signed(x.value), x.error) for n, x in scores if x]


def is_about_half(fewer: int, labels: int) -> bool:
    return labels / 3 <= fewer <= 0.55 * labels


def advice_on(
    snapshots: list[Snapshot], truth: pd.DataFrame, weight: np.ndarray, verdict: Verdict
) -> str:
    """Whether more labels help, by a paired test of the last model against one with half."""
    last = snapshots[-1]
    if not (halves := [each for each in snapshots if is_about_half(each.labels, last.labels)]):
        return ""
    half = halves[-1]
    weight = weight * half.is_unseen * last.is_unseen
    if not (before := half.score(truth, weight)) or not (now := last.score(truth, weight)):
        return ""
    gain = now - before
    size = verdict.wording.gain(gain.value, gain.error)
    change = f"From {half.labels:,} labels to {last.labels:,}: {size}."
    is_cost = verdict.wording.is_loss
    worthwhile = _WORTHWHILE * (abs(now.value) if is_cost else 1)
    if gain.value + _ONE_SIDED * gain.error < worthwhile and not verdict.warning:
        return f"More labels no longer help much, but they narrow the error. {change}"
    if gain.value > _ONE_SIDED * gain.error:
        return f"More labels were still helping. {change}"
    return f"It is too early to tell whether more labels help. {change}"
