"""Delimited text as people save it, split into a header and rows of text."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from semiprior.errors import DataError
from semiprior.tables.cells import composed

_SEPARATORS = ",;\t|"
_SAMPLE_ROWS = 50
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
    separator: str


def split_cells(text: str, name: str) -> Cells:
    """Find the separator and the header, and drop titles, empty rows and stray spaces."""
    if "\0" in text:
        raise DataError(f"{name}: this is not UTF-8 text. Save it as CSV in UTF-8.")
    text = composed(text)
    if hint := _SEPARATOR_HINT.match(text):
        separator, text = hint[1], "\n" + text[hint.end() :]
    else:
        separator = max(_SEPARATORS, key=lambda candidate: _regularity(text, candidate))
    records = _records(text, separator, name)
    if not records:
        raise DataError(f"{name}: the file is empty.")
    start = _header_position(records)
    header_line, header = records[start]
    body = [(line, row) for line, row in records[start + 1 :] if row != header or len(row) == 1]
    for line, row in body:
        if len(row) < len(header) and any(header[len(row) :]):
            raise DataError(_ragged(name, line, row, header, "Add the missing separators."))
        if any(row[len(header) :]):
            raise DataError(_ragged(name, line, row, header, "Quote text that holds a separator."))
        row.extend([""] * (len(header) - len(row)))
    kept = [at for at, title in enumerate(header) if title or any(row[at] for _, row in body)]
    titles = [header[at] or f"Unnamed: {at}" for at in kept]
    for title, times in Counter(titles).items():
        if times > 1:
            raise DataError(f"{name}:{header_line}: two columns are called `{title}`. Rename one.")
    rows = [row if len(kept) == len(row) else [row[at] for at in kept] for _, row in body]
    return Cells(titles, rows, [line for line, _ in body], separator)


def _regularity(text: str, separator: str) -> tuple[int, int]:
    """How many of the first rows this separator cuts to one width above 1, and that width."""
    stream = io.StringIO(text[:1_000_000], newline="")
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True)
    try:
        widths = Counter(len(row) for row in islice(reader, _SAMPLE_ROWS) if any(row))
    except csv.Error:
        return (0, 0)
    best = max(((rows, width) for width, rows in widths.items() if width > 1), default=(0, 0))
    return best if best[0] >= widths[1] else (0, 0)


def _records(text: str, separator: str, name: str) -> list[tuple[int, list[str]]]:
    # A quote that is left open swallows this last line.
    stream = io.StringIO(f"{text}\n{_LAST_LINE}", newline="")
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True)
    records, line = [], 1
    try:
        for row in reader:
            cells = [_unguarded(cell.strip()) for cell in row]
            if any(cells):
                records.append((line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise DataError(f"{name}:{line}: {error}. Is a quote left open?") from error
    line, cells = records.pop()
    if cells != [_LAST_LINE]:
        raise DataError(f"{name}:{line}: a quote in this row is never closed.")
    return records


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def _header_position(records: list[tuple[int, list[str]]]) -> int:
    """The first row that is about as full as the fullest: above it stand only titles."""
    filled = [sum(map(bool, row)) for _, row in records[:_SAMPLE_ROWS]]
    enough = 2 if max(filled) == 2 else max(filled) // 2 + 1
    position = next(at for at, cells in enumerate(filled) if cells >= enough)
    # A data frame saved with its index leaves the first title empty.
    above = records[position - 1][1] if position else []
    return position - 1 if len(above) == 2 and not above[0] else position


def _ragged(name: str, line: int, row: list[str], header: list[str], cure: str) -> str:
    return f"{name}:{line}: the row has {len(row)} cells and the header {len(header)}. {cure}"
