"""Reading CSV and Parquet into data frames."""

import re
from pathlib import Path

import pandas as pd
import pyarrow

from semiprior.errors import DataError
from semiprior.files import StrPath
from semiprior.tables.delimited import split_cells

PARQUET_SUFFIXES = (".parquet", ".pq")

_DECIMAL_COMMA = r"[+-]?[0-9]+(?:,[0-9]+)?(?:[eE][+-]?[0-9]+)?"
_THOUSANDS = r"[+-]?[1-9][0-9]{0,2}(?:,[0-9]{3})+"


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
        if _has_decimal_commas(frame[title], cells.separator):
            frame[title] = frame[title].str.replace(",", ".")
    return frame


def _has_decimal_commas(column: pd.Series, separator: str) -> bool:
    texts = [text for text in column.dropna().unique() if any(map(str.isdigit, text))]
    with_comma = [text for text in texts if "," in text]
    if not with_comma or not all(re.fullmatch(_DECIMAL_COMMA, text) for text in texts):
        return False
    # Semicolons go with decimal commas. Elsewhere 1,234 may mean a thousand and more.
    return separator == ";" or not all(re.fullmatch(_THOUSANDS, text) for text in with_comma)
