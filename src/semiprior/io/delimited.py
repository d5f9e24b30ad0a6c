"""A lenient reader of delimited text, which sniffs the separator and detects stray quotes."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise

from semiprior.errors import DataError
from semiprior.io.cells import NUMBER, composed
from semiprior.io.records import SAMPLE_ROWS, Record, TableBody

_SEPARATORS = ",;\t|"
_SAMPLE_LINES = 1000
_LONGEST_CELL = 2**31 - 1
_SEPARATOR_HINT = re.compile(r"sep=(.)\r?\n")

# Text that a spreadsheet would run as a formula. Writing puts an apostrophe before it, and
# reading takes that off again.
FORMULA = re.compile(r"'*[=@+-].", re.DOTALL)
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')

_COMPARED_ROWS, _FEWEST_ROWS, _FEW_VALUES = 200, 5, 12
_MANY_SEPARATORS = 6


@dataclass(frozen=True)
class SplitCells:
    header: list[str]
    rows: list[list[str]]
    lines: list[int]  # where each row starts in the file


def split_cells(text: str, name: str) -> SplitCells:
    """Read a small table whole."""
    found = TableBody(split_lines(io.StringIO(text, newline=""), name)[1], name)
    header, body = found.titles, list(found)
    kept = [at for at, title in enumerate(header) if title or any(row[at] for _, row in body)]
    titles = [header[at] or f"Unnamed: {at}" for at in kept]
    return SplitCells(
        titles, [[row[at] for at in kept] for _, row in body], [line for line, _ in body]
    )


def split_lines(lines: Iterable[str], name: str, usual: str = ",") -> tuple[str, Iterator[Record]]:
    """Sniff the separator, and give it with the rows, stripped of their stray spaces."""
    csv.field_size_limit(_LONGEST_CELL)
    rest = map(composed, lines)
    first = list(islice(rest, _SAMPLE_LINES))
    if any("\0" in line for line in first):
        raise DataError(
            f"{name}: this is not UTF-8 text, or has stray NUL characters. Save it in UTF-8 "
            "without them, or give --encoding."
        )
    candidates = usual + _SEPARATORS
    if first and (hint := _SEPARATOR_HINT.fullmatch(first[0])):
        candidates, first[0] = hint[1], "\n"
    elif first and usual == "\t":  # one column of prose is full of commas
        candidates = usual + "".join(each for each in _SEPARATORS if each in first[0])
    found = {candidate: _regularity(first, candidate) for candidate in candidates}
    separator = max(found, key=found.__getitem__)
    return separator, _records(chain(first, rest), separator, found[separator][1], name)


def _regularity(lines: list[str], separator: str) -> tuple[int, int]:
    """How many of the first rows this separator cuts to one width above 1, and that width."""
    best = (0, 1)
    quoted = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    bare = (line.rstrip("\r\n").split(separator) for line in lines)
    ways: list[Iterator[list[str]]] = [quoted, bare] if separator == "\t" else [quoted]
    for rows in ways:
        with suppress(csv.Error):
            counts = Counter(map(len, islice(filter(any, rows), SAMPLE_ROWS)))
            wide = [(times, width) for width, times in counts.items() if width > 1]
            best = max([best, *(each for each in wide if each[0] >= counts[1])])
    return best


def _records(lines: Iterable[str], separator: str, width: int, name: str) -> Iterator[Record]:
    pairs = enumerate(pairwise(chain(lines, [""])), start=1)
    detector = _StrayQuoteDetector(separator, width)
    for number, (line, following) in pairs:
        if '"' not in line or (separator == "\t" and _has_bare_quotes(line, following, width)):
            row = line.split(separator)
        else:
            more = (each for _, (each, _) in pairs)
            row = _quoted_row(chain([line], more), detector, f"{name}:{number}")
        cells = list(map(str.strip, row))
        detector.see(cells)
        yield number, list(map(_unguarded, cells)) if "'" in "".join(cells) else cells


def _has_bare_quotes(line: str, following: str, width: int) -> bool:
    """Whether a line is a whole row in spite of its quotes, as much TSV has no quoting."""
    cells = list(map(str.strip, line.split("\t")))
    odd = [cell for cell in cells if cell.startswith('"') and not _QUOTED.fullmatch(cell)]
    if len(cells) != width or not odd:
        return False
    may_go_on = odd == cells[-1:] and _QUOTED.fullmatch(f'{odd[0]}"') and following
    return not may_go_on or 1 < width == following.count("\t") + 1


def _quoted_row(lines: Iterator[str], detector: "_StrayQuoteDetector", place: str) -> list[str]:
    taken: list[str] = []

    def taking() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line
        raise DataError(f"{place}: a quote in this row is never closed.")

    try:
        row = next(csv.reader(taking(), delimiter=detector.separator, skipinitialspace=True))
    except csv.Error as error:
        raise DataError(f"{place}: {error}. Is a quote left open?") from error
    if len(taken) > 1 and detector.are_rows(taken):
        raise DataError(
            f"{place}: a quote joins {len(taken):,} lines into one row, though they look like rows "
            'of their own. Remove the quote, or write its cell as in "27"" screen".'
        )
    return row


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


@dataclass
class _StrayQuoteDetector:
    """Tells a cell of several lines from rows that two stray quotes have joined.

    It compares the lines with the file's first rows, but for the header.
    """

    separator: str
    width: int
    _rows: list[list[str]] = field(default_factory=list)

    def see(self, cells: list[str]) -> None:
        if len(self._rows) <= _COMPARED_ROWS and len(cells) == self.width:
            self._rows.append(cells)

    def are_rows(self, lines: list[str]) -> bool:
        """Whether the lines, which a quote joins, are rows of their own."""
        filled = [line for line in lines if line.strip()]
        bare = (filled[0], *(_QUOTED.sub("quoted", line) for line in filled[1:]))
        cut = [[cell.strip().strip('"') for cell in line.split(self.separator)] for line in bare]
        whole = [cells for cells in cut if len(cells) == self.width]
        if self.width < 2 or len(whole) < 2 or 2 * len(whole) <= len(cut):
            return False
        numeric = (all(map(NUMBER.fullmatch, cells)) for cells in zip(*whole, strict=True))
        telling = self._telling_columns() or {at: None for at, is_so in enumerate(numeric) if is_so}
        # The cell with the quote is an odd one, and may be unlike its column.
        telling.pop(filled[0].partition('"')[0].count(self.separator), None)
        alike = sum(all(_suits(row[at], own) for at, own in telling.items()) for row in whole)
        if telling and 2 * alike > len(cut) and alike >= 2:
            return True
        # Prose seldom has just so many separators in every line.
        is_regular = len(whole) == len(cut) and (not telling or len(whole) > _FEW_VALUES)
        return is_regular and len(whole) * (self.width - 1) >= _MANY_SEPARATORS

    def _telling_columns(self) -> dict[int, set[str] | None]:
        """For each column of a few values, those; and None for one of numbers."""
        rows, found = self._rows[1:], dict[int, set[str] | None]()
        for at, cells in enumerate(zip(*rows, strict=True) if len(rows) >= _FEWEST_ROWS else ()):
            values = set(cells)
            if all(map(NUMBER.fullmatch, values)):
                found[at] = None
            elif len(values) <= min(_FEW_VALUES, len(rows) / 2):
                found[at] = values
        return found


def _suits(cell: str, values: set[str] | None) -> bool:
    return bool(NUMBER.fullmatch(cell) if values is None else cell in values)
