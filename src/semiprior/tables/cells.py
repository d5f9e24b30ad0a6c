"""What a cell means: nothing, yes or no, a number, or a word."""

import math
import re
import unicodedata
from collections.abc import Collection

Value = bool | int | float | str

YES_NO = (False, True)
SPELLINGS = (("0", "1"), ("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t"))
_TRUTHS = {word: bool(truth) for pair in SPELLINGS for truth, word in enumerate(pair)}

# No leading zeros: 007 is a code, not a number.
_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,17})(?:\.0+)?")
NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")


def composed(text: str) -> str:
    """The one spelling of accented letters, which macOS and others store in two ways."""
    return unicodedata.normalize("NFC", text)


def text_of(cell: object) -> str:
    """A cell as text. A float that holds a whole number is spelt as that number."""
    if isinstance(cell, str):
        return composed(cell.strip())
    text = str(cell)
    return text.removesuffix(".0") if _WHOLE.fullmatch(text) else text


def whole_number(text: str) -> int | None:
    match = _WHOLE.fullmatch(text)
    return int(match[1]) if match else None


def number(text: str) -> float | None:
    if not NUMBER.fullmatch(text):
        return None
    value = float(text)
    return value if math.isfinite(value) else None


def truth(text: str) -> bool | None:
    """Whether the text says yes or no, or None if it says neither."""
    whole = whole_number(text)
    return _TRUTHS.get(text.casefold() if whole is None else str(whole))


def are_yes_no(texts: Collection[str]) -> bool:
    if any(truth(text) is None for text in texts):
        return False
    # Letters from different pairs, such as T and N, are codes.
    letters = {text.casefold() for text in texts if len(text) == 1 and text.isalpha()}
    return letters <= {"y", "n"} or letters <= {"t", "f"}


def values_found(texts: Collection[str]) -> tuple[Value, ...]:
    """The domain of a column that holds these texts: yes/no, or the values in order."""
    if are_yes_no(texts):
        return YES_NO
    wholes = {whole for text in texts if (whole := whole_number(text)) is not None}
    if all(whole_number(text) is not None for text in texts):
        return tuple(sorted(wholes))
    return tuple(sorted(set(texts)))
