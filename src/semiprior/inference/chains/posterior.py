"""The posterior over sequences of tags, given emissions and transitions."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from semiprior.errors import DataError
from semiprior.inference.chains import queries
from semiprior.inference.chains.checks import checked_tags
from semiprior.inference.chains.lattice import ChainSums, Lattice
from semiprior.inference.chains.schemes import no_such_tag
from semiprior.inference.eager import is_on_host
from semiprior.inference.posterior import Posterior, merge_known
from semiprior.logic.core.columns import UNKNOWN


class ChainPosterior(Posterior):
    """p(y) = exp(score(y) − A), over the allowed sequences y. `Chain.posterior` makes these.

    An event has a tag's position for each place, and −1 in the padding.
    """

    def __init__(
        self, lattice: Lattice, tags: tuple[Hashable, ...], batch: torch.Size, dtype: torch.dtype
    ) -> None:
        """The lattice has the batch flattened."""
        super().__init__(batch, lattice.emissions.shape[1:2], dtype)
        self.lattice, self.tags = lattice, tags

    def __getitem__(self, rows: Any) -> "ChainPosterior":
        """The posterior of some of the sequences."""
        numbers = self._numbers()[rows]
        return self._with(self._take(numbers), numbers.shape)

    @property
    def exact(self) -> bool:
        return True

    @property
    def lengths(self) -> Tensor:
        return self._batched(self.lattice.lengths)

    @property
    def mean(self) -> Tensor:
        """Each tag's probability at each place, and 0 in the padding."""
        return self._batched(queries.sums(self.lattice, marginals=True).marginals).to(self.dtype)

    def marginal(self, name: Hashable) -> Tensor:
        """That tag's probability at each place: (*batch, length)."""
        if name not in self.tags:
            raise DataError(no_such_tag(name, self.tags))
        return self.mean[..., self.tags.index(name)]

    def by_state(self) -> Tensor:
        return self.mean.flatten(-2)

    @property
    def mode(self) -> Tensor:
        """The most probable allowed sequence, by Viterbi's algorithm."""
        return self._batched(queries.top(self.lattice, 1)[0])

    def given(self, known: Any) -> "ChainPosterior":
        """The posterior with the known tags fixed as well."""
        lattice, narrowed, batch = self._narrowed(known)
        return self._with(lattice._replace(known=narrowed), batch)

    def log_prob(self, value: Any) -> Tensor:
        """The log-probability of the known tags, summed over those that are −1."""
        lattice, narrowed, batch = self._narrowed(value)
        log_probs = queries.log_probs(lattice, narrowed).to(self.dtype)
        return log_probs if len(batch) == 1 else log_probs.reshape(batch)

    def entropy(self) -> Tensor:
        """A less the expected score, and 0 for a row that nothing satisfies."""
        lattice = self.lattice.precise()
        sums = queries.sums(lattice, marginals=True, counts=True)
        entropy = -_expected_log_prob(lattice, sums, sums.marginals, sums.counts)
        return self._batched(entropy.masked_fill(sums.rests.isneginf(), 0)).to(self.dtype)

    def expected_log_prob(self, targets: Tensor | Posterior) -> Tensor:
        """`targets` is a posterior over the same sequences, which may be padded otherwise."""
        ours, theirs = self.lattice.precise(), self._checked_targets(targets).precise()
        sums, wanted = queries.sums(ours), queries.sums(theirs, marginals=True, counts=True)
        marginals = pad(
            wanted.marginals, (0, 0, 0, self.event_shape[0] - theirs.emissions.shape[1])
        )
        expected = _expected_log_prob(ours, sums, marginals, wanted.counts)
        is_absent = wanted.rests.isneginf() | (ours.lengths != theirs.lengths)
        expected = expected.masked_fill(is_absent & ~expected.isnan(), -torch.inf)
        return self._batched(expected).to(self.dtype)

    def over_labels(self, score: Callable[[Tensor], Tensor]) -> Tensor:
        """Each place is a label, and the padding is none."""
        by_place = score(queries.sums(self.lattice, marginals=True).marginals)
        return self._batched(torch.where(self.lattice.inside(), by_place, 0).sum(1)).to(self.dtype)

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
        lattice = self.lattice.precise()
        # Shifts change no probability, and without them the two sums do not cancel.
        shifts = queries.sums(lattice.detached()).shifts
        return self._with(lattice.shifted(-shifts.unsqueeze(2)).scaled(order), self.batch_shape)

    def _with(self, lattice: Lattice, batch: torch.Size) -> "ChainPosterior":
        return ChainPosterior(lattice, self.tags, batch, self.dtype)

    def _checked_targets(self, targets: Any) -> Lattice:
        if not isinstance(targets, ChainPosterior) or targets.tags != self.tags:
            raise DataError(
                "a chain's targets are a posterior over the same tags, because marginals say "
                "nothing of the transitions. `SoftTargets` gives one. From probabilities, take "
                "`chain.posterior(probabilities.log(), lengths)`."
            )
        ours, theirs = self.lengths, targets.lengths
        if ours.shape != theirs.shape or (is_on_host(ours) and not torch.equal(ours, theirs)):
            raise DataError(
                "the targets are for other sequences: their number or their lengths differ. Pick "
                "those of the batch with `targets[rows]`."
            )
        return targets.lattice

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
        if lattice.known.shape[1]:
            merged = merge_known(lattice.known, merged)
        return lattice, merged, batch

    def _numbers(self) -> Tensor:
        """Each sequence's row in the lattice."""
        lengths = self.lattice.lengths
        return self._batched(torch.arange(len(lengths), device=lengths.device))

    def _take(self, numbers: Tensor) -> Lattice:
        (emissions, transitions, lengths, known), rows = self.lattice, numbers.flatten()
        return Lattice(emissions[rows], transitions, lengths[rows], known[rows])

    def _batched(self, by_row: Tensor) -> Tensor:
        if len(self.batch_shape) == 1:
            return by_row
        return by_row.reshape((*self.batch_shape, *by_row.shape[1:]))


def _expected_log_prob(
    lattice: Lattice, sums: ChainSums, marginals: Tensor, counts: Tensor
) -> Tensor:
    """Under a distribution with these marginals and counts. What it never picks is not read."""
    total, is_absent = -sums.rests, sums.rests.isneginf()
    emissions = lattice.scores() - sums.shifts.unsqueeze(2)
    for scores, weights in [(emissions, marginals), (lattice.transitions, counts)]:
        is_picked, is_forbidden = weights != 0, scores.isneginf()
        total = total + (torch.where(is_picked & ~is_forbidden, scores, 0) * weights).sum((1, 2))
        is_absent = is_absent | (is_picked & is_forbidden).flatten(1).any(1)
    return total.masked_fill(is_absent & ~total.isnan(), -torch.inf)
