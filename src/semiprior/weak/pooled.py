"""What the hints come to."""

from dataclasses import dataclass

import torch
from torch import Tensor

from semiprior.models.votes import VoteModel


@dataclass(frozen=True)
class Pooled:
    """Every row's logits, and what was learnt of the hints.

    Attributes:
        precisions: For each rule of thumb, how often it is thought to be right.
        in_names: The trust in the descriptions, from 0 to 1.
        is_clustered: Whether clear clusters overruled the shares.
    """

    logits: Tensor
    trust: VoteModel | None = None
    precisions: Tensor = torch.empty(0)
    in_names: float = 0.0
    is_clustered: bool = False
