"""How a closed-form model's probabilities become logits."""

import torch
from torch import Tensor

from semiprior.models.stored import log_odds
from semiprior.training.rows import Rows

_FLOOR = 0.02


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
    offsets = rows.base_logits - log_odds(means, floor, is_yes_no)
    return {"floor": floor, "is_yes_no": is_yes_no, "to_logits": torch.empty(0), "offsets": offsets}
