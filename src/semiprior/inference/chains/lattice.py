"""The inputs and results of a pass over a batch of sequences."""

from typing import NamedTuple

import torch
from torch import Tensor

from semiprior.logic.core.columns import UNKNOWN

# Rows of `Lattice.transitions`.
START, END = -2, -1


class Lattice(NamedTuple):
    """The potentials of a batch. A sequence scores the sum of its emissions and transitions.

    Attributes:
        emissions: (rows, length, tags), float32 or float64. The padding may hold anything.
        transitions: (tags + 2, tags): from each tag to each, then from the start to each, then
            from each to the end. One that is not allowed is −∞.
        lengths: (rows,). A row of length 0 has one sequence, the empty one, which scores 0.
        known: (rows, length), or (rows, 0) if no tag is known. −1 agrees with every tag, and
            anything else that is no tag with none.
    """

    emissions: Tensor
    transitions: Tensor
    lengths: Tensor
    known: Tensor

    def inside(self) -> Tensor:
        """(rows, length): False in the padding."""
        return inside(self.lengths, self.emissions.shape[1])

    def scores(self) -> Tensor:
        """The emissions, with 0 in the padding and −∞ where another tag is known."""
        scores, known = self.emissions, self.known.unsqueeze(2)
        if known.shape[1]:
            tags = torch.arange(scores.shape[2], device=known.device)
            scores = scores.masked_fill((known != UNKNOWN) & (known != tags), -torch.inf)
        return torch.where(self.inside().unsqueeze(2), scores, 0)

    def shifted(self, by: Tensor) -> "Lattice":
        return self._replace(emissions=self.emissions + by)

    def scaled(self, factor: float) -> "Lattice":
        """With every sequence's score times the factor. What is forbidden stays so, even at 0."""
        emissions, transitions = (torch.where(x.isneginf(), x, factor * x) for x in self[:2])
        return self._replace(emissions=emissions, transitions=transitions)

    def detached(self) -> "Lattice":
        return Lattice(*(each.detach() for each in self))

    def precise(self) -> "Lattice":
        """In float64, on every device that has it."""
        dtype = torch.float32 if self.emissions.is_mps else torch.float64
        return Lattice(self.emissions.to(dtype), self.transitions.to(dtype), *self[2:])


class ChainSums(NamedTuple):
    """The results of forward-backward.

    A row's log-partition A is its rest plus its shifts. Kept apart, they let no difference cancel.

    Attributes:
        rests: (rows,), with the gradient of A.
        shifts: (rows, length): about the emission of each place's likely tags, with no gradient.
        marginals: The gradient of A by the emissions.
        counts: (rows, tags + 2, tags): how often each transition is expected to be made.
    """

    rests: Tensor
    shifts: Tensor
    marginals: Tensor
    counts: Tensor


def inside(lengths: Tensor, length: int) -> Tensor:
    """A mask (..., length) that is False in the padding."""
    return torch.arange(length, device=lengths.device) < lengths.unsqueeze(-1)
