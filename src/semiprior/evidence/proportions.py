"""Evidence on the proportions π, which says nothing of any one row."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from semiprior.evidence.evidence import Evidence
from semiprior.inference.label_space import Belief, LabelSpace


class OnProportions(Evidence):
    """Evidence that covers no row."""

    def covers(self, rows: Tensor) -> Tensor:
        return torch.zeros(len(rows), dtype=torch.bool)

    def log_likelihood(self, belief: Belief, rows: Tensor) -> Tensor:
        return torch.zeros(len(rows))

    def take(self, rows: Tensor) -> Self:
        return self


class LabelSample(OnProportions):
    """Assignments that belong to no row. They take the labelled rows' place in estimating π."""

    def __init__(self, assignments: Tensor) -> None:
        self.assignments, self.sample_size = assignments, len(assignments)

    def proportions(self, space: LabelSpace, so_far: Tensor) -> Tensor:
        return space.observed(self.assignments).proportions()

    def tensors(self) -> dict[str, Tensor]:
        return {"sample": self.assignments}


@dataclass(frozen=True)
class Shares(OnProportions):
    """For some labels, by name, the true proportions of their values."""

    by_label: dict[str, Tensor]
    sample_size: int = 10_000

    def proportions(self, space: LabelSpace, so_far: Tensor) -> Tensor:
        return space.with_shares(so_far, self.by_label)

    def tensors(self) -> dict[str, Tensor]:
        return {f"share of {name}": shares for name, shares in self.by_label.items()}


@dataclass(frozen=True)
class EstimatedShares(OnProportions):
    """π as it was estimated from the unlabelled rows."""

    mean: Tensor
    sample_size: int = 0

    def proportions(self, space: LabelSpace, so_far: Tensor) -> Tensor:
        return self.mean
