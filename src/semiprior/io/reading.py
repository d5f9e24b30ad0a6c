"""Reading a table of any format, whole or a batch at a time."""

import codecs
import lzma
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from os import PathLike
from pathlib import Path

import pandas as pd
import pyarrow

from semiprior.errors import DataError, some_of
from semiprior.files import StrPath
from semiprior.io import arff, conll, formats, json_rows
from semiprior.io.arff_labels import DeclaredLabels, declared_labels
from semiprior.io.databases import query_frames
from semiprior.io.delimited import split_lines
from semiprior.io.excel import sheet_records
from semiprior.io.locations import Files, Location, Query, location_of, paths_of
from semiprior.io.parquet import parquet_batches, parquet_labels
from semiprior.io.picture_folders import LABEL, PictureFolders
from semiprior.io.pictures import folder_frame
from semiprior.io.provenance import provenance_of, with_provenance
from semiprior.io.records import Record, TableBody, text_frames
from semiprior.io.rewriting import with_plain_numbers
from semiprior.io.survey import Survey
from semiprior.io.titles import with_titles

_UNTITLED = re.compile("Unnamed: [0-9]+")
_UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class TableFile:
    """A table on disk, whose frames have a `Provenance`.

    Except in Parquet and JSON, cells stay text, so that `007`, `1,3` and `None` keep their
    spelling. Empty ones are missing, and the index holds each row's line.
    """

    path: Location
    encoding: str = "utf-8"
    sheet: str | None = None

    def read(self) -> pd.DataFrame:
        if self.is_arff and self._file.is_file():
            arff.refuse_if_too_large(arff.content(self._lines()), str(self.path))
        batches = list(self._frames())
        frame = batches[0]
        if len(batches) > 1:
            frame = with_provenance(pd.concat(batches), batches[-1], rows_before=0)
        # Arrow's allocator would keep the batches' memory, which is as large as the table.
        del batches
        pyarrow.default_memory_pool().release_unused()
        if self.is_arff and arff.WEIGHT in frame:  # batches before the first weight lack the column
            frame[arff.WEIGHT] = frame[arff.WEIGHT].fillna("1")
        empty = [name for name in filter(_UNTITLED.fullmatch, frame) if frame[name].isna().all()]
        return frame.drop(columns=empty) if empty else frame

    def batches(self) -> Iterator[pd.DataFrame]:
        """The rows in constant memory, for which the file is read twice."""
        paths = paths_of(self.path)
        # A pipe, or a database that changes, would not give the same rows again.
        is_held = isinstance(self.path, Query) or not all(x.is_file() or x.is_dir() for x in paths)
        is_held = is_held or isinstance(self.path, PictureFolders)
        is_held = is_held or formats.format_of(paths[0])[0] in formats.WORKBOOKS
        frames = iter(()) if is_held else self._frames()
        if len(first := list(islice(frames, 2))) < 2:
            yield self.read()
            return
        survey = Survey()
        for frame in chain(first, frames):
            survey.see(frame)
        names = [
            name for name, has in survey.filled.items() if has or not _UNTITLED.fullmatch(name)
        ]
        witnesses = survey.witnesses
        for frame in self._frames():
            frame = with_provenance(frame, witnesses=witnesses)
            absent = pd.Series(None, frame.index, object)
            yield frame.assign(**{name: absent for name in names if name not in frame})[names]

    @property
    def is_arff(self) -> bool:
        return isinstance(self.path, Path) and formats.format_of(self.path)[0] == ".arff"

    @property
    def _file(self) -> Path:
        assert isinstance(self.path, Path)
        return self.path

    def label_columns(self) -> list[str]:
        """Those of a folder of pictures, or the ones that Hugging Face's Parquet marks."""
        if isinstance(self.path, PictureFolders):
            return [LABEL]
        first = self.path.paths[0] if isinstance(self.path, Files) else self.path
        return parquet_labels(first) if formats.is_parquet(first) else []

    def declared_labels(self) -> DeclaredLabels | None:
        """The labels that the file itself names, as only ARFF can."""
        if not self.is_arff:
            return None
        header = arff.read_header(arff.content(self._lines()), str(self.path))
        is_compressed = formats.format_of(self._file)[1] is not None
        return declared_labels(header, self._file.with_suffix("") if is_compressed else self._file)

    def _frames(self) -> Iterator[pd.DataFrame]:
        before = 0
        for frame in self._by_format():
            if frame.index.name != "line":
                frame.index = pd.RangeIndex(before, before + len(frame))
            separator = provenance_of(frame).separator or ""
            yield with_provenance(
                frame, source=str(self.path), separator=separator, rows_before=before
            )
            before += len(frame)
        if not before:
            raise DataError(f"{self.path}: the table has no rows.")

    def _of_files(self, paths: Sequence[Path]) -> Iterator[pd.DataFrame]:
        titles: list[str] = []
        for path in paths:
            for frame in replace(self, path=path)._by_format():
                frame = with_titles(frame, titles := titles or [*frame.columns])
                if set(frame.columns) != set(titles):
                    raise _other_columns(path, [*frame.columns], paths[0], titles)
                yield frame[titles].reset_index(drop=True)

    def _by_format(self) -> Iterator[pd.DataFrame]:
        if isinstance(self.path, Query):
            return query_frames(self.path)
        if isinstance(self.path, PictureFolders):
            return iter([folder_frame(self.path)])
        if isinstance(self.path, Files):
            return self._of_files(self.path.paths)
        suffix, name = formats.format_of(self.path)[0], str(self.path)
        if suffix in formats.PARQUET:
            return parquet_batches(self.path)
        if suffix in formats.WORKBOOKS:
            return _laid_out("", sheet_records(self.path, self.sheet), name)
        if suffix == ".arff":
            return arff.read_rows(arff.content(self._lines()), name)
        if suffix in formats.CONLL:
            return conll.sentence_frames(self._lines(), name, is_universal=suffix == ".conllu")
        if suffix == ".json":
            return json_rows.document_frames(self._lines(), name)
        if suffix in formats.JSON_LINES:
            return json_rows.line_frames(self._lines(), name)
        return _laid_out(*split_lines(self._lines(), name, "\t" if suffix == ".tsv" else ","), name)

    def _lines(self) -> Iterator[str]:
        opener = formats.format_of(self._file)[1] or open
        try:
            encoding = (
                "utf-8-sig" if codecs.lookup(self.encoding).name == "utf-8" else self.encoding
            )
            # Line ends stay as they are, since spans count the characters of a cell.
            with opener(
                self._file, "rt", encoding=encoding, errors="surrogateescape", newline=""
            ) as stream:
                for number, line in enumerate(stream, start=1):
                    if not line.isascii() and _UNDECODED.search(line):
                        raise self._not_text(f"{self.path}:{number}")
                    yield line
        except LookupError as error:
            raise DataError(f"no text encoding is called `{self.encoding}`.") from error
        except UnicodeError as error:
            raise self._not_text(str(self.path)) from error
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            if getattr(error, "errno", None):
                raise
            raise DataError(f"{self.path}: the file cannot be unpacked: {error}.") from error

    def _not_text(self, place: str) -> DataError:
        return DataError(
            f"{place}: this is not {self.encoding.upper()} text. Save it in UTF-8, or give its "
            "--encoding, such as cp1252 or utf-16."
        )


def _other_columns(path: Path, own: list[str], first: Path, theirs: list[str]) -> DataError:
    sides = [("lacks", set(theirs) - set(own)), ("also has", set(own) - set(theirs))]
    said = (
        f"{how} {some_of([f'`{x}`' for x in sorted(names)], 6)}" for how, names in sides if names
    )
    return DataError(f"{path}: its columns differ from those of {first}. It {' and '.join(said)}.")


def _laid_out(separator: str, records: Iterable[Record], name: str) -> Iterator[pd.DataFrame]:
    body = TableBody(records, name)
    titles = [title or f"Unnamed: {at}" for at, title in enumerate(body.titles)]
    if len(set(titles)) < len(titles):  # a table that pandas has saved twice with its index
        titles = [own or f"Unnamed: {len(titles) + at}" for at, own in enumerate(body.titles)]
    for frame in text_frames(titles, body):
        skipped, first = len(body.skipped), body.skipped[0] if body.skipped else 0
        yield with_provenance(frame, separator=separator, skipped=skipped, first_skipped=first)


def read_table(
    path: StrPath | Sequence[StrPath],
    *,
    encoding: str = "utf-8",
    sheet: str | None = None,
    query: str | None = None,
    as_written: bool = False,
) -> pd.DataFrame:
    """Read CSV, TSV, Excel, Parquet, JSON, ARFF or CoNLL: a file, several, or a folder of them.

    A folder of pictures gives the columns `file` and `label`, which is the subfolder's name.

    Args:
        query: A SELECT statement, if `path` is a SQLite file or a SQLAlchemy URL.
        as_written: Leave every cell as it is, as the commands do. Otherwise a column of numbers
            in a local spelling is made plain, `1.234,5` as `1234.5`, even if it holds ids.
    """
    table = location_of([path] if isinstance(path, str | PathLike) else path, query)
    frame = TableFile(table, encoding, sheet).read()
    if isinstance(table, Query):
        return frame.infer_objects()
    is_sheet = formats.format_of(paths_of(table)[0])[0] in formats.WORKBOOKS
    is_laid_out = provenance_of(frame).separator or is_sheet
    return with_plain_numbers(frame) if is_laid_out and not as_written else frame
