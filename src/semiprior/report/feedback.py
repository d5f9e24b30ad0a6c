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
    furthest = sorted(feedback.shares, key=lambda share: -abs(share.found - share.expected))
    if furthest:
        yield "Shares, as found" + " in clear clusters" * feedback.is_clustered + ":"
    for share in sorted(furthest[:_MOST_SHARES], key=lambda share: share.line):
        yield f"  {share.found:4.0%}  {shortened(share.rule, 70)}"
    if feedback.sources:
        is_scored = any(source.gain is not None for source in feedback.sources)
        yield "What each kind of hint did" + (":" if is_scored else " (only labels can score it):")
    width = max((len(source.source) for source in feedback.sources), default=0)
    yield from (f"  {each.source:<{width}}  {effect_of(each)}" for each in feedback.sources)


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
