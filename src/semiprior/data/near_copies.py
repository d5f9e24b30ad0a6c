"""Rows that lie far closer to each other than to any further row.

Among points of intrinsic dimension m, the ratio of the distances to the k-th and the next neighbour
is below r with probability r^(mk) (Levina and Bickel, 2004). A near copy makes it far smaller.
"""

import torch
from torch import Tensor

from semiprior.data.neighbours import spaced
from semiprior.data.patterns import connected, firsts_of, pattern_numbers

_NEIGHBOURS = 24
_MOST_RATIO = 0.5
_FALSE_DISCOVERIES = 0.2
_LEAST_SHARE, _FEWEST_LINKED = 0.03, 8  # fewer cannot move the estimate, and may be chance
_SAMPLE, _MOST_UNLABELLED, _MOST_WIDTH = 500, 10_000, 64
_CELLS_AT_ONCE = 5_000_000
_CLUSTER = 5


def near_copy_pairs(values: Tensor, classes: Tensor) -> Tensor:
    """Pairs of positions, shaped (2, n), that link labelled rows with their near copies.

    `classes` has a number for each row's labels, or −1 if it has none.
    """
    generator, none = torch.Generator().manual_seed(0), torch.empty(2, 0, dtype=torch.long)
    is_labelled, labelled = classes >= 0, (classes >= 0).nonzero()[:, 0]
    rows = torch.cat([labelled, spaced((~is_labelled).nonzero()[:, 0], _MOST_UNLABELLED)])
    patterns = pattern_numbers(values[rows])
    firsts = firsts_of(patterns)
    queries = is_labelled[rows[firsts]].nonzero()[:, 0]
    if len(firsts) < _NEIGHBOURS or len(queries) < 2:
        return none
    distinct = values[rows[firsts]].flatten(1)
    points, sample = _projected(distinct, generator), spaced(queries, _SAMPLE)
    share = _share_linked(points, sample)
    if share < max(_LEAST_SHARE, _FEWEST_LINKED / len(sample)):
        return none
    # Rounded numbers and categories leave gaps too, and do so whichever rows they stand in.
    shuffled = distinct.gather(0, torch.rand(distinct.shape, generator=generator).argsort(0))
    if share < _LEAST_SHARE + 2 * _share_linked(_projected(shuffled, generator), sample):
        return none
    pairs, beyond = _links(points, queries)
    # Rows that are alike by nature differ in their labels about as often as the next nearest do.
    of_pairs, of_beyond = (_disagreement(classes[rows[firsts]][each]) for each in (pairs, beyond))
    if of_pairs > of_beyond / 2:
        return none
    groups = connected(len(firsts), pairs)
    sizes, known = groups.bincount(), groups.bincount(is_labelled[rows[firsts]].double())
    # A few labels among many unlabelled neighbours are a cluster, which new rows will join too.
    is_cluster = (sizes >= _CLUSTER) & (2 * known < sizes)
    in_cluster = is_cluster[groups[pairs[0]]]
    if 2 * len(pairs[0, in_cluster].unique()) > len(pairs[0].unique()):
        return none
    pairs = pairs[:, ~in_cluster]
    first_of = torch.empty_like(firsts).scatter(0, patterns[firsts], firsts)[patterns]
    with_equals = torch.isin(first_of, firsts[pairs]).nonzero()[:, 0]
    return rows[torch.cat([firsts[pairs], torch.stack([with_equals, first_of[with_equals]])], 1)]


def _projected(values: Tensor, generator: torch.Generator) -> Tensor:
    if values.shape[1] > _MOST_WIDTH:
        values = values @ torch.randn(values.shape[1], _MOST_WIDTH, generator=generator)
    return values.double() - values.double().mean(0)


def _share_linked(points: Tensor, queries: Tensor) -> float:
    return len(_links(points, queries)[0][0].unique()) / len(queries)


def _disagreement(classes: Tensor) -> float:
    first, second = classes[:, (classes >= 0).all(0)]
    return float((first != second).sum() / max(1, len(first)))


def _links(points: Tensor, queries: Tensor) -> tuple[Tensor, Tensor]:
    """The pairs of near copies; and those of the same rows with their next few neighbours."""
    count = min(_NEIGHBOURS, len(points) // 2)
    found = [
        torch.cdist(points[chunk], points).topk(count + 1, largest=False)
        for chunk in queries.split(max(1, _CELLS_AT_ONCE // len(points)))
    ]
    logs = torch.cat([each.values[:, 1:] for each in found]).clamp(min=1e-6).log()
    neighbours = torch.cat([each.indices[:, 1:] for each in found])
    ranks, jumps = torch.arange(1, count), logs.diff(dim=1)
    dimension = 1 / (ranks * jumps)[:, count // 2 :].mean().clamp(min=1e-3)
    chances = (-dimension * ranks * jumps).exp() * ranks * (ranks + 1)
    least, at = chances.where((-jumps).exp() <= _MOST_RATIO, torch.inf).min(1)
    # Benjamini and Hochberg (1995).
    ordered = least.sort().values
    passed = ordered[ordered <= _FALSE_DISCOVERIES * torch.arange(1, len(least) + 1) / len(least)]
    is_found = least <= (passed[-1] if len(passed) else -1)
    past = torch.arange(count) - at[:, None]

    def pairs(chosen: Tensor) -> Tensor:
        chosen = chosen & is_found[:, None]
        return torch.stack([queries[chosen.nonzero()[:, 0]], neighbours[chosen]])

    return pairs(past <= 0), pairs((past > 0) & (past <= _CLUSTER))
