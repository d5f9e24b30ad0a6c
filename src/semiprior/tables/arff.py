"""ARFF, dense or sparse, as Weka, Mulan, MEKA and Clus write it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pandas as pd

from semiprior.errors import DataError
from semiprior.tables import cells
from semiprior.tables.hierarchy import Hierarchy
from semiprior.tables.texts import TEXT

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_CELL = re.compile(rf"\s*((?:[0-9]+\s+)?(?:{_QUOTED})|[^,]*?)\s*(?:,|$)")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_NUMERIC = ("numeric", "real", "integer")
_MOST_CELLS = 200_000_000
_CELLS_AT_ONCE = 2_000_000

Lines = Iterator[tuple[int, str]]


@dataclass(frozen=True)
class Attribute:
    """A nominal attribute has `values`, and a hierarchical one stands for many columns."""

    name: str
    values: tuple[str, ...] = ()
    is_numeric: bool = False
    hierarchy: Hierarchy | None = None

    @property
    def columns(self) -> list[str]:
        return self.hierarchy.nodes if self.hierarchy else [self.name]

    @property
    def default(self) -> str | None:
        """What a sparse row means by leaving it out."""
        return self.values[0] if self.values else "0" if self.is_numeric else None


@dataclass(frozen=True)
class Header:
    relation: str
    attributes: list[Attribute]


def content(lines: Iterable[str]) -> Lines:
    """The numbered lines that are neither empty nor comments."""
    stripped = enumerate((cells.composed(line.strip()) for line in lines), start=1)
    return ((number, line) for number, line in stripped if line and line[0] != "%")


def read_header(lines: Lines, name: str) -> Header:
    relation = ""
    attributes: list[Attribute] = []
    for number, line in lines:
        keyword = line.split()[0].lower()
        if keyword == "@data":
            titles = Counter(title for each in attributes for title in each.columns)
            for title in (title for title, times in titles.items() if times > 1):
                raise DataError(f"{name}: two columns are called `{title}`. Rename one.")
            if attributes:
                return Header(relation, attributes)
        if keyword == "@relation":
            relation = line[len(keyword) :]
        elif match := _ATTRIBUTE.fullmatch(line):
            attributes.append(_attribute(_unquoted(match[1]), match[2], f"{name}:{number}"))
        else:
            raise DataError(f"{name}:{number}: expected @relation, @attribute or @data.")
    raise DataError(f"{name}: the file has no @data line.")


def read_rows(lines: Lines, header: Header, name: str, *, hold: bool) -> Iterator[pd.DataFrame]:
    width = sum(len(attribute.columns) for attribute in header.attributes)
    rows: dict[int, list[str | None]] = {}
    for count, (number, line) in enumerate(lines, start=1):
        if hold and count * width > _MOST_CELLS:
            raise DataError(f"{name}: written out, the table has over {_MOST_CELLS:,} cells.")
        rows[number] = _row(line, header.attributes, f"{name}:{number}")
        if len(rows) * len(header.attributes) >= _CELLS_AT_ONCE or (not hold and len(rows) >= 4096):
            yield _frame(rows, header.attributes, name)
            rows = {}
    if rows:
        yield _frame(rows, header.attributes, name)


def _attribute(title: str, kind: str, place: str) -> Attribute:
    word = next(iter(kind.split()), "").lower()
    if kind.startswith("{") and "}" in kind:
        return Attribute(title, tuple(map(_unquoted, _split(kind[1 : kind.rindex("}")]))))
    if word == "hierarchical":
        return Attribute(title, hierarchy=Hierarchy.parse(_split(kind[len(word) :]), place))
    if word not in (*_NUMERIC, "string", "date", "key"):
        raise DataError(f"{place}: `{title}` has the type `{word}`, which cannot be read.")
    return Attribute(title, is_numeric=word in _NUMERIC)


def _row(line: str, attributes: list[Attribute], place: str) -> list[str | None]:
    if not (line.startswith("{") and line.endswith("}")):
        row = list(map(_value, _split(line)))
        if len(row) != len(attributes):
            raise DataError(f"{place}: the row has {len(row)} values, not {len(attributes)}.")
        return row
    row = [attribute.default for attribute in attributes]
    for entry in filter(None, _split(line[1:-1])):
        index, *value = entry.split(maxsplit=1)
        if not value or not index.isdecimal() or len(index) > 9 or int(index) >= len(row):
            raise DataError(f"{place}: `{entry}` is not an attribute's position and a value.")
        row[int(index)] = _value(value[0])
    return row


def _frame(rows: dict[int, list], attributes: list[Attribute], name: str) -> pd.DataFrame:
    index = pd.Index(list(rows), name="line")
    parts = []
    for attribute, values in zip(attributes, zip(*rows.values(), strict=True), strict=True):
        column = pd.Series(values, index, TEXT, attribute.name)
        if attribute.values:
            for line, value in column[~column.isin(attribute.values)].dropna().items():
                raise DataError(f"{name}:{line}: `{attribute.name}` declares no value `{value}`.")
        parts.append(attribute.hierarchy.table(column, name) if attribute.hierarchy else column)
    return pd.concat(parts, axis=1)


def _split(text: str) -> list[str]:
    if "'" not in text and '"' not in text:
        return [part.strip() for part in text.split(",")]
    parts = _CELL.findall(text)
    return parts if text.rstrip().endswith(",") else parts[:-1]


def _value(token: str) -> str | None:
    return None if token == "?" else _unquoted(token) or None


def _unquoted(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1]).strip()
