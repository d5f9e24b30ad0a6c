"""Encoding a data frame's cells as assignments, and decoding them again."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from semiprior.errors import DataError
from semiprior.io.amounts import Amounts
from semiprior.io.cells import MARKS_OF_UNKNOWN, text_of, values_found
from semiprior.io.distinct import DistinctCells, cell_texts
from semiprior.io.numerals import NumberFormat, commonest_unit, typed_numbers
from semiprior.io.provenance import row_name, table_name
from semiprior.logic.core.columns import UNKNOWN, Column, Cut
from semiprior.logic.core.truth import Assignments

NO_SUCH_VALUE = -2


def columns_found(frame: pd.DataFrame) -> list[Column]:
    """A label for each column, with the values that it holds."""
    columns = []
    for name, cells in frame.items():
        texts = set(cell_texts(cells)[1]) - {""}
        if not texts:
            raise DataError(
                f"{table_name(frame)}: no row is labelled in `{name}`. Fill in some of its cells."
            )
        columns.append(Column(str(name), values_found(texts)))
    return columns


def encode(columns: Sequence[Column], frame: pd.DataFrame) -> Assignments:
    """Each cell's state: `UNKNOWN` if it is empty or absent, `NO_SUCH_VALUE` if it is invalid."""
    assignments = np.full((len(frame), len(columns)), UNKNOWN)
    read = lru_cache(maxsize=1)(lambda name: cell_texts(frame[name]))
    for position, column in enumerate(columns):
        if column.source not in frame.columns:
            continue
        states = np.full(len(frame), NO_SUCH_VALUE)
        if column.cuts is not None:
            states = _intervals(column.cuts, _numbers(frame, column.name))
        if (unread := states == NO_SUCH_VALUE).any():  # `decode` gives a number as its interval
            codes, texts = read(column.source)
            states[unread] = _states(column, texts)[codes[unread]]
        assignments[:, position] = states
    return assignments


def _numbers(frame: pd.DataFrame, name: str) -> np.ndarray:
    if (numbers := typed_numbers(frame[name])) is not None:
        return numbers
    return NumberFormat(unit=commonest_unit(Amounts.of(DistinctCells.of(frame, name)))).read(
        frame, name
    )


def _intervals(cuts: Sequence[Cut], numbers: np.ndarray) -> Assignments:
    passed = np.searchsorted([cut.at for cut in cuts if cut.above], numbers, "left")
    reached = np.searchsorted([cut.at for cut in cuts if not cut.above], numbers, "right")
    unread = [np.isnan(numbers), np.isinf(numbers)]
    return np.select(unread, [UNKNOWN, NO_SUCH_VALUE], passed + reached)


def _states(column: Column, texts: list[str]) -> Assignments:
    if column.test:
        return np.where([bool(text) for text in texts], column.test.passes(texts), UNKNOWN)
    states = [column.position(text) if text else UNKNOWN for text in texts]
    return np.array([NO_SUCH_VALUE if state is None else state for state in states])


def refuse_strange_values(
    columns: Sequence[Column], frame: pd.DataFrame, assignments: Assignments
) -> None:
    """Raise `DataError` for the first cell that was encoded as `NO_SUCH_VALUE`."""
    for row, position in np.argwhere(assignments == NO_SUCH_VALUE)[:1]:
        column = columns[position]
        problem = column.no_such_value(text := text_of(frame[column.name].iloc[row]))
        if not column.is_input and text.casefold() in MARKS_OF_UNKNOWN:
            problem += f" If it means no label, give --unknown='{text}', or `unknown` in Python."
        raise DataError(f"{table_name(frame)}, {row_name(frame, row)}: {problem}")


def decode(columns: Sequence[Column], assignments: Assignments) -> pd.DataFrame:
    decoded = {}
    for column, states in zip(columns, assignments.T, strict=True):
        if states.size and not UNKNOWN <= states.min() <= states.max() < len(column.values):
            raise DataError(f"`{column.name}` takes positions from -1 to {len(column.values) - 1}.")
        decoded[column.name] = values_at(column.values, states)
    return pd.DataFrame(decoded)


def values_at(values: Sequence[object], states: Assignments) -> Any:
    """The values at these positions, in their natural type. Position −1 is missing."""
    if (states == UNKNOWN).any():
        return pd.array(list(values)).take(states, allow_fill=True)
    return _as_array(*values).take(states)


@lru_cache(maxsize=256, typed=True)
def _as_array(*values: object) -> Any:
    return pd.Series(values).array
