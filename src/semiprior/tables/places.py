"""Naming a table, and a row in it, the way its owner would look for them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from semiprior.errors import DataError, did_you_mean, some_of

if TYPE_CHECKING:
    import pandas as pd


def table_name(frame: pd.DataFrame) -> str:
    return frame.attrs.get("source", "the table")


def row_name(frame: pd.DataFrame, position: int) -> str:
    """A file's rows count from 1, below the header. A data frame's go by their index."""
    if "source" not in frame.attrs:
        return f"row {frame.index[position]}"
    if frame.attrs.get("is_drawn"):  # some rows of a file, indexed by their places in it
        return f"row {frame.index[position] + 1}"
    line = f" (line {frame.index[position]})" if frame.index.name == "line" else ""
    return f"row {frame.attrs.get('rows_before', 0) + position + 1}{line}"


def require_columns(frame: pd.DataFrame, names: Sequence[str], wanted_by: str) -> None:
    titles = set(frame.columns)
    missing = [name for name in names if name not in titles]
    if missing:
        others = [str(title) for title in titles.difference(names)]
        raise DataError(
            f"{table_name(frame)}: no column is called {some_of([f'`{name}`' for name in missing])}"
            f", which {wanted_by}.{did_you_mean(missing[0], others)}"
        )
