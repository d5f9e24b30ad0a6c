"""Type inference: whether a column holds numbers, dates or categories, and in what format."""

import shlex
import warnings
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from semiprior.errors import DataError, TableWarning, did_you_mean, some_of
from semiprior.io import cells as cell
from semiprior.io.amounts import Amounts
from semiprior.io.dates import ORDERS, DateFormat, ParsedTimes, typed_seconds
from semiprior.io.distinct import DistinctCells, Mask, holds_lists
from semiprior.io.numerals import (
    NumberFormat,
    commonest_unit,
    guessed_mark,
    is_unusual,
    marks_possible,
    plain,
    typed_numbers,
)
from semiprior.io.provenance import provenance_of
from semiprior.io.titles import names_a_date

MARKS = {"decimal-point": ".", "decimal-comma": ","}
KINDS = ["category", "number", *MARKS, "date", *ORDERS, "id"]

_FEW_VALUES = 10
_MOST_WORDS = 5
_MOST_STRAYS = 0.1
_ANSWERS = frozenset(["none", "unknown", "missing"])  # beside yes and no, these say something
_CODE = "0[0-9]{2,}"  # 007, but not the minute 07
_COMPACT_DATES = (19_000_101, 20_991_231)
_SERIAL_DAYS = (20_000, 60_000)  # as a spreadsheet counts them, from 1954 to 2064
_SAMPLE = 200


@dataclass(frozen=True)
class TypeDetector:
    """Infers the types of a table's columns. A `kind` is the type that the user has stated."""

    frame: pd.DataFrame

    def spelling(self, name: str, kind: str = "") -> NumberFormat | DateFormat | None:
        """The column's format of numbers or of dates, or None for categories."""
        if kind and kind not in KINDS:
            raise DataError(
                f"`{name}` cannot be read as `{kind}`.{did_you_mean(kind, KINDS)} The kinds are "
                f"{some_of(KINDS)}."
            )
        column = self.frame[name]
        if kind == "category" or (not kind and isinstance(column.dtype, pd.CategoricalDtype)):
            return None
        if kind:
            return (
                self.calendar(name, kind)
                if kind in ("date", *ORDERS)
                else self.numerals(name, kind)
            )
        numbers = typed_numbers(column)
        if numbers is None and name not in provenance_of(self.frame).decimal_commas:
            numbers = plain(column)
        if numbers is None:
            return self._of_text(name)
        if _lie_within(numbers, _COMPACT_DATES) and self._stamps(name).readings.are_read[:-1].all():
            return DateFormat()
        if names_a_date(name) and _lie_within(numbers, _SERIAL_DAYS):
            return DateFormat()
        has_fraction = bool(np.any(numbers[np.isfinite(numbers)] % 1))
        if not isinstance(column.dtype, pd.StringDtype):
            return NumberFormat("." * has_fraction)
        if _proves_a_point(numbers):
            return NumberFormat(".", ".")
        return self._of_text(name)

    def numerals(self, name: str, kind: str, *, takes_bounds: bool = True) -> NumberFormat:
        if typed_numbers(self.frame[name]) is not None:
            return NumberFormat(MARKS.get(kind, "."))
        amounts = Amounts.of(DistinctCells.of(self.frame, name))
        unit, suits = _suited(amounts)
        if not takes_bounds and amounts.bounds.any():
            place, text = amounts.cells.first(amounts.bounds != 0)
            raise DataError(
                f"{place}: the rules need `{name}` as a number, and `{text}` is a bound. Write a "
                "number, or leave the cell empty."
            )
        words = _words(amounts.cells, suits)
        return self._numerals(amounts, unit, MARKS.get(kind, ""), _gap_words(amounts.cells, words))

    def figures(self, name: str) -> NumberFormat:
        """The format of costs or weights, where no bound or word can stand for a number."""
        if typed_numbers(self.frame[name]) is None:
            amounts = Amounts.of(DistinctCells.of(self.frame, name))
            odd = _words(amounts.cells, _suited(amounts)[1] & (amounts.bounds == 0))
            if odd.any():
                place, text = amounts.cells.first(odd)
                raise DataError(f"{place}: `{name}` must be a number, not `{text}`.")
        return self.numerals(name, "number")

    def calendar(self, name: str, kind: str = "") -> DateFormat | None:
        if typed := typed_seconds(self.frame[name]):
            return typed[1]
        stamps = self._stamps(name)
        if kind and not stamps.readings.are_read.any():  # a spreadsheet's days, and nothing else
            stamps = ParsedTimes.of(stamps.cells, DateFormat())
        cells, read = stamps.cells, stamps.readings.are_read
        has_date = bool(2 * cells.counts[stamps.have_date & read].sum() >= cells.counts[read].sum())
        odd = _words(cells, read & (stamps.have_date == has_date))
        if not kind and not _is_mostly(cells, read, odd, "dates"):
            return None
        orders = [kind] if kind in ORDERS else stamps.orders
        if len(orders) != 1 and cells.present(stamps.readings.are_doubtful):
            if (regular := stamps.regular_order) is None:
                place, text = cells.first(stamps.readings.are_doubtful)
                raise DataError(
                    f"{place}: `{text}` in `{cells.name}` can be read in several ways. Say which "
                    f"with {_flag(name, 'day-first')}, or month-first, year-first or category."
                )
            orders = [regular]
        order = orders[0] if len(orders) == 1 else ""
        return DateFormat(order, has_date, bool(stamps.have_zone.any()), _gap_words(cells, odd))

    def _stamps(self, name: str) -> ParsedTimes:
        return ParsedTimes.of(DistinctCells.of(self.frame, name))

    def _of_text(self, name: str) -> NumberFormat | DateFormat | None:
        if typed := typed_seconds(self.frame[name]):
            return typed[1]
        cells = DistinctCells.of(self.frame, name)
        filled = cells.present(~cells.are_gaps)
        if cell.are_yes_no(filled):
            return None if cells.present(cells.among(_ANSWERS)) else NumberFormat()
        if _has_dates(cells, filled):
            return self.calendar(name)
        amounts = Amounts.of(cells)
        unit, suits = _suited(amounts)
        if pd.Series(cells.present(suits), dtype=object).str.fullmatch(_CODE).any():
            return None
        odd = _words(cells, suits)
        is_few = len(cells.present(suits & (amounts.bounds == 0))) <= _FEW_VALUES
        if (is_few and amounts.bounds.any()) or not _is_mostly(
            cells, amounts.readings.are_read, odd, "numbers"
        ):
            return None
        return self._numerals(amounts, unit, "", _gap_words(cells, odd))

    def _numerals(
        self, amounts: Amounts, unit: str, mark: str, gaps: tuple[str, ...]
    ) -> NumberFormat:
        cells, signs = amounts.cells, amounts.signs_in(amounts.readings.are_read)
        if cells.present(amounts.bounds != 0):
            place, text = cells.first(amounts.bounds != 0)
            _warn(
                f"{place}: `{cells.name}` has bounds such as `{text}`, which count as the number "
                f"itself. If it holds categories, give {_flag(cells.name, 'category')}."
            )
        found = NumberFormat(mark, ".," if mark else signs, unit, gaps, bool(amounts.bounds.any()))
        return found if mark else replace(found, decimal=self._mark(amounts))

    def _mark(self, amounts: Amounts) -> str:
        """The decimal mark: the column's own, or else the other columns', or the usual one."""
        cells, possible = amounts.cells, marks_possible(amounts)
        if len(possible) == 1:
            return possible[0]
        doubtful = amounts.readings.are_doubtful
        if not cells.present(doubtful):
            return self._common_mark if provenance_of(self.frame).separator == ";" else ""
        is_usual = not is_unusual(amounts) and provenance_of(self.frame).separator in (",", ";")
        if possible and not is_usual and self._common_mark:
            return self._common_mark
        cure = f"Say which with {_flag(cells.name, 'decimal-point')}, or decimal-comma."
        # Among cells that are all in doubt, the mark changes nothing but their scale.
        others = amounts.readings.are_read & ~doubtful & (amounts.readings.under(".") != 0)
        if not possible or (is_unusual(amounts) and cells.present(others)):
            place, text = cells.first(doubtful)
            raise DataError(f"{place}: `{text}` in `{cells.name}` can be read in two ways. {cure}")
        return guessed_mark(amounts, cure)

    @cached_property
    def _common_mark(self) -> str:
        found = set()
        for name, column in self.frame.items():
            if pd.api.types.is_numeric_dtype(column) or holds_lists(column):
                continue
            amounts = Amounts.of(DistinctCells.of(self.frame, name))
            is_numeric = (amounts.readings.are_read | amounts.cells.are_gaps).all()
            if is_numeric and len(possible := marks_possible(amounts)) == 1:
                found.add(possible[0])
        return found.pop() if len(found) == 1 else ""


def _proves_a_point(numbers: np.ndarray) -> bool:
    """Without a look at the text: whether some number cannot have a point between thousands."""
    sizes = np.abs(numbers[np.isfinite(numbers)])
    return bool(np.any((sizes % 1 > 0) & ((sizes < 1) | (sizes > 1000))))


def _lie_within(numbers: np.ndarray, ends: tuple[int, int]) -> bool:
    present = numbers[~np.isnan(numbers)]
    low, high = ends
    return len(present) > 0 and low <= present.min() and present.max() <= high


def _has_dates(cells: DistinctCells, filled: list[str]) -> bool:
    """Whether a sample of the cells are mostly dates. Other columns thus cost little."""
    sample = filled[:: -(-len(filled) // _SAMPLE)]
    stamps = ParsedTimes.of(replace(cells, texts=sample))
    return bool(stamps.readings.are_read.mean() >= 0.5)


def _suited(amounts: Amounts) -> tuple[str, Mask]:
    """The column's unit, and the numbers in it. Beside `10k`, a bare number is in another."""
    unit, readings = commonest_unit(amounts), amounts.readings
    is_bare = (amounts.units == "") & ((readings.under(".") == 0) | (not unit[-1:].isalpha()))
    return unit, readings.are_read & ((amounts.units == unit) | is_bare)


def _words(cells: DistinctCells, suits: Mask) -> Mask:
    return ~suits & ~cells.are_gaps & (cells.counts > 0)


def _is_mostly(cells: DistinctCells, read: Mask, odd: Mask, kind: str) -> bool:
    """Whether the column is of this kind in spite of its odd cells. A near miss is warned of."""
    if not odd.any():
        return True
    if len(cells.present(read)) <= _FEW_VALUES:
        return False
    filled = cells.counts[~cells.are_gaps].sum()
    if _are_gap_words(cells, odd) or cells.counts[odd].sum() <= _MOST_STRAYS * filled:
        return True
    if 2 * cells.counts[read].sum() >= filled:
        (place, text), (_, other) = cells.first(odd), cells.first(read & ~odd)
        _warn(
            f"{place}: `{cells.name}` has `{text}` among {kind} such as `{other}`, so it counts as "
            f"categories. If they are {kind}, spell them all alike. If not, give "
            f"{_flag(cells.name, 'category')}."
        )
    return False


def _are_gap_words(cells: DistinctCells, odd: Mask) -> bool:
    """Whether the odd cells are a few words that recur, such as `not measured`."""
    words, counts = cells.present(odd), cells.counts[odd]
    if not 0 < len(words) <= _MOST_WORDS or any(map(str.isdigit, "".join(words))):
        return False
    return bool(counts.min() > 1 or counts.sum() > _MOST_STRAYS * len(cells.codes))


def _gap_words(cells: DistinctCells, odd: Mask) -> tuple[str, ...]:
    if not _are_gap_words(cells, odd):
        return ()
    words = some_of([f"`{word}`" for word in cells.present(odd)])
    _warn(
        f"{cells.first(odd)[0]}: in `{cells.name}`, {words} will count as a gap. If it holds "
        f"categories, give {_flag(cells.name, 'category')}."
    )
    return tuple(sorted({word.casefold() for word in cells.present(odd)}))


def _flag(name: str, kind: str) -> str:
    return f"--read-as {shlex.quote(f'{name}={kind}')} (`read_as` in Python)"


def _warn(message: str) -> None:
    warnings.warn(TableWarning(message), stacklevel=2)
