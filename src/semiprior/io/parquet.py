"""Reading a Parquet file or dataset in batches, whose columns have the same type in each."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow
import pyarrow.dataset as ds
import pyarrow.fs
import pyarrow.parquet
from pyarrow import types

from semiprior.errors import DataError, some_of
from semiprior.io.class_labels import class_names, with_class_names
from semiprior.io.formats import PARQUET
from semiprior.io.picture_folders import LABEL
from semiprior.io.pictures import may_hold_pictures, with_pictures
from semiprior.io.provenance import with_provenance
from semiprior.io.records import TEXT, rows_at_once
from semiprior.io.titles import natural, one_line, refuse_duplicates

# A typed cell takes less memory than one of text.
_CELLS_FOR_ONE = 4
_UNNAMED_INDEX = re.compile(r"__index_level_[0-9]+__")
_ROWS_IN_A_PIECE = 50_000
_LOGS = {
    "a Delta Lake": "_delta_log",
    "an Iceberg": "metadata/*.metadata.json",
    "a Hudi": ".hoodie",
}

Keys = dict[str, str | None]


@dataclass(frozen=True)
class RowGroup:
    """A run of row groups in one Parquet file, which can be read without the others.

    Attributes:
        table: The file or folder that the user named.
        in_file, in_table: How many rows come before these groups.
        rows: Which of the groups' rows it holds.
        keys: The file's Hive partition, as in `year=2024`.
    """

    table: Path
    path: Path
    groups: range
    in_file: int
    in_table: int
    rows: range
    columns: int
    keys: Keys

    def split(self, most: int) -> list["RowGroup"]:
        starts = range(0, len(self.rows), most)
        return [replace(self, rows=self.rows[start : start + most]) for start in starts]

    def batches(self, titles: Collection[str] | None = None) -> Iterator[pd.DataFrame]:
        """The rows, indexed by their places in the table. `titles` selects columns."""
        with _opened(self.path) as file:
            names, index = _names(file, self.path)
            names = [name for name in names if titles is None or one_line(name) in titles]
            classes = class_names(file.schema_arrow)
            ranges = list(_named_ranges(index, file.metadata.num_rows))
            size, before = rows_at_once(len(names) // _CELLS_FOR_ONE), 0
            for batch in file.iter_batches(size, [*self.groups], names, use_threads=False):
                start, before = before, before + len(batch)
                ours = range(max(start, self.rows.start), min(before, self.rows.stop))
                if ours:
                    part = batch.select(names).slice(ours.start - start, len(ours))
                    frame = with_pictures(_frame(with_class_names(part, classes, self.path)))
                    yield self._completed(frame.rename(columns=one_line), ours, ranges, titles)
                if before >= self.rows.stop:
                    return

    def _completed(
        self, frame: pd.DataFrame, ours: range, ranges: list, titles: Collection[str] | None
    ) -> pd.DataFrame:
        frame.index = pd.RangeIndex(self.in_table + ours.start, self.in_table + ours.stop)
        wanted = [(name, each[self.in_file :][ours.start : ours.stop]) for name, each in ranges]
        wanted += [(name, pd.Series(key, frame.index, TEXT)) for name, key in self.keys.items()]
        for name, cells in wanted:
            if name not in frame.columns and (titles is None or name in titles):
                frame.insert(0, name, cells)
        before = self.in_table + ours.start
        return with_provenance(frame, source=str(self.table), separator="", rows_before=before)


def parquet_batches(table: Path) -> Iterator[pd.DataFrame]:
    for piece in pieces_of(table, rows=2**63):
        yield from piece.batches()


def parquet_labels(table: Path) -> list[str]:
    """Its `ClassLabel` columns; or else, beside pictures, the column `label`."""
    with _opened(_files(table)[0][0] if table.is_dir() else table) as file:
        schema = file.schema_arrow
    is_plain = LABEL in schema.names and any(map(may_hold_pictures, schema.types))
    return [*map(one_line, class_names(schema))] or [LABEL] * is_plain


def pieces_of(table: Path, rows: int = _ROWS_IN_A_PIECE) -> list[RowGroup]:
    """The table's row groups, in order. Small row groups are joined, up to about so many `rows`."""
    pieces, in_table, titles = [], 0, None
    for path, keys in _files(table) if table.is_dir() else [(table, {})]:
        with _opened(path) as file:
            names, metadata = _names(file, path)[0], file.metadata
        own = {*map(one_line, names), *keys}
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


def _files(table: Path) -> list[tuple[Path, Keys]]:
    """A folder's Parquet files in natural order, each with the keys of its partition."""
    _refuse_versioned(table)
    root, found = table.resolve(), []
    try:
        # This skips the names that start with _ or a dot, where Spark and others keep their notes.
        factory = ds.FileSystemDatasetFactory(
            pyarrow.fs.LocalFileSystem(),
            pyarrow.fs.FileSelector(str(root), recursive=True),
            ds.ParquetFileFormat(),
            ds.FileSystemFactoryOptions(partitioning=ds.HivePartitioning.discover()),
        )
        # As strings, for Arrow would read the key 007 as 7.
        names = factory.inspect(fragments=0).names
        dataset = factory.finish(pyarrow.schema(dict.fromkeys(names, pyarrow.string())))
    except (pyarrow.ArrowException, OSError) as error:
        raise DataError(f"{table}: the folder cannot be listed: {error}") from error
    for fragment in dataset.get_fragments():
        path, keys = Path(fragment.path), ds.get_partition_keys(fragment.partition_expression)
        # Arrow follows links to folders, so one such as `latest` would give its rows twice.
        if path.suffix.lower() in PARQUET and path.parent == path.parent.resolve():
            in_order = {name: keys[name] for name in names if name in keys}
            found.append((table / path.relative_to(root), in_order))
    if not found:
        raise DataError(f"{table}: this is a folder, and no file in it is a table.")
    return sorted(found, key=lambda file: [*map(natural, file[0].parts)])


def _refuse_versioned(table: Path) -> None:
    """Refuse a lakehouse table, which keeps the files of deleted and changed rows."""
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
    """The column names, index columns first, and pandas' metadata on the index."""
    schema = file.schema_arrow
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    names = sorted(schema.names, key=lambda name: name not in index)
    refuse_duplicates(map(one_line, names), path)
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
    """UUIDs, JSON and string views as plain strings, since pandas cannot work with them."""
    extension = getattr(column.type, "extension_name", "")
    if extension == "arrow.uuid":
        return pyarrow.array([each and str(each) for each in column.to_pylist()], pyarrow.string())
    if extension == "arrow.json":
        return column.storage.cast(pyarrow.large_string())
    return column.cast(pyarrow.large_string()) if types.is_string_view(column.type) else None
