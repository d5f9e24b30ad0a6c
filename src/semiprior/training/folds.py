"""Holding labelled rows out, so that a model can be judged on rows that it has never seen."""

from collections import Counter
from dataclasses import dataclass

import torch
from torch import Tensor

from semiprior.training.rows import Rows

FOLDS = 5

_FEWEST_ROWS = 10
_ENOUGH_ROWS = 2000


@dataclass(frozen=True)
class Fold:
    """Positions of rows. The held-out ones, and their groups, are not even unlabelled rows."""

    training: Tensor
    held_out: Tensor


def make_folds(rows: Rows, *, every_row: bool = False) -> list[Fold]:
    """As many of five folds as give a steady estimate, or none if the labels are too few."""
    labels = rows.known[rows.labelled][:, rows.outcomes.layout.label_columns]
    _, kinds, counts = labels.unique(dim=0, return_inverse=True, return_counts=True)
    groups = torch.arange(len(rows)) if rows.groups is None else rows.groups
    # With one row for each class, every held-out row is of a class that training lacks.
    mostly_alone = len(rows.rules.labels) == 1 and (counts[kinds] > 1).float().mean() < 0.3
    if len(labels) < _FEWEST_ROWS or mostly_alone or len(groups[rows.labelled].unique()) < 2:
        return []
    shuffled = torch.randperm(len(labels))
    in_turn = rows.labelled[shuffled[kinds[shuffled].argsort(stable=True)]]
    fold_of_group = _deal(groups[in_turn].tolist(), int(groups.max()) + 1)
    folds, held = [], 0
    for number in range(FOLDS):
        is_out = fold_of_group[groups] == number
        held_out = rows.labelled[is_out[rows.labelled]]
        if len(held_out) and (every_row or held < _ENOUGH_ROWS):
            folds.append(Fold((~is_out).nonzero()[:, 0], held_out))
            held += len(held_out)
    return folds


def _deal(groups: list[int], count: int) -> Tensor:
    """Each group, largest first, joins the emptiest fold. Single rows so go round by class."""
    folds, sizes = [-1] * count, [0] * FOLDS
    for group, size in Counter(groups).most_common():
        folds[group] = emptiest = sizes.index(min(sizes))
        sizes[emptiest] += size
    return torch.tensor(folds)
