"""Writing data frames as one CSV, TSV, Excel or Parquet file."""

from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow
import pyarrow.parquet

from semiprior.errors import DataError
from semiprior.files import StrPath, write_whole
from semiprior.tables.cells import NUMBER
from semiprior.tables.delimited import FORMULA
from semiprior.tables.reading import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES

_SHEET_ROWS, _SHEET_COLUMNS = 1_048_576, 16_384


def write_table(batches: pd.DataFrame | Iterable[pd.DataFrame], path: StrPath) -> int:
    """Write each batch as it comes, and return the number of rows."""
    batches = [batches] if isinstance(batches, pd.DataFrame) else batches
    suffix = Path(path).suffix.lower()
    if suffix in (*WORKBOOK_SUFFIXES[1:], ".arff"):
        raise DataError(f"{path}: tables are written as .csv, .tsv, .xlsx or .parquet.")
    with write_whole(path) as stream:
        if suffix in PARQUET_SUFFIXES:
            return _parquet(batches, stream)
        if suffix == ".xlsx":
            return _workbook(batches, stream, path)
        return _delimited(batches, stream, "\t" if suffix == ".tsv" else ",")


def _delimited(batches: Iterable[pd.DataFrame], stream: BinaryIO, separator: str) -> int:
    rows = 0
    for frame in batches:
        texts = frame.select_dtypes(exclude=["number", "bool"])
        guarded = frame.assign(**{name: _guarded_column(cells) for name, cells in texts.items()})
        guarded.rename(columns=_guarded).to_csv(stream, index=False, sep=separator, header=not rows)
        rows += len(frame)
    return rows


def _parquet(batches: Iterable[pd.DataFrame], stream: BinaryIO) -> int:
    tables = (pyarrow.Table.from_pandas(frame, preserve_index=False) for frame in batches)
    first = next(tables)
    rows = len(first)
    with pyarrow.parquet.ParquetWriter(stream, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table.cast(first.schema))
            rows += len(table)
    return rows


def _workbook(batches: Iterable[pd.DataFrame], stream: BinaryIO, path: StrPath) -> int:
    frame = pd.concat(batches)
    if len(frame) >= _SHEET_ROWS or frame.shape[1] > _SHEET_COLUMNS:
        raise DataError(f"{path}: the table is too large for a sheet. Write .csv or .parquet.")
    import xlsxwriter

    with xlsxwriter.Workbook(stream, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate([frame.columns, *frame.astype(object).to_numpy()]):
            for column, cell in enumerate(cells):
                if isinstance(cell, int | float) and abs(cell) < 1e15:
                    sheet.write(row, column, cell)
                elif not pd.isna(cell):
                    sheet.write_string(row, column, str(cell))  # never a formula or a link
    return len(frame)


def _guarded_column(column: pd.Series) -> pd.Series:
    return pd.Series([_guarded(cell) for cell in column], index=column.index, dtype=object)


def _guarded(cell: object) -> object:
    """Keep a spreadsheet from running a cell's text as a formula."""
    if isinstance(cell, str) and FORMULA.match(cell.strip()) and not NUMBER.fullmatch(cell):
        return f"'{cell.strip()}"
    return cell
