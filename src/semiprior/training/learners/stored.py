"""What the models that are fitted in closed form share."""

import torch
from torch import Tensor, nn

from semiprior.training.rows import Rows

_FLOOR = 0.02


class Stored(nn.Module):
    """A model that is nothing but its tensors, which the subclass declares."""

    def __init__(self, **tensors: Tensor) -> None:
        super().__init__()
        for name, tensor in tensors.items():
            self.register_buffer(name, tensor)


class ProbabilityModel(Stored):
    """Predicts probabilities like `Rows.goals`, and turns them into logits.

    The log-odds of classes go through `to_logits`. Other probabilities are shaped like the logits
    already, and `to_logits` is empty.
    """

    floor: Tensor
    is_yes_no: Tensor
    to_logits: Tensor
    offsets: Tensor

    def forward(self, features: Tensor) -> Tensor:
        odds = _log_odds(self.probabilities(features), self.floor, self.is_yes_no)
        return (odds @ self.to_logits if self.to_logits.numel() else odds) + self.offsets

    def probabilities(self, features: Tensor) -> Tensor:
        raise NotImplementedError


def readout(rows: Rows) -> dict[str, Tensor]:
    """The tensors of a `ProbabilityModel` for these rows."""
    outcomes, means = rows.outcomes, rows.goals.mean(0)
    if outcomes.classes is not None:
        return {
            "floor": torch.full_like(means, _FLOOR),
            "is_yes_no": torch.zeros_like(means),
            "to_logits": outcomes.logits_for(2 * torch.eye(len(means))),
            "offsets": torch.zeros(rows.rules.width),
        }
    columns = rows.rules.theory.declared
    is_yes_no = torch.tensor([float(c.is_yes_no) for c in columns for _ in range(c.width)])
    floor = torch.full_like(means, _FLOOR)
    # A row like the average one gets the base logits, which allow for the rules.
    offsets = rows.base_logits - _log_odds(means, floor, is_yes_no)
    return {"floor": floor, "is_yes_no": is_yes_no, "to_logits": torch.empty(0), "offsets": offsets}


def _log_odds(probabilities: Tensor, floor: Tensor, is_yes_no: Tensor) -> Tensor:
    inside = probabilities.clamp(0, 1)
    return (inside + floor).log() - is_yes_no * (1 - inside + floor).log()
