"""The source text of rules, and locations in it for error messages."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from semiprior.errors import RulesError

Format = Literal["rules", "cnf", "sdd"]

_SHOWN = 120


@dataclass(frozen=True)
class Source:
    """The text of some rules with the tables that it names: all that is needed to parse it again.

    Attributes:
        version: Of the rule language. A stored model keeps the one that it was fitted with.
    """

    name: str
    text: str
    format: Format = "rules"
    attachments: Mapping[str, str] = field(default_factory=dict)
    version: int = 3


@dataclass(frozen=True, slots=True)
class Place:
    """A span within one line of a source text."""

    file: str
    line: int
    column: int
    length: int
    text: str  # the whole line

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"

    @property
    def quote(self) -> str:
        text = self.text.strip()
        return text if len(text) <= _SHOWN else f"{text[:_SHOWN]} ..."

    def error(self, message: str) -> RulesError:
        """An error that shows the line, with the place underlined."""
        start = max(0, self.column - 1 - _SHOWN // 2) if len(self.text) > _SHOWN else 0
        shown = self.text[start : start + _SHOWN].replace("\t", " ")
        indent = self.column - 1 - start
        carets = "^" * max(1, min(self.length, len(shown) - indent))
        return RulesError(f"{self}: {message}\n    {shown}\n    {' ' * indent}{carets}")


def whole_line(file: str, line: int, text: str) -> Place:
    return Place(file, line, 1, len(text), text)


def read_text(path: Path, most: int) -> str:
    """Read a file of at most `most` characters."""
    try:
        with path.open(encoding="utf-8-sig") as stream:
            text = stream.read(most + 1)
    except UnicodeDecodeError as error:
        raise RulesError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from error
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise RulesError(f"{path}: cannot read the file: {reason}.") from error
    check_size(str(path), text, most)
    return text


def check_size(name: str, text: str, most: int) -> None:
    if len(text) > most:
        raise RulesError(f"{name}:1:1: the file is longer than the limit of {most:,} characters.")
