"""Intervals for shares from a random sample, by prediction-powered inference.

The method is that of Angelopoulos et al. (2023), with the predictions recalibrated on the sample
(Wu and Sitter, 2001) and a score interval in place of Wald's. The last axis is a label's values.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import scipy

LEVEL = 0.95
NORMAL = NormalDist().inv_cdf((1 + LEVEL) / 2)

_LEAST_CHANCE = 1e-4
_PRIOR_DEVIATIONS, _NEWTON_STEPS = np.array([2.0, 0.3]), 25  # of the intercept, and of the slope
# The sample's own variance outweighs the model's once it rests on about so many errors.
_PRIOR_ERRORS = 5.0
_PRIOR_ROWS = 5.0
_FEW_ERRORS = 3.0  # so few may all lie on one side by chance


class Interval(NamedTuple):
    """For each value, its estimated share and the ends of the interval, which may be NaN."""

    share: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @property
    def width(self) -> float:
        return float((self.high - self.low).mean())

    def with_counted(self, rows: int, counted: np.ndarray) -> "Interval":
        """From shares of so many `rows` to shares of those and of some that were `counted`."""
        share, total = self.share.clip(1e-12, 1), rows + counted.sum()
        share = rows * share / share.sum()
        # The truth is a whole number of rows, so rounding corrects for continuity.
        low, high = (np.round(rows * end.clip(0, 1)) for end in (self.low, self.high))
        ends = np.minimum(low, share), np.maximum(high, share)
        return Interval(*((counted + each) / total for each in (share, *ends)))


@dataclass(frozen=True)
class Recalibration:
    """Platt scaling of each value's probability, with a prior that leaves it as it is."""

    intercept: np.ndarray
    slope: np.ndarray

    @classmethod
    def of(cls, truth: np.ndarray, chances: np.ndarray) -> "Recalibration":
        """The posterior mode, by Newton's method. `truth` is one-hot."""
        odds, precision = _log_odds(chances).T, np.diag(_PRIOR_DEVIATIONS**-2)
        design, change = np.stack([np.ones_like(odds), odds], 1), np.zeros((len(odds), 2, 1))
        for _ in range(_NEWTON_STEPS):
            fitted = scipy.special.expit(odds + (design * change).sum(1))
            gradient = design @ (truth.T - fitted)[..., None] - precision @ change
            hessian = (design * (fitted * (1 - fitted))[:, None]) @ design.swapaxes(1, 2)
            step = np.linalg.solve(hessian + precision, gradient)
            size = np.abs(step / _PRIOR_DEVIATIONS[:, None]).max(1, keepdims=True)
            change += step / np.maximum(size, 1)
            if size.max() < 1e-3:
                break
        return cls(change[:, 0, 0], 1 + change[:, 1, 0])

    def __call__(self, chances: np.ndarray) -> np.ndarray:
        return scipy.special.expit(self.intercept + self.slope * _log_odds(chances))


def prediction_powered(
    truth: np.ndarray, chances: np.ndarray, others: np.ndarray, clusters: np.ndarray | None = None
) -> Interval:
    """The shares among some unlabelled rows: their mean probability, plus a sample's mean error.

    Args:
        truth, chances: The sample's one-hot labels, and probabilities that have not seen those.
        others: The probabilities of the unlabelled rows.
        clusters: A number for each row of the sample, if it was drawn by clusters.
    """
    count, errors = len(truth), truth - chances
    centred, expected = errors - errors.mean(0), others * (1 - others)
    # A few errors tell their variance badly, and least when it matters: when none was sampled.
    seen, modelled = np.square(centred).sum(0) / max(count - 1, 1), expected.mean(0)
    evidence = count * np.maximum(seen, modelled)
    trust = evidence / (evidence + _PRIOR_ERRORS)
    variance = np.maximum(seen, trust * seen + (1 - trust) * modelled)
    third = trust * (centred**3).mean(0) + (1 - trust) * (expected * (1 - 2 * others)).mean(0)
    effect, quantile = design_effect(centred, clusters)
    size = 1 / (1 / count + 1 / len(others)) / effect
    skew = (third / variance.clip(min=1e-12)).clip(-1, 1)
    found = score_interval(others.mean(0) + errors.mean(0), variance, skew, size, quantile)
    # The interval needs the whole correction, but a few rows' would only make the estimate noisy.
    share = others.mean(0) + errors.sum(0) / (count + _PRIOR_ROWS)
    return found._replace(share=share.clip(found.low, found.high))


def from_labels(truth: np.ndarray, rows: int, clusters: np.ndarray | None = None) -> Interval:
    """Wilson's interval for the shares among so many other `rows`, from a sample's labels alone."""
    share = truth.mean(0)
    effect, quantile = design_effect(truth - share, clusters)
    size = 1 / (1 / len(truth) + 1 / rows) / effect
    return score_interval(share, share * (1 - share), 1 - 2 * share, size, quantile, doubt=0.0)


def score_interval(
    share: np.ndarray,
    variance: np.ndarray,
    skew: np.ndarray | float,
    size: np.ndarray | float,
    quantile: np.ndarray | float = NORMAL,
    doubt: np.ndarray | float | None = None,
) -> Interval:
    """The shares that a score test on `size` rows accepts, as in Wilson (1927).

    If the truth lies d above `share`, a row's variance is taken as `variance` + `skew` d - d².
    `doubt` moves the skew to the worst for each end. By default it does so where hardly an error
    was seen, which gives the rule of three.
    """
    share, scale = share.clip(0, 1), quantile**2 / size
    doubt = np.exp(-size * variance / _FEW_ERRORS) if doubt is None else doubt

    def reach(slope: np.ndarray | float) -> np.ndarray:
        half = scale * (slope + (1 - slope) * doubt) / 2
        return (half + np.sqrt(half**2 + (1 + scale) * scale * variance)) / (1 + scale)

    return Interval(share, (share - reach(-skew)).clip(min=0), (share + reach(skew)).clip(max=1))


def design_effect(centred: np.ndarray, clusters: np.ndarray | None) -> tuple[np.ndarray, float]:
    """Kish's factor by which clusters raise the variance of a mean, and the quantile to use."""
    if clusters is None or len(names := np.unique(clusters)) == len(clusters):
        return np.ones(centred.shape[1]), NORMAL
    sums = np.zeros((len(names), centred.shape[1]))
    np.add.at(sums, numbers := np.searchsorted(names, clusters), centred)
    worst = np.square(np.bincount(numbers)).sum() / len(clusters)
    if len(names) == 1:
        return np.full(centred.shape[1], worst), NORMAL
    # Half an error is added that a whole cluster shares, since a sample may show none.
    between = np.square(sums).sum(0) * len(names) / (len(names) - 1) + worst / 2
    effect = between / (np.square(centred).sum(0) + 1 / 2)
    return effect.clip(min=1), float(t_quantile(len(names) - 1))


def t_quantile(freedom: np.ndarray | int) -> np.ndarray:
    return scipy.special.stdtrit(freedom, (1 + LEVEL) / 2)


def _log_odds(chances: np.ndarray) -> np.ndarray:
    return scipy.special.logit(chances.astype(float).clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE))
