"""How a closed-form model's probabilities become logits."""

import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.inference.listed import Listed
from semiprior.models.stored import log_odds

# The floor is added to every probability. Classes' log-odds are multiplied by the sharpness.
_FLOOR, _SHARPNESS = 0.02, 2.0


def readout(data: Dataset) -> dict[str, Tensor]:
    """The tensors by which a `ProbabilityModel` turns its probabilities into logits."""
    space, means = data.space, data.targets.mean(0)
    floor = torch.full_like(means, _FLOOR)
    if isinstance(space, Listed):
        is_yes_no, offsets = torch.zeros_like(means), torch.zeros(space.width)
        to_logits = space.logits_for(_SHARPNESS * torch.eye(space.size))
    else:
        columns, to_logits = data.rules.theory.declared, torch.empty(0)
        is_yes_no = torch.tensor([float(c.is_yes_no) for c in columns for _ in range(c.width)])
        # A row like the average one gets the base logits, which allow for the rules.
        offsets = data.base_logits - log_odds(means, floor, is_yes_no)
    return {"floor": floor, "is_yes_no": is_yes_no, "to_logits": to_logits, "offsets": offsets}
