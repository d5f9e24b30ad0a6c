"""A row that stands twice and a row of weight 2 are the same, and give the same network."""

import numpy as np
import torch
from torch import Tensor

from semiprior.data.patterns import pattern_numbers

_MOST_COPIES = 20_000


def counted_rows(
    weight: Tensor | None, rows: np.ndarray, *, may_repeat: bool
) -> tuple[np.ndarray, bool]:
    """These rows without those of weight 0, and whether they now stand for their weights too.

    Rows that are to be held out may not be repeated, or a copy would give them away.
    """
    if weight is None:
        return rows, True
    weights = weight.numpy()[rows]
    if may_repeat and not (weights % 1).any() and weights.sum() <= _MOST_COPIES:
        return rows.repeat(weights.astype(int)), True
    return rows[weights > 0], len(np.unique(weights[weights > 0])) == 1


def fixed_order(values: Tensor, known: Tensor) -> Tensor:
    """Where some rows are copies, one order for every way to list them. Otherwise their own."""
    if len(values) > _MOST_COPIES or values.dim() != 2:
        return torch.arange(len(values))
    kinds = pattern_numbers(torch.cat([values, known.float()], 1))
    return kinds.argsort(stable=True) if kinds.max() + 1 < len(kinds) else torch.arange(len(kinds))
