"""Detecting a last row of totals, as at the foot of a spreadsheet."""

import re
import warnings

import numpy as np
import pandas as pd

from semiprior.io.amounts import Amounts
from semiprior.io.distinct import DistinctCells, holds_lists
from semiprior.io.numerals import typed_numbers
from semiprior.io.provenance import row_name, table_name

_TOTAL = re.compile(r"(grand )?(totals?|totale|totaal|sum|summe|gesamt|合计|合計):?", re.IGNORECASE)
_FEWEST_ROWS, _MOST_ROWS = 10, 50_000
_MOST_COLUMNS = 30
_FEWEST_TERMS = 5


def without_totals(frame: pd.DataFrame) -> pd.DataFrame:
    if len(frame) < _FEWEST_ROWS or not _ends_in_totals(frame.iloc[:, :_MOST_COLUMNS]):
        return frame
    place = f"{table_name(frame)}, {row_name(frame, len(frame) - 1)}"
    warnings.warn(f"{place}: this is a row of totals, so it is left out.", stacklevel=2)
    return frame.iloc[:-1]


def _ends_in_totals(frame: pd.DataFrame) -> bool:
    names = [name for name, cells in frame.items() if not holds_lists(cells)]
    for name in names:
        last = frame[name].iloc[-1]
        is_word = isinstance(last, str) and _TOTAL.fullmatch(last.strip())
        if is_word and (frame[name] == last).sum() == 1 and name == frame.columns[0]:
            return True
    return len(frame) <= _MOST_ROWS and any(_ends_in_sum(frame, name) for name in names)


def _ends_in_sum(frame: pd.DataFrame, name: str) -> bool:
    numbers = typed_numbers(frame[name])
    if numbers is not None:
        return _is_sum(numbers)
    if not Amounts.of(DistinctCells.of(frame.iloc[-1:], name)).readings.are_read.any():
        return False
    cells = DistinctCells.of(frame, name)
    readings = Amounts.of(cells).readings
    return any(_is_sum(readings.under(mark)[cells.codes]) for mark in ".,")


def _is_sum(numbers: np.ndarray) -> bool:
    """Whether the last number is the sum of terms so even that no heavy tail explains it."""
    terms, last = numbers[:-1][np.isfinite(numbers[:-1])], numbers[-1]
    stands_out = abs(last) >= _FEWEST_TERMS * np.abs(terms).max(initial=0) > 0
    return bool(stands_out and np.isclose(terms.sum(), last, rtol=1e-3))
