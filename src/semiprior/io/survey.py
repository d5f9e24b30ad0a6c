"""A first pass over a long file, so that each batch is parsed as the whole would be."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute as pc

from semiprior.io.cells import DIGITS

_AMOUNTS = [f"^[^0-9.,]{{0,5}}{digits}(?:[^0-9.,][^0-9]{{0,9}})?$" for digits in DIGITS.values()]
_NO_MONTH, _FIELD = "(?:1[3-9]|2[0-9]|3[01])", "[0-9]{1,2}"
_DATES = [f"^{a}[-/]{b}[-/][0-9]{{2}}" for a, b in [(_NO_MONTH, _FIELD), (_FIELD, _NO_MONTH)]]


@dataclass
class Survey:
    """Collects *witnesses*: cells that prove a column's decimal mark or its order of dates.

    `filled` says whether a column has any cell.
    """

    filled: dict[str, bool] = field(default_factory=dict)
    found: dict[tuple[str, int], str] = field(default_factory=dict)

    def see(self, frame: pd.DataFrame) -> None:
        texts = {}
        for name, cells in frame.items():
            self.filled[name] = self.filled.get(name) or bool(cells.notna().any())
            if (array := _texts(cells)) is not None:
                texts[name] = array
        if not texts:
            return
        names, cells = list(texts), pyarrow.chunked_array(texts.values()).combine_chunks()
        point, comma, *dates = (_matches(cells, form) for form in (*_AMOUNTS, *_DATES))
        for kind, telling in enumerate([point & ~comma, comma & ~point, *dates]):
            by_column = telling.reshape(len(names), len(frame))
            for at in np.flatnonzero(by_column.any(axis=1)):
                first = cells[at * len(frame) + by_column[at].argmax()]
                self.found.setdefault((names[at], kind), first.as_py())

    @property
    def witnesses(self) -> dict[str, list[str]]:
        by_column: dict[str, list[str]] = {}
        for (name, _), text in self.found.items():
            by_column.setdefault(name, []).append(text)
        return by_column


def _texts(cells: pd.Series) -> pyarrow.Array | None:
    if cells.dtype == object:
        return pyarrow.array([c if isinstance(c, str) else None for c in cells], "large_string")
    if not isinstance(cells.dtype, pd.StringDtype):
        return None
    array = pyarrow.array(cells.array).cast("large_string")
    return array.combine_chunks() if isinstance(array, pyarrow.ChunkedArray) else array


def _matches(cells: pyarrow.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, pattern).fill_null(False).to_numpy(zero_copy_only=False)
