"""The format of a column's numbers: inferred once, and then held to in every table."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow

from semiprior.errors import DataError, TableWarning
from semiprior.io.amounts import Amounts
from semiprior.io.cells import SHEET_ERRORS, truth
from semiprior.io.distinct import DistinctCells, Mask, Numbers
from semiprior.io.hashing import Positions, Stored
from semiprior.io.provenance import provenance_of

_USUAL_MARKS: dict[str | None, str] = {";": ",", ",": "."}  # by a file's separator
_TYPED = ("integer", "floating", "mixed-integer-float", "decimal", "boolean")


@dataclass(frozen=True)
class NumberFormat:
    """The format of a column of numbers. Only a cell like `7.500` depends on the mark.

    Attributes:
        decimal: The mark, if anything told it.
        signs: Which of the point and the comma the column held.
        unit: What may stand beside a number, such as `kg` or `€`.
        gaps: Further words that stand for no number.
        has_bounds: Whether `<8` and `8+` may occur. They count as 8.
    """

    decimal: str = ""
    signs: str = ""
    unit: str = ""
    gaps: Sequence[Stored] = ()
    has_bounds: bool = False

    def read(self, frame: pd.DataFrame, name: str) -> Numbers:
        """Each row's number: NaN for a gap, and infinity for a cell that cannot be parsed."""
        column = frame[name]
        if (numbers := typed_numbers(column)) is not None:
            return self._bare(numbers)
        if self._points_are_decimal(frame, name) and (numbers := plain(column)) is not None:
            return self._bare(numbers)
        amounts = Amounts.of(cells := DistinctCells.of(frame, name))
        numbers = amounts.readings.under(self._mark(amounts))
        is_bare = amounts.units == ""
        numbers = np.where(is_bare, self._bare(numbers), numbers)
        suits = (is_bare | (amounts.units == self.unit)) & (self.has_bounds | (amounts.bounds == 0))
        for at in np.flatnonzero(~(suits & amounts.readings.are_read)):
            said = truth(cells.texts[at])
            numbers[at] = np.inf if said is None else said
        return with_gaps(numbers, cells, self.gaps)

    def _bare(self, numbers: Numbers) -> Numbers:
        """Take numbers without a unit to be in it, but for 0.05: a spreadsheet's 5%."""
        if self.unit != "%":
            return numbers
        return np.where((np.abs(numbers) < 1) & (numbers != 0), np.inf, numbers)

    def _points_are_decimal(self, frame: pd.DataFrame, name: str) -> bool:
        is_usual = self.decimal == "." or (
            not self.decimal and provenance_of(frame).separator != ";"
        )
        is_gainsaid = any(
            "," in text or text.count(".") > 1
            for text in provenance_of(frame).witnesses.get(name, [])
        )
        return is_usual and not is_gainsaid and name not in provenance_of(frame).decimal_commas

    def _mark(self, amounts: Amounts) -> str:
        """The decimal mark of this table's column, as far as it matters."""
        cells, doubtful = amounts.cells, amounts.readings.are_doubtful
        if not (signs := amounts.signs_in(doubtful)):
            return "."
        possible, usual = (
            marks_possible(amounts),
            _USUAL_MARKS.get(provenance_of(cells.frame).separator),
        )
        if set(signs) & set(self.signs):
            possible = [mark for mark in possible if mark == self.decimal]
        elif len(possible) > 1 and self.decimal:
            possible = [self.decimal] if usual in (None, self.decimal) else []
        elif len(possible) > 1:
            return guessed_mark(amounts, "Write it without a separator, or with more decimals.")
        if not possible:
            place, text = cells.first(doubtful)
            reason = "the column's other numbers do not agree on their decimal mark"
            if self.decimal:
                reason = f"training had `{self.decimal}` as its decimal mark, unlike this table"
            raise DataError(
                f"{place}: `{text}` in `{cells.name}` can be read in two ways, and {reason}. Write "
                "the column with one decimal mark, and no separator between thousands."
            )
        return possible[0]


def marks_possible(amounts: Amounts) -> list[str]:
    frame, possible = amounts.cells.frame, amounts.readings.possible
    if amounts.cells.name in provenance_of(frame).decimal_commas:
        return [","]
    return ["."] if len(possible) > 1 and provenance_of(frame).separator == "" else possible


def guessed_mark(amounts: Amounts, cure: str) -> str:
    """Guess the decimal mark from the separator, and warn if the cells' sign is unusual."""
    cells, doubtful = amounts.cells, amounts.readings.are_doubtful
    has_semicolons, signs = provenance_of(cells.frame).separator == ";", amounts.signs_in(doubtful)
    mark = "," if has_semicolons and "," in signs else "."
    if is_unusual(amounts):
        (place, text), values = cells.first(doubtful), amounts.readings.under(mark)[cells.codes]
        value = values[doubtful[cells.codes].argmax()]
        problem = f"`{text}` in `{cells.name}` can be read in two ways, and is taken as {value:g}"
        warnings.warn(
            TableWarning(f"{place}: {problem}. {cure}", f"mark {cells.name}"), stacklevel=1
        )
    return mark


def is_unusual(amounts: Amounts) -> bool:
    """Whether the doubtful cells have a sign that such a file seldom has as its decimal mark."""
    has_semicolons = provenance_of(amounts.cells.frame).separator == ";"
    return ("." if has_semicolons else ",") in amounts.signs_in(amounts.readings.are_doubtful)


def commonest_unit(amounts: Amounts) -> str:
    """The commonest unit among the numbers other than 0, which often has none."""
    counted = amounts.readings.are_read & (amounts.readings.under(".") != 0)
    units = Counter(amounts.units[amounts.cells.codes[counted[amounts.cells.codes]]].tolist())
    return units.most_common(1)[0][0] if units else ""


def with_gaps(values: Numbers, cells: DistinctCells, words: Sequence[Stored]) -> Numbers:
    """Each row's value, from those of the distinct cells."""
    errors: Mask = cells.among(SHEET_ERRORS)
    if cells.present(errors):
        place, text = cells.first(errors)
        problem = (
            f"`{cells.name}` has errors of a spreadsheet, such as `{text}`. They count as gaps"
        )
        warnings.warn(TableWarning(f"{place}: {problem}.", f"errors {cells.name}"), stacklevel=1)
    are_gaps, places = cells.are_gaps, Positions(words)
    if words:
        are_gaps = are_gaps | [places.get(text.casefold()) is not None for text in cells.texts]
    return np.where(are_gaps, np.nan, values)[cells.codes]


def typed_numbers(column: pd.Series) -> Numbers | None:
    """The cells as floats if their type is numeric, or else None."""
    if column.dtype == object and pd.api.types.infer_dtype(column) in _TYPED:
        return column.where(column.notna(), np.nan).to_numpy(np.float64)
    if is_native_number(column.dtype):
        return np.asarray(column.array, np.float64)
    if pd.api.types.is_numeric_dtype(column):
        return column.astype("float64").to_numpy()
    return None


def is_native_number(kind: object) -> bool:
    return isinstance(kind, np.dtype) and kind.kind in "biuf"


def plain(column: pd.Series) -> Numbers | None:
    """The fast path for a column of text in which every cell is a plain number; or else None."""
    if not isinstance(column.dtype, pd.StringDtype):
        return None
    try:
        numbers = pyarrow.array(column.array).cast("float64").to_numpy(zero_copy_only=False)
    except pyarrow.ArrowInvalid:
        return None
    return None if np.isinf(numbers).any() else numbers
