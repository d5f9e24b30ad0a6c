"""Lazy greedy facility location (Minoux, 1978): rows that cover what the labelled rows do not."""

import torch
from torch import Tensor

from semiprior.features.neighbours import directions, spaced
from semiprior.inference.proportions import TINY

_MOST_LABELLED = 5000
_FEWEST_NEAR = 5


def greedy_facility_location(
    points: Tensor, weights: Tensor, labelled: Tensor, count: int
) -> Tensor:
    """Positions among `points`, each adding the most to Σ weight · closeness to a labelled row.

    Closeness reaches as far as the rows that each label will have to stand for, so with few labels
    it covers the table, and with many it seeks out the uncertain rows.
    """
    points, labelled = directions(points), directions(spaced(labelled, _MOST_LABELLED))
    gaps = (1 - points @ points.T).clamp_(min=0)
    each = min(len(points), max(_FEWEST_NEAR, len(points) // (len(labelled) + count)) + 1)
    reach = spaced(gaps, 500).topk(each, largest=False).values[:, -1].median() + TINY
    closeness = gaps.div_(-reach).clamp_(min=-20).exp_()
    covered = torch.zeros(len(points))
    if len(labelled):
        covered = ((points @ labelled.T).amax(1) - 1).div(reach).clamp(-20, 0).exp()

    def gains_of(rows: Tensor) -> Tensor:
        return (closeness[rows] - covered).clamp_(min=0) @ weights

    # A gain only ever falls, so few rows need theirs worked out again.
    bounds = torch.cat([*map(gains_of, torch.arange(len(points)).split(500))])
    chosen: list[int] = []
    while len(chosen) < min(count, len(points)):
        some = bounds.topk(min(32, len(points) - len(chosen))).indices
        bounds[some] = gains_of(some)
        if (best := int(bounds.argmax())) in some:
            chosen.append(best)
            covered, bounds[best] = torch.maximum(covered, closeness[best]), -1
    return torch.tensor(chosen, dtype=torch.long)
