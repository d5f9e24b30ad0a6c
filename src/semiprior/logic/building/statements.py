"""From columns and rules in Python to the text of a rules file."""

import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from semiprior.errors import RulesError, shortened
from semiprior.logic.building.columns import Variable
from semiprior.logic.building.expressions import Expression, condition, flattened, number
from semiprior.logic.building.formatting import Declaration, declarations


@dataclass(frozen=True)
class Soft:
    """A soft rule, and the `soft p: ` that opens its line."""

    rule: Expression
    opening: str


def soft(rules: Any, probability: float | None = None) -> list[Soft]:
    """Rules that usually hold, for `Rules.build`. Each of several counts on its own.

    Labels that break one have their weight multiplied by (1 − probability) / probability. With no
    probability it is a rule of thumb, and how far to trust it is learnt.
    """
    if isinstance(probability, Expression | Iterable):
        raise RulesError("the probability comes last: soft(rule, 0.9), or soft([one, other], 0.9).")
    opening = "soft: " if probability is None else f"soft {number(probability)}: "
    return [Soft(_rule(rule), opening) for rule in flattened(rules)]


def rules_text(columns: Any, rules: Any) -> str:
    listed = list(flattened(columns))
    heading = list(_heading(listed))
    declared = {each.name: each.declared for each in listed if isinstance(each, Variable)}
    return "\n".join([*heading, "", *(_line(rule, declared) for rule in flattened(rules)), ""])


def _heading(columns: list[Any]) -> Iterator[str]:
    for is_column, alike in groupby(columns, lambda each: isinstance(each, Variable)):
        if is_column:
            yield from declarations(column.declared for column in alike)
            continue
        for text in alike:
            if not isinstance(text, str):
                raise RulesError(
                    f"the first argument lists the columns, and `{shortened(repr(text))}` is none. "
                    "Write Rules.build([columns], rule, rule, …)."
                )
            yield _trimmed(text)


def _line(statement: Any, declared: dict[str, Declaration]) -> str:
    if isinstance(statement, str):
        return _trimmed(statement)
    is_soft = isinstance(statement, Soft)
    rule = statement.rule if is_soft else _rule(statement)
    for piece in rule.walk():
        if isinstance(piece, Variable) and declared.get(piece.name) != piece.declared:
            listed = declared.get(piece.name)
            problem = f"lists `{listed}`" if listed else "does not list it"
            raise RulesError(
                f"the rule `{shortened(rule.text)}` uses `{piece.declared}`, but the first "
                f"argument {problem}. Write Rules.build([columns], rule, rule, …)."
            )
    return statement.opening + rule.text if is_soft else rule.text


def _rule(thing: Any) -> Expression:
    if isinstance(thing, bool | np.bool_):
        raise RulesError(
            f"a rule is just {thing}, so Python has decided it. That comes of `is`, of `in`, of "
            "comparing lists or names in place of columns, or of `sum` over nothing: use sp.count."
        )
    if isinstance(thing, str):
        raise RulesError(f"in a text, write the `soft` too: 'soft 0.9: {shortened(thing)}'.")
    if isinstance(thing, Variable) and not thing.is_condition:
        raise RulesError(
            f"`{thing.name}` is not yes/no, so it is no rule. Compare it with a value or, to "
            "declare it, list it in the first argument: Rules.build([columns], rule, rule, …)."
        )
    return condition(thing)


def _trimmed(text: str) -> str:
    return textwrap.dedent(text).strip("\n")
