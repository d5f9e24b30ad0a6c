"""Hashing rare words and values, so that a model file does not spell them.

A hash hides a value from a reader, but lets a guess be checked. It is no formal privacy.
"""

from collections.abc import Mapping, Sequence

import mmh3

# A text, or its hash.
Stored = str | int

FEWEST_ROWS = 5


def hash_of(text: str) -> int:
    """Unsigned MurmurHash3 of the UTF-8, with A to Z in small letters. Model files rely on it."""
    return mmh3.hash(text.encode(errors="surrogatepass").lower(), signed=False)


def concealed(values: Sequence[Stored], rows_with: Mapping[str, int]) -> list[Stored]:
    """The values, with a hash in place of each that fewer than `FEWEST_ROWS` rows have."""
    return [
        hash_of(each)
        if isinstance(each, str) and each and rows_with.get(each, 0) < FEWEST_ROWS
        else each
        for each in values
    ]


class Positions:
    """A look-up from a text to its place among plain and hashed values, from `first` on."""

    def __init__(self, values: Sequence[Stored], first: int = 0) -> None:
        numbered = [*enumerate(values, first)][::-1]
        self.by_text = {value: at for at, value in numbered if isinstance(value, str)}
        self.by_hash = {value: at for at, value in numbered if isinstance(value, int)}

    def get(self, text: str) -> int | None:
        found = self.by_text.get(text)
        return self.by_hash.get(hash_of(text)) if found is None and self.by_hash else found
