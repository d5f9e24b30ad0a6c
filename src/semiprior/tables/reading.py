"""Reading CSV and Parquet into data frames."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow

from semiprior.errors import DataError
from semiprior.files import StrPath
from semiprior.tables.delimited import split_cells

PARQUET_SUFFIXES = (".parquet", ".pq")

_SPACES = " '\u00a0\u202f"
_DIGIT = re.compile("[0-9]")
_LOCAL = re.compile(f"[,−{_SPACES}]")
# The form of a number, by its decimal mark.
_FORMS = {
    mark: re.compile(
        f"[-−+]?(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{other}{_SPACES}][0-9]{{3}})+)"
        f"(?:[{mark}][0-9]+)?(?:[eE][-+]?[0-9]+)?"
    )
    for mark, other in [(".", ","), (",", ".")]
}


def read_table(path: StrPath) -> pd.DataFrame:
    """Read a table, and remember its name for messages.

    Cells of a text file stay text, so that `007` and `None` keep their spelling. Empty ones
    are missing, and the index holds each row's line.
    """
    path = Path(path)
    frame = _parquet(path) if path.suffix.lower() in PARQUET_SUFFIXES else _delimited(path)
    if frame.empty:
        raise DataError(f"{path}: the table has no rows.")
    frame.attrs["source"] = str(path)
    return frame


def _parquet(path: Path) -> pd.DataFrame:
    with path.open("rb") as stream:
        try:
            frame = pd.read_parquet(stream)
        except (pyarrow.ArrowException, OSError, ValueError) as error:
            raise DataError(f"{path}: this is not a readable Parquet file: {error}") from error
    frame = frame.reset_index(drop=not all(frame.index.names))
    return frame.rename(columns=lambda title: str(title).strip())


def _delimited(path: Path) -> pd.DataFrame:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise DataError(
            f"{path}: this is not UTF-8 text. Save it as CSV in UTF-8, or as Parquet."
        ) from error
    cells = split_cells(text, str(path))
    lines = pd.Index(cells.lines, name="line")
    frame = pd.DataFrame(cells.rows, index=lines, columns=cells.header, dtype=object)
    frame = frame.where(frame != "", None)
    for title in frame.columns:
        if plain := _plain_numbers(frame[title].dropna().unique(), cells.separator):
            frame[title] = frame[title].map(plain).where(frame[title].notna(), None)
    return frame


def _plain_numbers(texts: Sequence[str], separator: str) -> dict[str, str]:
    """Each text without its local spelling, if all of the column's numbers share one."""
    numbers = [text for text in texts if _DIGIT.search(text)]
    if not any(_LOCAL.search(text) for text in numbers):
        return {}
    fitting = [mark for mark, form in _FORMS.items() if all(map(form.fullmatch, numbers))]
    # 1,234 can be read both ways. Semicolons go with decimal commas; otherwise it stays text.
    if len(fitting) > 1 and any("," in text for text in numbers):
        fitting = [","] if separator == ";" else []
    if not fitting:
        return {}
    marks = str.maketrans(dict.fromkeys(f".,{_SPACES}", "") | {fitting[0]: ".", "−": "-"})
    return {text: text.translate(marks) if _DIGIT.search(text) else text for text in texts}
