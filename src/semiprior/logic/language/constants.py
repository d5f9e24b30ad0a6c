"""Constant evaluation during grounding: numbers, indices, sets of values, and loops over them."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence

from lark import Token, Tree

from semiprior.errors import did_you_mean
from semiprior.io.cells import Value
from semiprior.logic.core import limits
from semiprior.logic.language.syntax import ParsedRules, Syntax, unquoted

Bindings = Mapping[str, Value]

_ARITHMETIC = ("sum", "product", "negative")
_OPERATORS: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
}


class ConstantEvaluator:
    """Evaluates expressions of numbers and loop variables, and counts the work of grounding."""

    def __init__(self, document: ParsedRules) -> None:
        self._error = document.error
        self._terms = 0

    def spend(self, syntax: Syntax, terms: int, *, foreseen: int = 0) -> None:
        """Count terms against the limit, and fail early if `foreseen` would pass it too."""
        self._terms += terms
        if max(self._terms, foreseen) > limits.TERMS:
            raise self._error(
                syntax, f"the rules expand to more than the limit of {limits.TERMS:,} terms."
            )

    def is_number(self, syntax: Syntax, bindings: Bindings) -> bool:
        if syntax.data in _ARITHMETIC:
            operands = (child for child in syntax.children if isinstance(child, Tree))
            return all(self.is_number(operand, bindings) for operand in operands)
        if syntax.data == "word":
            return isinstance(bindings.get(syntax.children[0]), int | float)
        return bool(syntax.data == "number")

    def number(self, syntax: Syntax, bindings: Bindings) -> float:
        first = syntax.children[0] if syntax.children else None
        if syntax.data == "number":
            return self._literal(first)
        if syntax.data == "negative":
            return -self.number(syntax.children[1], bindings)
        if syntax.data in _ARITHMETIC:
            self.spend(syntax, len(syntax.children) // 2)
            result = self.number(first, bindings)
            for sign, operand in zip(syntax.children[1::2], syntax.children[2::2], strict=True):
                result = self.apply(sign, result, self.number(operand, bindings))
            return result
        if syntax.data == "word" and first not in bindings:
            hint = did_you_mean(str(first), bindings)
            raise self._error(syntax, f"a number belongs here, and no `for` names `{first}`.{hint}")
        value = bindings[str(first)] if syntax.data == "word" else None
        if not isinstance(value, int | float):
            raise self._error(syntax, "a number belongs here.")
        return value

    def whole(self, syntax: Syntax, bindings: Bindings) -> int:
        number = self.number(syntax, bindings)
        if number != int(number):
            raise self._error(syntax, f"a whole number belongs here, not {number}.")
        return int(number)

    def apply(self, sign: Token, left: float, right: float) -> float:
        if sign in ("//", "%") and right == 0:
            raise self._error(sign, "this divides by zero.")
        result = _OPERATORS[sign](left, right)
        self.check_magnitude(sign, result)
        return result

    def check_magnitude(self, syntax: Syntax, number: float) -> None:
        if not abs(number) <= limits.MAGNITUDE:
            raise self._error(syntax, f"the number is beyond the limit of ±{limits.MAGNITUDE:,}.")

    def value(self, syntax: Syntax, bindings: Bindings) -> Value:
        """A number, a quoted text, or a bare word that stands for itself."""
        if syntax.data == "word":
            return bindings.get(syntax.children[0], str(syntax.children[0]))
        if syntax.data == "text":
            return unquoted(syntax.children[0])
        return self.number(syntax, bindings)

    def values(self, domain: Syntax, bindings: Bindings) -> Sequence[Value]:
        if domain.data == "set":
            self.spend(domain, len(domain.children))
            return [self.value(member, bindings) for member in domain.children]
        low, high = (self.whole(end, bindings) for end in domain.children)
        return range(low, high + 1)

    def unroll(
        self,
        loops: Syntax,
        outer: Bindings,
        repeats: int,
        keep: Callable[[Syntax, Bindings], bool],
    ) -> list[Bindings]:
        """The bindings of each iteration. The enclosing loops will run them `repeats` times."""
        *ranges, condition = loops.children
        iterations: list[Bindings] = [outer]
        for loop in ranges:
            name, domain = loop.children
            if iterations and name in iterations[0]:
                raise self._error(name, f"`{name}` already names an enclosing loop's variable.")
            domains = []
            for bindings in iterations:
                domains.append(self.values(domain, bindings))
                self.spend(loop, len(domains[-1]))
            self.spend(loop, 0, foreseen=repeats * sum(map(len, domains)) // 2)
            iterations = [
                {**bindings, str(name): value}
                for bindings, values in zip(iterations, domains, strict=True)
                for value in values
            ]
        return (
            iterations
            if condition is None
            else [iteration for iteration in iterations if keep(condition, iteration)]
        )

    def _literal(self, token: Syntax) -> float:
        number = float(token)
        self.check_magnitude(token, number)
        return math.trunc(number) if number.is_integer() else number
