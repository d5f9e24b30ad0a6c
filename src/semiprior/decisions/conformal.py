"""Conformal sets and selective prediction, calibrated on held-out rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from semiprior.decisions.goals import Goal
from semiprior.decisions.policy import Policy
from semiprior.errors import SemipriorError

# The chance, over the choice of the labelled rows, that one threshold's bound fails. It is small
# because the best of many thresholds is taken. Stored models rely on it.
RISK = 0.01

_MOST_STEPS = 1000


@dataclass(frozen=True)
class Guarantees:
    """Thresholds, each with an upper bound on the share of rows that it gets wrong.

    Attributes:
        rows: How many rows of equal weight the held-out ones are worth.
        sets: For a least probability of a set's values, the bound on rows whose truth is left out.
            There is one such probability for all values, or one for each.
        answers: For a least confidence, the bound on wrong rows among those that reach it.
        reason: Why there are no `answers`, or no `sets` either, unless it is for want of rows.
    """

    rows: float = 0.0
    sets: Sequence[Sequence[float]] = ()
    answers: Sequence[Sequence[float]] = ()
    reason: str = ""

    @classmethod
    def of(
        cls, of_truth: np.ndarray, confidence: np.ndarray, is_right: np.ndarray, weight: np.ndarray
    ) -> "Guarantees":
        """`of_truth` is each row's least probability of a true value."""
        rows = weight.sum() ** 2 / np.square(weight).sum()
        # A set always holds the answer, so a right one is covered at any threshold.
        levels, ranks = np.unique(np.where(is_right, 1.0, of_truth), return_inverse=True)
        masses = np.bincount(ranks, weight) / weight.sum()
        sets = np.c_[levels, _upper_bound(masses.cumsum() - masses, rows)]
        levels, ranks = np.unique(-confidence, return_inverse=True)
        filled, squares, wrong = (
            np.bincount(ranks, each).cumsum() for each in (weight, weight**2, weight * ~is_right)
        )
        answers = np.c_[-levels, _upper_bound(wrong / filled, filled**2 / squares)]
        return cls(float(rows), _thinned(sets), _thinned(answers))

    @classmethod
    def of_positives(
        cls,
        scores: np.ndarray,
        weight: np.ndarray,
        of_others: np.ndarray,
        state: int,
        share: float | None,
    ) -> "Guarantees":
        """Sets from held-out positives and unlabelled rows, with a threshold for each value.

        A score is a value's probability, or 1 if it is the answer. The positives' sets miss them
        at a rate a. Rows' sets leave the other value out at a rate b, and the positives' at c. So
        all miss at π·a + b − π·c, for the `share` π, which is taken at its worst if it is unknown.
        """
        misses = np.arange(1, _MOST_STEPS // 2 + 1)[:, None] / _MOST_STEPS
        rows = weight.sum() ** 2 / np.square(weight).sum()

        def rates(levels: np.ndarray, own: np.ndarray, weight: np.ndarray) -> np.ndarray:
            return (own < levels[:, None]) @ weight / weight.sum()

        levels = _thinned(np.unique(scores[:, state]))
        a = _upper_bound(rates(np.array(levels), scores[:, state], weight), rows)
        least = np.where(a <= misses, levels, 0).max(axis=1)
        others = np.array(_thinned(np.unique(of_others[:, 1 - state])))
        count = len(of_others)
        b = _upper_bound(rates(others, of_others[:, 1 - state], np.ones(count)), count)
        c = 1 - _upper_bound(1 - rates(others, scores[:, 1 - state], weight), rows)
        of_positives = (misses - c).clip(min=0) if share is None else share * (misses - c)
        least_of_other = np.where(b + of_positives <= misses, others, 0).max(axis=1)
        by_state = [least_of_other, least] if state else [least, least_of_other]
        reason = "with positives alone, no wrong answer is ever seen to be wrong"
        return cls(float(rows), np.column_stack([*by_state, misses]).tolist(), reason=reason)

    def least_probability(self, coverage: float) -> np.ndarray:
        """The threshold for all values, or for each."""
        reason = "" if self.sets else self.reason
        self._check(coverage, 1 - coverage, f"a coverage of {coverage:g}", reason)
        kept = [levels for *levels, bound in self.sets if bound <= 1 - coverage]
        return np.array(kept[-1] if kept else [0.0])

    def least_confidence(self, max_error: float) -> float:
        """Infinity if no rows are right often enough."""
        self._check(max_error, max_error, f"at most {max_error:g} of rows wrong", self.reason)
        return min((level for level, bound in self.answers if bound <= max_error), default=math.inf)

    def _check(self, given: float, misses: float, promise: str, reason: str) -> None:
        if not 0 < given < 1:
            raise SemipriorError(f"a promise is a share between 0 and 1, and {given:g} is not.")
        needed = math.ceil(math.log(RISK) / math.log1p(-misses))
        if reason or self.rows < needed - 1e-6:
            raise SemipriorError(
                f"to promise {promise} takes at least {needed:,} held-out rows with all their "
                f"labels, and {reason or f'the model has {self.rows:,.0f}. Label more'}."
            )


def _upper_bound(shares: np.ndarray, rows: np.ndarray | float) -> np.ndarray:
    """Clopper and Pearson's."""
    from scipy.stats import beta  # slow to load

    misses = shares.clip(0, 1) * rows
    return np.nan_to_num(beta.ppf(1 - RISK, misses + 1, rows - misses), nan=1.0)


def _thinned(steps: np.ndarray) -> list:
    return steps[np.unique(np.linspace(0, len(steps) - 1, _MOST_STEPS).astype(int))].tolist()


@dataclass(frozen=True)
class DecisionRule:
    """How a fitted classifier decides, and what it guarantees."""

    goal: Goal = Goal()
    policy: Policy | None = None
    guarantees: Guarantees = Guarantees()
