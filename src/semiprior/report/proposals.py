"""Rules of thumb that would explain a model's answers, for a person to keep or delete."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse
import torch

from semiprior.data.hints import votes_on
from semiprior.errors import SemipriorError, counted, shortened
from semiprior.estimators.classifier import SemiSupervisedClassifier
from semiprior.inference.layout import Layout
from semiprior.inference.torch_defaults import torch_defaults
from semiprior.io.provenance import row_name
from semiprior.logic.core.columns import Column
from semiprior.report.conditions import Condition, conditions_on, spell_state

_MOST_ROWS = 20_000
_FEWEST_ROWS = 3
# A rule's precision must lie this far from chance towards 1, after this many misses are added.
_LEAST_GAIN, _CAUTION = 0.5, 1.0
_LOVE_OF_PRECISION = 6
_EXAMPLES = 3
_HEADING = """
# Proposed rules of thumb. They repeat what the model believes, right or wrong, and teach it
# something only through you: keep those that you know to be true, and delete the rest.
"""


@dataclass(frozen=True)
class Proposal:
    """`agreement` is the share of its rows on which the model, or the row's label, agrees."""

    rule: str
    rows: int
    coverage: float
    agreement: float
    examples: list[str]


@dataclass(frozen=True)
class Proposals:
    """`text` is a whole rules file: the model's own rules, and then the proposals."""

    rules: list[Proposal]
    text: str


@torch_defaults()
def propose_rules(
    model: SemiSupervisedClassifier, table: pd.DataFrame, count: int = 5
) -> Proposals:
    """Up to `count` rules for each value of each label. Rows that no rule covers yet count most."""
    if getattr(model, "kind", "") == "tagger":
        raise SemipriorError("rules can be proposed only for a classifier, and this is a tagger.")
    rules = model.rules_
    if model.features_ is None or rules.source.format != "rules":
        raise SemipriorError("rules can be proposed only for a table, and beside a .rules file.")
    table = model.table(table)
    places = np.arange(len(table))[:: max(1, -(-len(table) // _MOST_ROWS))]
    sample = table.iloc[places]
    answers = model.answers(sample, model.checked_features(sample), sample).assignments
    used = (feature for feature in model.features_ if feature.width)
    found = (each for feature in used for each in conditions_on(sample, feature, rules))
    conditions = [each for each in found if len(each.rows) >= _FEWEST_ROWS]
    rows = np.concatenate([[], *(each.rows for each in conditions)]).astype(int)
    starts = np.cumsum([0, *(len(each.rows) for each in conditions)])
    holds = scipy.sparse.csr_array(
        (np.ones(len(rows)), rows, starts), (len(conditions), len(sample))
    )
    is_covered, appeals = _covered(model, sample), np.array([each.appeal for each in conditions])

    proposals, declarations = [], dict[str, None]()
    for column, states in zip(rules.theory.declared, answers.T, strict=True):
        for state in _states_to_explain(model, column):
            is_it, is_new = states == state, ~is_covered[column.name][:, state]
            for at in _chosen(holds, appeals, is_it, is_new, count):
                condition = conditions[at]
                declarations[condition.declaration] = None
                shown = condition.rows[:: -(-len(condition.rows) // _EXAMPLES)]
                proposals.append(
                    Proposal(
                        f"soft: {condition.text} -> {spell_state(column, state)}",
                        len(condition.rows),
                        len(condition.rows) / len(sample),
                        float(is_it[condition.rows].mean()),
                        [_example(table, condition, row) for row in places[shown].tolist()],
                    )
                )
    lines = [rules.text.rstrip(), _HEADING, *filter(None, declarations), *map(_entry, proposals)]
    return Proposals(proposals, "\n".join(lines) + "\n")


def _states_to_explain(model: SemiSupervisedClassifier, column: Column) -> range:
    """Among several yes/no labels, a no needs no rule."""
    if not column.is_label:
        return range(0)
    return range(column.is_yes_no and len(model.rules_.labels) > 1, column.states)


def _covered(model: SemiSupervisedClassifier, sample: pd.DataFrame) -> dict[str, np.ndarray]:
    """For each label, (rows, values): whether a rule of thumb speaks for that value already."""
    layout = Layout(model.rules_.theory.declared)
    covered = torch.zeros(len(sample), layout.states, dtype=torch.bool)
    for claim in votes_on(sample, model.rules_):
        if len(claim.spans) == 1:
            covered[claim.rows, claim.spans[0]] |= claim.tables[claim.cases].bool()
    parts = (part.numpy() for part in covered.split(layout.sizes, 1))
    return dict(zip(model.rules_.labels, parts, strict=True))


def _chosen(
    holds: scipy.sparse.csr_array,
    appeals: np.ndarray,
    is_it: np.ndarray,
    is_new: np.ndarray,
    count: int,
) -> Iterator[int]:
    """Greedily, the precise condition that holds on most rows which none before it did."""
    if is_it.all() or not holds.shape[0]:
        return
    precisions = holds @ is_it.astype(float) / (holds.sum(axis=1) + _CAUTION)
    gains = (precisions - is_it.mean()) / (1 - is_it.mean())
    worth, waiting = np.where(gains >= _LEAST_GAIN, gains, 0) ** _LOVE_OF_PRECISION, is_it & is_new
    for _ in range(count):
        new = holds @ waiting.astype(float)
        scores = appeals * worth * new * (new >= _FEWEST_ROWS)
        if not scores.any():
            return
        yield (best := int(scores.argmax()))
        waiting[holds[[best]].indices] = False


def _example(table: pd.DataFrame, condition: Condition, row: int) -> str:
    return f"{row_name(table, row)}: {shortened(table[condition.column].iloc[row], 72)}"


def _entry(proposal: Proposal) -> str:
    coverage = f"Coverage {proposal.coverage:.1%} ({counted(proposal.rows, 'row')})"
    heading = f"\n# {coverage}; the model agrees on {proposal.agreement:.0%}. Examples:"
    return "\n".join([heading, *(f"#   {each}" for each in proposal.examples), proposal.rule])
