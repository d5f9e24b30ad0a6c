"""The answers of annotators and of a teacher, whose confusions have to be learnt."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy
import torch
from torch import Tensor

from semiprior.inference.layout import Layout

_AS_A_COPY, _FEWEST_SHARED = 0.98, 50


@dataclass(frozen=True)
class Judgements:
    """Some voters' answers for one label.

    Attributes:
        span: Where the label lies among the states.
        answers: Shaped (rows, voters · values): how much of its answer each gave to each value.
    """

    label: str
    span: slice
    voters: tuple[str, ...]
    answers: "scipy.sparse.csr_array"
    is_teacher: bool = False

    @classmethod
    def of_states(
        cls, label: str, span: slice, voters: tuple[str, ...], states: np.ndarray
    ) -> "Judgements":
        """From each voter's value for each row, or −1."""
        (rows, at), size = np.nonzero(states >= 0), span.stop - span.start
        entries = np.ones(len(rows), np.float32), (rows, at * size + states[rows, at])
        answers = scipy.sparse.csr_array(entries, shape=(len(states), len(voters) * size))
        return cls(label, span, voters, answers)

    @property
    def size(self) -> int:
        return self.span.stop - self.span.start

    @property
    def tallies(self) -> Tensor:
        """For each row, the answers for each value."""
        return self.weighted_tallies(torch.ones(len(self.voters)))

    def weighted_tallies(self, weights: Tensor) -> Tensor:
        return torch.from_numpy(
            self.answers @ torch.kron(weights[:, None], torch.eye(self.size)).numpy()
        )

    @cached_property
    def weights(self) -> Tensor:
        """For each voter, 1 over how many give nearly its answers, so that copies count once."""
        by_value = [self.answers[:, at :: self.size] for at in range(self.size)]
        has_voted = sum(by_value[1:], by_value[0])
        shared = (has_voted.T @ has_voted).toarray()
        agreed = sum((each.T @ each).toarray() for each in by_value)
        are_copies = (agreed >= _AS_A_COPY * shared) & (shared >= _FEWEST_SHARED)
        # Copies also leave out the same rows, as two careful people seldom do.
        are_copies &= shared >= _AS_A_COPY * np.maximum.outer(*[shared.diagonal()] * 2)
        return 1 / torch.from_numpy(are_copies.sum(1)).clamp(min=1)

    def take(self, rows: Tensor) -> "Judgements":
        return replace(self, answers=self.answers[rows.numpy()])

    def counts(self, states: Tensor) -> Tensor:
        """Shaped (voters, answer, truth), from each row's weight of each state."""
        own = states[:, self.span]
        if self.is_teacher:  # its likeliest value counts as its answer
            tallies = self.tallies
            return ((tallies == tallies.amax(1, keepdim=True)) & (tallies > 0)).float().T[
                None
            ] @ own
        totals = torch.from_numpy(self.answers.T @ own.numpy())
        return totals.view(len(self.voters), self.size, self.size)

    def log_likelihood(self, confusions: Tensor) -> Tensor:
        """For each row and value, from P(answer | truth), which is shaped like `counts`."""
        if self.is_teacher:  # its probabilities are a posterior, whose prior is their mean
            tallies = self.tallies
            likelihood = tallies / (tallies.sum(0) + 1) @ confusions[0]
            return likelihood.where(likelihood > 0, 1).log()
        return torch.from_numpy(self.answers @ confusions.log().flatten(0, 1).numpy())


def judged_logits(
    judgements: Sequence[Judgements], confusions: Sequence[Tensor], layout: Layout
) -> Tensor:
    """What the answers add to each row's logits."""
    scores = torch.zeros(judgements[0].answers.shape[0], layout.states)
    for each, own in zip(judgements, confusions, strict=True):
        scores[:, each.span] += each.log_likelihood(own)
    return layout.logits(scores)
