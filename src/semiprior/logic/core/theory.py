"""Grounded rules over declared columns: what every later stage works on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from semiprior.logic.core.columns import Column
from semiprior.logic.core.formulas import Formula, Formulas
from semiprior.logic.core.source import Place


@dataclass(frozen=True, slots=True)
class Rule:
    """One ground instance of a statement. `belief` is the p of a soft rule."""

    formula: Formula
    place: Place
    bindings: str = ""
    belief: float | None = None

    def __str__(self) -> str:
        instance = f"  (for {self.bindings})" if self.bindings else ""
        return f"{self.place.file}:{self.place.line}: {self.place.quote}{instance}"


class Theory:
    """Ground rules over the declared columns and, for each soft rule, an indicator of breaking it.

    The `constraints` are the hard rules and the indicators' definitions. So a soft rule is one
    more label with a fixed logit, and evaluators need know nothing of it. Likewise, among the
    `columns` a derived one is a label, whose logits are 0.
    """

    def __init__(self, declared: Sequence[Column], formulas: Formulas, rules: Sequence[Rule]):
        self.declared = tuple(declared)
        self.formulas = formulas
        self.rules = tuple(rules)
        self.hard = tuple(rule for rule in rules if rule.belief is None)
        self.soft = tuple(rule for rule in rules if rule.belief is not None)
        plain = (replace(each, is_derived=False) if each.is_derived else each for each in declared)
        self.columns = (*plain, *(Column(f"broken: {rule}") for rule in self.soft))
        definitions = [
            formulas.iff(formulas.has(column, 0b01), rule.formula)
            for column, rule in enumerate(self.soft, start=len(declared))
        ]
        self.constraints = formulas.conjuncts([rule.formula for rule in self.hard] + definitions)

    @cached_property
    def soft_logits(self) -> list[float]:
        """The log odds against each soft rule, which are its indicator's logit."""
        beliefs = [rule.belief for rule in self.rules if rule.belief is not None]
        return [math.log1p(-belief) - math.log(belief) for belief in beliefs]

    @cached_property
    def own_logits(self) -> list[int]:
        """The positions of a model's logits among those of the `columns`."""
        pairs = zip(self.declared, self.columns, strict=False)
        is_own = (own.is_label for own, plain in pairs for _ in range(plain.width))
        return [at for at, flag in enumerate(is_own) if flag]

    @cached_property
    def statements(self) -> dict[Place, list[Rule]]:
        """The hard rules, by the statement that they are instances of."""
        statements: dict[Place, list[Rule]] = {}
        for rule in self.hard:
            statements.setdefault(rule.place, []).append(rule)
        return statements
