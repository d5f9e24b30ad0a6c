"""The ensemble: a weighted sum of its members' logits."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from semiprior.models.votes import VoteModel


class Ensemble(nn.Module):
    """bias + Σ weight · member(scale · features). A member may be an ensemble itself.

    With a scale for each column, the members get just those columns, and no terms after them.

    Attributes:
        votes: The member that reads the rules of thumb, and not the features. `forward` leaves it
            out, since it is applied last: see `FittedClassifier.logits`.
    """

    weights: Tensor
    scale: Tensor
    bias: Tensor
    votes: VoteModel | None = None

    def __init__(
        self, members: Sequence[nn.Module], weights: Tensor, scale: Tensor, bias: Tensor
    ) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)
        self.register_buffer("weights", weights)
        self.register_buffer("scale", scale)
        self.register_buffer("bias", bias)
        self.eval().requires_grad_(False)

    @classmethod
    def around(cls, member: nn.Module, scale: Tensor) -> "Ensemble":
        """A model that was fitted to features times `scale`, made to take the features."""
        return cls([member], torch.ones(1), scale, torch.zeros(1))

    @property
    def main_scale(self) -> Tensor:
        """What the weightiest model multiplies the features by."""
        main = self.members[int(self.weights.argmax())]
        return self.scale * main.main_scale if isinstance(main, Ensemble) else self.scale

    def rescale(self, factor: float, shift: Tensor | float = 0.0) -> None:
        """Multiply all the logits by `factor`, and add `shift`."""
        self.weights *= factor
        self.bias = factor * self.bias + shift
        self.votes = self.votes and replace(self.votes, scale=factor * self.votes.scale)

    def forward(self, features: Tensor) -> Tensor:
        features = features[:, : len(self.scale)] if self.scale.dim() else features
        total, scaled = self.bias.expand(len(features), -1), features * self.scale
        for weight, member in zip(self.weights, self.members, strict=True):
            total = total + weight * member(scaled)
        return total
