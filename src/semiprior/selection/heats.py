"""Learners that are clearly losing after the first folds are spared the others."""

from dataclasses import dataclass

from semiprior.data.dataset import Dataset
from semiprior.selection.trials import Trials


@dataclass(frozen=True)
class Heats:
    least_seconds: float = float("inf")

    def of(self, folds: int, costs: dict[str, float]) -> list[range]:
        return [range(folds)]

    def losers(self, data: Dataset, trials: Trials, costs: dict[str, float]) -> set[str]:
        return set()
