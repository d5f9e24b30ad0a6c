"""Parquet, a file or a folder, as data frames whose columns have the same type in every batch."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow
import pyarrow.parquet
from pyarrow import types

from semiprior.errors import DataError, some_of
from semiprior.io.formats import PARQUET
from semiprior.io.provenance import with_provenance
from semiprior.io.texts import TEXT, rows_at_once
from semiprior.io.titles import natural, one_line

# A typed cell takes less memory than one of text.
_CELLS_FOR_ONE = 4
_UNNAMED_INDEX = re.compile(r"__index_level_[0-9]+__")
_NO_KEY = "__HIVE_DEFAULT_PARTITION__"
_ROWS_IN_A_PIECE = 50_000
_LOGS = {
    "a Delta Lake": "_delta_log",
    "an Iceberg": "metadata/*.metadata.json",
    "a Hudi": ".hoodie",
}


@dataclass(frozen=True)
class RowGroup:
    """Some row groups of one file, which can be read without the others.

    Attributes:
        table: The file or folder that the user named.
        in_file, in_table: How many rows come before these groups.
        rows: Which of the groups' rows it holds.
        keys: Columns that the file's folders name, as in `year=2024`.
    """

    table: Path
    path: Path
    groups: range
    in_file: int
    in_table: int
    rows: range
    columns: int
    keys: tuple[tuple[str, str], ...]

    def split(self, most: int) -> list["RowGroup"]:
        starts = range(0, len(self.rows), most)
        return [replace(self, rows=self.rows[start : start + most]) for start in starts]

    def batches(self, titles: Collection[str] | None = None) -> Iterator[pd.DataFrame]:
        """Indexed by their places in the table. With `titles`, only those columns are read."""
        with _opened(self.path) as file:
            names, index = _names(file, self.path)
            names = [name for name in names if titles is None or one_line(name) in titles]
            size, before = rows_at_once(len(names) // _CELLS_FOR_ONE), 0
            for batch in file.iter_batches(size, [*self.groups], names, use_threads=False):
                start, before = before, before + len(batch)
                ours = range(max(start, self.rows.start), min(before, self.rows.stop))
                if ours:
                    frame = _frame(batch.select(names).slice(ours.start - start, len(ours)))
                    ranges = _named_ranges(index, file.metadata.num_rows)
                    yield self._completed(frame.rename(columns=one_line), ours, ranges, titles)
                if before >= self.rows.stop:
                    return

    def _completed(
        self, frame: pd.DataFrame, ours: range, ranges: Iterator, titles: Collection[str] | None
    ) -> pd.DataFrame:
        frame.index = pd.RangeIndex(self.in_table + ours.start, self.in_table + ours.stop)
        wanted = [(name, each[self.in_file :][ours.start : ours.stop]) for name, each in ranges]
        for name, key in self.keys:
            wanted.append((name, pd.Series(None if key == _NO_KEY else key, frame.index, TEXT)))
        for name, cells in wanted:
            if name not in frame.columns and (titles is None or name in titles):
                frame.insert(0, name, cells)
        before = self.in_table + ours.start
        return with_provenance(frame, source=str(self.table), separator="", rows_before=before)


def parquet_batches(table: Path) -> Iterator[pd.DataFrame]:
    for piece in pieces_of(table, rows=2**63):
        yield from piece.batches()


def pieces_of(table: Path, rows: int = _ROWS_IN_A_PIECE) -> list[RowGroup]:
    """All of the table, in order. Small row groups are joined, up to about so many `rows`."""
    pieces, in_table, titles = [], 0, None
    for path in _files(table):
        with _opened(path) as file:
            names, metadata = _names(file, path)[0], file.metadata
        folders = path.relative_to(table).parts[:-1] if table.is_dir() else ()
        keys = tuple((unquote(k), unquote(v)) for k, is_key, v in map(_key, folders) if is_key)
        own = {*map(one_line, names), *dict(keys)}
        if odd := sorted(own ^ (titles := titles or own)):
            raise DataError(
                f"{path}: its columns differ from those of the folder's first file, in "
                f"{some_of([f'`{name}`' for name in odd])}. Keep each table in a folder of its own."
            )
        first = in_file = count = 0
        for group in range(metadata.num_row_groups):
            count += metadata.row_group(group).num_rows
            if count and (count >= rows or group + 1 == metadata.num_row_groups):
                place = range(first, group + 1), in_file, in_table, range(count)
                pieces.append(RowGroup(table, path, *place, len(own), keys))
                first, in_file, in_table, count = group + 1, in_file + count, in_table + count, 0
    return pieces


def _key(folder: str) -> tuple[str, str, str]:
    return folder.partition("=")


def _files(table: Path) -> list[Path]:
    """Spark and others keep their own notes in files and folders that start with _ or a dot."""
    if not table.is_dir():
        return [table]
    _refuse_versioned(table)
    found = [
        path
        for path in table.rglob("*")
        if path.suffix.lower() in PARQUET
        and path.is_file()
        and not any(part.startswith(("_", ".")) for part in path.relative_to(table).parts)
    ]
    if not found:
        raise DataError(f"{table}: this is a folder, and no file in it ends in .parquet.")
    return sorted(found, key=lambda path: [*map(natural, path.parts)])


def _refuse_versioned(table: Path) -> None:
    """Such a folder keeps the files of deleted and changed rows, and a log says which count."""
    folder = table.resolve()
    for name, pattern in _LOGS.items():
        above = (each.glob(pattern) for each in folder.parents)
        if any(chain(folder.rglob(pattern), *above)):
            raise DataError(
                f"{table}: this is {name} table, whose files include deleted rows. Export its "
                "current rows to plain Parquet, and give that."
            )


@contextmanager
def _opened(path: Path) -> Iterator[pyarrow.parquet.ParquetFile]:
    with path.open("rb") as stream:
        try:
            # With a buffer, even one huge row group is read a little at a time.
            # In nanoseconds, Spark's 9999-12-31 would overflow.
            yield pyarrow.parquet.ParquetFile(
                stream, buffer_size=1 << 16, pre_buffer=False, coerce_int96_timestamp_unit="us"
            )
        except (pyarrow.ArrowException, OSError) as error:
            raise DataError(f"{path}: this is not a readable Parquet file: {error}") from error


def _names(file: pyarrow.parquet.ParquetFile, path: Path) -> tuple[list[str], list[Any]]:
    """Those of its columns, and what pandas has noted of its index."""
    schema = file.schema_arrow
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    names = sorted(schema.names, key=lambda name: name not in index)
    _refuse_twins(names, path)
    return [name for name in names if not _UNNAMED_INDEX.fullmatch(name)], index


def _named_ranges(index: list[Any], rows: int) -> Iterator[tuple[str, range]]:
    """pandas stores an index of evenly spaced numbers as its ends alone."""
    for each in index:
        if isinstance(each, dict) and each.get("name") is not None:
            numbers = range(each["start"], each["stop"], each["step"])
            if len(numbers) == rows:
                yield one_line(each["name"]), numbers


def _frame(batch: pyarrow.RecordBatch) -> pd.DataFrame:
    has_gaps = any(column.null_count for column in batch.columns)

    def dtype(kind: pyarrow.DataType) -> Any:
        if types.is_string(kind) or types.is_large_string(kind):
            return TEXT
        if types.is_integer(kind) or types.is_boolean(kind):
            # With gaps they would turn into floats, which cannot hold a long id.
            name = (
                str(kind).replace("bool", "boolean").replace("uint", "UInt").replace("int", "Int")
            )
            return pd.api.types.pandas_dtype(name) if has_gaps else None
        natives = (types.is_floating, types.is_timestamp, types.is_duration, types.is_dictionary)
        is_native = types.is_null(kind) or any(test(kind) for test in natives)
        return None if is_native or isinstance(kind, pyarrow.ExtensionType) else pd.ArrowDtype(kind)

    for at, column in enumerate(batch.columns):
        if (texts := _as_texts(column)) is not None:
            batch = batch.set_column(at, batch.schema.names[at], texts)
    return batch.replace_schema_metadata().to_pandas(types_mapper=dtype)


def _as_texts(column: pyarrow.Array) -> pyarrow.Array | None:
    """If it holds texts or ids in a type that pandas cannot work with."""
    extension = getattr(column.type, "extension_name", "")
    if extension == "arrow.uuid":
        return pyarrow.array([each and str(each) for each in column.to_pylist()], pyarrow.string())
    if extension == "arrow.json":
        return column.storage.cast(pyarrow.large_string())
    return column.cast(pyarrow.large_string()) if types.is_string_view(column.type) else None


def _refuse_twins(names: list[str], path: Path) -> None:
    titles = pd.Index(map(one_line, names))
    for title in titles[titles.duplicated()]:
        raise DataError(f"{path}: two columns are called `{title}`. Rename one.")
