"""Parquet as data frames."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow
import pyarrow.parquet

from semiprior.errors import DataError

_CELLS_AT_ONCE = 2_000_000


def parquet_batches(path: Path) -> Iterator[pd.DataFrame]:
    with path.open("rb") as stream:
        try:
            # With a buffer, even one huge row group is read a little at a time.
            file = pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
            rows = max(1, _CELLS_AT_ONCE // max(1, len(file.schema_arrow)))
            for batch in file.iter_batches(rows, use_threads=False):
                frame = batch.to_pandas(types_mapper=_NULLABLE.get if _has_gaps(batch) else None)
                frame = frame.reset_index(drop=not all(frame.index.names))
                yield _titled(frame, path)
        except (pyarrow.ArrowException, OSError) as error:
            raise DataError(f"{path}: this is not a readable Parquet file: {error}") from error


# Whole numbers with gaps would turn into floats, which cannot hold a long id.
_NULLABLE = {pyarrow.int64(): pd.Int64Dtype(), pyarrow.int32(): pd.Int32Dtype()}


def _has_gaps(batch: pyarrow.RecordBatch) -> bool:
    return any(column.null_count for column in batch.columns)


def _titled(frame: pd.DataFrame, path: Path) -> pd.DataFrame:
    frame = frame.rename(columns=lambda title: str(title).strip())
    for title in frame.columns[frame.columns.duplicated()]:
        raise DataError(f"{path}: two columns are called `{title}`. Rename one.")
    return frame
