"""Rows of text as data frames, a batch at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

import pandas as pd

from semiprior.tables.numerals import Spelling
from semiprior.tables.records import Record, header_and_body

TEXT = pd.StringDtype("pyarrow")

_CELLS_AT_ONCE = 500_000


def text_batches(
    split: Callable[[], tuple[str, Iterable[Record]]], name: str, *, hold: bool
) -> Iterator[pd.DataFrame]:
    """Frames of text, indexed by line. `split` gives the separator and the records, afresh.

    How a column spells numbers is known only at its end. So a long file is read twice, unless
    the caller is going to `hold` it all anyway.
    """
    separator, records = split()
    header, body = header_and_body(records, name)
    spellings: dict[int, Spelling] = defaultdict(Spelling)
    used = {at for at, title in enumerate(header) if title}
    held: list[pd.DataFrame] = []
    count = 0
    for batch in _batches(body, len(header)):
        for at, cells in batch.items():
            spellings[at].see(cells)
            if cells.notna().any():
                used.add(at)
        count += 1
        if hold or count == 1:
            held.append(batch)
    again = (
        _batches(header_and_body(split()[1], name)[1], len(header)) if count > len(held) else held
    )
    for batch in again:
        yield pd.DataFrame(
            {
                header[at] or f"Unnamed: {at}": spellings[at].plain(batch[at], separator)
                for at in sorted(used)
            }
        )


def _batches(body: Iterator[Record], width: int) -> Iterator[pd.DataFrame]:
    for first in body:
        lines, rows = zip(*chain([first], islice(body, _CELLS_AT_ONCE // width)), strict=True)
        columns = ([cell or None for cell in cells] for cells in zip(*rows, strict=True))
        arrays = {at: pd.array(cells, TEXT) for at, cells in enumerate(columns)}
        yield pd.DataFrame(arrays, pd.Index(lines, name="line"))
