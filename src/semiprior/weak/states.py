"""Each row's probability of each state of each label: the form in which hints are combined."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from semiprior.data.dataset import Dataset
from semiprior.inference.layout import Layout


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
