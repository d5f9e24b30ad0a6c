"""Writing a data frame as CSV or Parquet."""

from pathlib import Path

import pandas as pd

from semiprior.files import StrPath, write_whole
from semiprior.tables.cells import NUMBER
from semiprior.tables.delimited import FORMULA
from semiprior.tables.reading import PARQUET_SUFFIXES


def write_table(frame: pd.DataFrame, path: StrPath) -> None:
    suffix = Path(path).suffix.lower()
    with write_whole(path) as stream:
        if suffix in PARQUET_SUFFIXES:
            frame.to_parquet(stream, index=False)
        else:
            guarded = frame.astype(object).apply(_guarded_column).rename(columns=_guarded)
            guarded.to_csv(stream, index=False, sep="\t" if suffix == ".tsv" else ",")


def _guarded_column(column: pd.Series) -> pd.Series:
    return pd.Series([_guarded(cell) for cell in column], index=column.index, dtype=object)


def _guarded(cell: object) -> object:
    """Keep a spreadsheet from running a cell's text as a formula."""
    if isinstance(cell, str) and FORMULA.match(cell.strip()) and not NUMBER.fullmatch(cell):
        return f"'{cell.strip()}"
    return cell
