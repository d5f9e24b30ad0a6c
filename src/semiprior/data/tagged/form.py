"""A column of sentences and one of their tags, as a user's table has them."""

import warnings
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np
import pandas as pd

from semiprior.data.tagged import cells
from semiprior.data.tagged.cells import Sentence
from semiprior.data.tagged.schemes import OUTSIDE, Tags, TagScheme
from semiprior.errors import DataError, TableWarning, counted, some_of
from semiprior.inference.chains.lattice import END, START
from semiprior.inference.chains.schemes import allowed_transitions, no_such_tag
from semiprior.io.cells import folded, text_of
from semiprior.io.provenance import row_name, table_name

MOST_TAGS = 400
_MOSTLY = 0.8

Found = TypeVar("Found")


def as_column(given: Any, name: str) -> pd.Series:
    if isinstance(given, pd.DataFrame):
        if given.shape[1] != 1:
            raise DataError(f"{name} must be one column, and has {given.shape[1]}.")
        return given.iloc[:, 0]
    if isinstance(given, pd.Series):
        return given
    if isinstance(given, str | bytes | Mapping) or not hasattr(given, "__iter__"):
        raise DataError(
            f"{name} needs an entry for each sentence, and is a {type(given).__name__}."
        )
    return pd.Series(
        list(given.to_pylist() if hasattr(given, "to_pylist") else given), dtype=object
    )


@dataclass(frozen=True)
class TagReader:
    """A reader of a column of tags.

    Attributes:
        marks: Further spellings of an unknown cell or tag.
        skipped: If a list, it takes the positions of the rows with a slip, in place of an error.
    """

    marks: Collection[str] = ()
    skipped: list[int] | None = None

    def is_empty(self, cell: Any) -> bool:
        if cells.is_missing(cell):
            return True
        return text_of(cell) in (*cells.BLANKS, "-1", *self.marks)

    def each(self, column: pd.Series, read: Callable[[int], Found]) -> list[Found | None]:
        found: list[Found | None] = []
        for row in range(len(column)):
            try:
                found.append(read(row))
            except DataError as error:
                if self.skipped is None:
                    place = f"{table_name(column)}, {row_name(column, row)}"
                    raise DataError(f"{place}: {error}") from None
                self.skipped.append(row)
                found.append(None)
        return found


@dataclass(frozen=True)
class TagForm:
    """How the training table spelt its tags.

    Attributes:
        layout: A cell is a `text` of tags, a `list` of them, or `spans`.
        tags: Those that the model knows, in the order of its outputs.
        text_name, tags_name: The columns' titles.
        span_keys: What spans call their start, their end and their kind.
    """

    layout: Literal["text", "list", "spans"]
    scheme: TagScheme
    tags: Sequence[str] = ()
    text_name: str = "words"
    tags_name: str = "tags"
    span_keys: Sequence[str] = cells.USUAL_KEYS

    @cached_property
    def kinds(self) -> list[str]:
        kinds = (self.scheme.parts(tag)[1] for tag in self.tags)
        return list(dict.fromkeys(kind for kind in kinds if kind is not None))

    def sentences(self, texts: pd.Series) -> list[Sentence]:
        held, is_fine = texts.tolist(), self.layout == "spans"
        found = TagReader().each(texts, lambda row: Sentence.of(held[row], is_fine=is_fine))
        return list(filter(None, found))

    def written(
        self, column: pd.Series, sentences: Sequence[Sentence], reading: TagReader
    ) -> list[Tags | None]:
        """Each row's tags as they stand, or None if it has none."""
        if len(column) != len(sentences):
            raise DataError(
                f"X has {counted(len(sentences), 'row')}, and its tags {len(column):,}."
            )
        held = column.tolist()

        def read(row: int) -> Tags | None:
            if reading.is_empty(cell := held[row]):
                return None
            if self.layout == "spans":
                return cells.spans_as_tags(cell, sentences[row]) or None
            if cells.listed(cell) == []:
                return None
            tags = cells.tags_in(cell, sentences[row], reading.marks)
            return tags if any(tags) else None

        return reading.each(column, read)

    def positions(
        self, column: pd.Series, written: Sequence[Tags | None], reading: TagReader
    ) -> list[list[int] | None]:
        """The same among the model's tags, with −1 for unknown, if a valid sequence has them."""
        return reading.each(column, lambda row: self._positions(written[row]))

    def whole(
        self, column: pd.Series, sentences: Sequence[Sentence], reading: TagReader
    ) -> dict[int, list[str]]:
        """The tags of the rows that have them all, by row. They may be of kinds that are new."""
        written = self.written(column, sentences, reading)

        def read(row: int) -> list[str] | None:
            tags = list(filter(None, written[row] or []))
            for tag in (tag for tag in tags if not self.scheme.is_like(tag)):
                raise DataError(no_such_tag(tag, self.tags))
            return tags if len(tags) == len(sentences[row].words) else None

        return {row: tags for row, tags in enumerate(reading.each(column, read)) if tags}

    def cells(self, predictions: pd.DataFrame) -> list[Any]:
        """A tagger's answers, in this layout."""
        if self.layout == "spans":
            return [[*map(self._spelt, spans)] for spans in predictions["spans"]]
        found = predictions["tags"].tolist()
        return list(map(" ".join, found)) if self.layout == "text" else found

    def _spelt(self, span: dict[str, Any]) -> dict[str, Any]:
        keys = dict(zip(cells.USUAL_KEYS, self.span_keys, strict=True))
        return {keys.get(k, k): [v] if keys.get(k) == "labels" else v for k, v in span.items()}

    def _positions(self, tags: Tags | None) -> list[int] | None:
        if tags is None:
            return None
        for odd in (tag for tag in tags if tag and not self.scheme.fits(tag)):
            others = f"in {self.scheme.name}" if self.scheme.has_prefixes else "without prefixes"
            raise DataError(f"the tag `{odd}` is unlike the others, which are {others}.")
        found, possible = [], self._moves[START]
        for at, tag in enumerate(self.scheme.inward(tags)):
            if tag is not None and tag not in self._numbers:
                raise DataError(no_such_tag(tags[at], self.tags))
            found.append(-1 if tag is None else self._numbers[tag])
            if tag is not None:
                possible = possible & (np.arange(len(self.tags)) == found[-1])
            if not possible.any():
                where = f"follow `{tags[at - 1] or '?'}`" if at else "come first"
                raise DataError(
                    f"in {self.scheme.name}, `{tags[at]}` cannot {where}, at word {at + 1}."
                )
            if at + 1 < len(tags):
                possible = self._moves[:START][possible].any(0)
        if not (possible & self._moves[END]).any():
            raise DataError(f"in {self.scheme.name}, the last span is not closed.")
        return found

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {tag: number for number, tag in enumerate(self.tags)}

    @cached_property
    def _moves(self) -> np.ndarray:
        return allowed_transitions(self.tags, self.scheme.of_chain, None)


def read_tagged(
    texts: pd.Series, column: pd.Series, reading: TagReader
) -> tuple[TagForm, list[Sentence], list[list[int] | None]]:
    """For `fit`: the form that the columns have, the sentences, and their known tags."""
    filled = [cell for cell in column.tolist() if not reading.is_empty(cell)]
    are_lists = any(cells.listed(cell) for cell in filled)
    form = TagForm("list" if are_lists else "text", TagScheme("BIO"))
    if any(map(cells.holds_spans, filled)):
        form = replace(form, layout="spans", span_keys=cells.keys_in(filled))
        _refuse_lists_of_words(texts)
    titles = {"text_name": texts.name, "tags_name": column.name}
    named: dict[str, Any] = {key: name for key, name in titles.items() if isinstance(name, str)}
    sentences = form.sentences(texts)
    written = form.written(column, sentences, reading)
    present = list(filter(None, written))
    scheme = form.scheme if form.layout == "spans" else TagScheme.of(present)
    found = (tag for tags in present for tag in tags if tag and scheme.fits(tag))
    form = replace(form, scheme=scheme, tags=scheme.completed(found), **named)
    _check_tags(form, table_name(column))
    known = form.positions(column, written, reading)
    if not any(known):
        raise DataError(f"{table_name(column)}: no sentence has valid tags.")
    _warn_of_doubts(form, written)
    return form, sentences, known


def _refuse_lists_of_words(texts: pd.Series) -> None:
    if any(isinstance(cell, list | tuple | np.ndarray) for cell in texts.tolist()):
        raise DataError(
            f"{table_name(texts)}: spans count the characters of a text, and these sentences are "
            "lists of words. Give the text itself, or a tag for each word."
        )


def _check_tags(form: TagForm, table: str) -> None:
    if len(form.tags) < 2:
        raise DataError(
            f"{table}: no sentence has a span, or two different tags, in `{form.tags_name}`. Fill "
            "in some."
        )
    if len(form.tags) > MOST_TAGS:
        raise DataError(
            f"{table}: `{form.tags_name}` has {len(form.tags):,} different tags, such as "
            f"{some_of(form.tags, 4)}, and a model takes {MOST_TAGS}. Is it the right column?"
        )


def _warn_of_doubts(form: TagForm, written: list[Tags | None]) -> None:
    doubts = []
    spellings = Counter(map(folded, form.kinds))
    if twins := [f"`{kind}`" for kind in form.kinds if spellings[folded(kind)] > 1]:
        doubts.append(f"{some_of(twins)} differ only in case, and are learnt as different kinds.")
    bare = sum(set(tags) == {OUTSIDE} for tags in written if tags)
    if bare > _MOSTLY * sum(map(bool, written)):
        doubts.append(
            f"{bare:,} labelled sentences have no span, and are learnt as having none. If nobody "
            "has read them, empty their cells, or give --unknown '[]' for empty lists of spans."
        )
    for doubt in doubts:
        warnings.warn(TableWarning(doubt), stacklevel=1)
