"""The neighbour graph, which carries what p(x) knows."""

import warnings

import torch
from torch import Tensor
from torch.nn.functional import normalize

_CELLS_AT_ONCE = 20_000_000


def neighbour_graph(features: Tensor, neighbours: int = 5) -> Tensor:
    """A symmetric nearest-neighbour graph by cosine, as a sparse matrix whose rows sum to 1."""
    directions = normalize(features.flatten(1).float())
    rows = len(directions)
    count = min(neighbours, rows - 1)
    nearest = []
    for chunk in torch.arange(rows).split(max(1, _CELLS_AT_ONCE // rows)):
        similarity = directions[chunk] @ directions.T
        similarity[torch.arange(len(chunk)), chunk] = -torch.inf
        nearest.append(similarity.topk(count).indices)
    sources, targets = torch.arange(rows).repeat_interleave(count), torch.cat(nearest).flatten()
    edges = torch.cat([sources * rows + targets, targets * rows + sources]).unique()
    sources, targets = edges // rows, edges % rows
    degrees = sources.bincount(minlength=rows)
    starts = torch.cat([degrees.new_zeros(1), degrees.cumsum(0)])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        return torch.sparse_csr_tensor(
            starts, targets, 1 / degrees[sources], (rows, rows), check_invariants=False
        )
