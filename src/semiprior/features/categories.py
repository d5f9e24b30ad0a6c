"""Categorical features: one-hot, and as an index where the cardinality is high."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from semiprior.errors import some_of
from semiprior.io import cells
from semiprior.io.distinct import cell_texts
from semiprior.io.hashing import Positions, Stored
from semiprior.io.provenance import table_name

# A category stands as far from another as yes does from no, once standardised.
CATEGORY_SIZE = 2.0

_MOST_CATEGORIES = 500
_HIGH_CARDINALITY, _MOST_INDICATORS, _MOST_LEVELS = 100, 50, 100_000


@dataclass(frozen=True)
class Category:
    """One-hot encoding. A new value matches a known one that differs in case or number format.

    Attributes:
        entities: If the column is one of two that name entities, the name of their set.
    """

    name: str
    values: Sequence[Stored]
    entities: str = ""

    @classmethod
    def of(cls, frame: pd.DataFrame, name: str) -> "Category":
        return cls(name, sorted(repeated(value_counts(frame[name]))[:_MOST_CATEGORIES]))

    @property
    def width(self) -> int:
        return len(self.values)

    def encode(self, frame: pd.DataFrame, rows: np.ndarray, out: NDArray[np.float32]) -> None:
        codes, texts = category_texts(frame[self.name].iloc[rows])
        places = Positions(self.values)
        by_text = places.by_text
        by_folded = {cells.folded(value): at for value, at in reversed(by_text.items())}

        def position(text: str) -> int:
            spellings = [text, *sorted(map(cells.without_point, cells.plain_numbers(text)))]
            for each in spellings:
                for at in (places.get(each), by_folded.get(cells.folded(each))):
                    if at is not None:
                        return at
            return -1

        positions = np.array([by_text[t] if t in by_text else position(t) for t in texts])[codes]
        seen = np.flatnonzero(positions >= 0)
        out[seen, positions[seen]] = CATEGORY_SIZE

    def __str__(self) -> str:
        if self.entities:
            return "entities, in pairs"
        return "categories" if any(self.values) else "of no use, as no value is repeated"


def warn_if_mostly_single(frame: pd.DataFrame, name: str) -> None:
    counts = value_counts(frame[name])
    if 2 * len(repeated(counts)) < len(counts) and 2 * len(counts) > len(frame) > 20:
        warnings.warn(
            f"{table_name(frame)}: most values of `{name}` occur once, such as "
            f"{some_of([repr(text[:30]) for text in counts][:2])}, so it teaches little. If it is "
            "prose, name it with --text.",
            stacklevel=2,
        )


def value_counts(column: pd.Series) -> Counter[str]:
    codes, texts = category_texts(column)
    return Counter(np.array(texts, object)[codes])


def repeated(counts: Counter[str]) -> list[str]:
    """The values that recur, the commonest first. One seen once says nothing of another row."""
    values = (text for text, times in counts.items() if times > 1)
    return sorted(values, key=lambda text: (-counts[text], text))


def category_texts(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    codes, texts = cell_texts(column)
    return codes, list(map(cells.without_point, texts))


@dataclass(frozen=True)
class LevelIndex:
    """Ordinal encoding of a high-cardinality column: its repeated values, the commonest first.

    They are numbered like a text's terms, and before those. `words` and `boosting` read them.
    """

    name: str
    terms: Sequence[Stored]

    def numbers(self, frame: pd.DataFrame, rows: np.ndarray, first: int) -> np.ndarray:
        """Each row's level, numbered from `first`, or 0 for an unknown value."""
        codes, texts = category_texts(frame[self.name].iloc[rows])
        places = Positions(self.terms, first)
        by_folded = {term.casefold(): at for term, at in places.by_text.items()}
        return np.array([places.get(t) or by_folded.get(t.casefold(), 0) for t in texts])[codes]


def with_levels(feature: Category, frame: pd.DataFrame) -> tuple[Category, LevelIndex | None]:
    """Index a high-cardinality column, whose indicators would drown the other columns."""
    if feature.width <= _HIGH_CARDINALITY:
        return feature, None
    terms = repeated(value_counts(frame[feature.name]))[:_MOST_LEVELS]
    indicators = replace(feature, values=sorted(terms[:_MOST_INDICATORS]))
    return indicators, LevelIndex(feature.name, terms)
