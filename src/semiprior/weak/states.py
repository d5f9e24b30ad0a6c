"""Each row's probability of each state of each label: the form in which hints are combined."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from semiprior.data.dataset import Dataset
from semiprior.inference.factored import Factored
from semiprior.inference.layout import Layout

_SCALING_STEPS, _SCALING_FLOOR = 8, 1e-3


def predicted_states(data: Dataset, logits: Tensor, rows: Tensor | slice = slice(None)) -> Tensor:
    """The marginals of these rows under the rules."""
    space = data.space
    return space.layout.probabilities(space.marginals(space.targets(data.belief(logits, rows))))


def held_states(data: Dataset, logits: Tensor) -> Tensor:
    """The marginals of all rows under the rules, given their own labels."""
    space = data.space
    targets = data.pooled(space.targets(data.belief(logits)), torch.arange(len(data)))
    return space.layout.probabilities(space.marginals(targets))


def shown_states(data: Dataset) -> Tensor:
    """1 for each value that a row is labelled with, and else 0."""
    return data.space.layout.one_hot(data.known).float()


def best_states(layout: Layout, scores: Tensor) -> Tensor:
    """1 for each label's best state, and else 0."""
    return layout.per_label(lambda own: one_hot(own.argmax(-1), own.shape[-1]).float(), scores)


def neighbour_kappa(data: Dataset, answers: Tensor) -> float:
    """Cohen's κ between each row's answers and its neighbours'."""
    apart = (answers * (1 - data.x.graph.averaged(answers))).mean(0).sum()
    by_chance = answers.mean(0) @ (1 - answers.mean(0))
    return float(1 - apart / by_chance) if by_chance else 0.0


def with_marginals(data: Dataset, scores: Tensor) -> Tensor:
    """Iterative scaling to logits that keep each label's probabilities under its `scores` alone.

    Labels that rules tie together would else each add the same evidence again.
    """
    layout = data.space.layout
    logits = layout.logits(scores)
    if len(layout.sizes) > 1 and data.rules.theory.hard:
        wanted = layout.log_theta(logits).exp() + _SCALING_FLOOR
        for _ in range(_SCALING_STEPS):
            ratios = wanted / (predicted_states(data, logits).clamp(min=0) + _SCALING_FLOOR)
            logits = logits + Factored.damping * layout.logits(ratios.log())
    return logits
