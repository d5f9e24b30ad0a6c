"""Delimited text as people save it, cut into rows of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from semiprior.errors import DataError
from semiprior.tables.cells import composed
from semiprior.tables.records import SAMPLE_ROWS, Record, header_and_body

_SEPARATORS = ",;\t|"
_SAMPLE_LINES = 1000
_LAST_LINE = "\ufffe"
_SEPARATOR_HINT = re.compile(r"sep=(.)\r?\n")

# Text that a spreadsheet would run as a formula. Writing puts an apostrophe before it, and
# reading takes that off again.
FORMULA = re.compile(r"'*[=@+-].", re.DOTALL)


@dataclass(frozen=True)
class Cells:
    header: list[str]
    rows: list[list[str]]
    lines: list[int]  # where each row starts in the file


def split_cells(text: str, name: str) -> Cells:
    """A small table, whole."""
    _, records = split_lines(io.StringIO(text, newline=""), name)
    header, records = header_and_body(records, name)
    body = list(records)
    kept = [at for at, title in enumerate(header) if title or any(row[at] for _, row in body)]
    titles = [header[at] or f"Unnamed: {at}" for at in kept]
    return Cells(titles, [[row[at] for at in kept] for _, row in body], [line for line, _ in body])


def split_lines(lines: Iterable[str], name: str) -> tuple[str, Iterator[Record]]:
    """The separator, and the rows without their stray spaces."""
    rest = map(composed, lines)
    first = list(islice(rest, _SAMPLE_LINES))
    if any("\0" in line for line in first):
        raise DataError(f"{name}: this is not UTF-8 text. Save it in UTF-8, or give --encoding.")
    if first and (hint := _SEPARATOR_HINT.fullmatch(first[0])):
        separator, first[0] = hint[1], "\n"
    else:
        separator = max(_SEPARATORS, key=lambda candidate: _regularity(first, candidate))
    return separator, _records(chain(first, rest), separator, name)


def _regularity(lines: list[str], separator: str) -> tuple[int, int]:
    """How many of the first rows this separator cuts to one width above 1, and that width."""
    rows = filter(any, csv.reader(lines, delimiter=separator, skipinitialspace=True))
    try:
        widths = [len(row) for row in islice(rows, SAMPLE_ROWS)]
    except csv.Error:
        return (0, 0)
    counts = Counter(widths)
    best = max(((times, width) for width, times in counts.items() if width > 1), default=(0, 0))
    return best if best[0] >= counts[1] else (0, 0)


def _records(lines: Iterable[str], separator: str, name: str) -> Iterator[Record]:
    # A quote that is left open swallows this last line.
    reader = csv.reader(chain(lines, [_LAST_LINE]), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            if row == [_LAST_LINE]:
                return
            if row and row[-1].endswith(_LAST_LINE):
                raise DataError(f"{name}:{line}: a quote in this row is never closed.")
            cells = list(map(str.strip, row))
            yield line, list(map(_unguarded, cells)) if "'" in "".join(cells) else cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise DataError(f"{name}:{line}: {error}. Is a quote left open?") from error


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell
