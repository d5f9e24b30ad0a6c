"""Parsing cells such as `1 220 €`, `(4.5)` and `<8` into numbers, units and bounds."""

import re
import unicodedata
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow
import pyarrow.compute as pc

from semiprior.io.cells import DIGITS, GROUPING, with_ascii_digits
from semiprior.io.distinct import DistinctCells, Mask, Numbers, Readings
from semiprior.io.provenance import provenance_of

_BEFORE, _AFTER = r"(?:[^0-9.,]|[A-Za-z]\.){0,12}", "[^0-9]{0,20}"
_PARTS = (
    f"^(?P<before>{_BEFORE})(?P<digits>[.,]?[0-9](?:[0-9.,{GROUPING}]*[0-9])?\\.?"
    f"(?:[eE][-+]?[0-9]+)?)(?P<after>{_AFTER})$"
)
# With # for the digits, and $ for the sign of any currency.
_MONEY = r"[A-Z]{0,2}\$|USD|EUR|GBP|CHF|JPY|CNY|INR|[CA][AU]D|[SND][EOK]K|PLN|BRL|Rs\.?|kr\.?"
_AFFIXES = re.compile(
    rf"(?P<bound>[<>≤≥]?)=?(?P<sign>[-−–+(]?)(?P<money>{_MONEY}|)(?P<inner>[-−(]?)#"
    r"(?P<unit>(?:[^\W\d_]|[%‰°$/])(?:[^\W\d_]|[$/.])*|)(?P<tail>[-+)]?)"
)
_MINUS = ("-", "−", "–", "(")
_LONGEST_SYMBOL = 3


class _Affixes(NamedTuple):
    sign: float = np.nan
    unit: str = ""
    bound: int = 0


@dataclass(frozen=True)
class Amounts:
    """A column's cells as amounts. `bounds` are −1 for "less than", 1 for "more than", else 0."""

    cells: DistinctCells
    readings: Readings
    units: np.ndarray
    bounds: np.ndarray

    @classmethod
    def of(cls, cells: DistinctCells) -> "Amounts":
        texts = pyarrow.array([*map(with_ascii_digits, cells.texts)], pyarrow.large_string())
        before, digits, after = pc.extract_regex(texts, _PARTS).flatten()
        if cells.name in provenance_of(cells.frame).decimal_commas:
            digits = pc.replace_substring(digits, ".", ",")
        shapes = pc.binary_join_element_wise(before, after, pyarrow.scalar("#", texts.type))
        coded = shapes.fill_null("").dictionary_encode()
        found = zip(*map(_affixes, coded.dictionary.to_pylist()), strict=True)
        signs, units, bounds = (np.array(each)[coded.indices.to_numpy()] for each in found)
        by_mark = {mark: signs * _numbers(digits, mark) for mark in DIGITS}
        return cls(cells, Readings(by_mark), units, bounds)

    def signs_in(self, chosen: Mask) -> str:
        """Which of the point and the comma these cells hold."""
        texts = with_ascii_digits("".join(self.cells.present(chosen)))
        if self.cells.name in provenance_of(self.cells.frame).decimal_commas:
            return "," if "." in texts else ""
        return "".join(mark for mark in DIGITS if mark in texts)


def _numbers(digits: pyarrow.Array, mark: str) -> Numbers:
    suited = pc.if_else(pc.match_substring_regex(digits, f"^{DIGITS[mark]}$"), digits, None)
    bare = pc.replace_substring_regex(suited, f"[^{mark}0-9eE+-]", "")
    numbers = pc.replace_substring(bare, mark, ".").cast("float64").to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _affixes(shape: str) -> _Affixes:
    shape = "".join(shape.split())
    match = _AFFIXES.fullmatch(
        "".join("$" if unicodedata.category(c) == "Sc" else c for c in shape)
    )
    if not match or ("(" in shape) != (")" in shape):
        return _Affixes()
    unit = "".join(shape[slice(*match.span(part))] for part in ("money", "unit")).rstrip(".")
    if len(unit) > _LONGEST_SYMBOL:  # 1 year, 2 Years
        unit = unit.casefold().removesuffix("s")
    is_negative = any(match[part] in _MINUS for part in ("sign", "inner", "tail"))
    is_more = match["bound"] in (">", "≥") or match["tail"] == "+"
    return _Affixes(-1.0 if is_negative else 1.0, unit, 1 if is_more else -bool(match["bound"]))
