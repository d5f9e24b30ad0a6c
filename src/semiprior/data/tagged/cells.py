"""What one cell says: a sentence's words, their tags, or spans by their characters."""

import ast
import json
import re
import warnings
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from semiprior.data.tagged.schemes import OUTSIDE, Span, Tags
from semiprior.errors import DataError, counted, shortened
from semiprior.io.cells import number, text_of, whole_number

BLANKS = ("_", "?")

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_ACCENTS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0981-\u0dff"
# Letters, digits, or any one other character. Thai, Japanese and Chinese go by the character.
_FINE = re.compile(rf"\d+|(?:[^\W\d_{_UNSPACED}]|[{_ACCENTS}])+|\S")
_SPACED = re.compile(r"\S+")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_NUMPY_LIST = re.compile(rf"\[\s*(?:(?:{_QUOTED})\s+)+(?:{_QUOTED})\s*\]")
_KEYS = (
    ("start", "start_offset", "start_char", "begin"),
    ("end", "end_offset", "end_char"),
    ("label", "labels", "type", "tag", "entity"),
)
USUAL_KEYS = tuple(keys[0] for keys in _KEYS)


@dataclass(frozen=True)
class Sentence:
    """A text, its words, and where in it they start."""

    text: str
    words: list[str]
    starts: list[int]

    @classmethod
    def of(cls, cell: Any, *, is_fine: bool) -> "Sentence":
        """Text is cut at spaces, or finely at signs too. A list is cut already."""
        entries = listed(cell)
        if entries is None or (isinstance(cell, str) and not _are_texts(entries)):
            text = "" if is_missing(cell) else cell if isinstance(cell, str) else text_of(cell)
            found = list((_FINE if is_fine else _SPACED).finditer(text))
            return cls(text, [each[0] for each in found], [each.start() for each in found])
        if not _are_texts(entries):
            raise DataError(f"expected a text or a list of words, not `{shortened(cell)}`.")
        words = list(map(str, entries))
        starts = list(accumulate((len(word) + 1 for word in words), initial=0))
        return cls(" ".join(words), words, starts[:-1])

    def located(self, span: Span) -> dict[str, Any]:
        """A span of words, by its characters."""
        start, end = self.starts[span.start], self.ends[span.stop - 1]
        return {"start": start, "end": end, "label": span.kind, "text": self.text[start:end]}

    @property
    def ends(self) -> list[int]:
        return [start + len(word) for start, word in zip(self.starts, self.words, strict=True)]


def is_missing(cell: Any) -> bool:
    return pd.isna(cell) is True or (isinstance(cell, str) and not cell.strip())


def listed(cell: Any) -> list[Any] | None:
    """A list, or a text that JSON, Python or NumPy has written for one. Otherwise None."""
    if isinstance(cell, list | tuple | np.ndarray):
        return list(cell)
    if not isinstance(cell, str) or not (text := cell.strip()).startswith("["):
        return None
    if _NUMPY_LIST.fullmatch(text):  # Python would join its entries into one
        text = f"[{','.join(re.findall(_QUOTED, text))}]"
    for parse in (json.loads, ast.literal_eval):
        with (
            suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
            warnings.catch_warnings(action="ignore"),
        ):
            if isinstance(found := parse(text), list):
                return found
    return None


def holds_spans(cell: Any) -> bool:
    nested = Mapping | list | tuple | np.ndarray
    return any(isinstance(entry, nested) for entry in listed(cell) or [])


def keys_in(cells: list[Any]) -> tuple[str, ...]:
    """Those of the first span that has any."""
    entries = (entry for cell in cells for entry in listed(cell) or [])
    first: Mapping = next((entry for entry in entries if isinstance(entry, Mapping)), {})
    return tuple(next((key for key in keys if key in first), keys[0]) for keys in _KEYS)


def tags_in(cell: Any, sentence: Sentence, marks: Collection[str]) -> Tags:
    entries = listed(cell)
    if holds_spans(cell):
        raise DataError("expected a tag for each word, as the model has them, and not spans.")
    entries = text_of(cell).split() if entries is None else entries
    texts = [None if is_missing(entry) else text_of(entry) for entry in entries]
    tags = [None if text in BLANKS or text in marks else text for text in texts]
    if len(tags) != len(sentence.words):
        cure = f"Give a tag for each word of `{shortened(sentence.text, 50)}`"
        if len(tags) <= 1:
            cure += f". If `{shortened(cell, 20)}` means no label, name it with --unknown"
        sizes = f"{counted(len(sentence.words), 'word')} and {counted(len(tags), 'tag')}"
        raise DataError(f"there are {sizes}. {cure}.")
    for tag in (tag for tag in tags if tag and number(tag) is not None):
        raise DataError(
            f"the tag `{tag}` is a number, which does not say where spans start and end. Write "
            "the tags' names, such as O and B-place."
        )
    return tags


def spans_as_tags(cell: Any, sentence: Sentence) -> Tags:
    """In BIO."""
    if (entries := listed(cell)) is None:
        raise _no_span(cell)
    tags: Tags = [OUTSIDE] * len(sentence.words)
    firsts = {start: at for at, start in enumerate(sentence.starts)}
    lasts = {end: at for at, end in enumerate(sentence.ends)}
    for start, end, kind, shown in dict.fromkeys(map(_span, entries)):
        covered = sentence.text[start:end]
        first = firsts.get(end - len(covered.lstrip()))
        last = lasts.get(start + len(covered.rstrip()))
        is_whole = len(covered) == end - start and (shown or covered).split() == covered.split()
        if first is None or last is None or first > last or not is_whole:
            wanted = f"`{shortened(shown, 40)}`" if shown else "whole words"
            raise DataError(
                f"the span from {start} to {end} covers `{shortened(covered, 40)}`, and not "
                f"{wanted}. Count characters from 0 at the text's first word, and end past the "
                "span's last."
            )
        if any(tag != OUTSIDE for tag in tags[first : last + 1]):
            raise DataError(f"the span `{shortened(covered, 40)}` overlaps another. Keep one.")
        tags[first : last + 1] = [f"B-{kind}", *[f"I-{kind}"] * (last - first)]
    return tags


def _span(entry: Any) -> tuple[int, int, str, str]:
    """Its start, end and kind, and its text if it shows that."""
    fields, shown = listed(entry) or [], None
    if isinstance(entry, Mapping):
        shown = entry.get("text")
        fields = [next((entry[key] for key in keys if key in entry), None) for keys in _KEYS]
    if len(fields) == 3:
        start, end = (whole_number(text_of(each)) for each in fields[:2])
        kinds = listed(fields[2]) or [fields[2]]
        is_named = len(kinds) == 1 and isinstance(kinds[0], str) and kinds[0].strip()
        if start is not None and end is not None and 0 <= start < end and is_named:
            return start, end, text_of(kinds[0]), shown if isinstance(shown, str) else ""
    raise _no_span(entry)


def _no_span(found: Any) -> DataError:
    return DataError(f'expected spans such as [[0, 4, "place"]], not `{shortened(found, 60)}`.')


def _are_texts(entries: list[Any]) -> bool:
    return all(isinstance(entry, str) for entry in entries)
