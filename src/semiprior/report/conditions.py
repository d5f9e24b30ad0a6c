"""Conditions on a table's columns, from which a rule of thumb could start."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from semiprior.features.categories import Category
from semiprior.features.columns import Feature
from semiprior.features.dates import DateTime
from semiprior.features.embeddings import Embedded
from semiprior.features.numbers import Number
from semiprior.features.words import commonest_terms, terms_of, texts_of
from semiprior.io import cells
from semiprior.io.distinct import cell_texts
from semiprior.logic.core import encoding, limits
from semiprior.logic.core.columns import Column, numeric_input
from semiprior.logic.language.syntax import spell_name, spell_value
from semiprior.rules import Rules

_MOST_TERMS = 10_000
_MOST_VALUES = 50
_APPEAL_OF_FILLERS = 0.25
_QUANTILES = (0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.98)


@dataclass(frozen=True)
class Condition:
    """`declaration` is the line that the rules still need for its column, if any."""

    column: str
    text: str
    rows: np.ndarray
    declaration: str

    @property
    def appeal(self) -> float:
        """Where a word such as `been` does as well as a telling one, that is mostly chance."""
        words = self.text.partition(" contains ")[2].strip('"').split()
        return _APPEAL_OF_FILLERS if words and ENGLISH_STOP_WORDS.issuperset(words) else 1.0


def conditions_on(table: pd.DataFrame, feature: Feature, rules: Rules) -> Iterator[Condition]:
    name, spelt = feature.name, spell_name(feature.name)
    declared = {column.name: column for column in rules.knowledge.theory.declared}.get(name)
    if isinstance(feature, DateTime) or (
        isinstance(feature, Embedded) and feature.medium != "text"
    ):
        return
    if not isinstance(feature, Number | Category):
        kind, found = " text", _on_text(spelt, texts_of(table, name, np.arange(len(table))))
    elif (column := declared or _column_for(table, feature)) is None:
        return
    elif column.cuts is not None:
        kind, found = (
            " number",
            _on_numbers(
                spelt, feature.values(table) if isinstance(feature, Number) else np.array([])
            ),
        )
    else:
        values = ", ".join(map(spell_value, column.values))
        kind, found = "" if column.is_yes_no else f" in {{{values}}}", _on_values(column, table)
    declaration = "" if name in rules.inputs else f"input {spelt}{kind}"
    yield from (Condition(name, text, rows, declaration) for text, rows in found)


def _column_for(table: pd.DataFrame, feature: Number | Category) -> Column | None:
    """As the rules could declare it, such that every cell is a value."""
    texts = set(cell_texts(table[feature.name])[1]) - {""}
    if texts and cells.are_yes_no(texts):
        return Column(feature.name, is_input=True)
    if isinstance(feature, Number):
        return (
            numeric_input(feature.name, ()) if texts and not feature.numerals.has_bounds else None
        )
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
