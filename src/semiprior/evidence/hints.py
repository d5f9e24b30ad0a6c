"""Weak supervision, whose worth has to be learnt: rules of thumb, descriptions and rough shares."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from torch import Tensor

from semiprior.evidence.claims import Claim, numbered
from semiprior.evidence.judgements import Judgements


class Descriptions(NamedTuple):
    """For each state of each label, a vector like the features in `columns`; or zeros.

    `origin` is the vector of a text on nothing in particular, unlike the features' own centre,
    which lies near the largest class. `from_origin` are the vectors as seen from there.
    """

    columns: Tensor
    vectors: Tensor
    origin: Tensor
    from_origin: Tensor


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
        annotator_rules: Those that made columns into `judgements`. They serve the feedback alone.
        has_only_votes: Whether the features are the annotators' columns, for want of any other.
    """

    votes: tuple[Claim, ...] = ()
    descriptions: Descriptions | None = None
    shares: tuple[ExpectedShare, ...] = ()
    ballots: tuple[int, ...] = ()
    readings: tuple[RuleInputs, ...] = ()
    judgements: tuple[Judgements, ...] = ()
    annotator_rules: tuple[Claim, ...] = ()
    has_only_votes: bool = False

    def __bool__(self) -> bool:
        return self.are_on_rows or bool(self.shares)

    @property
    def are_on_rows(self) -> bool:
        """Whether they tell one row from another, as shares alone do not."""
        return bool(self.votes or self.judgements) or self.descriptions is not None

    @property
    def has_learnt_votes(self) -> bool:
        return any(claim.rule.belief is None for claim in self.votes)

    def take(self, rows: Tensor, among: int) -> "Hints":
        numbers = numbered(rows, among)
        return replace(
            self,
            votes=tuple(claim.renumbered(numbers) for claim in self.votes),
            annotator_rules=tuple(claim.renumbered(numbers) for claim in self.annotator_rules),
            judgements=tuple(each.take(rows) for each in self.judgements),
            shares=tuple(
                ExpectedShare(claim.renumbered(numbers), share) for claim, share in self.shares
            ),
        )
