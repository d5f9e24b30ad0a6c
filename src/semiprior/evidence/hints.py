"""Weak supervision, whose worth has to be learnt: rules of thumb, descriptions and rough shares."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from torch import Tensor

from semiprior.evidence.claims import Claim, numbered


class Descriptions(NamedTuple):
    """For each state of each label, a vector like the features in `columns`; or zeros."""

    columns: Tensor
    vectors: Tensor


class RuleInputs(NamedTuple):
    """The columns that a rule of thumb reads. *Ballots* are inputs with listed values."""

    columns: frozenset[str]
    has_text: bool
    are_ballots: bool


class ExpectedShare(NamedTuple):
    """The rough share of the rows on which a rule holds."""

    claim: Claim
    share: float


@dataclass(frozen=True)
class Hints:
    """The sources of weak supervision, which the label model turns into soft labels.

    Attributes:
        votes: The rules of thumb, each on the rows where it applies.
        ballots: The features that repeat inputs with listed values, and would only echo the votes.
        readings: For each rule of thumb, what it reads.
    """

    votes: tuple[Claim, ...] = ()
    descriptions: Descriptions | None = None
    shares: tuple[ExpectedShare, ...] = ()
    ballots: tuple[int, ...] = ()
    readings: tuple[RuleInputs, ...] = ()

    def __bool__(self) -> bool:
        return self.are_on_rows or bool(self.shares)

    @property
    def are_on_rows(self) -> bool:
        """Whether they tell one row from another, as shares alone do not."""
        return bool(self.votes) or self.descriptions is not None

    @property
    def has_learnt_votes(self) -> bool:
        return any(claim.rule.belief is None for claim in self.votes)

    def take(self, rows: Tensor, among: int) -> "Hints":
        numbers = numbered(rows, among)
        return replace(
            self,
            votes=tuple(claim.renumbered(numbers) for claim in self.votes),
            shares=tuple(
                ExpectedShare(claim.renumbered(numbers), share) for claim, share in self.shares
            ),
        )
