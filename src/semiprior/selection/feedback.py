"""What became of each hint, for the person who wrote it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.data.label_tables import vote_title
from semiprior.evidence.claims import Claim
from semiprior.evidence.judgements import Judgements
from semiprior.logic.core.theory import Rule
from semiprior.models.votes import LabelMatrix
from semiprior.weak.informed import pooled_hints, without_shares
from semiprior.weak.states import held_states, shown_states

_MOST_ROWS = 5
_DOUBTED = 0.25
_LEAST_GAP, _LEAST_ODDS = 0.05, 1.5  # by which two shares disagree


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
    """An `expect`, beside the share that the labels and the other hints alone suggest: `found`."""

    line: int
    rule: str
    expected: float
    found: float

    @property
    def disagrees(self) -> bool:
        ours, theirs = self.found, self.expected
        odds = sorted([ours * (1 - theirs), theirs * (1 - ours)])
        return abs(ours - theirs) > _LEAST_GAP and odds[1] > _LEAST_ODDS * odds[0]


@dataclass(frozen=True)
class VoterFeedback:
    """An annotator or the teacher, on one label.

    Attributes:
        rows: How many it judged.
        accuracy: How often it is thought to be right. None if it judged no row.
    """

    name: str
    label: str
    rows: int
    accuracy: float | None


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
        class_shares: Each value's share, as the rows suggest it without any `expect`.
        annotators: They include the teacher.
        agreement: For each label that has annotators, Krippendorff's α among them.
    """

    rules: list[RuleFeedback] = field(default_factory=list)
    shares: list[ShareFeedback] = field(default_factory=list)
    sources: list[SourceFeedback] = field(default_factory=list)
    coverage: float = 0.0
    trust_in_names: float | None = None
    is_clustered: bool = False
    class_shares: dict[str, float] = field(default_factory=dict)
    annotators: list[VoterFeedback] = field(default_factory=list)
    agreement: dict[str, float] = field(default_factory=dict)


def feedback_on(data: Dataset, places: Tensor, sources: list[SourceFeedback]) -> Feedback:
    """`places` are the rows' positions in the user's table."""
    pooled, hints = pooled_hints(data), data.hints
    states = held_states(data, pooled.logits)
    unassumed = held_states(data, pooled_hints(without_shares(data)).logits)
    shares = [
        ShareFeedback(*_named(claim.rule), share, float(claim.chance(unassumed).mean()))
        for claim, share in hints.shares
    ]
    is_checked = hints.descriptions is not None and bool(hints.votes or len(data.labelled))
    reliability = pooled.reliability if is_checked else None
    feedback = Feedback([], shares, sources, 0.0, reliability, pooled.is_clustered)
    feedback = replace(
        feedback,
        class_shares=_class_shares(data, unassumed) if hints.are_on_rows else {},
        annotators=[each for own in hints.judgements for each in _voters(own, states)],
        agreement={
            x.label: alpha
            for x in hints.judgements
            if (alpha := _krippendorff_alpha(x)) is not None
        },
    )
    if not (claims := [*hints.votes, *hints.annotator_rules]):
        return feedback
    matrix, shown = LabelMatrix(claims), shown_states(data)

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

    precisions, weights = (
        pooled.precisions.tolist(),
        [*pooled.trust.weights] if pooled.trust else [],
    )
    for claim in hints.annotator_rules:
        right, by_chance = (
            claim.chance(x).mean() for x in (states, states.mean(0).expand_as(states))
        )
        precisions.append(float(right))
        weights.append(float((right.logit(1e-4) - by_chance.logit(1e-4)).clamp(min=0).nan_to_num()))
    opposed = matrix.are_opposed().split(matrix.sizes)
    rules = sorted(map(of_rule, claims, opposed, precisions, weights), key=lambda each: each.line)
    return replace(feedback, rules=rules, coverage=len(matrix.rows.unique()) / len(data))


def _named(rule: Rule) -> tuple[int, str]:
    return rule.place.line, rule.place.quote + (f"  (for {rule.bindings})" if rule.bindings else "")


def _class_shares(data: Dataset, states: Tensor) -> dict[str, float]:
    found: dict[str, float] = {}
    means = states.mean(0)
    for label in (column for column in data.rules.theory.declared if column.is_label):
        shares = means[data.space.layout.spans[label.name]].tolist()
        names = [label.name if label.is_yes_no else f"{label.name} = {x}" for x in label.values]
        found |= dict(zip(names, shares, strict=True))  # of a yes/no label, the yes is left
    return found


def _voters(judgements: Judgements, states: Tensor) -> Iterator[VoterFeedback]:
    counts = judgements.counts(states)
    sizes, hits = counts.sum((1, 2)).tolist(), counts.diagonal(dim1=1, dim2=2).sum(1).tolist()
    for column, rows, right in zip(judgements.voters, sizes, hits, strict=True):
        name = column.removeprefix(vote_title(judgements.label, ""))
        yield VoterFeedback(name, judgements.label, round(rows), right / rows if rows else None)


def _krippendorff_alpha(judgements: Judgements) -> float | None:
    """For nominal values: 1 if all agree, and 0 if they do as by chance."""
    tallies = judgements.tallies.double()
    tallies = tallies[tallies.sum(1).round() > 1]
    sizes, totals = tallies.sum(1), tallies.sum(0)
    observed = ((sizes.square() - tallies.square().sum(1)) / (sizes - 1)).sum()
    expected = (totals.sum().square() - totals.square().sum()) / (totals.sum() - 1)
    return float(1 - observed / expected) if expected > 0 else None
