"""Conditions and sums as Python objects and arrays of them, whose operators write rules text."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import IntEnum
from functools import wraps
from typing import Any, NoReturn

import numpy as np

from semiprior.errors import RulesError, shortened
from semiprior.logic.building.formatting import plain_value
from semiprior.logic.core import limits
from semiprior.logic.language.syntax import spell_value

BRACKETS = "Comparisons need brackets beside `&`, `|` and `~`: (kind == 'bird') & (legs > 0)."


class Array(np.ndarray):
    """An array of expressions. Unlike NumPy's own, its comparisons give conditions, not truths."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return elementwise(ufunc, method, *inputs, **options)


def elementwise(ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    """Apply a ufunc to arrays of objects, keeping the results as expressions."""
    options.pop("out", None)  # so `x += 1` makes a new array, and the columns stay as they are
    # One of NumPy's scalars would call the ufunc again.
    scalars = (plain_value(each) if isinstance(each, np.generic) else each for each in inputs)
    plain = (np.asarray(each, dtype=object) for each in scalars)
    result = getattr(ufunc, method)(*plain, **options | {"dtype": object})
    return result.view(Array) if isinstance(result, np.ndarray) else result


def flattened(things: Any) -> Iterator[Any]:
    """The items in any nesting of collections. A mapping gives its values."""
    if isinstance(things, str | bytes) or not isinstance(things, Iterable):
        yield things
        return
    if isinstance(things, set | frozenset):  # whose order differs from one process to the next
        things = sorted(things, key=str)
    for thing in things.values() if isinstance(things, Mapping) else things:
        yield from flattened(thing)


class Precedence(IntEnum):
    """Operator precedence, as in the grammar, loosest first."""

    EQUIVALENCE, IMPLICATION, OR, AND, NOT, COMPARISON, SUM, PRODUCT, ATOM = range(9)


def _operator(function: Callable[[Any, Any], Expression]) -> Any:
    """A binary operator that defers to an array on its other side."""

    @wraps(function)
    def apply(self: Expression, other: Any) -> Any:
        return NotImplemented if isinstance(other, np.ndarray) else function(self, other)

    return apply


class Expression:
    """A condition or a sum. Its `pieces` are joined only at the end, so long ones stay cheap."""

    def __init__(
        self, precedence: Precedence, *pieces: str | Expression, is_condition: bool
    ) -> None:
        self.precedence, self.pieces, self.is_condition = precedence, pieces, is_condition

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
        negated = condition(self).within(Precedence.NOT)
        return Expression(Precedence.NOT, "not ", negated, is_condition=True)

    def __neg__(self) -> Expression:
        negated = self.as_number().within(Precedence.ATOM)
        return Expression(Precedence.PRODUCT, "-", negated, is_condition=False)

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
        members = ", ".join(self.formatted(value) for value in flattened(values))
        return Expression(
            Precedence.COMPARISON, self.as_number(), f" in {{{members}}}", is_condition=True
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

    def formatted(self, value: Any) -> str:
        """The text of a value that it may have."""
        return str(number(plain_value(value)))

    def as_number(self) -> Expression:
        return call("count", [self], is_condition=False) if self.is_condition else self

    def within(self, precedence: int) -> Expression:
        """Itself, in brackets if its precedence is lower than this."""
        if self.precedence >= precedence:
            return self
        return Expression(Precedence.ATOM, "(", self, ")", is_condition=self.is_condition)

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
        return self.within(Precedence.NOT).text


class _SumStart(Expression):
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
    return Expression(Precedence.ATOM, text, is_condition=False)


def call(function: str, arguments: Iterable[Expression], *, is_condition: bool) -> Expression:
    listed: list[str | Expression] = []
    for argument in arguments:
        listed += [", ", argument]
    return Expression(Precedence.ATOM, f"{function}(", *listed[1:], ")", is_condition=is_condition)


def comparison(left: Expression, relation: str, right: Expression) -> Expression:
    return Expression(Precedence.COMPARISON, left, f" {relation} ", right, is_condition=True)


def connected(left: Any, word: str, right: Any) -> Expression:
    precedence = _CONNECTIVES[word]
    # Only `->` is not associative, and it groups to the right.
    first = condition(left).within(precedence + (word == "->"))
    second = condition(right).within(precedence)
    return Expression(precedence, first, f" {word} ", second, is_condition=True)


_CONNECTIVES = {
    "and": Precedence.AND,
    "or": Precedence.OR,
    "->": Precedence.IMPLICATION,
    "<->": Precedence.EQUIVALENCE,
}


def _calculated(left: Any, sign: str, right: Any) -> Expression:
    precedence = Precedence.PRODUCT if sign == "*" else Precedence.SUM
    first, second = (
        number(left).within(precedence),
        number(right).within(precedence + (sign == "-")),
    )
    kind = _SumStart if sign == "+" and isinstance(left, int) and left == 0 else Expression
    return kind(precedence, first, "*" if sign == "*" else f" {sign} ", second, is_condition=False)
