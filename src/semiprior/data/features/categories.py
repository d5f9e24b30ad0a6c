"""A column of categories as a feature."""

import warnings
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from semiprior.errors import some_of
from semiprior.tables import cells
from semiprior.tables.distinct import cell_texts
from semiprior.tables.places import table_name

# A category stands as far from another as yes does from no, once standardised.
CATEGORY_SIZE = 2.0

_MOST_CATEGORIES = 500


@dataclass(frozen=True)
class Category:
    """One indicator for each value. Another value counts as one that differs only in case."""

    name: str
    values: list[str]

    @classmethod
    def of(cls, frame: pd.DataFrame, name: str) -> "Category":
        codes, texts = category_texts(frame[name])
        counts = Counter(np.array(texts, object)[codes])
        # A value seen once says nothing about any other row.
        repeated = sorted((-times, text) for text, times in counts.items() if times > 1)
        if 2 * len(repeated) < len(counts) and 2 * len(counts) > len(frame) > 20:
            warnings.warn(
                f"{table_name(frame)}: most values of `{name}` occur once, such as "
                f"{some_of([repr(text[:30]) for text in counts][:2])}, so it teaches little. If it "
                "is an id, ignore it; if it is prose, name it with --text.",
                stacklevel=2,
            )
        return cls(name, sorted(text for _, text in repeated[:_MOST_CATEGORIES]))

    @property
    def width(self) -> int:
        return len(self.values)

    def encode(self, frame: pd.DataFrame, rows: np.ndarray, out: NDArray[np.float32]) -> None:
        codes, texts = category_texts(frame[self.name].iloc[rows])
        by_text = {value: at for at, value in enumerate(self.values)}
        by_folded = {cells.folded(value): at for value, at in by_text.items()}

        def position(text: str) -> int:
            spellings = [text, *sorted(map(cells.without_point, cells.plain_numbers(text)))]
            found = (by_text.get(each, by_folded.get(cells.folded(each), -1)) for each in spellings)
            return next((at for at in found if at >= 0), -1)

        positions = np.array([by_text[t] if t in by_text else position(t) for t in texts])[codes]
        seen = np.flatnonzero(positions >= 0)
        out[seen, positions[seen]] = CATEGORY_SIZE

    def __str__(self) -> str:
        return "categories" if any(self.values) else "of no use, as no value is repeated"


def category_texts(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    codes, texts = cell_texts(column)
    return codes, list(map(cells.without_point, texts))
