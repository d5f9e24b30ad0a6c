"""Rows of text as people lay them out: finding the header among titles and empty rows."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from semiprior.errors import DataError

# Where a row starts in its file, and its cells.
Record = tuple[int, list[str]]

SAMPLE_ROWS = 50


def header_and_body(records: Iterable[Record], name: str) -> tuple[list[str], Iterator[Record]]:
    """The titles, of which some may be empty, and the rows, each as wide as the header."""
    filled = (record for record in records if any(record[1]))
    first = list(islice(filled, SAMPLE_ROWS))
    if not first:
        raise DataError(f"{name}: the file is empty.")
    start = _header_position([row for _, row in first])
    line, header = first[start]
    for title, times in Counter(filter(None, header)).items():
        if times > 1:
            raise DataError(f"{name}:{line}: two columns are called `{title}`. Rename one.")
    return header, _body(chain(first[start + 1 :], filled), header, name)


def _body(records: Iterable[Record], header: list[str], name: str) -> Iterator[Record]:
    width = len(header)
    for line, row in records:
        if len(row) != width:
            if any(header[len(row) :]):
                raise _ragged(name, line, row, header, "Add the missing separators.")
            if any(row[width:]):
                raise _ragged(name, line, row, header, "Quote text that holds a separator.")
            row = row[:width] + [""] * (width - len(row))
        # Files that were joined repeat their header.
        if row != header or width == 1:
            yield line, row


def _header_position(rows: list[list[str]]) -> int:
    """The first row that is about as full as the fullest: above it stand only titles."""
    filled = [sum(map(bool, row)) for row in rows]
    enough = 2 if max(filled) == 2 else max(filled) // 2 + 1
    position = next(at for at, cells in enumerate(filled) if cells >= enough)
    # A data frame saved with its index leaves the first title empty.
    above = rows[position - 1] if position else []
    return position - 1 if len(above) == 2 and not above[0] else position


def _ragged(name: str, line: int, row: list[str], header: list[str], cure: str) -> DataError:
    sizes = f"the row has {len(row)} cells and the header {len(header)}"
    return DataError(f"{name}:{line}: {sizes}. {cure}")
