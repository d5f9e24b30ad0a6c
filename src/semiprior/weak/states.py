"""Beliefs as the probability of each state of each label, which is how hints speak."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from semiprior.data.dataset import Dataset
from semiprior.inference.factored import Factored
from semiprior.inference.layout import Layout


def states_of(data: Dataset, logits: Tensor, rows: Tensor | slice = slice(None)) -> Tensor:
    """Under the rules, for these rows."""
    space = data.space
    return space.layout.probabilities(space.marginals(space.targets(data.belief(logits, rows))))


def held_states(data: Dataset, logits: Tensor) -> Tensor:
    """For all rows, in the light of their own labels too."""
    space = data.space
    targets = data.pooled(space.targets(data.belief(logits)), torch.arange(len(data)))
    return space.layout.probabilities(space.marginals(targets))


def matching(data: Dataset, scores: Tensor, steps: int, floor: float) -> Tensor:
    """Logits under which each label has about the probabilities that its `scores` give it alone.

    Labels that rules tie together would else each add the same evidence again.
    """
    layout = data.space.layout
    logits = layout.logits(scores)
    if len(layout.sizes) > 1 and data.rules.theory.hard:
        wanted = layout.log_theta(logits).exp()
        for _ in range(steps):
            ratios = (wanted + floor) / (states_of(data, logits).clamp(min=0) + floor)
            logits = logits + Factored.damping * layout.logits(ratios.log())
    return logits


def margins(data: Dataset, logits: Tensor) -> Tensor:
    """For each row, by how much a label's best state leads the next, on average."""
    groups = data.space.layout.grouped(states_of(data, logits))
    best = torch.cat([pad(group, (0, 1)).topk(2).values for group in groups], 1)
    return (best[..., 0] - best[..., 1]).mean(1)


def shown_states(data: Dataset) -> Tensor:
    """1 for each value that a row is labelled with, and else 0."""
    return data.space.layout.one_hot(data.known).float()


def decided(layout: Layout, scores: Tensor) -> Tensor:
    """1 for each label's best state, and else 0."""
    return layout.per_label(lambda own: one_hot(own.argmax(-1), own.shape[-1]).float(), scores)
