"""Tests of a column of text. They run on RE2, whose time is linear in the text's length."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# RE2's own \b knows only ASCII.
_GAP = r"[^\pL\pM\pN_]"
# A word also ends at an emoji's variation selector, and at a script that writes no spaces.
_OTHER_SCRIPT = (
    r"[\x{fe00}-\x{fe0f}\x{20e3}\x{30fc}\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}"
    r"\p{Myanmar}]"
)
_APOSTROPHES = "'’"
_WITHOUT_SPACES = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")


@dataclass(frozen=True)
class TextTest:
    """Whether `pattern` occurs, in any case, in the table's column `source`.

    Attributes:
        folds: Whether the pattern is for texts as `caseless` gives them.
    """

    source: str
    pattern: str
    folds: bool = False

    def passes(self, texts: Sequence[str]) -> NDArray[np.bool_]:
        """Raises `ValueError` if RE2 refuses the pattern."""
        import pyarrow.compute  # slow to load, and most rules need none

        array = pyarrow.array(
            [*map(caseless, texts)] if self.folds else texts, pyarrow.large_string()
        )
        found = pyarrow.compute.match_substring_regex(array, self.pattern, ignore_case=True)
        return found.to_numpy(zero_copy_only=False)


def caseless(text: str) -> str:
    """By Unicode's full case folding, and with the Turkish İ and ı as i."""
    return unicodedata.normalize("NFKC", text).casefold().replace("i\u0307", "i").replace("ı", "i")


def whole_words(phrases: Iterable[str], *, knows_scripts: bool = True) -> str:
    """A pattern for any of the phrases, with any space between their words."""
    by_ends: dict[tuple[str, str], list[str]] = {}
    for phrase in map(str.strip, phrases):
        words = ("".join(map(_literal, word)) for word in phrase.split())
        ends = _edge(phrase[0], "^", knows_scripts), _edge(phrase[-1], "$", knows_scripts)
        by_ends.setdefault(ends, []).append(r"[\s\pZ]+".join(words))
    return "|".join(
        f"{before}(?:{'|'.join(patterns)}){after}" for (before, after), patterns in by_ends.items()
    )


def _literal(character: str) -> str:
    return f"[{_APOSTROPHES}]" if character in _APOSTROPHES else re.escape(character)


def _edge(character: str, end: str, knows_scripts: bool) -> str:
    """What must stand beside a phrase that starts or ends with this character."""
    if not _ends_word(character):
        return ""
    others = [_OTHER_SCRIPT] * knows_scripts
    # Korean joins its particles to a foreign word.
    others += [r"\p{Hangul}"] * (knows_scripts and character.isascii())
    return f"(?:{'|'.join([end, _GAP, *others])})"


def _ends_word(character: str) -> bool:
    """A sign such as £ needs no gap beside it, and nor does a script that writes none."""
    is_in_word = character == "_" or unicodedata.category(character)[0] in "LMN"
    return is_in_word and not unicodedata.name(character, "").startswith(_WITHOUT_SPACES)
