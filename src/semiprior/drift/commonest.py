"""The values of a column of categories, and the words of a column of text, that recur."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from semiprior.features.categories import repeated, value_counts
from semiprior.features.words import tokens_of
from semiprior.io import cells
from semiprior.io.distinct import cell_texts
from semiprior.io.hashing import FEWEST_ROWS

_MOST_VALUES, _MOST_WORDS = 500, 2000
_WATCHED_WORDS = 100
_READ_CHARACTERS = 2000


@dataclass(frozen=True)
class FrequentValues:
    """Codes for a column of categories: the gap, the commonest values, and last any other."""

    names: list[str]

    @classmethod
    def of(cls, column: pd.Series) -> "FrequentValues":
        counts = value_counts(column)
        del counts[""]
        return cls(["", *_commonest(counts, _MOST_VALUES)])

    def codes(self, column: pd.Series) -> np.ndarray:
        """As for the model, neither case nor a number's spelling makes another value."""
        places = {cells.folded(name): at for at, name in reversed([*enumerate(self.names)])}

        def code(text: str) -> int:
            spellings = map(cells.without_point, [text, *sorted(cells.plain_numbers(text))])
            found = (places[each] for each in map(cells.folded, spellings) if each in places)
            return next(found, len(self.names))

        codes, texts = cell_texts(column)
        return np.array([*map(code, texts)])[codes]


@dataclass(frozen=True)
class FrequentWords:
    """A text column's commonest words. `rarities` has each one's IDF, and last any other's."""

    names: list[str]
    rarities: np.ndarray
    segments: bool = False

    @classmethod
    def of(cls, texts: list[str]) -> "FrequentWords":
        counts = Counter(word for text in texts for word in _words_of(text))
        distinct = Counter(word for text in set(texts) for word in _words_of(text))
        names = _commonest(distinct, _MOST_WORDS)
        rows = np.array([*(counts[name] for name in names), 0.5])
        return cls(names, np.log(len(texts) / rows).astype(np.float32), segments=True)

    @property
    def watched(self) -> list[str]:
        return self.names[:_WATCHED_WORDS]

    def read(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each text's log length and its words' mean rarity, and which watched words it has."""
        places = {name: at for at, name in enumerate(self.names)}
        rarities, other = self.rarities.tolist(), len(self.names)
        lengths, means = np.full((2, len(texts)), np.nan)
        has_word = np.zeros((len(texts), len(self.watched)), bool)
        for row, text in enumerate(texts):
            if text:
                words = _words_of(text, self.segments)
                found = sorted(places.get(word, other) for word in words) or [other]
                lengths[row], means[row] = len(text), sum(rarities[at] for at in found) / len(found)
                has_word[row, [at for at in found if at < has_word.shape[1]]] = True
        return np.log(lengths), means, has_word


def _words_of(text: str, segments: bool = True) -> set[str]:
    tokens = tokens_of(text[:_READ_CHARACTERS], segments=segments)
    return {token for token in tokens if token[0].isalnum() or token[0] == "_"}


def _commonest(counts: Counter[str], most: int) -> list[str]:
    return [name for name in repeated(counts) if counts[name] >= FEWEST_ROWS][:most]
