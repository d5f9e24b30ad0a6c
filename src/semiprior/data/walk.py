"""Steps of the random walk on a graph."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

Hold = Callable[[Tensor], Tensor]

# Columns go through all their steps in blocks of about so many cells, which stay in the cache.
_CELLS, _FEWEST_COLUMNS = 650_000, 32


class Walk(NamedTuple):
    """The symmetric edges, row after row, with shares that sum to 1.

    Attributes:
        firsts: Where each row's edges start.
        degrees: What each of the graph's rows' weights summed to.
        order, places: Its rows are the graph's in an order that keeps neighbours near in memory.
            Each of the graph's is at one of the places.
    """

    ends: Tensor
    firsts: Tensor
    shares: Tensor
    degrees: Tensor
    order: Tensor
    places: Tensor

    @classmethod
    def of(cls, neighbours: Tensor, closeness: Tensor, own_weight: float) -> "Walk":
        size, count = neighbours.shape
        own, is_edge = torch.arange(size, device=closeness.device), closeness.flatten() > 0
        starts, ends = own.repeat_interleave(count)[is_edge], neighbours.flatten()[is_edge]
        order = _nearby_order(starts, ends, size) if own.is_cpu else own
        places, weights = order.argsort(), closeness.flatten()[is_edge]
        starts, ends = places[starts], places[ends]
        weights = torch.cat([weights, weights, weights.new_full((size,), own_weight)])
        pairs = torch.cat([starts, ends, own]) * size + torch.cat([ends, starts, own])
        pairs, numbers = pairs.unique(return_inverse=True)
        weights = weights.new_zeros(len(pairs)).index_add(0, numbers, weights)
        starts = pairs // size
        degrees = weights.new_zeros(size).index_add(0, starts, weights)
        firsts, shares = torch.searchsorted(starts, own).int(), weights / degrees[starts]
        return cls((pairs % size).int(), firsts, shares, degrees[places], order, places)

    def taken(
        self,
        start: Tensor,
        steps: int,
        shares: tuple[float, float],
        held: Tensor | None = None,
        hold: Hold | None = None,
    ) -> Tensor:
        """At each step a row takes one share of its neighbours' mean, and one of its start.

        The `held` rows keep their start, or what `hold` makes of their new values.
        """
        device, weights, width = self.ends.device, shares[0] * self.shares, start.shape[1]
        at = self.places[:0] if held is None else self.places[held.to(device)]
        if hold is None and device.type == "cpu":
            width = _FEWEST_COLUMNS * max(1, _CELLS // (_FEWEST_COLUMNS * len(start)))
        ends = []
        for block in start.to(device).split(width, 1):
            now = first = block.index_select(0, self.order)
            kept = first.index_select(0, at)
            for _ in range(steps):
                # A bag of embeddings is a sparse product, at twice the speed.
                now = embedding_bag(
                    self.ends, now, self.firsts, mode="sum", per_sample_weights=weights
                ).add_(first, alpha=shares[1])
                now.index_copy_(0, at, hold(now.index_select(0, at)) if hold else kept)
            ends.append(now.index_select(0, self.places))
        return (torch.cat(ends, 1) if len(ends) > 1 else ends[0]).to(start.device)


def _nearby_order(starts: Tensor, ends: Tensor, size: int) -> Tensor:
    from scipy.sparse import csgraph, csr_array  # slow to load

    edges = csr_array((np.ones(len(starts), bool), (starts.numpy(), ends.numpy())), (size, size))
    return torch.from_numpy(csgraph.reverse_cuthill_mckee(edges).astype(np.int64))
