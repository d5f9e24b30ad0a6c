"""Reading JSON and JSON Lines as data frames. Cells keep their types."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import pandas as pd

from semiprior.errors import DataError
from semiprior.io.records import in_batches
from semiprior.io.titles import one_line

Row = dict[str, Any]

_SURROGATE, _HALF = re.compile(r"\\u[dD][89a-fA-F]"), re.compile("[\ud800-\udfff]")


def line_frames(lines: Iterable[str], name: str) -> Iterator[pd.DataFrame]:
    filled = ((number, line) for number, line in enumerate(lines, start=1) if line.strip())
    rows = ((number, _row(_loaded(line, name, number), name)) for number, line in filled)
    for first in rows:
        for batch in in_batches(chain([first], rows), len(first[1])):
            numbers, found = zip(*batch, strict=True)
            yield pd.DataFrame(list(found), pd.Index(numbers, name="line"), dtype=object)


def document_frames(lines: Iterable[str], name: str) -> Iterator[pd.DataFrame]:
    """Read a list of rows, or one of the other layouts that pandas writes."""
    held = list(lines)
    if sum(line.startswith("{") and line.rstrip().endswith("}") for line in held[:2]) == 2:
        yield from line_frames(held, name)  # pandas and others call such a file .json too
    elif rows := [_row(row, name) for row in _rows_of(_loaded("".join(held), name, 1))]:
        yield pd.DataFrame(rows, dtype=object)


def _loaded(text: str, name: str, line: int) -> Any:
    try:
        found = json.loads(text)
        if _SURROGATE.search(text):  # JSON allows half of a pair, and UTF-8 does not
            return json.loads(_HALF.sub("\ufffd", json.dumps(found, ensure_ascii=False)))
        return found
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        reason = getattr(error, "msg", error)
        raise DataError(f"{name}:{line}: this is not JSON: {reason}.") from error


def _rows_of(document: Any) -> list[Any]:
    match document:
        case list():
            return document
        case {"columns": [*titles], "data": [*rows]} if all(_is_as_long(r, titles) for r in rows):
            return [dict(zip(map(str, titles), row, strict=True)) for row in rows]
        case dict() if document:
            parts = list(document.values())
            tables = [p for p in parts if isinstance(p, list) and p and isinstance(p[0], dict)]
            if len(tables) == 1:
                return tables[0]
            if all(_is_as_long(part, parts[0]) for part in parts):
                return [dict(zip(document, row, strict=True)) for row in zip(*parts, strict=True)]
            if all(isinstance(part, dict) for part in parts):
                is_by_row = all(key.isdecimal() for key in document) and not all(
                    key.isdecimal() for key in parts[0]
                )
                keys = dict.fromkeys(chain(*parts))
                columns = document.items()
                return parts if is_by_row else [{t: c.get(k) for t, c in columns} for k in keys]
    return [document]


def _is_as_long(part: Any, other: Any) -> bool:
    return isinstance(part, list) and isinstance(other, list) and len(part) == len(other)


def _row(found: Any, name: str, prefix: str = "") -> Row:
    """Flatten a row. An object within it gives columns such as `address.city`."""
    if not isinstance(found, dict):
        raise DataError(f'{name}: each row must be an object, as in {{"age": 31, "city": "Oslo"}}.')
    row: Row = {}
    for key, cell in found.items():
        title = prefix + one_line(key)
        if isinstance(cell, dict):
            row |= _row(cell, name, f"{title}.")
        else:
            row[title] = (cell.strip() or None) if isinstance(cell, str) else cell
    return row
