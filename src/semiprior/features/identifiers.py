"""Detecting identifier columns, which a model must not learn from."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from semiprior.features.numbers import Number
from semiprior.io.distinct import cell_texts, holds_lists
from semiprior.io.numerals import plain, typed_numbers
from semiprior.io.titles import names_a_quantity, words_of

_IDS = {"id", "uuid", "guid", "uid", "pid", "mrn", "ssn", "identifier"}
_NUMBERINGS = {"key", "row", "rownum", "no", "nr", "num", "number", "ref", "serial", "idx", "#"}
_OWNERS = """
    account acct applicant borrower client cust customer driver email employee household member
    participant patient person player respondent student subject subscriber user visitor
"""
# Neither a date nor an amount.
_CODE = re.compile(r"(?!\d+[-/.:]\d\d?[-/.:]\d|[\d.,]*[.,]\d+$)\S*\d\S*|\S+@\S+")

_FEWEST_ROWS = 20
_FEWEST_OWNERS, _FEWEST_UNTITLED = 5, 60
_MOST_ROWS_EACH = 12  # with more, a `store_id` is a category that new rows will share
_MOSTLY = 0.9
_LEAST_COLLISIONS = 8


@dataclass(frozen=True)
class Identifier:
    """A column that is left out."""

    name: str
    width = 0

    def encode(self, frame: pd.DataFrame, rows: np.ndarray, out: NDArray[np.float32]) -> None:
        """It has no numbers."""

    def __str__(self) -> str:
        return "an id, left out and copied to the predictions"


class IdDetector:
    """Detects ids by their titles and their cells."""

    def __init__(self, frame: pd.DataFrame, features: Iterable[object]) -> None:
        self._frame = frame
        self._read = {each.name: each for each in features if isinstance(each, Number)}

    def is_id(self, name: str) -> bool:
        column = None if self._is_plain(name) else self._column(name)
        return column is not None and column.is_id

    def is_key(self, name: str, *, is_ignored: bool) -> bool:
        """Whether it has the same value in several rows of one customer, patient or the like."""
        column = None if not is_ignored and self._is_plain(name) else self._column(name)
        if column is None or not self._frame[name].dropna().duplicated().any():
            return False
        if column.is_id or column.is_evenly_repeated:
            return True
        if not is_ignored or len(column.counts) < _FEWEST_OWNERS:
            return False
        is_numbered = column.is_dense and not names_a_quantity(name)
        is_named = column.title != "" or column.is_coded or is_numbered
        return column.title == "id" or (is_named and column.rows_each <= _MOST_ROWS_EACH)

    def _is_plain(self, name: str) -> bool:
        """Whether it has few numbers and no telling title, which is quick to see."""
        is_untitled = name in self._read and not is_titled_as_id(name)
        return is_untitled and len(self._frame[name].unique()) < _FEWEST_ROWS

    def _column(self, name: str) -> "_ColumnProfile | None":
        cells = self._frame[name]
        if holds_lists(cells):
            return None
        numbers = self._read[name].values(self._frame) if name in self._read else _numbers(cells)
        if numbers is not None and (np.nan_to_num(numbers) % 1).any():
            return None
        if cells.nunique() < _FEWEST_OWNERS:
            return None
        # A row that was pasted twice must not make its id look like a category.
        kept = slice(None) if cells.is_unique else self._distinct_rows
        codes, texts = cell_texts(cells.iloc[kept])
        are_filled = np.array([text != "" for text in texts])
        counts = np.bincount(codes % len(texts), minlength=len(texts))[are_filled]
        whole = None if numbers is None else numbers[kept][np.isfinite(numbers[kept])]
        return _ColumnProfile(name, counts, [*filter(None, texts)], whole)

    @cached_property
    def _distinct_rows(self) -> np.ndarray:
        hashable = [name for name, cells in self._frame.items() if not holds_lists(cells)]
        return np.flatnonzero(~self._frame.duplicated(hashable))


def is_titled_as_id(name: str) -> bool:
    return _title_of(name) != ""


@dataclass(frozen=True)
class _ColumnProfile:
    """A column's counts of its distinct `texts`, and its whole `numbers` in order, if any."""

    name: str
    counts: np.ndarray
    texts: list[str]
    numbers: np.ndarray | None

    @property
    def title(self) -> str:
        return _title_of(self.name)

    @property
    def is_id(self) -> bool:
        is_single = self.rows_each < 2 - _MOSTLY
        if self.title in ("owner id", "id") and self.rows_each <= _MOST_ROWS_EACH:
            return self.counts.sum() >= _FEWEST_ROWS or is_single
        if self.title == "owner id" or words_of(self.name) == ["id"]:
            return True
        if len(self.counts) < _FEWEST_ROWS:
            return False
        if self.title == "owner":
            return self.numbers is None or self.is_dense or is_single
        if self.title == "numbering" and (is_single or self.is_evenly_repeated):
            return True
        if self.numbers is None:
            return self.is_coded and (is_single or self.is_evenly_repeated)
        is_numbering = self._avoids_repeats or (self.is_evenly_repeated and self.is_dense)
        return is_numbering and not names_a_quantity(self.name)

    @property
    def rows_each(self) -> float:
        """How many rows have a typical row's value."""
        return float(self.counts @ self.counts / max(self.counts.sum(), 1))

    @property
    def is_evenly_repeated(self) -> bool:
        """Whether most values recur equally often, as monthly customers do."""
        if len(self.counts) < (_FEWEST_ROWS if self.title else _FEWEST_UNTITLED):
            return False
        usual = np.bincount(self.counts).argmax()
        return bool(1 < usual <= _MOST_ROWS_EACH and (self.counts == usual).mean() >= 0.8)

    @property
    def is_coded(self) -> bool:
        sample = self.texts[:: -(-len(self.texts) // 200)]
        share = np.mean([_CODE.fullmatch(text) is not None for text in sample])
        return self.numbers is None and bool(share >= _MOSTLY)

    @property
    def is_dense(self) -> bool:
        return self.numbers is not None and np.ptp(self.numbers) < 2 * len(self.counts)

    @property
    def _avoids_repeats(self) -> bool:
        """Whether it rises in steps, or has too few birthday collisions for chance."""
        assert self.numbers is not None
        count, steps = len(self.numbers), np.diff(self.numbers)
        expected = count * (count - 1) / 2 / (np.ptp(self.numbers) + 1)
        repeats = self.counts @ (self.counts - 1) / 2
        is_stepped = steps[0] != 0 and (steps == steps[0]).all()
        return bool(is_stepped or (expected >= _LEAST_COLLISIONS and repeats <= expected / 10))


def _title_of(name: str) -> str:
    """Classify a title as `owner id`, `id`, `owner`, `numbering`, or nothing."""
    words, owners = words_of(name), set(_OWNERS.split())
    if len(words) == 1 and words[0].removesuffix("id") in owners - {words[0]}:
        return "owner id"
    if not words or words in (["index"], ["unnamed"]):
        return "numbering" if words or not name.strip() else ""
    has_owner = not owners.isdisjoint(words[-2:])
    if words[-1] in _IDS or words[0] == "id":
        return "owner id" if has_owner else "id"
    if words[-1] in _NUMBERINGS or (has_owner and words[-1] in ("code", "name")):
        return "owner" if has_owner else "numbering"
    return "owner" if owners.issuperset(words) else ""


def _numbers(cells: pd.Series) -> np.ndarray | None:
    numbers = typed_numbers(cells)
    return plain(cells) if numbers is None else numbers
