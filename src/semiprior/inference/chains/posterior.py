"""The distribution over sequences of tags that emissions and transitions give."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.distributions import Distribution

from semiprior.inference.chains import plain
from semiprior.inference.chains.checks import checked_tags
from semiprior.inference.chains.lattice import Lattice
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
        return self._batched(plain.slopes(self.lattice)[0]).to(self._dtype)

    @property
    def mode(self) -> Tensor:
        """The most probable allowed sequence."""
        return self._batched(plain.top(self.lattice, 1)[0])

    def given(self, known: Any) -> "ChainPosterior":
        """The posterior with the known tags fixed as well."""
        _, length, tags = self.lattice.emissions.shape
        merged = checked_tags(known, self.lengths, length, tags)
        lattice, batch = self.lattice, self.batch_shape
        if merged.shape[:-1] != batch:
            batch = torch.broadcast_shapes(batch, merged.shape[:-1])
            lattice, merged = self._take(self._numbers().expand(batch)), merged.expand(*batch, -1)
        merged, ours = merged.reshape(batch.numel(), length), lattice.known
        if ours.shape[1]:
            keep = (merged == UNKNOWN) | (merged == ours)
            merged = torch.where(keep, ours, torch.where(ours == UNKNOWN, merged, CONFLICT))
        return ChainPosterior(lattice._replace(known=merged), batch, self._dtype)

    def entropy(self) -> Tensor:
        """A less the expected score, and 0 for a row that nothing satisfies."""
        lattice = self.lattice.precise()
        total, (marginals, counts) = plain.log_sum(lattice), plain.slopes(lattice)
        emissions = torch.where(lattice.inside().unsqueeze(2), lattice.emissions, 0)
        expected = _finite(emissions).mul(marginals).sum((1, 2))
        expected = expected + _finite(lattice.moves).mul(counts).sum((1, 2))
        return self._batched(_finite(total) - expected).to(self._dtype)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Sequences, shaped (*sample_shape, *batch, length)."""
        drawn = plain.sample(self.lattice, torch.Size(sample_shape).numel())
        return drawn.reshape(self._extended_shape(torch.Size(sample_shape)))

    def log_sum(self) -> Tensor:
        return self._batched(plain.log_sum(self.lattice))

    def _top(self, count: int) -> Tensor:
        return plain.top(self.lattice, count).reshape(count, *self.batch_shape, *self.event_shape)

    def _log_probs(self, assignments: Tensor) -> Tensor:
        # All −1s stand for no sequence, except for the first of a row that has length 0.
        exists = (assignments != UNKNOWN).any(-1)
        exists[0] |= self.lengths == 0
        return self._share(self.given(assignments).log_sum().masked_fill(~exists, -torch.inf))

    def _log_mode(self) -> Tensor:
        return self.log_prob(self.mode)

    def _tempered(self, order: float) -> "ChainPosterior":
        emissions, moves, *rest = self.lattice.precise()
        scaled = (torch.where(x.isneginf(), x, order * x) for x in (emissions, moves))
        return ChainPosterior(Lattice(*scaled, *rest), self.batch_shape, self._dtype)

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


def _finite(scores: Tensor) -> Tensor:
    return scores.masked_fill(scores.isneginf(), 0)
