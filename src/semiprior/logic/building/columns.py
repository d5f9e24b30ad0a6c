"""Labels, inputs and derived columns as Python objects."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import replace
from itertools import islice
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from semiprior.errors import RulesError, shortened
from semiprior.io.cells import YES_NO, Value
from semiprior.logic.building.expressions import (
    Array,
    Expression,
    Precedence,
    comparison,
    constant,
    flattened,
)
from semiprior.logic.building.formatting import Declaration, plain_text, plain_value
from semiprior.logic.core import limits
from semiprior.logic.core.columns import Column
from semiprior.logic.language.declarations import indexed_name
from semiprior.logic.language.syntax import spell_name, spell_value


class Variable(Expression):
    """A column, as an expression."""

    role: ClassVar[str]
    # The Python types that stand for a domain which cannot be listed.
    unlisted: ClassVar[dict[type, str]] = {}

    def __init__(self, name: str, values: Any = bool) -> None:
        name = plain_text(name)
        self._listed: Column | None = None
        if isinstance(values, type) and values in self.unlisted:
            domain = f" {self.unlisted[values]}"
        else:
            self._listed = Column(name, _values(name, values))
            domain = Declaration.of(self._listed).domain
        self.declared = Declaration(self.role, name, domain)
        super().__init__(Precedence.ATOM, spell_name(name), is_condition=not domain)

    @classmethod
    def array(cls, name: str, shape: int | Sequence[int], values: Any = bool) -> Array:
        """A NumPy array of columns called `name[0,0]`, `name[0,1]`, …, all with these values."""
        sizes: tuple = tuple(shape) if isinstance(shape, tuple | list) else (shape,)
        if not sizes or not all(isinstance(size, Integral) and int(size) > 0 for size in sizes):
            raise RulesError(
                f"the shape of `{name}` must be a positive whole number or a tuple of them, not "
                f"{shortened(repr(shape))}. The values come after the shape."
            )
        if math.prod(sizes) > limits.COLUMNS:
            raise RulesError(f"`{name}` has more than the limit of {limits.COLUMNS:,} columns.")
        model, columns = cls(name, values), np.empty(sizes, object)
        for index in np.ndindex(sizes):
            columns[index] = model._called(indexed_name(model.name, index))
        return columns.view(Array)

    @property
    def name(self) -> str:
        return self.declared.name

    def as_number(self) -> Expression:
        return self

    def compared(self, relation: str, other: Any) -> Expression:
        if isinstance(other, Variable) and not (self.is_condition and other.is_condition):
            return comparison(self._beside(other), relation, other._beside(self))
        if isinstance(other, Expression) or relation not in ("=", "!="):
            return super().compared(relation, other)
        if self.is_condition:
            return self if (self.formatted(other) == "1") == (relation == "=") else ~self
        return comparison(self, relation, constant(self.formatted(other)))

    def formatted(self, value: Any) -> str:
        if self.declared.domain == " text":
            raise RulesError(f"`{self.name}` is text. Test it with `contains` or `matches`.")
        if self._listed is None:
            return super().formatted(value)
        text = str(plain_value(value))
        if (position := self._listed.position(text)) is None:
            raise RulesError(replace(self._listed, name=self.name).no_such_value(text))
        return spell_value(position if self.is_condition else self._listed.values[position])

    def _called(self, name: str) -> Self:
        twin = copy(self)
        twin.declared, twin.pieces = self.declared._replace(name=name), (spell_name(name),)
        return twin

    def _beside(self, other: Variable) -> Self:
        """In backticks, if its bare name could be taken for a value of the other."""
        twin = copy(self)
        if other._listed and self.name in other._listed.values and self.text == self.name:
            twin.pieces = (f"`{self.name}`",)
        return twin


class Label(Variable):
    """A column to predict, for `Rules.build`: yes/no, or with one of these values.

    >>> Label("flies") & (Label("kind", ["bird", "sea fish"]) != "sea fish")
    (flies and kind != "sea fish")
    >>> Label.array("digit", 2, range(10)) @ [10, 1] <= 42
    digit[0]*10 + digit[1]*1 <= 42
    """

    role = "label"


class Derived(Variable):
    """A column that the labels and inputs fix, for `Rules.build`. It has no logits."""

    role = "derived"


class Input(Variable):
    """A column that is given, for `Rules.build`. `values` may also be `float`, or `str` for prose.

    >>> (Input("age", float) < 18) | Input("note", str).contains("pupil", "school")
    (age < 18 or note contains {"pupil", "school"})
    """

    role = "input"
    unlisted: ClassVar[dict[type, str]] = {float: "number", int: "number", str: "text"}

    def contains(self, *phrases: str | Iterable[str]) -> Expression:
        """Whether the text holds one of these words or phrases, as whole words and in any case."""
        formatted = ", ".join(spell_value(plain_text(phrase)) for phrase in flattened(phrases))
        return comparison(self, "contains", constant(f"{{{formatted}}}"))

    def matches(self, pattern: str) -> Expression:
        """Whether the pattern, in RE2's syntax, occurs somewhere in the text, in any case."""
        return comparison(self, "matches", constant(spell_value(plain_text(pattern))))


def _values(name: str, given: Any) -> tuple[Value, ...]:
    if given is bool:
        return YES_NO
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise RulesError(
            f"list the values of `{name}`, such as range(10) or ['cat', 'dog'], in place of "
            f"{shortened(repr(given))}. Only an input can be any `float` or `str`."
        )
    values = [plain_value(value) for value in islice(given, limits.VALUES + 1)]
    if not 0 < len(values) <= limits.VALUES:
        raise RulesError(f"`{name}` must have from 1 to the limit of {limits.VALUES:,} values.")
    if isinstance(given, set | frozenset):  # whose order differs from one process to the next
        values.sort(key=lambda value: (isinstance(value, str), value))
    truths = [value for value in values if isinstance(value, bool)]
    if truths and not (len(values) == 2 and sorted(truths) == [False, True]):
        raise RulesError(f"True and False are values of `{name}` only together, and with no other.")
    return YES_NO if truths else tuple(values)
