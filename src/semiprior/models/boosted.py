"""Gradient-boosted trees, as tensors."""

import torch
from torch import Tensor

from semiprior.models.stored import Stored
from semiprior.models.trees import Trees


class BoostedTrees(Trees, Stored):
    """Each tree adds its leaf's value to one logit. The nodes are laid out as in `Forest`.

    Attributes:
        shape: The number of plain columns, and of the columns of levels that follow them.
        by_level: For each level's number, its target encoding, which the trees read in its place.
        to_logits: (trees, logits), in 0s and 1s.
    """

    roots: Tensor
    columns: Tensor
    thresholds: Tensor
    lefts: Tensor
    values: Tensor
    depth: Tensor
    shape: Tensor
    by_level: Tensor
    to_logits: Tensor
    intercepts: Tensor

    def forward(self, features: Tensor) -> Tensor:
        plain, levels = self.shape.tolist()
        numbers = features[:, plain : plain + levels].long().clamp(max=len(self.by_level) - 1)
        inputs = torch.cat([features[:, :plain], self.by_level[numbers].flatten(1)], 1)
        return self.values[self.leaves_of(self, inputs).long()] @ self.to_logits + self.intercepts
