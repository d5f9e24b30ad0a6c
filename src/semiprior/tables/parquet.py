"""Parquet as data frames, whose columns have the same type in every batch."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow
import pyarrow.parquet
from pyarrow import types

from semiprior.errors import DataError
from semiprior.tables.texts import TEXT, rows_at_once
from semiprior.tables.titles import one_line

# A typed cell takes less memory than one of text.
_CELLS_FOR_ONE = 4
_UNNAMED_INDEX = re.compile(r"__index_level_[0-9]+__")


def parquet_batches(path: Path) -> Iterator[pd.DataFrame]:
    with path.open("rb") as stream:
        try:
            # With a buffer, even one huge row group is read a little at a time.
            file = pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
            schema, before = file.schema_arrow, 0
            index = (schema.pandas_metadata or {}).get("index_columns", [])
            names = sorted(schema.names, key=lambda name: name not in index)
            _refuse_twins(names, path)
            names = [name for name in names if not _UNNAMED_INDEX.fullmatch(name)]
            size = rows_at_once(len(schema) // _CELLS_FOR_ONE)
            for batch in file.iter_batches(size, use_threads=False):
                frame = _frame(batch.select(names)).rename(columns=one_line)
                for name, numbers in _named_ranges(index, file.metadata.num_rows):
                    if name not in frame.columns:
                        frame.insert(0, name, numbers[before : before + len(batch)])
                before += len(batch)
                yield frame
        except (pyarrow.ArrowException, OSError) as error:
            raise DataError(f"{path}: this is not a readable Parquet file: {error}") from error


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

    return batch.replace_schema_metadata().to_pandas(types_mapper=dtype)


def _refuse_twins(names: list[str], path: Path) -> None:
    titles = pd.Index(map(one_line, names))
    for title in titles[titles.duplicated()]:
        raise DataError(f"{path}: two columns are called `{title}`. Rename one.")
