"""Holding labelled rows out, so that a model can be judged on rows that it has never seen."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.errors import DataError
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
        least_past: Where rows have times, this share of the labelled ones is never held out.
    """

    count: int = 5
    fewest_rows: int = 10
    enough_rows: float = 2000
    least_repeated: float = 0.3
    least_past: float = 0.5

    def splits(self, data: Dataset, run: Run) -> list[Split]:
        labelled = data.labelled
        groups = torch.arange(len(data)) if data.groups is None else data.groups
        if len(labelled) < self.fewest_rows or len(groups[labelled].unique()) < 2:
            return []
        if data.design.times is not None:
            return self._by_time(data, data.design.times)
        kinds = data.space.answers(data.known[labelled]).unique(dim=0, return_inverse=True)[1]
        repeated = (kinds.bincount()[kinds] > 1).float().mean()
        if len(data.rules.labels) == 1 and repeated < self.least_repeated:
            return []
        run.reseed("folds")
        shuffled = torch.randperm(len(labelled))
        in_turn = labelled[shuffled[kinds[shuffled].argsort(stable=True)]]
        fold_of_group = self.deal(groups[in_turn].tolist(), int(groups.max()) + 1)
        splits: list[Split] = []
        for number in range(self.count):
            is_out = fold_of_group[groups] == number
            held_out = labelled[is_out[labelled]]
            if len(held_out) and rows_held_out(splits) < self.enough_rows:
                splits.append(Split((~is_out).nonzero()[:, 0], held_out))
        return splits

    def _by_time(self, data: Dataset, times: Tensor) -> list[Split]:
        """The later labelled rows in stretches, the latest first. Each has all that came before."""
        labelled, ordered = data.labelled, times[data.labelled].sort().values
        shares = torch.linspace(self.least_past, 1, self.count + 1)[:-1]
        later = ordered[ordered > ordered[0]]
        if not len(later):
            raise DataError("the labelled rows all have the same time, so none is in the future.")
        starts = ordered[(shares * len(ordered)).long()].clamp(min=later[0]).unique().tolist()
        splits: list[Split] = []
        for start, stop in reversed(list(pairwise([*starts, torch.inf]))):
            held_out, is_past = (
                labelled[(times[labelled] >= start) & (times[labelled] < stop)],
                times < start,
            )
            if data.groups is not None:
                is_past &= ~torch.isin(data.groups, data.groups[held_out])
            if is_past[labelled].any() and rows_held_out(splits) < self.enough_rows:
                splits.append(Split(is_past.nonzero()[:, 0], held_out))
        return splits

    def deal(self, groups: list[int], count: int) -> Tensor:
        """Each group, largest first, joins the emptiest fold. Single rows so go round by class."""
        folds, sizes = [-1] * count, [0] * self.count
        for group, size in Counter(groups).most_common():
            folds[group] = emptiest = sizes.index(min(sizes))
            sizes[emptiest] += size
        return torch.tensor(folds)


def rows_held_out(splits: list[Split]) -> int:
    return sum(len(split.held_out) for split in splits)
