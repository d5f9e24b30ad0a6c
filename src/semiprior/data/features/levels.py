"""A column with very many categories, as one number for each row."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from semiprior.data.features.categories import Category, category_texts
from semiprior.tables.hashing import Positions, Stored

_MANY, _INDICATED, _MOST = 100, 50, 100_000


@dataclass(frozen=True)
class Levels:
    """The values that occur more than once, the commonest first.

    They are numbered like a text's terms, and before those. `words` and `boosting` read them.
    """

    name: str
    terms: Sequence[Stored]

    def numbers(self, frame: pd.DataFrame, rows: np.ndarray, first: int) -> np.ndarray:
        """0 for a value that is not among them."""
        codes, texts = category_texts(frame[self.name].iloc[rows])
        places = Positions(self.terms, first)
        by_folded = {term.casefold(): at for term, at in places.by_text.items()}
        return np.array([places.get(t) or by_folded.get(t.casefold(), 0) for t in texts])[codes]


def with_levels(feature: Category, frame: pd.DataFrame) -> tuple[Category, Levels | None]:
    """Indicators for so many values would drown the other columns, so only the commonest stay."""
    if feature.width <= _MANY:
        return feature, None
    codes, texts = category_texts(frame[feature.name])
    counts = Counter(np.array(texts, object)[codes].tolist())
    repeated = sorted((-times, text) for text, times in counts.items() if times > 1)
    terms = [text for _, text in repeated[:_MOST]]
    return replace(feature, values=sorted(terms[:_INDICATED])), Levels(feature.name, terms)
