"""What became of each hint, for the person who wrote it."""

from dataclasses import dataclass, field, replace

from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.evidence.claims import Claim
from semiprior.logic.core.theory import Rule
from semiprior.models.votes import LabelMatrix
from semiprior.weak.informed import pooled_hints
from semiprior.weak.states import held_states, shown_states

_MOST_ROWS = 5
_DOUBTED = 0.25


@dataclass(frozen=True)
class RuleFeedback:
    """One rule of thumb. Rows are positions in the training table, from 0.

    Attributes:
        coverage: The share of rows to which it applies.
        conflicts: The share of those on which another rule of thumb says the opposite.
        trust: How often it is thought to be right where it applies. None if that is nowhere.
        weight: What it adds to the log-odds of its conclusion. At 0 it is ignored.
        labelled, right: How many labelled rows it applies to, and is right on.
        wrong_rows: The first few labelled rows that it gets wrong.
        doubted_rows: A few other rows on which all else speaks against it.
    """

    line: int
    rule: str
    coverage: float
    conflicts: float
    trust: float | None
    weight: float
    labelled: int
    right: int
    wrong_rows: list[int]
    doubted_rows: list[int]


@dataclass(frozen=True)
class ShareFeedback:
    """An `expect`, beside the share that was `found` once all was weighed."""

    line: int
    rule: str
    expected: float
    found: float


@dataclass(frozen=True)
class SourceFeedback:
    """What one kind of hint added.

    Attributes:
        changes: The share of rows whose guess would differ without it.
        gain, gain_error: What it adds to the score on the labelled rows, and the standard error.
            None where too few are labelled.
    """

    source: str
    changes: float
    gain: float | None = None
    gain_error: float | None = None


@dataclass(frozen=True)
class Feedback:
    """What was learnt of the rules of thumb, the descriptions and the shares.

    Attributes:
        coverage: The share of rows to which some rule of thumb applies.
        trust_in_names: In the descriptions, from 0 to 1. None without any, or with neither
            labels nor rules of thumb to check them by.
        is_clustered: Whether the rows fell into clear clusters, which then set the shares.
    """

    rules: list[RuleFeedback] = field(default_factory=list)
    shares: list[ShareFeedback] = field(default_factory=list)
    sources: list[SourceFeedback] = field(default_factory=list)
    coverage: float = 0.0
    trust_in_names: float | None = None
    is_clustered: bool = False


def feedback_on(data: Dataset, places: Tensor, sources: list[SourceFeedback]) -> Feedback:
    """`places` are the rows' positions in the user's table."""
    pooled, hints = pooled_hints(data), data.hints
    states = held_states(data, pooled.logits)
    shares = [
        ShareFeedback(*_named(claim.rule), share, float(claim.chance(states).mean()))
        for claim, share in hints.shares
    ]
    is_checked = hints.descriptions is not None and bool(hints.votes or len(data.labelled))
    reliability = pooled.reliability if is_checked else None
    feedback = Feedback([], shares, sources, 0.0, reliability, pooled.is_clustered)
    if pooled.trust is None:
        return feedback
    matrix, shown = LabelMatrix(hints.votes), shown_states(data)

    def of_rule(claim: Claim, is_opposed: Tensor, precision: float, weight: float) -> RuleFeedback:
        is_gold, chances = claim.is_settled(shown), claim.chance(states)
        wrong = claim.rows[is_gold & (claim.chance(shown) == 0)]
        worst = chances.argsort(stable=True)
        doubted = claim.rows[worst[(~is_gold & (chances < _DOUBTED))[worst]]]
        return RuleFeedback(
            *_named(claim.rule),
            coverage=len(claim.rows) / len(data),
            conflicts=int(is_opposed.sum()) / max(len(claim.rows), 1),
            trust=precision if len(claim.rows) else None,
            weight=weight,
            labelled=int(is_gold.sum()),
            right=int(is_gold.sum()) - len(wrong),
            wrong_rows=places[wrong[:_MOST_ROWS]].tolist(),
            doubted_rows=places[doubted[:_MOST_ROWS]].tolist(),
        )

    opposed, precisions = matrix.are_opposed().split(matrix.sizes), pooled.precisions.tolist()
    rules = list(map(of_rule, hints.votes, opposed, precisions, pooled.trust.weights))
    return replace(feedback, rules=rules, coverage=len(matrix.rows.unique()) / len(data))


def _named(rule: Rule) -> tuple[int, str]:
    return rule.place.line, rule.place.quote + (f"  (for {rule.bindings})" if rule.bindings else "")
