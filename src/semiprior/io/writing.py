"""Writing data frames as one CSV, TSV, JSON, Excel, Parquet or CoNLL file."""

import gzip
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet

from semiprior.errors import DataError
from semiprior.files import StrPath, write_whole
from semiprior.io import formats
from semiprior.io.cells import NUMBER
from semiprior.io.conll import write_sentences
from semiprior.io.delimited import FORMULA
from semiprior.io.pictures import STRUCT, Picture, as_struct, held_pictures

Choices = Mapping[str, Sequence[object]]

_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CHARACTERS = 1_048_576, 16_384, 32_767


def write_table(
    batches: pd.DataFrame | Iterable[pd.DataFrame], path: StrPath, choices: Choices | None = None
) -> int:
    """Write each batch as it comes, and return the number of rows.

    In a workbook, the columns that have `choices` get them as a drop-down list.
    """
    batches = [batches] if isinstance(batches, pd.DataFrame) else batches
    suffix, opener = formats.format_of(Path(path))
    if suffix in (*formats.WORKBOOKS[1:], ".arff", ".conllu"):
        raise DataError(
            f"{path}: tables are written as .csv, .tsv, .json, .jsonl, .xlsx or .parquet, and "
            "tags also as .conll."
        )
    with write_whole(path) as raw, _packed(raw, opener, path) as stream:
        if suffix in formats.PARQUET:
            return _parquet(batches, stream)
        if suffix in formats.CONLL:
            return write_sentences(batches, stream, str(path))
        if suffix == ".xlsx":
            return _workbook(batches, stream, path, choices or {})
        if suffix in (".json", *formats.JSON_LINES):
            return _json(batches, stream, as_list=suffix == ".json")
        return _delimited(batches, stream, "\t" if suffix == ".tsv" else ",")


def _packed(stream: BinaryIO, opener: Any, path: StrPath) -> Any:
    if opener is gzip.open:  # or it would record the draft's name
        return gzip.GzipFile(Path(path).name, "wb", fileobj=stream)
    return opener(stream, "wb") if opener else nullcontext(stream)


def _delimited(batches: Iterable[pd.DataFrame], stream: BinaryIO, separator: str) -> int:
    rows = 0
    for frame in batches:
        texts = frame.select_dtypes(exclude=["number", "bool"])
        safe = frame.assign(**{name: _guarded_column(cells) for name, cells in texts.items()})
        titled = safe.rename(columns=guarded)
        stream.write(titled.to_csv(index=False, sep=separator, header=not rows).encode())
        rows += len(frame)
    return rows


def _json(batches: Iterable[pd.DataFrame], stream: BinaryIO, *, as_list: bool) -> int:
    rows = 0
    stream.write(b"[" * as_list)
    for frame in batches:
        for cells in _plain_rows(frame):
            row = as_json(dict(zip(frame.columns, cells, strict=True)))
            stream.write((f"{',' * bool(rows)}\n{row}" if as_list else f"{row}\n").encode())
            rows += 1
    stream.write(b"\n]\n" * as_list)
    return rows


def _parquet(batches: Iterable[pd.DataFrame], stream: BinaryIO) -> int:
    tables = map(_arrow_table, batches)
    first = next(tables)
    rows = len(first)
    with pyarrow.parquet.ParquetWriter(stream, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table.cast(first.schema))
            rows += len(table)
    return rows


def _arrow_table(frame: pd.DataFrame) -> pyarrow.Table:
    """The batch with types that do not depend on its cells, as the first fixes the schema."""
    columns, pictures = {}, held_pictures(frame)
    for name, cells in frame.items():
        if name in pictures:
            columns[name] = pyarrow.array(map(as_struct, cells), STRUCT)
        elif cells.dtype == object:
            texts = [None if _is_missing(cell) else _as_text(cell) for cell in cells]
            columns[name] = pyarrow.array(texts, "large_string")
        elif isinstance(cells.dtype, pd.CategoricalDtype):
            values = pyarrow.array(cells).dictionary_decode()
            columns[name] = values.cast("large_string") if cells.isna().all() else values
        else:
            columns[name] = pyarrow.array(cells)
    return pyarrow.table(columns)


def _workbook(
    batches: Iterable[pd.DataFrame], stream: BinaryIO, path: StrPath, choices: Choices
) -> int:
    frame = pd.concat(batches)
    if len(frame) >= _SHEET_ROWS or frame.shape[1] > _SHEET_COLUMNS:
        raise DataError(f"{path}: the table is too large for a sheet. Write .csv or .parquet.")
    import xlsxwriter

    held = io.BytesIO()  # XlsxWriter would wrap a failed write in an error of its own
    with xlsxwriter.Workbook(held, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate([list(frame.columns), *_plain_rows(frame)]):
            for column, cell in enumerate(cells):
                if isinstance(cell, int | float) and abs(cell) < 1e15:
                    sheet.write(row, column, cell)
                elif cell is not None and len(text := _as_text(cell)) <= _SHEET_CHARACTERS:
                    sheet.write_string(row, column, text)  # never a formula or a link
                elif cell is not None:
                    problem = f"a cell of `{frame.columns[column]}` is too long for a sheet"
                    raise DataError(f"{path}: {problem}. Write .csv or .parquet.")
        _add_drop_downs(book, sheet, frame, choices)
    stream.write(held.getbuffer())
    return len(frame)


def _add_drop_downs(book: Any, sheet: Any, frame: pd.DataFrame, choices: Choices) -> None:
    """The values stand on a hidden sheet: a list that is written out may have 255 characters."""
    from xlsxwriter.utility import xl_range_abs

    if not choices:
        return
    lists = book.add_worksheet("choices")
    lists.hide()
    sheet.freeze_panes(1, 0)
    for row, (name, values) in enumerate(choices.items()):
        for at, value in enumerate(values):
            lists.write_string(at, row, str(value))
        column, source = frame.columns.get_loc(name), xl_range_abs(0, row, len(values) - 1, row)
        # A warning and no refusal, since the rows may hold a class that no label has shown yet.
        rule = {"validate": "list", "source": f"=choices!{source}", "error_type": "warning"}
        sheet.data_validation(1, column, len(frame), column, rule)


def _plain_rows(frame: pd.DataFrame) -> list[list[Any]]:
    rows = frame.astype(object).to_numpy().tolist()
    return [[None if _is_missing(cell) else cell for cell in row] for row in rows]


def _is_missing(cell: object) -> bool:
    return pd.isna(cell) is True


def as_json(thing: object) -> str:
    def plain(other: Any) -> Any:
        return other.tolist() if isinstance(other, np.ndarray | np.generic) else str(other)

    return json.dumps(thing, ensure_ascii=False, default=plain)


def _as_text(cell: object) -> str:
    return as_json(cell) if isinstance(cell, list | dict | np.ndarray) else str(cell)


def _guarded_column(column: pd.Series) -> pd.Series:
    is_text = isinstance(column.dtype, pd.StringDtype)
    if is_text and all(guarded(cell) is cell for cell in column.unique().tolist()):
        return column
    return pd.Series([guarded(cell) for cell in column], index=column.index, dtype=object)


def guarded(cell: object) -> object:
    """Keep a spreadsheet from running a cell's text as a formula."""
    cell = str(cell) if isinstance(cell, Picture) else cell
    if isinstance(cell, str) and FORMULA.match(cell.strip()) and not NUMBER.fullmatch(cell):
        return f"'{cell.strip()}"
    return cell
