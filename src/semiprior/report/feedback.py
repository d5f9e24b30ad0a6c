"""Wording the label model's diagnostics: coverage, conflicts and accuracy of the hints."""

from collections.abc import Iterator

import pandas as pd

from semiprior.errors import counted, shortened
from semiprior.io.provenance import row_name
from semiprior.selection.feedback import Feedback, RuleFeedback, SourceFeedback

_MOST_RULES = 12
_MOST_SHARES = 8


def least_trusted_first(feedback: Feedback) -> list[RuleFeedback]:
    """The rules by their trust. Those that apply to no row come last."""
    return sorted(feedback.rules, key=lambda rule: (rule.trust is None, rule.trust or 0))


def effect_of(source: SourceFeedback) -> str:
    changes = f"changed {source.changes:.0%} of the answers"
    if source.gain is None or source.gain_error is None:
        return changes
    return f"{changes}; {100 * source.gain:+.1f} ± {100 * source.gain_error:.1f} points"


def in_words(feedback: Feedback, table: pd.DataFrame) -> Iterator[str]:
    if feedback.rules:
        yield from _of_rules(feedback, table)
    if feedback.trust_in_names is not None:
        yield f"Trust in the names and descriptions: {feedback.trust_in_names:.0%}."
    yield from _of_voters(feedback)
    yield from _of_shares(feedback)
    if feedback.sources:
        is_scored = any(source.gain is not None for source in feedback.sources)
        yield "What each kind of hint did" + (":" if is_scored else " (only labels can score it):")
    width = max((len(source.source) for source in feedback.sources), default=0)
    yield from (f"  {each.source:<{width}}  {effect_of(each)}" for each in feedback.sources)


def _of_voters(feedback: Feedback) -> Iterator[str]:
    voters = sorted(feedback.annotators, key=lambda each: each.accuracy or 0)
    has_one_label = len({each.label for each in voters}) == 1
    if voters:
        yield "Who judged the rows, the least accurate first. Accuracy is estimated:"
        yield "      rows  accuracy"
    for each in voters[:_MOST_RULES]:
        accuracy = "-" if each.accuracy is None else f"{each.accuracy:.0%}"
        name = each.name if has_one_label else f"{each.name}, on {each.label}"
        yield f"  {each.rows:8,}  {accuracy:>8}  {shortened(name, 70)}"
    if len(voters) > _MOST_RULES:
        yield f"  and {len(voters) - _MOST_RULES:,} more; --report shows all."
    for label, alpha in [*feedback.agreement.items()][:_MOST_SHARES]:
        yield f"Agreement on `{label}`: {alpha:.2f} (Krippendorff's α; 0 is chance, and 1 is full)."


def _of_shares(feedback: Feedback) -> Iterator[str]:
    if largest := sorted(feedback.class_shares.items(), key=lambda pair: -pair[1]):
        yield (
            "Shares that the rows suggest" + ", without any `expect`" * bool(feedback.shares) + ":"
        )
    yield from (f"  {share:4.0%}  {shortened(name, 70)}" for name, share in largest[:_MOST_SHARES])
    if len(largest) > _MOST_SHARES:
        yield f"  and {len(largest) - _MOST_SHARES:,} smaller ones."
    for each in [each for each in feedback.shares if each.disagrees][:_MOST_SHARES]:
        yield f"The rows suggest {each.found:.0%}, and disagree with line {each.line}: {each.rule}"


def _of_rules(feedback: Feedback, table: pd.DataFrame) -> Iterator[str]:
    rules = least_trusted_first(feedback)
    yield f"Rules of thumb apply to {feedback.coverage:.0%} of the rows. The least trusted first:"
    yield "  line  coverage  conflicts  trust"
    for rule in rules[:_MOST_RULES]:
        trust = "-" if rule.trust is None else f"{rule.trust:.0%}"
        figures = f"{rule.line:>4}  {rule.coverage:8.1%}  {rule.conflicts:9.0%}  {trust:>5}"
        yield f"  {figures}  {shortened(rule.rule, 64)}"
        if notes := "; ".join(_notes(rule, table)):
            yield f"{'':36}{notes}"
    if len(rules) > _MOST_RULES:
        silent = sum(rule.trust is None for rule in rules[_MOST_RULES:])
        idle = f", of which {silent:,} apply to no row" if silent else ""
        yield f"  and {len(rules) - _MOST_RULES:,} more{idle}; --report shows all."


def _notes(rule: RuleFeedback, table: pd.DataFrame) -> Iterator[str]:
    if rule.trust is not None and not rule.weight:
        yield "ignored"
    if rule.wrong_rows:
        wrong = f"{rule.labelled - rule.right:,} of {counted(rule.labelled, 'labelled row')}"
        yield f"wrong on {wrong}, such as {row_name(table, rule.wrong_rows[0])}"
    elif rule.doubted_rows:
        yield f"likely wrong on {row_name(table, rule.doubted_rows[0])}"
