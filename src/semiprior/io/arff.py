"""A reader of ARFF, dense or sparse, as Weka, Mulan, MEKA and Clus write it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import pandas as pd

from semiprior.errors import DataError
from semiprior.io import cells
from semiprior.io.hierarchy import Hierarchy
from semiprior.io.records import Record, text_frames
from semiprior.io.titles import refuse_duplicates

# The column that a file's row weights go into, if it has any.
WEIGHT = "{weight}"

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s++({_QUOTED}|[^\s{{]++)\s*+(.*)", re.IGNORECASE)
# A quote opens a value only at its start: O'Brien needs none.
_OPENING = rf"(?<![^\s,{{])(?:{_QUOTED})"
_CELL = re.compile(rf"((?:{_OPENING}|[^,])*+)(?:,|$)")
_WORD = re.compile(rf"(?:{_OPENING}|[^\s,])++")
_UNTIL_COMMENT = re.compile(rf"(?:{_OPENING}|(?<=[^\s}}'\"])%|[^%])*+")
_WEIGHT = re.compile(r"(?<=[\s,}])\{\s*+[-+.0-9eE]++\s*+\}$")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_NUMERIC = ("numeric", "real", "integer")
_MOST_CELLS = 200_000_000

Lines = Iterator[tuple[int, str]]


@dataclass(frozen=True)
class Attribute:
    """An `@attribute`. A nominal one has `values`, and a hierarchical one many columns."""

    name: str
    values: tuple[str, ...] = ()
    is_numeric: bool = False
    hierarchy: Hierarchy | None = None

    @property
    def columns(self) -> list[str]:
        return self.hierarchy.nodes if self.hierarchy else [self.name]

    @property
    def default(self) -> str:
        """What a sparse row means by leaving it out."""
        return self.values[0] if self.values else "0" if self.is_numeric else ""

    @cached_property
    def _allowed(self) -> frozenset[str]:
        return frozenset([*self.values, ""])

    def value(self, token: str, place: str) -> str:
        text = "" if token == "?" else _unquoted(token)
        if self.values and text not in self._allowed:
            raise DataError(f"{place}: `{self.name}` declares no value `{text}`.")
        return text


@dataclass(frozen=True)
class Header:
    relation: str
    attributes: list[Attribute]


def content(lines: Iterable[str]) -> Lines:
    """The numbered lines without their comments, skipping those that are then empty."""
    for number, line in enumerate(lines, start=1):
        kept = _UNTIL_COMMENT.findall(line)[0] if "%" in line else line
        if kept := cells.composed(kept.strip()):
            yield number, kept


def read_header(lines: Lines, name: str) -> Header:
    relation = ""
    attributes: list[Attribute] = []
    for number, line in lines:
        keyword = line.split()[0].lower()
        if keyword == "@data":
            refuse_duplicates((title for each in attributes for title in each.columns), name)
            if attributes:
                return Header(relation, attributes)
        if keyword == "@relation":
            relation = line[len(keyword) :]
        elif match := _ATTRIBUTE.fullmatch(line):
            attributes.append(_attribute(_unquoted(match[1]), match[2], f"{name}:{number}"))
        else:
            raise DataError(f"{name}:{number}: expected @relation, @attribute or @data.")
    raise DataError(f"{name}: the file has no @data line.")


def refuse_if_too_large(lines: Lines, name: str) -> None:
    """Check the size before any row is expanded, for a sparse file may be small."""
    width = sum(len(attribute.columns) for attribute in read_header(lines, name).attributes)
    if next(islice(lines, _MOST_CELLS // width, None), None):
        raise DataError(f"{name}: written out, the table has over {_MOST_CELLS:,} cells.")


def read_rows(lines: Lines, name: str) -> Iterator[pd.DataFrame]:
    attributes = read_header(lines, name).attributes
    titles = [*map(str, range(len(attributes))), WEIGHT]
    for frame in text_frames(titles, _records(lines, attributes, name)):
        weights = frame.pop(WEIGHT)
        frame = frame.set_axis([attribute.name for attribute in attributes], axis=1)
        if any(attribute.hierarchy for attribute in attributes):
            parts = [
                each.hierarchy.table(column, name) if each.hierarchy else column
                for each, (_, column) in zip(attributes, frame.items(), strict=True)
            ]
            frame = pd.concat(parts, axis=1)
        yield frame if (weights == "1").all() else frame.assign(**{WEIGHT: weights})


def _attribute(title: str, kind: str, place: str) -> Attribute:
    word = next(iter(kind.split()), "").lower()
    if kind.startswith("{") and "}" in kind:
        return Attribute(title, tuple(map(_unquoted, _listed(kind[1 : kind.rindex("}")]))))
    if word == "hierarchical":
        return Attribute(title, hierarchy=Hierarchy.parse(_split(kind[len(word) :]), place))
    if word not in (*_NUMERIC, "string", "date", "key"):
        raise DataError(f"{place}: `{title}` has the type `{word}`, which cannot be read.")
    return Attribute(title, is_numeric=word in _NUMERIC)


def _records(lines: Lines, attributes: list[Attribute], name: str) -> Iterator[Record]:
    defaults = [attribute.default for attribute in attributes]
    for number, line in lines:
        place, own = f"{name}:{number}", "1"
        if line.endswith("}") and (weight := _WEIGHT.search(line)):
            line = line[: weight.start()].rstrip().removesuffix(",").rstrip()
            own = cells.without_point(weight[0][1:-1].strip())
        if line.startswith("{") and line.endswith("}"):
            yield number, [*_sparse_row(line[1:-1], attributes, defaults.copy(), place), own]
        else:
            yield number, [*_dense_row(line, attributes, place), own]


def _dense_row(line: str, attributes: list[Attribute], place: str) -> list[str]:
    tokens = _split(line)
    if len(tokens) != len(attributes):
        tabbed = [part.strip() for part in line.split("\t")]
        others = (each for each in (_WORD.findall(line), tabbed) if len(each) == len(attributes))
        tokens = next(others, tokens)
    if len(tokens) != len(attributes):
        raise DataError(f"{place}: the row has {len(tokens)} values, not {len(attributes)}.")
    return [each.value(token, place) for each, token in zip(attributes, tokens, strict=True)]


def _sparse_row(text: str, attributes: list[Attribute], row: list[str], place: str) -> list[str]:
    entries = list(filter(None, _split(text)))
    if len(entries) == 1 and "\t" in text and len(words := _WORD.findall(text)) % 2 == 0:
        entries = list(map(" ".join, zip(words[::2], words[1::2], strict=True)))
    for entry in entries:
        index, *value = entry.split(maxsplit=1)
        if not value or not index.isdecimal() or len(index) > 9 or int(index) >= len(row):
            raise DataError(f"{place}: `{entry}` is not an attribute's position and a value.")
        row[int(index)] = attributes[int(index)].value(value[0], place)
    return row


def _listed(text: str) -> list[str]:
    values = _split(text)
    return _WORD.findall(text) if len(values) == 1 and text.strip() else values


def _split(text: str) -> list[str]:
    if "'" not in text and '"' not in text:
        return [part.strip() for part in text.split(",")]
    parts = [part.strip() for part in _CELL.findall(text)]
    return parts if text.endswith(",") else parts[:-1]


def _unquoted(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1]).strip()
