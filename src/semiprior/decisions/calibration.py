"""Whether a model is right as often as it says."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Calibration:
    """For each bin of confidence that has rows: its mean, the share right, and the rows."""

    confidence: np.ndarray
    right: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, confidence: np.ndarray, right: np.ndarray, bins: int = 10) -> "Calibration":
        numbers = np.minimum((confidence * bins).astype(int), bins - 1)
        _, which, rows = np.unique(numbers, return_inverse=True, return_counts=True)
        return cls(np.bincount(which, confidence) / rows, np.bincount(which, right) / rows, rows)

    @property
    def error(self) -> float:
        return float(np.average(np.abs(self.confidence - self.right), weights=self.rows))
