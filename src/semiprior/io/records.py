"""From rows of text to data frames: finding the header, and batching the rows."""

import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute as pc

from semiprior.errors import DataError, TableWarning
from semiprior.io.titles import one_line, refuse_duplicates

# Where a row starts in its file, and its cells.
Record = tuple[int, list[str]]

SAMPLE_ROWS = 50

_DASHES = re.compile(r"[\[(:]?[-–—]+[\]):]?")
TEXT = pd.StringDtype("pyarrow")
CELLS_AT_ONCE = 500_000
# Each batch has a cost for each column, which must not outgrow that of its cells.
FEWEST_ROWS = 256

Row = TypeVar("Row")


class TableBody:
    """A table's titles, of which some may be empty, and its rows, each as wide as those.

    Attributes:
        skipped: The lines, among the rows so far, that were empty or repeated the header.
    """

    def __init__(self, records: Iterable[Record], name: str) -> None:
        rest = iter(records)
        first: list[Record] = []
        filled: list[int] = []
        for record in rest:
            filled += [len(first)] * any(record[1])
            first.append(record)
            if len(filled) == SAMPLE_ROWS:
                break
        if not filled:
            raise DataError(f"{name}: the file is empty.")
        start = filled[_header_position([first[at][1] for at in filled])]
        line, self._header = first[start]
        self.titles = list(map(one_line, self._header))
        refuse_duplicates(filter(None, self.titles), f"{name}:{line}")
        self.skipped: list[int] = []
        self._name, self._records = name, chain(first[start + 1 :], rest)

    def __iter__(self) -> Iterator[Record]:
        header, waiting, is_first = self._header, [], True
        for line, row in self._records:
            # Files that were joined repeat their header.
            if not any(row) or (row == header and len(header) > 1):
                waiting.append(line)
            elif is_first and len(header) > 1 and all(map(_DASHES.fullmatch, filter(None, row))):
                problem = "this row has only dashes, so it is taken for one of units, and skipped"
                warnings.warn(TableWarning(f"{self._name}:{line}: {problem}."), stacklevel=1)
            else:
                self.skipped += waiting
                waiting, is_first = [], False
                yield line, row if len(row) == len(header) else self._fitted(line, row)

    def _fitted(self, line: int, row: list[str]) -> list[str]:
        width = len(self._header)
        if any(self._header[len(row) :]) or any(row[width:]):
            sizes = f"the row has {len(row)} cells and the header {width}"
            is_short = len(row) < width
            cure = "Add the missing separators" if is_short else "Quote text that holds a separator"
            raise DataError(f"{self._name}:{line}: {sizes}. {cure}.")
        return row[:width] + [""] * (width - len(row))


def _header_position(rows: list[list[str]]) -> int:
    """The first row that is about as full as the fullest: above it stand only titles."""
    filled = [sum(map(bool, row)) for row in rows]
    enough = 2 if max(filled) == 2 else max(filled) // 2 + 1
    position = next(at for at, cells in enumerate(filled) if cells >= enough)
    # A data frame saved with its index leaves the first title empty.
    above = rows[position - 1] if position else []
    return position - 1 if len(above) == 2 and not above[0] else position


def rows_at_once(width: int) -> int:
    return max(FEWEST_ROWS, CELLS_AT_ONCE // max(width, 1))


def in_batches(rows: Iterable[Row], width: int) -> Iterator[list[Row]]:
    rest = iter(rows)
    while batch := list(islice(rest, rows_at_once(width))):
        yield batch


def text_frames(titles: Sequence[str], records: Iterable[Record]) -> Iterator[pd.DataFrame]:
    """Batches of the records, indexed by line. An empty cell is missing."""
    for batch in in_batches(records, len(titles)):
        lines, rows = zip(*batch, strict=True)
        cells = pyarrow.array(list(chain.from_iterable(rows)), pyarrow.large_string())
        by_column = np.arange(len(cells)).reshape(len(rows), len(titles)).T.ravel()
        cells = pc.if_else(pc.equal(cells, ""), None, cells).take(by_column)
        columns = (cells.slice(at * len(rows), len(rows)) for at in range(len(titles)))
        arrays = dict(zip(titles, map(pd.arrays.ArrowStringArray, columns), strict=True))
        yield pd.DataFrame(arrays, pd.Index(lines, name="line"), copy=False)
