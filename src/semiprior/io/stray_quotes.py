"""Telling a cell of several lines from rows that two stray quotes have joined."""

import re
from dataclasses import dataclass, field

from semiprior.io.cells import NUMBER

QUOTED = re.compile(r'"(?:[^"]|"")*+"')

_SAMPLE_ROWS, _FEWEST_ROWS, _FEW_VALUES = 200, 5, 12
_MANY_SEPARATORS = 6


@dataclass
class RowLikeness:
    """What the rows of one line so far have held, but for the first, which is the header."""

    separator: str
    width: int
    _rows: list[list[str]] = field(default_factory=list)

    def see(self, cells: list[str]) -> None:
        if len(self._rows) <= _SAMPLE_ROWS and len(cells) == self.width:
            self._rows.append(cells)

    def are_rows(self, lines: list[str]) -> bool:
        """Whether the lines, which a quote joins, are rows of their own."""
        filled = [line for line in lines if line.strip()]
        bare = (filled[0], *(QUOTED.sub("quoted", line) for line in filled[1:]))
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
