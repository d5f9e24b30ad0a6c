"""Holding labelled rows out, so that a model can be judged on rows that it has never seen."""

from collections import Counter
from dataclasses import dataclass

import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.training.run import Run


@dataclass(frozen=True)
class Split:
    """Positions of rows. The held-out ones, and their groups, are not even unlabelled rows."""

    training: Tensor
    held_out: Tensor


@dataclass(frozen=True)
class Folds:
    """The labelled rows are dealt into `count` folds, each class evenly.

    Attributes:
        fewest_rows: With fewer labelled rows, none is held out.
        enough_rows: Once so many are held out, the other folds are not tried.
        least_repeated: The share of labelled rows whose class must occur twice. With one row for
            each class, every held-out row is of a class that training lacks.
    """

    count: int = 5
    fewest_rows: int = 10
    enough_rows: float = 2000
    least_repeated: float = 0.3

    def splits(self, data: Dataset, run: Run) -> list[Split]:
        labelled = data.labelled
        groups = torch.arange(len(data)) if data.groups is None else data.groups
        if len(labelled) < self.fewest_rows or len(groups[labelled].unique()) < 2:
            return []
        kinds = data.space.labels(data.known[labelled]).unique(dim=0, return_inverse=True)[1]
        repeated = (kinds.bincount()[kinds] > 1).float().mean()
        if len(data.rules.labels) == 1 and repeated < self.least_repeated:
            return []
        run.reseed("folds")
        shuffled = torch.randperm(len(labelled))
        in_turn = labelled[shuffled[kinds[shuffled].argsort(stable=True)]]
        fold_of_group = self._deal(groups[in_turn].tolist(), int(groups.max()) + 1)
        splits: list[Split] = []
        for number in range(self.count):
            is_out = fold_of_group[groups] == number
            held_out = labelled[is_out[labelled]]
            if len(held_out) and rows_held_out(splits) < self.enough_rows:
                splits.append(Split((~is_out).nonzero()[:, 0], held_out))
        return splits

    def _deal(self, groups: list[int], count: int) -> Tensor:
        """Each group, largest first, joins the emptiest fold. Single rows so go round by class."""
        folds, sizes = [-1] * count, [0] * self.count
        for group, size in Counter(groups).most_common():
            folds[group] = emptiest = sizes.index(min(sizes))
            sizes[emptiest] += size
        return torch.tensor(folds)


def rows_held_out(splits: list[Split]) -> int:
    return sum(len(split.held_out) for split in splits)
