"""Formatting Python's names and values, and columns' declarations, as rules text."""

import math
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from itertools import groupby, product
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np

from semiprior.errors import RulesError, shortened
from semiprior.io.cells import Value, composed
from semiprior.logic.core.columns import Column
from semiprior.logic.language.syntax import spell_name, spell_value

_NAMES_ON_A_LINE = 8


class Declaration(NamedTuple):
    """A column as it is written in a declaration. `domain` is what follows the name."""

    role: str
    name: str
    domain: str

    @classmethod
    def of(cls, column: Column) -> "Declaration":
        role = "input" if column.is_input else "derived" if column.is_derived else "label"
        if column.cuts is not None:
            return cls(role, column.name, " number")
        return cls(role, column.name, "" if column.is_yes_no else f" in {_domain(column.values)}")

    def __str__(self) -> str:
        return shortened(f"{self.role} {spell_name(self.name)}{self.domain}", 200)


def declarations(columns: Iterable[Declaration]) -> Iterator[str]:
    """Lines that declare the columns, in order."""
    for (role, domain), alike in groupby(columns, lambda column: (column.role, column.domain)):
        names = list(_as_arrays(spell_name(column.name) for column in alike))
        for start in range(0, len(names), _NAMES_ON_A_LINE):
            yield f"{role} {', '.join(names[start : start + _NAMES_ON_A_LINE])}{domain}"


def plain_value(value: object) -> Value:
    """The value as parsing its text gives it back: 2.0 is 2, and NumPy's scalars are Python's."""
    if isinstance(value, Enum):
        return plain_value(value.value)
    if isinstance(value, str):
        return plain_text(value)
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real) and math.isfinite(value):
        # A float32 stands for the decimal that it prints as.
        number = float(str(value) if isinstance(value, np.floating) else value)
        return int(number) if number.is_integer() else number
    raise RulesError(f"expected a text or a finite number, not {shortened(repr(value))}.")


def plain_text(text: object) -> str:
    if not isinstance(text, str):
        raise RulesError(f"expected a text, not {shortened(repr(text))}.")
    if not text or "\n" in text or "\r" in text:
        raise RulesError(
            f"a name or a value cannot be empty or hold a line break, as {text[:80]!r} does."
        )
    return composed(str(text))


def _domain(values: Sequence[Value]) -> str:
    first, last = values[0], values[-1]
    is_whole = isinstance(first, int) and len(values) > 1
    if is_whole and tuple(values) == tuple(range(int(first), int(first) + len(values))):
        return f"{first}..{last}"
    return f"{{{', '.join(map(spell_value, values))}}}"


def _as_arrays(names: Iterable[str]) -> Iterator[str]:
    """Formatted names, with `x[0..2]` for `x[0], x[1], x[2]`."""

    def stem_of(name: str) -> str:
        return name.partition("[")[0] if name.endswith("]") else ""

    for stem, alike in groupby(names, stem_of):
        run = list(alike)
        if stem and len(run) > 1:
            points = [tuple(map(int, name[len(stem) + 1 : -1].split(","))) for name in run]
            axes = [range(low, high + 1) for low, high in zip(points[0], points[-1], strict=False)]
            if math.prod(map(len, axes)) == len(points) and list(product(*axes)) == points:
                run = [f"{stem}[{', '.join(f'{axis[0]}..{axis[-1]}' for axis in axes)}]"]
        yield from run
