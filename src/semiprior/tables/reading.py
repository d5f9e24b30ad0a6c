"""Reading a table of any format, whole or a batch at a time."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow

from semiprior.errors import DataError
from semiprior.files import StrPath
from semiprior.tables import arff
from semiprior.tables.arff_labels import DeclaredLabels, declared_labels
from semiprior.tables.delimited import split_lines
from semiprior.tables.excel import sheet_records
from semiprior.tables.parquet import parquet_batches
from semiprior.tables.texts import text_batches

PARQUET_SUFFIXES = (".parquet", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


@dataclass(frozen=True)
class TableFile:
    """A file's frames remember its name, for messages.

    Except in Parquet, cells stay text, so that `007` and `None` keep their spelling. Empty ones
    are missing, and the index holds each row's line.
    """

    path: Path
    encoding: str = "utf-8"
    sheet: str | None = None

    def read(self) -> pd.DataFrame:
        batches = list(self.batches(hold=True))
        frame = pd.concat(batches) if len(batches) > 1 else batches[0]
        frame.attrs = batches[0].attrs
        # Arrow's allocator would keep the batches' memory, which is as large as the table.
        del batches
        pyarrow.default_memory_pool().release_unused()
        return frame

    def batches(self, *, hold: bool = False) -> Iterator[pd.DataFrame]:
        """The rows, in constant memory unless the caller says that it will `hold` them all."""
        before = 0
        for frame in self._frames(hold):
            if frame.index.name != "line":
                frame.index = pd.RangeIndex(before, before + len(frame))
            frame.attrs = {"source": str(self.path), "rows_before": before}
            before += len(frame)
            yield frame
        if not before:
            raise DataError(f"{self.path}: the table has no rows.")

    def declared_labels(self) -> DeclaredLabels | None:
        """The labels that the file itself names, as only ARFF can."""
        if self.path.suffix.lower() != ".arff":
            return None
        header = arff.read_header(arff.content(self._lines()), str(self.path))
        return declared_labels(header, self.path)

    def _frames(self, hold: bool) -> Iterator[pd.DataFrame]:
        suffix, name = self.path.suffix.lower(), str(self.path)
        if suffix in PARQUET_SUFFIXES:
            return parquet_batches(self.path)
        if suffix in WORKBOOK_SUFFIXES:
            return text_batches(lambda: ("", sheet_records(self.path, self.sheet)), name, hold=True)
        if suffix == ".arff":
            lines = arff.content(self._lines())
            return arff.read_rows(lines, arff.read_header(lines, name), name, hold=hold)
        # A pipe can be read only once.
        hold = hold or not self.path.is_file()
        return text_batches(lambda: split_lines(self._lines(), name), name, hold=hold)

    def _lines(self) -> Iterator[str]:
        try:
            is_utf8 = codecs.lookup(self.encoding).name == "utf-8"
            with self.path.open(encoding="utf-8-sig" if is_utf8 else self.encoding) as stream:
                yield from stream
        except LookupError as error:
            raise DataError(f"no text encoding is called `{self.encoding}`.") from error
        except UnicodeError as error:
            raise DataError(
                f"{self.path}: this is not {self.encoding.upper()} text. Save it in UTF-8, or give "
                "its --encoding, such as cp1252 or utf-16."
            ) from error


def read_table(path: StrPath, *, encoding: str = "utf-8", sheet: str | None = None) -> pd.DataFrame:
    """Read CSV, TSV, Excel, Parquet or ARFF as the commands do."""
    return TableFile(Path(path), encoding, sheet).read()
