"""Classes of characters for RE2, spelt out, since its Unicode tables are not Python's."""

import re
from collections.abc import Callable, Iterable
from functools import cache

import regex


@cache
def every_character() -> str:
    """Those of the planes in use, but for surrogates and the two private planes."""
    codes = (*range(0xD800), *range(0xE000, 0x34000), *range(0xE0000, 0xE1000))
    return "".join(map(chr, codes))


@cache
def matching(pattern: str) -> str:
    """The class of the characters that a pattern of the package `regex` matches."""
    return _spelt(regex.findall(pattern, every_character()))


@cache
def passing(test: Callable[[str], bool]) -> str:
    return _spelt(filter(test, every_character()))


def _spelt(characters: Iterable[str]) -> str:
    marks = bytearray(0x110000)
    for each in characters:
        marks[ord(each)] = 1
    runs = (run.span() for run in re.finditer(b"\x01+", marks))
    return "[" + "".join(rf"\x{{{start:x}}}-\x{{{stop - 1:x}}}" for start, stop in runs) + "]"
