"""Proposing rules of thumb that would explain a model's answers, for a person to keep or delete."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse
import torch
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from semiprior.data.hints import votes_on
from semiprior.errors import SemipriorError, counted, shortened
from semiprior.estimators.classifier import SemiSupervisedClassifier
from semiprior.features.categories import Category
from semiprior.features.columns import Feature
from semiprior.features.dates import DateTime
from semiprior.features.embeddings import Embedded
from semiprior.features.numbers import Number
from semiprior.features.words import commonest_terms, terms_of, texts_of
from semiprior.inference.layout import Layout
from semiprior.inference.torch_defaults import torch_defaults
from semiprior.io import cells
from semiprior.io.distinct import cell_texts
from semiprior.io.provenance import row_name
from semiprior.logic.core import encoding, limits
from semiprior.logic.core.columns import Column, numeric_input
from semiprior.logic.language.syntax import spell_name, spell_value
from semiprior.rules import Rules

_MOST_TERMS = 10_000
_MOST_VALUES = 50
_STOP_WORD_WEIGHT = 0.25
_QUANTILES = (0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.98)


_MOST_ROWS = 20_000
_FEWEST_ROWS = 3
# A rule's precision must lie this far from chance towards 1, after this many misses are added.
_LEAST_GAIN, _ADDED_MISSES = 0.5, 1.0
_PRECISION_POWER = 6
_EXAMPLES = 3
_HEADING = """
# Proposed rules of thumb. They repeat what the model believes, right or wrong, and teach it
# something only through you: keep those that you know to be true, and delete the rest.
"""


@dataclass(frozen=True)
class Condition:
    """A test of one column. `declaration` is the line that the rules need for it, if any."""

    column: str
    text: str
    rows: np.ndarray
    declaration: str

    @property
    def weight(self) -> float:
        """A discount for stop words: if `been` does as well as a telling word, that is chance."""
        words = self.text.partition(" contains ")[2].strip('"').split()
        return _STOP_WORD_WEIGHT if words and ENGLISH_STOP_WORDS.issuperset(words) else 1.0


def conditions_on(table: pd.DataFrame, feature: Feature, rules: Rules) -> Iterator[Condition]:
    name, spelt = feature.name, spell_name(feature.name)
    declared = {column.name: column for column in rules.knowledge.theory.declared}.get(name)
    is_picture = isinstance(feature, Embedded) and feature.medium != "text"
    if is_picture or isinstance(feature, DateTime):
        return
    if not isinstance(feature, Number | Category):
        kind, found = " text", _on_text(spelt, texts_of(table, name, np.arange(len(table))))
    elif (column := declared or _column_for(table, feature)) is None:
        return
    elif column.cuts is not None:
        numbers = feature.values(table) if isinstance(feature, Number) else np.array([])
        kind, found = " number", _on_numbers(spelt, numbers)
    else:
        values = ", ".join(map(spell_value, column.values))
        kind, found = "" if column.is_yes_no else f" in {{{values}}}", _on_values(column, table)
    declaration = "" if name in rules.inputs else f"input {spelt}{kind}"
    yield from (Condition(name, text, rows, declaration) for text, rows in found)


def _column_for(table: pd.DataFrame, feature: Number | Category) -> Column | None:
    """The column as the rules could declare it, such that every cell is a value."""
    texts = set(cell_texts(table[feature.name])[1]) - {""}
    if texts and cells.are_yes_no(texts):
        return Column(feature.name, is_input=True)
    if isinstance(feature, Number):
        is_exact = texts and not feature.numerals.has_bounds
        return numeric_input(feature.name, ()) if is_exact else None
    if 1 < len(texts) <= _MOST_VALUES and all(text.isprintable() for text in texts):
        return Column(feature.name, cells.values_found(texts), is_input=True)
    return None


def _on_text(name: str, texts: list[str]) -> Iterator[tuple[str, np.ndarray]]:
    """Words, and pairs that stand with only space between them, as `contains` finds them."""
    terms = [term for term, _ in commonest_terms(texts) if term.replace(" ", "").isalnum()]
    rows: dict[str, list[int]] = {term: [] for term in terms[:_MOST_TERMS]}
    for row, text in enumerate(texts):
        for term in terms_of(text) & rows.keys():
            rows[term].append(row)
    return ((f"{name} contains {spell_value(term)}", np.array(at)) for term, at in rows.items())


def _on_numbers(name: str, numbers: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    if np.isnan(numbers).all():
        return
    for bound in dict.fromkeys(float(f"{q:.3g}") for q in np.nanquantile(numbers, _QUANTILES)):
        spelt = np.format_float_positional(bound, trim="-")
        if abs(bound) <= limits.MAGNITUDE:
            yield f"{name} <= {spelt}", np.flatnonzero(numbers <= bound)
            yield f"{name} > {spelt}", np.flatnonzero(numbers > bound)


def _on_values(column: Column, table: pd.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
    states = encoding.encode([column], table)[:, 0]
    for state in range(len(column.values)):
        yield spell_state(column, state), np.flatnonzero(states == state)


def spell_state(column: Column, state: int) -> str:
    name = spell_name(column.name)
    if column.is_yes_no:
        return name if state else f"not {name}"
    return f"{name} = {spell_value(column.values[state])}"


@dataclass(frozen=True)
class Proposal:
    """A proposed rule. `agreement` is the share of its rows where the model, or a label, agrees."""

    rule: str
    rows: int
    coverage: float
    agreement: float
    examples: list[str]


@dataclass(frozen=True)
class Proposals:
    """The proposed rules. `text` is a whole rules file: the model's own rules, and then these."""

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
    is_covered, weights = _covered(model, sample), np.array([each.weight for each in conditions])

    proposals, declarations = [], dict[str, None]()
    for column, states in zip(rules.theory.declared, answers.T, strict=True):
        for state in _states_to_explain(model, column):
            is_it, is_new = states == state, ~is_covered[column.name][:, state]
            for at in _chosen(holds, weights, is_it, is_new, count):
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
    weights: np.ndarray,
    is_it: np.ndarray,
    is_new: np.ndarray,
    count: int,
) -> Iterator[int]:
    """Sequential covering: each time, the precise condition that covers most rows still left."""
    if is_it.all() or not holds.shape[0]:
        return
    precisions = holds @ is_it.astype(float) / (holds.sum(axis=1) + _ADDED_MISSES)
    gains = (precisions - is_it.mean()) / (1 - is_it.mean())
    worth, waiting = np.where(gains >= _LEAST_GAIN, gains, 0) ** _PRECISION_POWER, is_it & is_new
    for _ in range(count):
        new = holds @ waiting.astype(float)
        scores = weights * worth * new * (new >= _FEWEST_ROWS)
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
