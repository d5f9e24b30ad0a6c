"""The sum of several models."""

from collections.abc import Sequence

from torch import Tensor, nn


class Ensemble(nn.Module):
    """bias + Σ weight · member(scale · features)."""

    weights: Tensor
    scale: Tensor
    bias: Tensor

    def __init__(
        self, members: Sequence[nn.Module], weights: Tensor, scale: Tensor, bias: Tensor
    ) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)
        self.register_buffer("weights", weights)
        self.register_buffer("scale", scale)
        self.register_buffer("bias", bias)
        self.eval().requires_grad_(False)

    def forward(self, features: Tensor) -> Tensor:
        total, scaled = self.bias.expand(len(features), -1), features * self.scale
        for weight, member in zip(self.weights, self.members, strict=True):
            total = total + weight * member(scaled)
        return total
