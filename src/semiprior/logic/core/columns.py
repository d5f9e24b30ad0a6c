"""A declared column and the values that it can take."""

import unicodedata
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semiprior.errors import did_you_mean, some_of
from semiprior.io import cells
from semiprior.io.cells import YES_NO, Value

UNKNOWN = -1


class Cut(NamedTuple):
    """A threshold on the number line: just below `at`, or just above it."""

    at: float
    above: bool


@dataclass(frozen=True)
class TextTest:
    """A test of whether `pattern` occurs, in any case, in the table's column `source`.

    It runs on RE2, whose time is linear in the text's length.

    Attributes:
        folds: Whether the pattern is for texts as `caseless` gives them.
    """

    source: str
    pattern: str
    folds: bool = False

    def passes(self, texts: Sequence[str]) -> NDArray[np.bool_]:
        """Whether each text passes. Raises `ValueError` if RE2 refuses the pattern."""
        import pyarrow.compute  # slow to load, and most rules need none

        array = pyarrow.array(
            [*map(caseless, texts)] if self.folds else texts, pyarrow.large_string()
        )
        found = pyarrow.compute.match_substring_regex(array, self.pattern, ignore_case=True)
        return found.to_numpy(zero_copy_only=False)


def caseless(text: str) -> str:
    """The text under Unicode's full case folding, with the Turkish İ and ı as i."""
    return unicodedata.normalize("NFKC", text).casefold().replace("i\u0307", "i").replace("ı", "i")


@dataclass(frozen=True)
class Column:
    """A finite-domain variable. A numeric input's values are the intervals between its `cuts`.

    An input with a `test` is no column of the table, but says whether one's text passes. A
    derived column is like a label, but has no logits: the labels and inputs fix it.
    """

    name: str
    values: tuple[Value, ...] = YES_NO
    is_input: bool = False
    cuts: tuple[Cut, ...] | None = None
    test: TextTest | None = None
    is_derived: bool = False

    @property
    def is_label(self) -> bool:
        return not (self.is_input or self.is_derived)

    @property
    def source(self) -> str:
        """The table's column that it is read from."""
        return self.test.source if self.test else self.name

    @property
    def is_yes_no(self) -> bool:
        return isinstance(self.values[0], bool)

    @cached_property
    def is_integer(self) -> bool:
        return all(isinstance(value, int) for value in self.values)

    @property
    def states(self) -> int:
        """An input has one state more than it has values: empty, which comes last."""
        return len(self.values) + self.is_input

    @property
    def width(self) -> int:
        """How many logits the column has."""
        if not self.is_label:
            return 0
        return 1 if self.is_yes_no else len(self.values)

    def position(self, text: str) -> int | None:
        """Which value a cell's text stands for, if any. `1,5` may stand for 1.5."""
        if (position := self._position(text)) is not None:
            return position
        meant = {self._position(plain) for plain in cells.plain_numbers(text)} - {None}
        return meant.pop() if len(meant) == 1 else None

    def _position(self, text: str) -> int | None:
        if self.is_yes_no:
            truth = cells.truth(text)
            return None if truth is None else int(truth)
        if text in self._by_text:
            return self._by_text[text]
        number = cells.number(text)
        if number is not None and self.cuts is not None:
            return bisect_left(self.cuts, (number, True))
        if number is not None and number in self._by_number:
            return self._by_number[number]
        whole = cells.whole_number(text)
        if whole is not None and str(whole) in self._by_text:
            return self._by_text[str(whole)]
        return self._by_truth.get(cells.truth(text))

    def no_such_value(self, text: str) -> str:
        """The error message for a text that is none of the values."""
        if self.cuts is not None:
            return f"`{self.name}` is a number, and `{text}` is not."
        allowed = ["no", "yes"] if self.is_yes_no else [str(value) for value in self.values]
        hint = "" if cells.number(text) is not None else did_you_mean(text, allowed)
        listed = some_of(allowed, 30)
        return f"`{text}` is not a value of `{self.name}`.{hint} Its values are {listed}."

    @cached_property
    def _by_text(self) -> dict[str, int]:
        return {str(value): position for position, value in enumerate(self.values)}

    @cached_property
    def _by_number(self) -> dict[float, int]:
        return {value: at for at, value in enumerate(self.values) if not isinstance(value, str)}

    @cached_property
    def _by_truth(self) -> dict[bool | None, int]:
        """Lets `True` stand for the 1 of `0..1`, or the yes of `{no, yes}`."""
        by_truth = {cells.truth(text): at for text, at in self._by_text.items()}
        return by_truth if len(self.values) == 2 and by_truth.keys() == set(YES_NO) else {}


def numeric_input(name: str, cuts: tuple[Cut, ...]) -> Column:
    """An input whose values are the intervals between the cuts."""
    lows = ["(-inf", *(f"{'(' if cut.above else '['}{cut.at}" for cut in cuts)]
    highs = [*(f"{cut.at}{']' if cut.above else ')'}" for cut in cuts), "inf)"]
    intervals = tuple(f"{low}, {high}" for low, high in zip(lows, highs, strict=True))
    return Column(name, intervals, is_input=True, cuts=cuts)
