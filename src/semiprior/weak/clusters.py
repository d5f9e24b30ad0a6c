"""When the rows' own clusters may overrule the shares that were expected or guessed."""

from dataclasses import dataclass

import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.features.kinds import TableFeatures
from semiprior.inference.proportions import TINY
from semiprior.models.votes import LabelMatrix


@dataclass(frozen=True)
class ClusterCheck:
    """Answers that were found without the shares must pass both tests.

    Attributes:
        clear: Neighbours agree by this much beyond chance, and below `hopeless` the search is
            given up. To change a share by more than `same_share` of itself, they must differ at
            most `clearer` times as often as before.
        dissent: The rules of thumb lose at most this much of their support. A table's columns
            have clusters that mean nothing, so it is less there than `dissent_in_text`.
        rows_of_a_rule: In that support, a rule counts in full from about so many rows.
    """

    clear: float = 0.8
    clearer: float = 0.9
    same_share: float = 0.15
    hopeless: float = 0.55
    dissent: float = 0.005
    dissent_in_text: float = 0.03
    rows_of_a_rule: float = 15.0

    def overrule(self, data: Dataset, matrix: LabelMatrix, held: Tensor, free: Tensor) -> bool:
        """`held` and `free` are the answers with the shares and without."""
        is_moved = ((free.sum(0) + 1) / (held.sum(0) + 1)).log().abs().max() > self.same_share
        most_apart = 1 - self.clear
        if is_moved:
            most_apart = min(most_apart, self.clearer * (1 - agreement(data, held)))
        has_text = isinstance(data.x, TableFeatures) and data.x.terms is not None
        lost = self._support(matrix, held) - self._support(matrix, free)
        is_loyal = lost <= (self.dissent_in_text if has_text else self.dissent)
        return is_loyal and 1 - agreement(data, free) <= most_apart

    def _support(self, matrix: LabelMatrix, answers: Tensor) -> float:
        sizes = torch.tensor(matrix.sizes).float()
        weights = 1 / (sizes + self.rows_of_a_rule)
        return float(weights @ matrix.totals(matrix.chances(answers)) / (weights @ sizes + TINY))


def agreement(data: Dataset, answers: Tensor) -> float:
    """Cohen's κ between each row's answers and its neighbours'."""
    apart = (answers * (1 - data.x.graph.averaged(answers))).mean(0).sum()
    by_chance = answers.mean(0) @ (1 - answers.mean(0))
    return float(1 - apart / by_chance) if by_chance else 0.0
