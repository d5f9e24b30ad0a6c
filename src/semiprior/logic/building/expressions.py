"""Conditions and sums as Python objects, whose operators write rules text."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum
from functools import wraps
from typing import Any, NoReturn

import numpy as np

from semiprior.errors import RulesError, shortened
from semiprior.logic.building.arrays import elementwise, flattened
from semiprior.logic.building.spelling import plain_value
from semiprior.logic.core import limits
from semiprior.logic.language.syntax import spell_value

BRACKETS = "Comparisons need brackets beside `&`, `|` and `~`: (kind == 'bird') & (legs > 0)."


class Binding(IntEnum):
    """How tightly the text holds together, as in the grammar."""

    EQUIVALENCE, IMPLICATION, OR, AND, NOT, COMPARISON, SUM, PRODUCT, ATOM = range(9)


def _operator(function: Callable[[Any, Any], Expression]) -> Any:
    """With an array on the other side, it is the array's turn."""

    @wraps(function)
    def apply(self: Expression, other: Any) -> Any:
        return NotImplemented if isinstance(other, np.ndarray) else function(self, other)

    return apply


class Expression:
    """A condition or a sum. Its `pieces` are joined only at the end, so long ones stay cheap."""

    def __init__(self, binding: Binding, *pieces: str | Expression, is_condition: bool) -> None:
        self.binding, self.pieces, self.is_condition = binding, pieces, is_condition

    __and__ = _operator(lambda self, other: connected(self, "and", other))
    __rand__ = _operator(lambda self, other: connected(other, "and", self))
    __or__ = _operator(lambda self, other: connected(self, "or", other))
    __ror__ = _operator(lambda self, other: connected(other, "or", self))
    __xor__ = __rxor__ = _operator(lambda self, other: connected(self, "<->", ~condition(other)))
    __add__ = _operator(lambda self, other: _calculated(self, "+", other))
    __radd__ = _operator(lambda self, other: _calculated(other, "+", self))
    __sub__ = _operator(lambda self, other: _calculated(self, "-", other))
    __rsub__ = _operator(lambda self, other: _calculated(other, "-", self))
    __mul__ = _operator(lambda self, other: _calculated(self, "*", other))
    __rmul__ = _operator(lambda self, other: _calculated(other, "*", self))
    __eq__ = _operator(lambda self, other: self.compared("=", other))
    __ne__ = _operator(lambda self, other: self.compared("!=", other))
    __lt__ = _operator(lambda self, other: self.compared("<", other))
    __le__ = _operator(lambda self, other: self.compared("<=", other))
    __gt__ = _operator(lambda self, other: self.compared(">", other))
    __ge__ = _operator(lambda self, other: self.compared(">=", other))
    __hash__ = object.__hash__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return elementwise(ufunc, method, *inputs, **options)

    def __invert__(self) -> Expression:
        negated = condition(self).within(Binding.NOT)
        return Expression(Binding.NOT, "not ", negated, is_condition=True)

    def __neg__(self) -> Expression:
        negated = self.as_number().within(Binding.ATOM)
        return Expression(Binding.PRODUCT, "-", negated, is_condition=False)

    def __bool__(self) -> NoReturn:
        raise RulesError(
            f"Python asked whether `{shortened(self)}` is true, which differs from row to row. "
            "Write `&`, `|` and `~` for `and`, `or` and `not`; `sp.implies(a, b)` for `if`; "
            "`sp.any_of` and `sp.all_of` for `any` and `all`; `x.isin(values)` for `in`; and "
            f"(0 < x) & (x < 9) for 0 < x < 9. {BRACKETS}"
        )

    def __rshift__(self, other: object) -> NoReturn:
        raise RulesError("write `sp.implies(a, b)`. Python would read a & b >> c as a & (b >> c).")

    def __contains__(self, other: object) -> NoReturn:
        raise RulesError("write `text.contains(word)` or `x.isin(values)` for Python's `in`.")

    def isin(self, values: Iterable[Any]) -> Expression:
        """Whether it has one of these values."""
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise RulesError(f"`isin` takes a list of values, not {shortened(repr(values))}.")
        members = ", ".join(self.spelt(value) for value in flattened(values))
        return Expression(
            Binding.COMPARISON, self.as_number(), f" in {{{members}}}", is_condition=True
        )

    def compared(self, relation: str, other: Any) -> Expression:
        if self.is_condition and relation in ("=", "!="):
            if not isinstance(other, Expression):
                # This is what Python makes of a | b == False, which means something else.
                raise RulesError(
                    f"`{shortened(self)}` is a condition, so use it as it is or with `~`, and do "
                    f"not compare it with {shortened(repr(other))}. {BRACKETS}"
                )
            if other.is_condition:
                return connected(self, "<->", other if relation == "=" else ~other)
        return comparison(self.as_number(), relation, number(other))

    def spelt(self, value: Any) -> str:
        """A value that it may have."""
        return str(number(plain_value(value)))

    def as_number(self) -> Expression:
        return call("count", [self], is_condition=False) if self.is_condition else self

    def within(self, binding: int) -> Expression:
        """In brackets, unless it binds at least so tightly."""
        if self.binding >= binding:
            return self
        return Expression(Binding.ATOM, "(", self, ")", is_condition=self.is_condition)

    def walk(self) -> Iterator[str | Expression]:
        """Itself and all its pieces, in the order of the text."""
        waiting: list[str | Expression] = [self]
        characters = 0
        while waiting:
            yield (piece := waiting.pop())
            if isinstance(piece, Expression):
                waiting += reversed(piece.pieces)
            elif (characters := characters + len(piece)) > limits.FILE_CHARACTERS:
                limit = f"{limits.FILE_CHARACTERS:,} characters"
                raise RulesError(f"written out, this rule is longer than the limit of {limit}.")

    @property
    def text(self) -> str:
        return "".join(piece for piece in self.walk() if isinstance(piece, str))

    def __repr__(self) -> str:
        """Text that is safe to paste into a longer rule."""
        return self.within(Binding.NOT).text


class _Begun(Expression):
    """The 0 + x with which Python's `sum` begins. Once more is added, the 0 goes."""

    __add__ = _operator(lambda self, other: self.pieces[-1] + other)


def condition(thing: Any) -> Expression:
    if isinstance(thing, bool | np.bool_):
        # A column may be called `true`.
        return call("all" if thing else "any", [], is_condition=True)
    if isinstance(thing, Expression) and thing.is_condition:
        return thing
    raise RulesError(
        f"expected a condition, and `{shortened(repr(thing))}` is not yes/no. {BRACKETS}"
    )


def number(thing: Any) -> Expression:
    if isinstance(thing, Expression):
        return thing.as_number()
    if isinstance(value := plain_value(thing), str):
        raise RulesError(f"expected a number, not the text {shortened(repr(value))}.")
    return constant(spell_value(value + 0))


def constant(text: str) -> Expression:
    return Expression(Binding.ATOM, text, is_condition=False)


def call(function: str, arguments: Iterable[Expression], *, is_condition: bool) -> Expression:
    listed: list[str | Expression] = []
    for argument in arguments:
        listed += [", ", argument]
    return Expression(Binding.ATOM, f"{function}(", *listed[1:], ")", is_condition=is_condition)


def comparison(left: Expression, relation: str, right: Expression) -> Expression:
    return Expression(Binding.COMPARISON, left, f" {relation} ", right, is_condition=True)


def connected(left: Any, word: str, right: Any) -> Expression:
    binding = _CONNECTIVES[word]
    # Only `->` is not associative, and it groups to the right.
    first = condition(left).within(binding + (word == "->"))
    second = condition(right).within(binding)
    return Expression(binding, first, f" {word} ", second, is_condition=True)


_CONNECTIVES = {
    "and": Binding.AND,
    "or": Binding.OR,
    "->": Binding.IMPLICATION,
    "<->": Binding.EQUIVALENCE,
}


def _calculated(left: Any, sign: str, right: Any) -> Expression:
    binding = Binding.PRODUCT if sign == "*" else Binding.SUM
    first, second = number(left).within(binding), number(right).within(binding + (sign == "-"))
    kind = _Begun if sign == "+" and isinstance(left, int) and left == 0 else Expression
    return kind(binding, first, "*" if sign == "*" else f" {sign} ", second, is_condition=False)
