"""Which labels to doubt, under a model of label noise fitted to held-out predictions."""

import torch
from torch import Tensor

from semiprior.inference.label_space import LabelSpace
from semiprior.inference.random_state import borrowed_random_state
from semiprior.logic.core.columns import UNKNOWN

# Wrong labels make the held-out probabilities too flat, so sharper ones are tried too.
_FACTORS = (0.8, 1.0, 1.25, 1.6, 2.0, 2.6, 3.4)
_NOISE_RATES = torch.tensor([0.002, 0.01, 0.03, 0.06, 0.1, 0.15, 0.22, 0.3])
_FALSE_ALARMS, _DRAWS = 0.035, 20_000


@torch.no_grad()
def doubted_labels(space: LabelSpace, logits: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's labels' log-probability, and whether it is lower than right ones' mostly are."""
    if not len(logits):
        return torch.empty(0), torch.empty(0, dtype=torch.bool)

    def log_probs(factor: float) -> Tensor:
        return space.posterior(factor * logits, known).log_prob(known).float()

    # A label is right, and follows the model; or it is noise, and any valid one is as likely.
    noise, rates = log_probs(0.0), _NOISE_RATES.unsqueeze(1)
    fits = {
        factor: float(
            (log_probs(factor) + (-rates).log1p()).logaddexp(noise + rates.log()).sum(1).max()
        )
        for factor in _FACTORS
    }
    factor = max(fits, key=lambda each: fits[each])
    posterior, found = space.posterior(factor * logits, known), log_probs(factor)
    with borrowed_random_state():
        torch.manual_seed(0)
        draws = posterior.sample([min(50, max(1, _DRAWS // len(logits)))])
    usual = torch.cat([posterior.log_prob(each.where(known != UNKNOWN, known)) for each in draws])
    return found, found < usual.float().quantile(_FALSE_ALARMS)
