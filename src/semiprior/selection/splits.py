"""K-fold splits of the labelled rows: stratified, by group, or forward in time."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from semiprior.data.dataset import BaseDataset
from semiprior.errors import DataError
from semiprior.training.run import Run

FOLDS = 5

_FEWEST_LABELLED = 10
_FEWEST_FAIR, _LEAST_FAIR_SHARE = 20, 0.2
_LEAST_PAST = 0.5  # the share of labelled rows that a split by time never holds out


@dataclass(frozen=True)
class Split:
    """One fold's row positions. Its held-out rows and their groups are not trained on at all."""

    training: Tensor
    held_out: Tensor


def splits_of(data: BaseDataset, run: Run, enough_rows: float = 2000) -> list[Split]:
    """Folds of the labelled rows, up to the one with which `enough_rows` are held out."""
    labelled = data.labelled
    groups = torch.arange(len(data)) if data.groups is None else data.groups
    if len(labelled) < _FEWEST_LABELLED or len(groups[labelled].unique()) < 2:
        return []
    if data.design.times is not None:
        candidates = _by_time(data, data.design.times)
    elif (strata := data.strata) is not None:
        run.reseed("folds")
        shuffled = torch.randperm(len(labelled))
        rows = labelled[shuffled[strata[shuffled].argsort(stable=True)]]
        candidates = by_group(_without_chosen(data, rows, groups), groups)
        candidates = [Split(each.training, each.held_out.sort().values) for each in candidates]
    else:
        return []
    return [
        each for at, each in enumerate(candidates) if rows_held_out(candidates[:at]) < enough_rows
    ]


def _without_chosen(data: BaseDataset, rows: Tensor, groups: Tensor) -> Tensor:
    """No other row stands in for one that active learning chose, so a fold that lacked a fifth of
    them would score too low. They are held out only where the others are too few to stack on.
    """
    fair = rows[data.design.are_fair(rows)]
    are_enough = len(groups[fair].unique()) >= max(_FEWEST_FAIR, _LEAST_FAIR_SHARE * len(rows))
    return fair if are_enough else rows


def by_group(rows: Tensor, groups: Tensor) -> list[Split]:
    """Each group of these rows, largest first, joins the emptiest fold. Single rows go in turn."""
    folds, sizes = [-1] * (int(groups.max()) + 1), [0] * FOLDS
    for group, size in Counter(groups[rows].tolist()).most_common():
        folds[group] = emptiest = sizes.index(min(sizes))
        sizes[emptiest] += size
    are_out = (torch.tensor(folds)[groups] == number for number in range(FOLDS))
    return [Split((~out).nonzero()[:, 0], rows[out[rows]]) for out in are_out if out.any()]


def rows_held_out(splits: list[Split]) -> int:
    return sum(len(split.held_out) for split in splits)


def _by_time(data: BaseDataset, times: Tensor) -> list[Split]:
    """The later labelled rows in stretches, the latest first. Each trains on its past."""
    labelled, ordered = data.labelled, times[data.labelled].sort().values
    shares = torch.linspace(_LEAST_PAST, 1, FOLDS + 1)[:-1]
    later = ordered[ordered > ordered[0]]
    if not len(later):
        raise DataError("the labelled rows all have the same time, so none is in the future.")
    starts = ordered[(shares * len(ordered)).long()].clamp(min=later[0]).unique().tolist()
    splits = []
    for start, stop in reversed(list(pairwise([*starts, torch.inf]))):
        held_out = labelled[(times[labelled] >= start) & (times[labelled] < stop)]
        is_past = times < start
        if data.groups is not None:
            is_past &= ~torch.isin(data.groups, data.groups[held_out])
        if is_past[labelled].any():
            splits.append(Split(is_past.nonzero()[:, 0], held_out))
    return splits
