"""Which labels to doubt, under a model of label noise fitted to held-out predictions."""

import torch
from torch import Tensor

from semiprior.inference.label_space import LabelSpace
from semiprior.inference.random_state import borrowed_random_state
from semiprior.logic.core.columns import UNKNOWN

# Wrong labels make the held-out probabilities too flat, so sharper ones are tried too.
_FACTORS = (0.8, 1.0, 1.1, 1.2, 1.3, 1.45, 1.6, 1.8, 2.0, 2.6, 3.4)
_NOISE_RATES = torch.tensor([0.002, 0.01, 0.03, 0.06, 0.1, 0.15, 0.22, 0.3])
# In a row's log-likelihood, which can hardly tell noise from a model that is unsure.
_TIE_PER_NOISE, _WIDEST_TIE = 0.2, 0.015
_FALSE_ALARMS, _DRAWS = 0.022, 20_000
_WEAK = 0.2  # a model that disagrees with more of the labels


@torch.no_grad()
def doubted_labels(space: LabelSpace, logits: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's labels' log-probability, and whether it is lower than right ones' mostly are."""
    if not len(logits):
        return torch.empty(0), torch.empty(0, dtype=torch.bool)
    overall, noise = _disagreement(space, logits, known)
    factor = _sharpness(space, logits, known, min(_TIE_PER_NOISE * noise, _WIDEST_TIE))
    posterior = space.posterior(factor * logits, known)
    found = posterior.log_prob(known).float()
    is_worst = found.argsort(stable=True).argsort() < len(found) * (noise + _FALSE_ALARMS)
    if overall < _WEAK:
        return found, is_worst
    with borrowed_random_state():
        torch.manual_seed(0)
        draws = posterior.sample([min(50, max(1, _DRAWS // len(logits)))])
    usual = torch.cat([posterior.log_prob(each.where(known != UNKNOWN, known)) for each in draws])
    return found, is_worst & (found < usual.float().quantile(_FALSE_ALARMS))


def _disagreement(space: LabelSpace, logits: Tensor, known: Tensor) -> tuple[float, float]:
    """How often the labels differ from the model's: in all rows, and where it is surest.

    The latter estimates the rate of noise (Liu and Tao, 2016), or more if the model is weak.
    """
    posterior = space.posterior(logits, known)
    best = posterior.mode.where(known != UNKNOWN, known)
    differs, sureness = (best != known).any(1).float(), posterior.log_prob(best)
    return float(differs.mean()), float(differs[sureness >= sureness.median()].mean())


def _sharpness(space: LabelSpace, logits: Tensor, known: Tensor, tie: float) -> float:
    """The largest factor for the logits that explains the labels within `tie` of the best.

    A label is right, and follows the model; or it is noise, and any valid one is as likely.
    """

    def log_probs(factor: float) -> Tensor:
        return space.posterior(factor * logits, known).log_prob(known).float()

    noise = log_probs(0.0) + _NOISE_RATES.log().unsqueeze(1)
    right = (-_NOISE_RATES).log1p().unsqueeze(1)
    fits = {x: float((log_probs(x) + right).logaddexp(noise).mean(1).max()) for x in _FACTORS}
    return max(factor for factor, fit in fits.items() if fit >= max(fits.values()) - tie)
