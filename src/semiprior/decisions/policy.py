"""Bayes decisions: the answer of the greatest expected utility."""

from dataclasses import dataclass

import torch
from torch import Tensor

from semiprior.inference.label_space import LabelSpace
from semiprior.inference.posterior import Posterior

# The probabilities have heeded the soft rules already, which must not count again.
_SHARPNESS = 1e4


@dataclass(frozen=True)
class Policy:
    """The valid answer of the greatest expected worth, summed over the labels.

    Answering the state s is worth hits[s] · P(s) − prices[s], less P(t) · cost for each
    (t, s, cost) among `costs`. States are numbered through all the labels.
    """

    hits: list[float]
    prices: list[float]
    costs: list[tuple[int, int, float]]

    def worth(self, states: Tensor) -> Tensor:
        """From each state's probability, shaped (rows, states)."""
        worth = states * states.new_tensor(self.hits) - states.new_tensor(self.prices)
        if not self.costs:
            return worth
        truths, answers, costs = zip(*self.costs, strict=True)
        losses = states[:, truths] * states.new_tensor(costs)
        return worth.index_add(1, torch.tensor(answers), losses, alpha=-1)

    @property
    def size(self) -> float:
        return max(map(abs, [*self.hits, *self.prices, *(each[2] for each in self.costs)])) or 1.0


def decided(
    policy: Policy | None, space: LabelSpace, posterior: Posterior, known: Tensor
) -> Tensor:
    """With no policy, the likeliest valid answer. `known` is what the posterior was given."""
    if policy is None:
        return posterior.mode
    worth = policy.worth(posterior.by_state().double())
    chooser = space.preferring(_SHARPNESS * worth / policy.size, known)
    return (chooser.given(known) if known.shape[-1] else chooser).mode
