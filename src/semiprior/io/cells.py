"""Parsing a single cell: as missing, yes or no, a number, or a word."""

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

# How programs and people write a missing number or date. In a column of words these stay words.
GAPS = frozenset(
    [
        *("", "?", "-", "--", "–", "—", ".", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat"),
        *("null", "(null)", "\\n", "none", "unknown", "missing", "0000-00-00"),
        "0000-00-00 00:00:00",
    ]
)
SHEET_ERRORS = frozenset(["#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!"])
MARKS_OF_UNKNOWN = GAPS | SHEET_ERRORS | {"-1", "unlabelled", "unlabeled"}

_SURROGATE = re.compile("[\ud800-\udfff]")
_WIDE = re.compile(r"(?![0-9])\d|[\uff01-\uff5e\uffe0-\uffe6]")

GROUPING = " '’\u00a0\u2009\u202f"
_IN_LAKHS = "[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
# A number's digits, by its decimal mark.
DIGITS = {
    mark: (
        f"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{other}{GROUPING}][0-9]{{3}})+{more})"
        f"(?:[{mark}][0-9]*)?(?:[eE][-+]?[0-9]+)?"
    )
    for mark, other, more in [(".", ",", f"|{_IN_LAKHS}"), (",", ".", "")]
}


def composed(text: str) -> str:
    """The text in Unicode's NFC, since macOS and others store accented letters in two ways."""
    if text.isascii():
        return text
    return _SURROGATE.sub("\ufffd", unicodedata.normalize("NFC", text))  # half of a cut emoji


def with_ascii_digits(text: str) -> str:
    """`１２．５` and `١٢` as `12.5` and `12`."""
    return text if text.isascii() else _WIDE.sub(_narrow, text)


def _narrow(match: re.Match[str]) -> str:
    sign = match[0]
    return str(int(sign)) if sign.isdecimal() else unicodedata.normalize("NFKC", sign)


def folded(text: str) -> str:
    """A normal form, the same for values that differ only in case, width or a full stop."""
    return unicodedata.normalize("NFKC", text).casefold().removesuffix(".")


def text_of(cell: object) -> str:
    """A cell as text. A float that holds a whole number is spelt as that number."""
    if isinstance(cell, str):
        return composed(cell.strip()).replace("\r\n", "\n")
    text = str(cell)
    return text.removesuffix(".0") if _WHOLE.fullmatch(text) else text


def whole_number(text: str) -> int | None:
    match = _WHOLE.fullmatch(text)
    return int(match[1]) if match else None


def without_point(text: str) -> str:
    """`12.0` as `12`."""
    whole = whole_number(text)
    return text if whole is None else str(whole)


def number(text: str) -> float | None:
    if not NUMBER.fullmatch(text):
        return None
    value = float(text)
    return value if math.isfinite(value) else None


def plain_number(text: str, mark: str) -> str | None:
    """`−1.234,5` as `-1234.5`, if the text is a number with this decimal mark."""
    if not re.fullmatch(f"[-−+]?{DIGITS[mark]}", text):
        return None
    plain = re.sub(f"[^{mark}0-9eE+−-]", "", text).replace(mark, ".").replace("−", "-")
    return plain if NUMBER.fullmatch(plain) else None


def plain_numbers(text: str) -> set[str]:
    """What a local spelling of a number could mean."""
    return {plain for mark in DIGITS if (plain := plain_number(text, mark))} - {text}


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
