"""The file of `--labels-to`: a CSV that gains a line for each answer, and is written whole."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from semiprior.data.label_tables import PICKED
from semiprior.errors import DataError, some_of
from semiprior.files import write_whole
from semiprior.io.provenance import with_provenance
from semiprior.io.reading import TableFile
from semiprior.io.row_keys import plain_texts
from semiprior.io.writing import guarded


class Answer(NamedTuple):
    """A line of the file. A row that was skipped has no `labels`."""

    key: str
    labels: dict[str, str]
    is_random: bool


class AnswerFile:
    """The answers so far. Whatever else someone has put into the file stays there.

    Attributes:
        titles: The file's columns. A new one has the key, the `others`, the labels and `picked`.
    """

    def __init__(self, path: Path, key: str, labels: Sequence[str], others: Sequence[str]) -> None:
        self.path, self.key, self.labels = path, key, labels
        self.titles = [key, *others, *labels, PICKED]
        self._content, self._answers = b"", list[Answer]()

    def answers(self) -> list[Answer]:
        """As the file has them now."""
        content = self.path.read_bytes() if self.path.exists() else b""
        if content != self._content:
            self._answers, self._content = self._parsed(content), content
        return self._answers

    def table(self) -> pd.DataFrame:
        """The answers as `labels_from` takes them."""
        rows = [
            {self.key: each.key, **each.labels, PICKED: _picked(each)} for each in self.answers()
        ]
        table = pd.DataFrame(rows, columns=[self.key, *self.labels, PICKED], dtype=object)
        return with_provenance(table, source=str(self.path))

    def append(self, answer: Answer, others: Mapping[str, str]) -> None:
        before = self.answers()
        cells = {**others, self.key: answer.key, **answer.labels, PICKED: _picked(answer)}
        start = self._content.rstrip(b"\r\n") + b"\r\n" if self._content else _line(self.titles)
        self._write(start + _line([cells.get(title, "") for title in self.titles]))
        self._answers = [*before, answer]

    def remove_last(self) -> None:
        before, cells = self.answers(), self._cells(self._content)
        kept = cells.iloc[: cells.index[cells.ne("").any(axis=1)][-1]]
        self._write(kept.to_csv(header=False, index=False, lineterminator="\r\n").encode())
        self._answers = before[:-1]

    def _write(self, content: bytes) -> None:
        with write_whole(self.path) as stream:
            stream.write(content)
        self._content = content

    def _parsed(self, content: bytes) -> list[Answer]:
        if not content:
            return []
        cells = self._cells(content)
        titles = [title.removeprefix("'") for title in cells.iloc[0]]
        if missing := [name for name in (self.key, *self.labels, PICKED) if name not in titles]:
            raise self._foreign(f"it lacks the comma-separated columns {some_of(missing, 5)}")
        self.titles = titles
        if len(cells) == 1:
            return []
        table = TableFile(self.path).read()
        columns = [plain_texts(table[name]) for name in (self.key, PICKED, *self.labels)]
        return [
            Answer(
                key,
                {name: text for name, text in zip(self.labels, texts, strict=True) if text},
                picked.casefold() != "active",
            )
            for key, picked, *texts in zip(*columns, strict=True)
        ]

    def _cells(self, content: bytes) -> pd.DataFrame:
        try:
            return pd.read_csv(io.BytesIO(content), header=None, dtype=str, na_filter=False)
        except ValueError as error:
            raise self._foreign("it is no CSV in UTF-8, with commas") from error

    def _foreign(self, reason: str) -> DataError:
        advice = "Give it with --labels-from, and give --labels-to a new name"
        return DataError(f"{self.path}: answers cannot be added, as {reason}. {advice}.")


def _picked(answer: Answer) -> str:
    return "random" if answer.is_random else "active"


def _line(cells: Sequence[str]) -> bytes:
    csv.writer(text := io.StringIO()).writerow(map(guarded, cells))
    return text.getvalue().encode()
