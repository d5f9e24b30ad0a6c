"""A quantile sketch whose knots are means of several values, and so no row's own."""

from dataclasses import dataclass

import numpy as np

FEWEST_IN_A_MEAN = 5

_MOST_KNOTS = 400


def run_means(ordered: np.ndarray, most: int) -> np.ndarray:
    """The means of up to `most` equal runs along the first axis. A run of ties keeps its value."""
    runs = np.array_split(ordered, max(1, min(most, len(ordered) // FEWEST_IN_A_MEAN)))
    return np.array([run.mean(axis=0, dtype=float) for run in runs], np.float32)


@dataclass(frozen=True)
class QuantileSketch:
    """The distribution of a score that is never negative.

    Attributes:
        below: The share of the scores that are less than each knot.
    """

    knots: np.ndarray
    below: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray) -> "QuantileSketch":
        ordered = np.sort(scores.astype(np.float32))
        knots = np.unique(np.append(run_means(ordered, _MOST_KNOTS), np.float32(0)))
        return cls(knots, (np.searchsorted(ordered, knots) / (len(ordered) + 1)).astype(np.float32))

    def surprisal(self, scores: np.ndarray) -> np.ndarray:
        """−log of the share that score as much or more. Past the last knot, it goes on rising."""
        scores, last = scores.astype(np.float32).astype(float), float(self.knots[-1])
        inside = -np.log1p(-np.interp(scores, self.knots, self.below))
        # An exponential tail, which falls as fast as the upper half of the scores does.
        middle = min(float(np.interp(0.5, self.below, self.knots)), 0.99 * last)
        rate = max(1.0, -np.log(2 * (1 - float(self.below[-1])))) / max(last - middle, 1e-6)
        return inside + rate * (scores - last).clip(min=0)

    def share_below(self, scores: np.ndarray) -> np.ndarray:
        return -np.expm1(-self.surprisal(scores))
