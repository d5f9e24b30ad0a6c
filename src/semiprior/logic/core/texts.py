"""Tests of a column of text. They run on RE2, whose time is linear in the text's length."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# RE2's own \b knows only ASCII.
_BEFORE, _AFTER = r"(?:^|[^\pL\pM\pN_])", r"(?:$|[^\pL\pM\pN_])"
_APOSTROPHES = "'’"
_WITHOUT_SPACES = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")


@dataclass(frozen=True)
class TextTest:
    """Whether `pattern` occurs, in any case, in the table's column `source`."""

    source: str
    pattern: str

    def passes(self, texts: Sequence[str]) -> NDArray[np.bool_]:
        """Raises `ValueError` if RE2 refuses the pattern."""
        import pyarrow.compute  # slow to load, and most rules need none

        array = pyarrow.array(texts, pyarrow.large_string())
        found = pyarrow.compute.match_substring_regex(array, self.pattern, ignore_case=True)
        return found.to_numpy(zero_copy_only=False)


def whole_words(phrases: Iterable[str]) -> str:
    """A pattern for any of the phrases, with any space between their words."""
    by_ends: dict[tuple[bool, bool], list[str]] = {}
    for phrase in map(str.strip, phrases):
        words = ("".join(map(_literal, word)) for word in phrase.split())
        ends = _ends_word(phrase[0]), _ends_word(phrase[-1])
        by_ends.setdefault(ends, []).append(r"[\s\pZ]+".join(words))
    return "|".join(
        f"{_BEFORE * before}(?:{'|'.join(patterns)}){_AFTER * after}"
        for (before, after), patterns in by_ends.items()
    )


def _literal(character: str) -> str:
    return f"[{_APOSTROPHES}]" if character in _APOSTROPHES else re.escape(character)


def _ends_word(character: str) -> bool:
    """A sign such as £ needs no gap beside it, and nor does a script that writes none."""
    is_in_word = character == "_" or unicodedata.category(character)[0] in "LMN"
    return is_in_word and not unicodedata.name(character, "").startswith(_WITHOUT_SPACES)
