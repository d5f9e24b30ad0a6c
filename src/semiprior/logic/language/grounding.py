"""From the text of a rules file to a theory: declare the columns, then unroll the rules."""

from collections.abc import Callable

from semiprior.logic.core import limits
from semiprior.logic.core.formulas import Formula, Table
from semiprior.logic.core.source import Place, whole_line
from semiprior.logic.core.theory import Rule, Theory
from semiprior.logic.language.constants import Bindings, Constants
from semiprior.logic.language.declarations import Declarations
from semiprior.logic.language.expressions import Expressions
from semiprior.logic.language.syntax import Document, Syntax


def ground(name: str, text: str, read: Callable[[str], str]) -> Theory:
    """`read` gives the text of a table that the rules name."""
    return _Grounder(Document(name, text), read).theory(name)


class _Grounder:
    def __init__(self, document: Document, read: Callable[[str], str]) -> None:
        self._document = document
        self._read = read
        self._constants = Constants(document)
        self._declared = Declarations(document, self._constants)
        self._expressions = Expressions(document, self._constants, self._declared)
        self._tables: dict[int, Table] = {}
        self._rules: list[Rule] = []
        self._mentions: list[list[int]] = []

    def theory(self, name: str) -> Theory:
        statements, columns = self._document.statements, self._declared.columns
        for statement in statements:
            self._declare(statement)
        for statement in statements:
            if statement.data != "declaration":
                self._unroll(statement, self._document.place(statement), {}, None)
        if all(column.is_input for column in columns):
            place = self._document.place(statements[0]) if statements else whole_line(name, 1, "")
            raise place.error(
                "the rules declare no label. Start with a line like `label cat, dog`."
            )
        self._expressions.thresholds.settle(columns)
        return Theory(columns, self._expressions.formulas, self._guarded())

    def _declare(self, statement: Syntax) -> None:
        while statement.data in ("repeated", "soft"):
            statement = statement.children[-1]
        if statement.data == "declaration":
            self._declared.declare(statement)
        elif statement.data == "allow":
            self._tables[id(statement)] = self._declared.allowed_rows(statement, self._read)

    def _unroll(self, rule: Syntax, place: Place, bindings: Bindings, belief: float | None) -> None:
        if rule.data == "repeated":
            loops, body = rule.children
            for turn in self._expressions.turns(loops, bindings):
                self._unroll(body, place, turn, belief)
        elif rule.data == "soft":
            chance, body = rule.children
            self._unroll(body, place, bindings, self._belief(chance, bindings, belief))
        else:
            if len(self._rules) == limits.RULES:
                raise place.error(f"this is more than the limit of {limits.RULES:,} rules.")
            instance = ", ".join(f"{name} = {value}" for name, value in bindings.items())
            self._rules.append(Rule(self._formula(rule, bindings), place, instance, belief))

    def _belief(self, chance: Syntax, bindings: Bindings, outer: float | None) -> float:
        belief = self._constants.number(chance, bindings)
        if outer is not None:
            raise self._document.error(chance, "the rule is already soft.")
        if not 0 < belief < 1:
            raise self._document.error(
                chance, "`soft` takes a probability between 0 and 1. For certainty, leave it out."
            )
        return belief

    def _formula(self, rule: Syntax, bindings: Bindings) -> Formula:
        expressions = self._expressions
        expressions.mentioned = set()
        if rule.data == "allow":
            table = self._tables[id(rule)]
            self._constants.spend(rule, len(table.rows) if bindings else 1)
            columns = self._declared.columns
            expressions.mentioned.update(at for at in table.columns if columns[at].is_input)
            formula = expressions.formulas.add(table)
        else:
            formula = expressions.formula(rule, bindings)
        self._mentions.append(sorted(expressions.mentioned))
        return formula

    def _guarded(self) -> list[Rule]:
        """The rules, each of them lifted where an input that it mentions is empty."""
        formulas, columns = self._expressions.formulas, self._declared.columns
        guarded = []
        for rule, inputs in zip(self._rules, self._mentions, strict=True):
            empty = [formulas.has(column, 1 << len(columns[column].values)) for column in inputs]
            formula = formulas.any_of([*empty, rule.formula])
            guarded.append(Rule(formula, rule.place, rule.bindings, rule.belief))
        return guarded
