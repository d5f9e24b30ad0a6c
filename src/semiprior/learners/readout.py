"""How a closed-form model's probabilities become logits."""

from dataclasses import dataclass

import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.inference.listed import Listed
from semiprior.models.stored import log_odds


@dataclass(frozen=True)
class Readout:
    """`floor` is added to every probability. Classes' log-odds are multiplied by `sharpness`."""

    floor: float = 0.02
    sharpness: float = 2.0

    def tensors(self, data: Dataset) -> dict[str, Tensor]:
        """Those of a `ProbabilityModel`."""
        space, means = data.space, data.targets.mean(0)
        floor = torch.full_like(means, self.floor)
        if isinstance(space, Listed):
            is_yes_no, offsets = torch.zeros_like(means), torch.zeros(space.width)
            to_logits = space.logits_for(self.sharpness * torch.eye(space.size))
        else:
            columns, to_logits = data.rules.theory.declared, torch.empty(0)
            is_yes_no = torch.tensor([float(c.is_yes_no) for c in columns for _ in range(c.width)])
            # A row like the average one gets the base logits, which allow for the rules.
            offsets = data.base_logits - log_odds(means, floor, is_yes_no)
        return {"floor": floor, "is_yes_no": is_yes_no, "to_logits": to_logits, "offsets": offsets}
