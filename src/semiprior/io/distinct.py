"""A column's distinct cells, so that each is parsed once, under each candidate format."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
import pandas as pd
import pyarrow
from numpy.typing import NDArray

from semiprior.errors import DataError, shortened
from semiprior.io.cells import GAPS, SHEET_ERRORS, text_of, without_point
from semiprior.io.provenance import provenance_of, row_name, table_name

Mask = NDArray[np.bool_]
Numbers = NDArray[np.float64]


def holds_lists(cells: pd.Series) -> bool:
    if isinstance(cells.dtype, pd.ArrowDtype):
        return pyarrow.types.is_nested(cells.dtype.pyarrow_dtype)
    return cells.dtype == object and not all(map(pd.api.types.is_hashable, cells))


def cell_texts(cells: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Factorise a column into codes and their texts. Code −1, the last text, is for missing."""
    if holds_lists(cells):
        raise DataError(f"`{cells.name}` holds lists. Give each of their entries its own column.")
    codes, uniques = pd.factorize(cells)
    return codes, [*map(text_of, uniques.tolist() if _is_text(cells) else uniques), ""]


def emptied(cells: pd.Series, marks: Iterable[str]) -> pd.Series:
    """The column with each of the marks replaced by a missing cell."""
    codes, texts = cell_texts(cells)
    wanted = {without_point(text_of(mark)) for mark in marks} - {""}
    is_mark = np.array([without_point(text) in wanted for text in texts])
    return cells.astype(object).mask(is_mark[codes], None) if is_mark.any() else cells


def _is_text(cells: pd.Series) -> bool:
    return isinstance(cells.dtype, pd.StringDtype)


@dataclass(frozen=True)
class DistinctCells:
    """A factorised column. `texts` start with the file's witnesses, which no code refers to."""

    frame: pd.DataFrame
    name: str
    codes: np.ndarray
    texts: list[str]

    @classmethod
    def of(cls, frame: pd.DataFrame, name: str) -> "DistinctCells":
        (codes, texts), witnesses = (
            cell_texts(frame[name]),
            provenance_of(frame).witnesses.get(name, []),
        )
        return cls(frame, name, codes % len(texts) + len(witnesses), [*witnesses, *texts])

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.texts))

    def among(self, words: frozenset[str]) -> Mask:
        return np.array([text.casefold() in words for text in self.texts])

    @cached_property
    def are_gaps(self) -> Mask:
        return self.among(GAPS | SHEET_ERRORS)

    def present(self, chosen: Mask) -> list[str]:
        return [self.texts[at] for at in np.flatnonzero(chosen & (self.counts > 0))]

    def first(self, chosen: Mask) -> tuple[str, str]:
        """The place and the text of the first cell of these, for a message."""
        row = int(chosen[self.codes].argmax())
        place = f"{table_name(self.frame)}, {row_name(self.frame, row)}"
        return place, shortened(self.texts[self.codes[row]])


@dataclass(frozen=True)
class Readings:
    """Each distinct cell's value, or NaN, under each candidate format, such as "day first"."""

    by_way: dict[str, Numbers]

    @cached_property
    def are_read(self) -> Mask:
        return ~np.isnan(self.under(""))

    @cached_property
    def are_doubtful(self) -> Mask:
        values = self.by_way.values()
        return reduce(np.fmin, values) < reduce(np.fmax, values)

    @cached_property
    def possible(self) -> list[str]:
        """The ways that suit every cell which any of them suits."""
        read = self.are_read
        return [way for way, values in self.by_way.items() if not np.isnan(values[read]).any()]

    def under(self, way: str) -> Numbers:
        """The values under this format. A cell that it does not suit takes one that does."""
        found, *others = sorted(self.by_way.items(), key=lambda entry: entry[0] != way)
        return reduce(np.fmin, [np.where(np.isnan(found[1]), v, found[1]) for _, v in others])
