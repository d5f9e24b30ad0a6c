"""A category among thousands, as the mean target of its rows."""

from dataclasses import dataclass

import torch
from torch import Tensor

from semiprior.inference.random_state import thread_generator


@dataclass(frozen=True)
class LevelMeans:
    """Each mean is drawn towards that of all rows, which counts as `prior_rows` rows.

    Attributes:
        folds: A training row reads the mean of other folds, or it would read its own label.
    """

    prior_rows: float = 10.0
    folds: int = 5

    def __call__(
        self, numbers: Tensor, targets: Tensor, weights: Tensor, groups: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The means for each level's number, and those that the rows read in training."""
        size = int(numbers.max()) + 2 if numbers.numel() else 1  # the last is for any later number
        read = torch.empty(*numbers.shape, targets.shape[1])
        owners = torch.arange(len(numbers))
        if groups is not None and len(groups.unique()) >= self.folds:
            owners = groups.unique(return_inverse=True)[1]  # or a row would read its copy's label
        folds = (
            torch.randperm(int(owners.max()) + 1, generator=thread_generator())[owners] % self.folds
        )
        for fold in range(self.folds):
            others = folds != fold
            means = self._means(numbers[others], targets[others], weights[others], size)
            read[~others] = means[numbers[~others]]
        return self._means(numbers, targets, weights, size), read.flatten(1)

    def _means(self, numbers: Tensor, targets: Tensor, weights: Tensor, size: int) -> Tensor:
        """Less the mean of all rows, so that an unseen level reads 0 in every fold."""
        gaps = weights.unsqueeze(1) * (targets - weights @ targets / weights.sum())
        totals, counts = torch.zeros(size, targets.shape[1]), torch.zeros(size)
        for column in numbers.T:
            totals.index_add_(0, column, gaps)
            counts.index_add_(0, column, weights)
        totals[0] = 0
        return totals / (counts + self.prior_rows).unsqueeze(1)
