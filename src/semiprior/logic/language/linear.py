"""Grounding a rules file whose labels are numbers."""

import re
from collections.abc import Iterator
from typing import NoReturn

import numpy as np

from semiprior.errors import did_you_mean
from semiprior.logic.core import limits
from semiprior.logic.core.linear import LinearRules
from semiprior.logic.core.source import Source
from semiprior.logic.language.constants import Bindings, ConstantEvaluator
from semiprior.logic.language.declarations import SymbolTable, indexed_name
from semiprior.logic.language.syntax import ParsedRules, Syntax, unquoted

_MOST_COLUMNS, _MOST_RULES = 1000, 1000
_FORM = "A rule over numbers is a linear equation or inequality, as in `deposit <= 0.5 * price`."


def linear_rules(source: Source) -> LinearRules | None:
    """None unless some label is declared as a number."""
    if len(source.text) > limits.FILE_CHARACTERS:  # which `read_theory` refuses
        return None
    # Most files need not be parsed twice.
    if source.format != "rules" or not re.search(
        r"^[ \t\ufeff]*label\b.*\bnumber\b", source.text.replace("\r", "\n"), re.MULTILINE
    ):
        return None
    document = ParsedRules(source.name, source.text, source.version)
    declarations = [each for each in document.statements if each.data == "declaration"]
    if not any(
        each.children[0] == "label" and each.children[-1] == "number" for each in declarations
    ):
        return None
    return _Grounder(document, declarations).grounded()


class _Grounder:
    """A linear form is a vector: a coefficient for each label and input, and then a constant."""

    def __init__(self, document: ParsedRules, declarations: list[Syntax]) -> None:
        self._document, self._constants = document, ConstantEvaluator(document)
        self._declared: dict[str, list[str]] = {
            "label number": [],
            "input number": [],
            "input text": [],
        }
        for statement in declarations:
            self._declare(statement)
        names = self._declared["label number"] + self._declared["input number"]
        self._places = {name: at for at, name in enumerate(names)}

    def grounded(self) -> LinearRules:
        forms, signs, places = list[np.ndarray](), [], []
        for statement in (x for x in self._document.statements if x.data != "declaration"):
            for form, sign in self._inequalities(statement, {}):
                if len(forms) == _MOST_RULES:
                    problem = f"this is more than the limit of {_MOST_RULES:,} inequalities."
                    raise self._document.error(statement, problem)
                forms.append(form)
                signs.append(sign)
                places.append(self._document.place(statement))
        labels, inputs, texts = self._declared.values()
        table = np.reshape(forms, (len(forms), len(self._places) + 1))
        sides = table[:, : len(labels)], -table[:, len(labels) : -1], -table[:, -1]
        rules = LinearRules(labels, inputs, texts, *sides, np.array(signs, str), places)
        rules.check()
        return rules

    def _declare(self, statement: Syntax) -> None:
        role, *stems, domain = statement.children
        if (own := self._declared.get(f"{role} {domain}")) is None:
            advice = "Classes need a model of their own." if role == "label" else _FORM
            problem = "beside numeric labels, a column is a `number` or, if an input, `text`."
            raise self._document.error(statement, f"{problem} {advice}")
        for stem in stems:
            for name in SymbolTable(self._document, self._constants).names_of(stem):
                if any(name in each for each in self._declared.values()):
                    raise self._document.error(stem, f"`{name}` is already declared.")
                if len(own) == _MOST_COLUMNS:
                    problem = f"this is more than the limit of {_MOST_COLUMNS:,} numbers."
                    raise self._document.error(stem, problem)
                own.append(name)

    def _inequalities(self, rule: Syntax, bindings: Bindings) -> Iterator[tuple[np.ndarray, str]]:
        """Forms that must not be above 0."""
        if rule.data == "repeated":
            loops, body = rule.children
            for each in self._constants.unroll(loops, bindings, 1, lambda x, _: self._refuse(x)):
                yield from self._inequalities(body, each)
        elif rule.data == "conjunction":
            for part in rule.children:
                yield from self._inequalities(part, bindings)
        elif rule.data == "comparison" and rule.children[1] != "!=":
            first, sign, second = rule.children
            form = self._form(first, bindings) - self._form(second, bindings)
            if sign in ("<", "<=", "="):
                yield form, str(sign)
            if sign in (">", ">=", "="):
                yield -form, sign.replace(">", "<")
        else:
            self._refuse(rule)

    def _form(self, syntax: Syntax, bindings: Bindings) -> np.ndarray:
        form, parts = np.zeros(len(self._places) + 1), syntax.children
        if self._constants.is_number(syntax, bindings):
            form[-1] = self._constants.number(syntax, bindings)
        elif syntax.data in ("word", "quoted", "indexed"):
            indices = [self._constants.whole(each, bindings) for each in parts[1:]]
            if (name := indexed_name(unquoted(parts[0]), indices)) not in self._places:
                hint = did_you_mean(name, self._places) or f" Declare it: `input {name} number`."
                raise self._document.error(syntax, f"no number is called `{name}`.{hint}")
            form[self._places[name]] = 1
        elif syntax.data == "negative":
            form = -self._form(parts[1], bindings)
        elif syntax.data in ("sum", "product"):
            form = self._form(parts[0], bindings)
            for sign, operand in zip(parts[1::2], parts[2::2], strict=True):
                form = self._applied(sign, form, self._form(operand, bindings))
        else:
            self._refuse(syntax)
        return form

    def _applied(self, sign: Syntax, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        if sign in ("+", "-"):
            return first + second if sign == "+" else first - second
        if sign != "*" or (first[:-1].any() and second[:-1].any()):
            self._refuse(sign)
        return first * second[-1] if first[:-1].any() else first[-1] * second

    def _refuse(self, syntax: Syntax) -> NoReturn:
        raise self._document.error(syntax, f"numeric labels cannot take this. {_FORM}")
