"""The label matrix of weak supervision, and how its votes add to the logits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy
import torch
from torch import Tensor

from semiprior.evidence.claims import Claim
from semiprior.inference.layout import Layout
from semiprior.inference.proportions import TINY

Overlaps = list[tuple[int, int, float]]

_MOST_BY_CHANCE = 0.9  # two good rules may well share so many rows, without one being a copy
_LEAST_OVERLAP = 0.05


class LabelMatrix:
    """A sparse label matrix. A *vote* is one rule on one row where it does not abstain.

    Attributes:
        rules, rows, conclusions: For each vote, rule by rule. Equal votes share a conclusion.
    """

    def __init__(self, votes: Sequence[Claim]) -> None:
        self.votes, self.sizes = votes, [len(claim.rows) for claim in votes]
        numbers: dict[object, int] = {}
        self._tables: list[tuple[tuple[int, ...], Tensor]] = []  # with their labels, by conclusion
        conclusions = []
        for claim in votes:
            labels = tuple(span.start for span in claim.spans)
            by_case = []
            for table in claim.tables.flatten(1):
                by_case.append(numbers.setdefault((labels, table.numpy().tobytes()), len(numbers)))
                if len(numbers) > len(self._tables):
                    self._tables.append((labels, table))
            conclusions.append(torch.tensor(by_case, dtype=torch.long)[claim.cases])
        self.rules = torch.repeat_interleave(torch.tensor(self.sizes))
        self.rows = torch.cat([claim.rows for claim in votes])
        self.conclusions = torch.cat(conclusions)

    def chances(self, states: Tensor) -> Tensor:
        """For each vote, the chance that it is right."""
        return torch.cat([claim.chance(states) for claim in self.votes])

    def are_opposed(self) -> Tensor:
        """For each vote, whether another on its row rules out all that it allows."""
        by_labels: dict[tuple[int, ...], list[int]] = {}
        for number, (labels, _) in enumerate(self._tables):
            by_labels.setdefault(labels, []).append(number)
        opposes = torch.zeros(len(self._tables), len(self._tables), dtype=torch.bool)
        for numbers in map(torch.tensor, by_labels.values()):
            tables = torch.stack([self._tables[number][1] for number in numbers])
            opposes[numbers.unsqueeze(1), numbers] = tables @ tables.T == 0
        places = self.rows.numpy(), self.conclusions.numpy()
        shape = (_extent(self.rows), len(self._tables))
        concluded = scipy.sparse.csr_array((np.ones(len(self.rows)), places), shape)
        against = concluded @ scipy.sparse.csr_array(opposes.numpy())
        return torch.tensor(_entries(against, self.rows, self.conclusions) > 0)

    def totals(self, by_vote: Tensor) -> Tensor:
        """The sum over each rule's votes."""
        zeros = by_vote.new_zeros(len(self.votes), *by_vote.shape[1:])
        return zeros.index_add(0, self.rules, by_vote)

    def overlaps(self, base: Tensor, rows: int) -> Overlaps:
        """For two rules, how much of the narrower one the other repeats, beyond two good rules'.

        `base` is each vote's chance on a row of which nothing is known.
        """
        cast = self._matrix(self._slots, torch.ones(len(self.rules)))
        by_conclusion = self._matrix(self.conclusions, (rows * base + TINY).rsqrt())
        shared = (cast.T @ cast).tocoo()
        ones, others, sizes = shared.row, shared.col, np.array(self.sizes)
        narrower = np.minimum(sizes[ones], sizes[others])
        by_chance = _entries(by_conclusion.T @ by_conclusion, ones, others)
        by_chance = np.minimum(by_chance, _MOST_BY_CHANCE * narrower)
        beyond = (shared.data - by_chance) / (narrower - by_chance)
        kept = (ones < others) & (beyond >= _LEAST_OVERLAP)
        return [*zip(*(each[kept].tolist() for each in (ones, others, beyond)), strict=True)]

    def with_copies(self, by_vote: Tensor, overlaps: Overlaps) -> Tensor:
        """For each vote, its own value and those of the votes that repeat it, by their overlap."""
        if not overlaps or not len(by_vote):
            return by_vote
        ones, others, shares = map(np.array, zip(*overlaps, strict=True))
        half = scipy.sparse.csr_array((shares, (ones, others)), shape=(len(self.votes),) * 2)
        repeats = self._matrix(self._slots, by_vote) @ (half + half.T)
        return by_vote + torch.tensor(_entries(repeats, self._slots, self.rules)).float()

    def scores(self, weights: Tensor, states: Tensor) -> Tensor:
        """What votes of these weights add to each state's score, on rows with these `states`."""
        scores = torch.zeros_like(states)
        for claim, own in zip(self.votes, weights.split(self.sizes), strict=True):
            if own.any():
                for span, chances in zip(claim.spans, claim.given_each(states), strict=True):
                    scores[claim.rows, span] += (own.expm1().unsqueeze(1) * chances).log1p()
        return scores

    @cached_property
    def _slots(self) -> Tensor:
        """Votes share a slot if they say the same of the same row."""
        pairs = self.conclusions * _extent(self.rows) + self.rows
        return pairs.unique(return_inverse=True)[1]

    def _matrix(self, places: Tensor, values: Tensor) -> "scipy.sparse.csr_array":
        shape = (_extent(places), len(self.votes))
        return scipy.sparse.csr_array((values.numpy(), (places.numpy(), self.rules.numpy())), shape)


def _extent(places: Tensor) -> int:
    return 1 + int(places.max()) if len(places) else 1


def _entries(matrix: "scipy.sparse.sparray", rows: Tensor, columns: Tensor) -> np.ndarray:
    if not len(rows):
        return np.zeros(0)
    return matrix.tocsr()[np.asarray(rows).copy(), np.asarray(columns).copy()]


@dataclass(frozen=True)
class VoteModel:
    """A weighted vote of the rules of thumb, which counts a copy of a rule only once.

    Attributes:
        weights: For each, what it adds to the log-odds of its conclusion. It is an α of Eq. 7.
        overlaps: Two rules' numbers, and how much of one the other repeats.
        scale: The vote's weight in the ensemble, which multiplies all its scores.
    """

    weights: list[float]
    overlaps: Overlaps
    scale: float = 1.0

    def of_votes(self, matrix: LabelMatrix) -> Tensor:
        """Each vote's weight. Votes that repeat each other share that of the stronger ones."""
        own = torch.tensor(self.weights)[matrix.rules]
        return own * own / matrix.with_copies(own, self.overlaps).clamp(min=TINY)

    def logits(self, matrix: LabelMatrix, layout: Layout, so_far: Tensor) -> Tensor:
        """What to add to the logits `so_far`. A `soft p:` adds nothing: the posterior has it."""
        is_learnt = torch.tensor([claim.rule.belief is None for claim in matrix.votes])[
            matrix.rules
        ]
        scores = matrix.scores(
            self.of_votes(matrix) * is_learnt, layout.log_theta(so_far).exp().float()
        )
        return self.scale * layout.logits(scores).to(so_far.dtype)
