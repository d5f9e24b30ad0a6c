"""The base classes of models that are nothing but tensors."""

from torch import Tensor, nn


class Stored(nn.Module):
    """A model that is nothing but its tensors, which the subclass declares."""

    def __init__(self, **tensors: Tensor) -> None:
        super().__init__()
        for name, tensor in tensors.items():
            self.register_buffer(name, tensor)


class ProbabilityModel(Stored):
    """Predicts probabilities like a label space's targets, and turns them into logits.

    The log-odds of classes go through `to_logits`. Other probabilities are shaped like the logits
    already, and `to_logits` is empty.
    """

    floor: Tensor
    is_yes_no: Tensor
    to_logits: Tensor
    offsets: Tensor

    def forward(self, features: Tensor) -> Tensor:
        odds = log_odds(self.probabilities(features), self.floor, self.is_yes_no)
        return (odds @ self.to_logits if self.to_logits.numel() else odds) + self.offsets

    def probabilities(self, features: Tensor) -> Tensor:
        raise NotImplementedError


def log_odds(probabilities: Tensor, floor: Tensor, is_yes_no: Tensor) -> Tensor:
    inside = probabilities.clamp(0, 1)
    return (inside + floor).log() - is_yes_no * (1 - inside + floor).log()
