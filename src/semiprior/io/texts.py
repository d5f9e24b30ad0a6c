"""Rows of text as data frames, a batch at a time."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute as pc

from semiprior.io.records import Record

TEXT = pd.StringDtype("pyarrow")
CELLS_AT_ONCE = 500_000
# Each batch has a cost for each column, which must not outgrow that of its cells.
FEWEST_ROWS = 256

Row = TypeVar("Row")


def rows_at_once(width: int) -> int:
    return max(FEWEST_ROWS, CELLS_AT_ONCE // max(width, 1))


def in_batches(rows: Iterable[Row], width: int) -> Iterator[list[Row]]:
    rest = iter(rows)
    while batch := list(islice(rest, rows_at_once(width))):
        yield batch


def text_frames(titles: Sequence[str], records: Iterable[Record]) -> Iterator[pd.DataFrame]:
    """Indexed by line. An empty cell is missing."""
    for batch in in_batches(records, len(titles)):
        lines, rows = zip(*batch, strict=True)
        cells = pyarrow.array(list(chain.from_iterable(rows)), pyarrow.large_string())
        by_column = np.arange(len(cells)).reshape(len(rows), len(titles)).T.ravel()
        cells = pc.if_else(pc.equal(cells, ""), None, cells).take(by_column)
        columns = (cells.slice(at * len(rows), len(rows)) for at in range(len(titles)))
        arrays = dict(zip(titles, map(pd.arrays.ArrowStringArray, columns), strict=True))
        yield pd.DataFrame(arrays, pd.Index(lines, name="line"), copy=False)
