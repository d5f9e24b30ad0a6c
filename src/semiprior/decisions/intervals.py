"""Conformal intervals from residuals over a fitted spread (Lei et al., 2018)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from semiprior.errors import SemipriorError

_MOST_SCORES = 1000
# The quantile is raised by so many of its standard errors, so that few fits fall short.
_CAUTION = 0.3


@dataclass(frozen=True)
class ConformalScores:
    """For each target, the held-out rows' absolute errors over their spreads.

    Attributes:
        scores, levels: In rising order, each with the share of the rows up to it.
        rows: How many rows of equal weight they are worth.
    """

    scores: Sequence[Sequence[float]] = ()
    levels: Sequence[Sequence[float]] = ()
    rows: Sequence[float] = ()

    @classmethod
    def of(cls, scores: np.ndarray, weight: np.ndarray, are_tied: np.ndarray) -> "ConformalScores":
        """The rules cut a tied target's interval by the others', so those must cover together."""
        scores = np.where(are_tied, scores[:, are_tied].max(1, keepdims=True, initial=0), scores)
        ordered, levels, rows = [], [], []
        for own in scores.T:
            order = np.argsort(own)[: np.count_nonzero(~np.isnan(own))]
            kept = np.unique(
                np.linspace(0, len(order) - 1, min(len(order), _MOST_SCORES)).astype(int)
            )
            total = weight[order].sum()
            ordered.append(own[order][kept].tolist())
            levels.append((weight[order].cumsum()[kept] / total).tolist())
            rows.append(float(total**2 / np.square(weight[order]).sum()) if len(order) else 0.0)
        return cls(ordered, levels, rows)

    def factors(self, coverage: float) -> np.ndarray:
        """For each target, how many spreads an interval reaches to either side."""
        if not 0 < coverage < 1:
            raise SemipriorError(f"a coverage is a share between 0 and 1, and {coverage:g} is not.")
        # With fewer, the interval would reach past the second largest error.
        needed, rows = max(20, math.ceil(2 / (1 - coverage) - 1e-9)), min(self.rows, default=0)
        if rows < needed - 1e-6:
            raise SemipriorError(
                f"to promise a coverage of {coverage:g} takes at least {needed:,} held-out rows "
                f"with the label, and the model has {rows:,.0f}. Label more, and fit again."
            )
        factors = []
        for scores, levels, rows in zip(self.scores, self.levels, self.rows, strict=True):
            error = math.sqrt(coverage * (1 - coverage) / rows)
            level = coverage * (1 + 1 / rows) + _CAUTION * error
            factors.append(scores[min(int(np.searchsorted(levels, level)), len(scores) - 1)])
        return np.array(factors)
