"""Regression's metrics. `truth` is shaped (rows, targets), with NaN for unknown."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from semiprior.decisions.metrics import Answers


class RSquared:
    """The mean of the targets' R², each on the rows where it is known and if it varies there."""

    name = "r2"

    def policy(self, probabilities: Mapping[str, np.ndarray], weight: Tensor) -> None:
        return None

    def value(self, answers: Answers, truth: Tensor, weight: Tensor) -> Tensor:
        is_known = ~truth.isnan() & (weight > 0).unsqueeze(1)
        lowest, highest = truth.where(is_known, math.inf), truth.where(is_known, -math.inf)
        varies = lowest.amin(0) < highest.amax(0)
        weights, truth = (weight.unsqueeze(1) * is_known)[:, varies], truth.nan_to_num()[:, varies]
        mean = (weights * truth).sum(0) / weights.sum(0)
        errors = (weights * (truth - answers.labels[:, varies]).square()).sum(0)
        return (1 - errors / (weights * (truth - mean).square()).sum(0)).mean()


@dataclass(frozen=True)
class MeanAbsoluteError:
    """Of one target. It is negated, so that more is better."""

    target: int
    name = "mae"

    def policy(self, probabilities: Mapping[str, np.ndarray], weight: Tensor) -> None:
        return None

    def value(self, answers: Answers, truth: Tensor, weight: Tensor) -> Tensor:
        errors = (truth - answers.labels)[:, self.target].abs()
        weight = weight * ~errors.isnan()
        return -(weight * errors.nan_to_num()).sum() / weight.sum()
