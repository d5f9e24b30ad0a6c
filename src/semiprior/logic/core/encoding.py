"""Between a data frame's cells and assignments."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from semiprior.errors import DataError
from semiprior.logic.core.columns import UNKNOWN, Column
from semiprior.logic.core.truth import Assignments
from semiprior.tables.cells import text_of, values_found
from semiprior.tables.places import row_name, table_name

NO_SUCH_VALUE = -2


def cell_texts(cells: pd.Series) -> tuple[np.ndarray, list[str]]:
    """A code for each cell, and the text of each code. Code −1, the last text, is for missing."""
    codes, uniques = pd.factorize(cells)
    return codes, [*map(text_of, uniques), ""]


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
    """An absent column is unknown, and a cell that is no value of its column `NO_SUCH_VALUE`."""
    assignments = np.full((len(frame), len(columns)), UNKNOWN)
    read = lru_cache(maxsize=1)(lambda name: cell_texts(frame[name]))
    for position, column in enumerate(columns):
        if column.source in frame.columns:
            codes, texts = read(column.source)
            assignments[:, position] = _states(column, texts)[codes]
    return assignments


def _states(column: Column, texts: list[str]) -> Assignments:
    if column.test:
        return np.where([bool(text) for text in texts], column.test.passes(texts), UNKNOWN)
    states = [column.position(text) if text else UNKNOWN for text in texts]
    return np.array([NO_SUCH_VALUE if state is None else state for state in states])


def refuse_strange_values(
    columns: Sequence[Column], frame: pd.DataFrame, assignments: Assignments
) -> None:
    for row, position in np.argwhere(assignments == NO_SUCH_VALUE)[:1]:
        column = columns[position]
        problem = column.no_such_value(text_of(frame[column.name].iloc[row]))
        raise DataError(f"{table_name(frame)}, {row_name(frame, row)}: {problem}")


def decode(columns: Sequence[Column], assignments: Assignments) -> pd.DataFrame:
    decoded = {}
    for column, states in zip(columns, assignments.T, strict=True):
        if states.size and not UNKNOWN <= states.min() <= states.max() < len(column.values):
            raise DataError(f"`{column.name}` takes positions from -1 to {len(column.values) - 1}.")
        decoded[column.name] = values_at(column.values, states)
    return pd.DataFrame(decoded)


def values_at(values: Sequence[object], states: Assignments) -> pd.Series:
    """The values at these positions, in their natural type. Position −1 is missing."""
    if (states == UNKNOWN).any():
        return pd.Series(pd.array(list(values)).take(states, allow_fill=True))
    return pd.Series(list(values)).take(states).reset_index(drop=True)
