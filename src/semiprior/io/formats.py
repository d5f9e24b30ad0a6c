"""What a file's name says of its format and its compression."""

import bz2
import gzip
import lzma
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeGuard

from semiprior.errors import DataError

PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
JSON_LINES = (".jsonl", ".ndjson")
CONLL = (".conll", ".iob", ".iob2", ".bio", ".conllu")
COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}

# Any other name is taken for delimited text.
_FOREIGN = {
    *(".zip", ".zst", ".tar", ".tgz", ".7z", ".feather", ".arrow", ".orc", ".avro", ".pkl"),
    *(".pickle", ".npy", ".npz", ".h5", ".rds", ".rdata", ".sav", ".dta", ".sas7bdat"),
    *(".xml", ".html", ".pdf"),
}


def format_of(path: Path) -> tuple[str, Callable[..., Any] | None]:
    """The format's suffix, and what opens the file if it is compressed."""
    if path.is_dir():
        return PARQUET[0], None
    opener = COMPRESSIONS.get(path.suffix.lower())
    suffix = (Path(path.stem) if opener else path).suffix.lower()
    if suffix in _FOREIGN or (opener and suffix in (*PARQUET, *WORKBOOKS)):
        raise DataError(
            f"{path}: a table is CSV, TSV, JSON, ARFF or CoNLL, any of which may end in .gz, .bz2 "
            "or .xz, or else Excel or Parquet."
        )
    return suffix, opener


def is_parquet(table: object) -> TypeGuard[Path]:
    return isinstance(table, Path) and format_of(table)[0] in PARQUET


def is_conll(table: object) -> bool:
    return isinstance(table, Path) and format_of(table)[0] in CONLL
