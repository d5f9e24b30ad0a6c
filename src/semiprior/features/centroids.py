"""Microaggregation (Domingo-Ferrer and Mateo-Sanz, 2002): centroids in place of the rows.

No row is in two groups, so the centroids cannot be solved for the rows.
"""

from collections.abc import Iterator
from itertools import filterfalse

import torch
from torch import Tensor

from semiprior.features.patterns import firsts_of, pattern_numbers

FEWEST_ROWS = 5

_CANDIDATES = 12
_MOST_COMPARED = 2000


def landmarks(points: Tensor, count: int, classes: Tensor | None = None) -> Tensor:
    """`count` centroids, padded if need be with Gaussian draws of the pooled covariance.

    A group's rows have one of the `classes`, as far as those have enough.
    """
    random = torch.Generator().manual_seed(0)
    groups = points[_small_groups(points, count, classes, random)]
    if not len(groups):
        return torch.randn(count, points.shape[1], generator=random).to(points.device)
    centroids = groups.mean(1)
    if len(centroids) == count:
        return centroids
    # Mixes of the offsets themselves could be solved for the rows. R tells only their covariance.
    offsets = (groups - centroids.unsqueeze(1)).flatten(0, 1)
    root = torch.linalg.qr(offsets, mode="r").R / len(offsets) ** 0.5
    noise = torch.randn(count - len(groups), len(root), generator=random).to(points.device) @ root
    return torch.cat([centroids, centroids[torch.arange(len(noise)) % len(groups)] + noise])


def _small_groups(
    points: Tensor, most: int, classes: Tensor | None, random: torch.Generator
) -> Tensor:
    """Positions of distinct rows, shaped (groups, `FEWEST_ROWS`)."""
    free = firsts_of(pattern_numbers(points))
    free = free[torch.randperm(len(free), generator=random)][: most * FEWEST_ROWS]
    by_class = [free] if classes is None else [free[classes[free] == c] for c in classes.unique()]
    groups, left = [], []
    for rows in (part for own in by_class for part in _halved(points, own)):
        own, rest = _grouped(points, rows)
        groups.append(own)
        left.append(rest)
    return torch.cat([*groups, _grouped(points, torch.cat(left))[0]])


def _halved(points: Tensor, rows: Tensor) -> Iterator[Tensor]:
    """The leaves of a principal-direction tree, within which all pairs can be compared."""
    if len(rows) <= _MOST_COMPARED:
        yield rows
        return
    centred = points[rows] - points[rows].mean(0)
    along = centred @ centred[0]
    for _ in range(3):  # power iteration
        along = centred @ torch.nn.functional.normalize(along @ centred, dim=0)
    for half in rows[along.argsort(stable=True).cpu()].chunk(2):
        yield from _halved(points, half)


def _grouped(points: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Group the rows greedily, the tightest first. Also gives the few that are left over."""
    groups: list[Tensor] = [rows[:0].view(0, FEWEST_ROWS)]
    while len(rows) >= FEWEST_ROWS:
        distances = torch.cdist(points[rows], points[rows])
        near = distances.topk(min(_CANDIDATES, len(rows)), largest=False)
        order = near.values[:, FEWEST_ROWS - 1].argsort(stable=True)
        taken: set[int] = set()
        found = []
        candidates = near.indices.numpy(force=True)
        for row in filterfalse(taken.__contains__, order.tolist()):
            group = [at for at in candidates[row].tolist() if at not in taken][:FEWEST_ROWS]
            if len(group) == FEWEST_ROWS:
                taken.update(group)
                found.append(group)
        groups.append(rows[torch.tensor(found)])
        rows = rows[[at for at in range(len(rows)) if at not in taken]]
    return torch.cat(groups), rows
