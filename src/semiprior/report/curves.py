"""Precision-recall and gain curves of the rarest value, and what each threshold would bring."""

from dataclasses import dataclass

import numpy as np
import torch

from semiprior.decisions.by_label import precisions
from semiprior.decisions.calibration import Calibration
from semiprior.decisions.costs import Costs
from semiprior.selection.evaluation import Focus
from semiprior.selection.nested import Graded

PER_ROWS = 1000

_THRESHOLDS = (0.9, 0.7, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05, 0.02)
_MOST_POINTS = 400


@dataclass(frozen=True)
class Threshold:
    """The outcomes at one threshold, among `PER_ROWS` rows. `cost` is None without costs."""

    least: float | None
    flagged: float
    found: float
    missed: float
    cost: float | None

    @property
    def false_alarms(self) -> float:
        return self.flagged - self.found

    @property
    def precision(self) -> float | None:
        return self.found / self.flagged if self.flagged > 0 else None

    @property
    def recall(self) -> float:
        return self.found / (self.found + self.missed)


@dataclass(frozen=True)
class Curves:
    """The rarest value's curves, down the held-out rows from the likeliest.

    Attributes:
        thresholds: The first is for the model's own answers, and has no `least`.
        calibration: That of this value's probability.
    """

    title: str
    share: float
    flagged: np.ndarray
    recall: np.ndarray
    precision: np.ndarray
    thresholds: list[Threshold]
    calibration: Calibration


def curves_of(graded: Graded, costs: Costs | None) -> Curves | None:
    if (focus := Focus.of(graded.evaluation, graded.evaluation.answers(graded.outputs))) is None:
        return None
    label, state = focus.label, focus.state
    levels, yes, no = label.ranking(state)
    total, chances = float(label.weight.sum()), label.probabilities[:, state]
    is_it = label.truth == state
    has_costs = costs and len(label.counted) == 3 and focus.name in {e[0] for e in costs.entries}

    def threshold(least: float | None) -> Threshold:
        is_flagged = label.predicted == state if least is None else chances >= least
        shares = PER_ROWS * label.weight / total
        flagged, found, missed = (
            float(shares @ rows.double())
            for rows in (is_flagged, is_flagged & is_it, ~is_flagged & is_it)
        )
        cost = None
        if costs and has_costs:
            answers = torch.where(is_flagged, state, 1 - state)
            cost = float(shares @ costs.matrix(focus.name, 2)[label.truth, answers])
        return Threshold(least, max(flagged, found), found, missed, cost)

    some = np.unique(np.linspace(0, len(levels) - 1, _MOST_POINTS).astype(int))
    found = yes.cumsum(0)
    flagged = found + no.cumsum(0).clamp(min=0)
    return Curves(
        focus.title(graded.evaluation.data),
        focus.share,
        (flagged / total).numpy()[some],
        (found / yes.sum()).numpy()[some],
        precisions(yes, no).numpy()[some],
        [threshold(least) for least in (None, *_THRESHOLDS)],
        Calibration.of(chances.numpy(), is_it.numpy(), weight=label.weight.numpy()),
    )
