"""Reading and writing CoNLL: a line for each word, and an empty one after each sentence."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice
from typing import BinaryIO

import pandas as pd

from semiprior.errors import DataError, counted
from semiprior.io.cells import composed
from semiprior.io.records import in_batches

WORDS, TAGS = "words", "tags"

_UNIVERSAL = ("id", WORDS, "lemma", TAGS, "xpos", "feats", "head", "deprel", "deps", "misc")
_BLANK = "_"
_SAMPLE, _WORDS_IN_A_ROW = 500, 100
# `#` is a word too, so a comment must look like one.
_COMMENT = re.compile(r"# ?(?:[\w.:-]+ =(?: |$)|newdoc|newpar|(?:begin|end) document|id )")
_SPACES = " \t\r\n"  # any other space is a word
_PART_OR_GAP = re.compile("[0-9]+[-.][0-9]+")
_SPAN_TAG = re.compile("O|[BIMESLU]-.+")

Line = tuple[int, list[str]]


def sentence_frames(
    lines: Iterable[str], name: str, *, is_universal: bool
) -> Iterator[pd.DataFrame]:
    """A row for each sentence. Each cell lists its words' entries, or is missing if blank."""
    rest = _sentences(lines, is_universal)
    first = list(islice(rest, _SAMPLE))
    titles = list(_UNIVERSAL) if is_universal else _titles(first)
    for batch in in_batches(chain(first, rest), _WORDS_IN_A_ROW):
        rows = [_row(sentence, titles, name) for sentence in batch]
        starts = pd.Index([sentence[0][0] for sentence in batch], name="line")
        yield pd.DataFrame(rows, starts, titles, dtype=object)


def write_sentences(batches: Iterable[pd.DataFrame], stream: BinaryIO, name: str) -> int:
    """Write a tab-separated column for each of the frame's, and count the sentences."""
    rows = 0
    for frame in batches:
        for cells in frame.to_numpy().tolist():
            count = len(cells[0]) if isinstance(cells[0], list) else 0
            columns = [[None] * count if cell is None else cell for cell in cells]
            rows += 1
            if not count or not all(isinstance(c, list) and len(c) == count for c in columns):
                raise DataError(
                    f"{name}: a CoNLL file holds only words and their tags, and row {rows} has "
                    "none, or something else. Write a table such as .csv or .jsonl."
                )
            for entries in zip(*columns, strict=True):
                line = "\t".join(_on_one_line(entry or "") or _BLANK for entry in entries)
                stream.write(f"{line}\n".encode())
            stream.write(b"\n")
    return rows


def _sentences(lines: Iterable[str], is_universal: bool) -> Iterator[list[Line]]:
    numbered = enumerate((composed(line).strip(_SPACES) for line in lines), start=1)
    for is_filled, block in groupby(numbered, lambda each: _is_inside(each[1])):
        sentence: list[Line] = []
        for number, line in block if is_filled else ():
            if not sentence and (line.startswith("#") if is_universal else _COMMENT.match(line)):
                continue
            cells = [cell.strip(_SPACES) for cell in re.split("\t" if "\t" in line else " +", line)]
            if not (is_universal and _PART_OR_GAP.fullmatch(cells[0])):
                sentence.append((number, cells))
        while sentence and _is_tabbed_comment(*(cells for _, cells in sentence)):
            del sentence[0]
        if sentence:
            yield sentence


def _is_tabbed_comment(first: list[str], *others: list[str]) -> bool:
    """Whether a line of `#`, a tab and more is unlike the lines of its sentence."""
    if first[0] != "#" or len(first) < 2 or _SPAN_TAG.fullmatch(first[-1]):
        return False
    words = [cells for cells in others if cells[0] != "#"]
    is_numbered = bool(words) and len(words[0]) > 2 and words[0][0] in ("0", "1")
    is_prose = any(re.search("[ =/]|[0-9]{2}", cell) for cell in first[1:])
    return is_numbered or is_prose or (bool(words) and len(words[0]) != len(first))


def _on_one_line(entry: str) -> str:
    return re.sub(f"[{_SPACES}]+", " ", entry).strip(" ")


def _is_inside(line: str) -> bool:
    return bool(line) and not line.startswith("-DOCSTART-")


def _titles(sentences: list[list[Line]]) -> list[str]:
    """Guess the titles. The word is first, or after its number, and the tag last; or reversed."""
    lines = [cells for sentence in sentences for _, cells in sentence]
    is_numbered = any(len(sentence) > 1 for sentence in sentences) and all(
        len(cells) > 1 and cells[0] in (str(at), str(at + 1))
        for sentence in sentences
        for at, (_, cells) in enumerate(sentence)
    )
    word = int(is_numbered)
    widths = pd.Series([len(cells) for cells in lines if len(cells) > word + 1], dtype=int)
    width = int(widths.mode().max()) if len(widths) else word + 2
    titles = [f"column{at + 1}" for at in range(width)]
    is_reversed = width == 2 and len(widths) and _leads_with_tags(lines)
    tag = _tag_column([cells for cells in lines if len(cells) == width], word, is_numbered)
    titles[word], titles[tag] = (TAGS, WORDS) if is_reversed else (WORDS, TAGS)
    return titles


def _tag_column(lines: list[list[str]], word: int, is_numbered: bool) -> int:
    """The last column that holds tags of spans, since notes may follow; or else the last.

    In numbered files it is the first, and the next has the spans that are nested in those.
    """
    columns = [*enumerate(zip(*lines, strict=True))][word + 1 :]
    found = [
        at
        for at, cells in columns
        if 2 * sum(bool(_SPAN_TAG.fullmatch(cell)) for cell in cells)
        > len(cells) - cells.count(_BLANK) - cells.count("?")
    ]
    return found[0 if is_numbered else -1] if found else -1


def _leads_with_tags(lines: list[list[str]]) -> bool:
    pairs = [cells for cells in lines if len(cells) == 2 and cells[0] not in (_BLANK, "?")]
    left, right = (sum(bool(_SPAN_TAG.fullmatch(each[at])) for each in pairs) for at in (0, 1))
    return left > len(pairs) / 2 > right


def _row(sentence: list[Line], titles: list[str], name: str) -> list[list[str | None] | None]:
    word, width = titles.index(WORDS), len(titles)
    table = []
    for number, cells in sentence:
        if len(cells) == 1 and titles[0] == TAGS:
            cells = ["", *cells]
        if len(cells) not in (word + 1, width):
            raise DataError(
                f"{name}:{number}: the line has {counted(len(cells), 'column')}, and the file "
                f"{width}. Write `_` for a missing tag, and tabs around a word that holds a space."
            )
        table.append(cells + [""] * (width - len(cells)))
    row: list[list[str | None] | None] = []
    for at, column in enumerate(zip(*table, strict=True)):
        entries = [None if at != word and each in ("", _BLANK) else each for each in column]
        row.append(entries if any(entries) else None)
    return row
