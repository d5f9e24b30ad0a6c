"""Finding duplicate rows, and the connected components of linked rows."""

import numpy as np
import torch
from torch import Tensor


def pattern_numbers(values: Tensor) -> Tensor:
    """A number for each row. Equal rows share one."""
    rows = (values.flatten(1) + 0.0).contiguous().numpy(force=True)  # −0.0 becomes 0.0
    size = rows.itemsize * rows.shape[1]  # integers sort in the bytes' order too, and much faster
    whole = rows.view(f">u{size}").astype(f"u{size}") if size in (4, 8) else rows.view(f"V{size}")
    return torch.from_numpy(np.unique(whole.ravel(), return_inverse=True)[1])


def firsts_of(numbers: Tensor) -> Tensor:
    """The position at which each number first occurs, in order."""
    return torch.from_numpy(np.sort(np.unique(numbers.numpy(), return_index=True)[1]))


def connected(count: int, pairs: Tensor) -> Tensor:
    """A number for each of so many rows. Those that the `pairs`, shaped (2, n), link share one."""
    from scipy.sparse import coo_array, csgraph  # slow to load

    links = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs.numpy())), shape=(count, count))
    return torch.from_numpy(csgraph.connected_components(links, directed=False)[1]).long()


def pairs_of(numbers: Tensor) -> Tensor:
    """Pairs that link the rows which share a number."""
    _, firsts, which = np.unique(numbers.numpy(), return_index=True, return_inverse=True)
    return torch.stack([torch.arange(len(numbers)), torch.from_numpy(firsts[which])])
