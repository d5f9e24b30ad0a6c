"""Calibration: whether a model is right as often as it says."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Calibration:
    """A reliability diagram: for each bin of confidence, its mean, the share right and the rows."""

    confidence: np.ndarray
    right: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(
        cls,
        confidence: np.ndarray,
        right: np.ndarray,
        bins: int = 10,
        weight: np.ndarray | None = None,
    ) -> "Calibration":
        weight = np.ones(len(right)) if weight is None else weight
        numbers = np.minimum((confidence * bins).astype(int), bins - 1)
        rows, sure, hits = (np.bincount(numbers, weight * each) for each in (1, confidence, right))
        kept = rows > 1e-9 * rows.sum()
        return cls(sure[kept] / rows[kept], (hits[kept] / rows[kept]).clip(0, 1), rows[kept])

    @property
    def error(self) -> float:
        return float(np.average(np.abs(self.confidence - self.right), weights=self.rows))
