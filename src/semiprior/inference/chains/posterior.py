"""The distribution over sequences of tags that emissions and transitions give."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.distributions import Distribution

from semiprior.inference.chains import queries
from semiprior.inference.chains.checks import checked_tags
from semiprior.inference.chains.lattice import Lattice, Sums
from semiprior.inference.posterior import CONFLICT, Posterior
from semiprior.logic.core.columns import UNKNOWN


class ChainPosterior(Posterior):
    """p(y) = exp(score(y) − A), over the allowed sequences y. `Chain.posterior` makes these.

    An event has a tag's position for each place, and −1 in the padding.
    """

    def __init__(self, lattice: Lattice, batch: torch.Size, dtype: torch.dtype) -> None:
        """The lattice has the batch flattened. Results come in `dtype`."""
        self.lattice, self._dtype = lattice, dtype
        Distribution.__init__(self, batch, lattice.emissions.shape[1:2], validate_args=False)

    @property
    def exact(self) -> bool:
        return True

    @property
    def lengths(self) -> Tensor:
        return self._batched(self.lattice.lengths)

    @property
    def mean(self) -> Tensor:
        """Each tag's probability at each place, and 0 in the padding."""
        return self._batched(queries.sums(self.lattice, marginals=True).marginals).to(self._dtype)

    @property
    def mode(self) -> Tensor:
        """The most probable allowed sequence."""
        return self._batched(queries.top(self.lattice, 1)[0])

    def given(self, known: Any) -> "ChainPosterior":
        """The posterior with the known tags fixed as well."""
        lattice, narrowed, batch = self._narrowed(known)
        return ChainPosterior(lattice._replace(known=narrowed), batch, self._dtype)

    def log_prob(self, value: Any) -> Tensor:
        """The log-probability of the known tags, summed over those that are −1."""
        lattice, narrowed, batch = self._narrowed(value)
        log_probs = queries.log_probs(lattice, narrowed).to(self._dtype)
        return log_probs if len(batch) == 1 else log_probs.reshape(batch)

    def entropy(self) -> Tensor:
        """A less the expected score, and 0 for a row that nothing satisfies."""
        lattice = self.lattice.precise()
        sums = queries.sums(lattice, marginals=True, counts=True)
        entropy = -_expected_log_prob(lattice, sums, sums.marginals, sums.counts)
        return self._batched(entropy.masked_fill(sums.rests.isneginf(), 0)).to(self._dtype)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Sequences, shaped (*sample_shape, *batch, length)."""
        drawn = queries.sample(self.lattice, torch.Size(sample_shape).numel())
        return drawn.reshape(self._extended_shape(torch.Size(sample_shape)))

    def log_sum(self) -> Tensor:
        sums = queries.sums(self.lattice)
        return self._batched(sums.rests + sums.shifts.sum(1))

    def _top(self, count: int) -> Tensor:
        return queries.top(self.lattice, count).reshape(count, *self.batch_shape, *self.event_shape)

    def _log_probs(self, assignments: Tensor) -> Tensor:
        # All −1s stand for no sequence, except for the first of a row that has length 0.
        exists = (assignments != UNKNOWN).any(-1)
        exists[0] |= self.lengths == 0
        log_probs = self.log_prob(assignments)
        return log_probs.masked_fill(~exists & ~log_probs.isnan(), -torch.inf)

    def _log_mode(self) -> Tensor:
        return self.log_prob(self.mode)

    def _tempered(self, order: float) -> "ChainPosterior":
        emissions, moves, *rest = self.lattice.precise()
        # Shifts change no probability, and without them the two sums do not cancel.
        with torch.no_grad():
            shifts = queries.sums(self.lattice).shifts
        emissions = emissions - shifts.unsqueeze(2)
        scaled = (torch.where(x.isneginf(), x, order * x) for x in (emissions, moves))
        return ChainPosterior(Lattice(*scaled, *rest), self.batch_shape, self._dtype)

    def _narrowed(self, known: Any) -> tuple[Lattice, Tensor, torch.Size]:
        """The lattice, its known tags with these added, and the batch to which both broadcast."""
        lattice, batch = self.lattice, self.batch_shape
        _, length, tags = lattice.emissions.shape
        merged = checked_tags(known, self.lengths, length, tags)
        if merged.shape[:-1] != batch:
            batch = torch.broadcast_shapes(batch, merged.shape[:-1])
            lattice, merged = self._take(self._numbers().expand(batch)), merged.expand(*batch, -1)
        if len(batch) != 1:
            merged = merged.reshape(batch.numel(), length)
        if (ours := lattice.known).shape[1]:
            keep = (merged == UNKNOWN) | (merged == ours)
            merged = torch.where(keep, ours, torch.where(ours == UNKNOWN, merged, CONFLICT))
        return lattice, merged, batch

    def _numbers(self) -> Tensor:
        """Each sequence's row in the lattice."""
        lengths = self.lattice.lengths
        return self._batched(torch.arange(len(lengths), device=lengths.device))

    def _take(self, numbers: Tensor) -> Lattice:
        (emissions, moves, lengths, known), rows = self.lattice, numbers.flatten()
        return Lattice(emissions[rows], moves, lengths[rows], known[rows])

    def _batched(self, by_row: Tensor) -> Tensor:
        if len(self.batch_shape) == 1:
            return by_row
        return by_row.reshape((*self.batch_shape, *by_row.shape[1:]))


def _expected_log_prob(lattice: Lattice, sums: Sums, marginals: Tensor, counts: Tensor) -> Tensor:
    """Under a distribution with these marginals and counts. What it never picks is not read."""
    emissions = torch.where(marginals != 0, lattice.emissions - sums.shifts.unsqueeze(2), 0)
    moves = torch.where(counts != 0, lattice.moves, 0)
    return (emissions * marginals).sum((1, 2)) + (moves * counts).sum((1, 2)) - sums.rests
