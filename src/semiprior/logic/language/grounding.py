"""Grounding a rules file into a theory: declare the columns, then unroll the statements."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from semiprior.io.cells import Value
from semiprior.logic.core import limits
from semiprior.logic.core.formulas import Table
from semiprior.logic.core.knowledge import Description, Expectation, Knowledge, projected
from semiprior.logic.core.source import Place, Source, whole_line
from semiprior.logic.core.theory import Rule, Theory
from semiprior.logic.language.annotators import annotators_of
from semiprior.logic.language.constants import Bindings, ConstantEvaluator
from semiprior.logic.language.declarations import SymbolTable
from semiprior.logic.language.expressions import FormulaBuilder
from semiprior.logic.language.syntax import ParsedRules, Syntax, unquoted

_CATCH_ALLS = ("other", "none", "misc")


def ground(source: Source, read: Callable[[str], str]) -> tuple[Theory, Knowledge]:
    """Parse and ground the source. `read` gives the text of a table that the rules name."""
    return _Grounder(ParsedRules(source.name, source.text, source.version), read).grounded(source)


@dataclass(frozen=True)
class _Instance:
    """A ground rule, and the inputs that it names, even where they cancel out."""

    rule: Rule
    inputs: list[int]


class _Grounder:
    def __init__(self, document: ParsedRules, read: Callable[[str], str]) -> None:
        self._document = document
        self._read = read
        self._constants = ConstantEvaluator(document)
        self._declared = SymbolTable(document, self._constants)
        self._expressions = FormulaBuilder(document, self._constants, self._declared)
        self._tables: dict[int, Table] = {}
        self._rules: list[_Instance] = []
        self._heuristics: list[_Instance] = []
        self._expected: list[tuple[_Instance, float]] = []
        self._descriptions: list[Description] = []
        self._catch_alls: dict[str, Value] = {}

    def grounded(self, source: Source) -> tuple[Theory, Knowledge]:
        statements, columns = self._document.statements, self._declared.columns
        for statement in statements:
            self._declare(statement)
        for statement in statements:
            if statement.data != "declaration":
                self._unroll(statement, self._document.place(statement), {}, None)
        if not any(column.is_label for column in columns):
            first = whole_line(source.name, 1, "")
            place = self._document.place(statements[0]) if statements else first
            raise place.error(
                "the rules declare no label. Start with a line like `label cat, dog`."
            )
        if source.version >= 3:
            self._drop_restated()
        self._expressions.thresholds.resolve(columns)
        whole = Theory(columns, self._expressions.formulas, list(map(self._guarded, self._rules)))
        beside = [*self._heuristics, *(each for each, _ in self._expected)]
        spare = {at for each in beside for at in each.inputs}
        spare -= {at for each in self._rules for at in each.inputs}
        annotators = self._annotators(whole, spare) if source.version >= 3 else {}
        knowledge = Knowledge(
            whole,
            tuple(self._declared.texts),
            tuple(
                self._guarded(x) for x in self._heuristics if annotators.keys().isdisjoint(x.inputs)
            ),
            tuple(self._descriptions),
            tuple(Expectation(each.rule, share) for each, share in self._expected),
            self._implied_catch_alls() | self._catch_alls,
            {columns[at].name: columns[label].name for at, label in annotators.items()},
            tuple(self._guarded(x) for x in self._heuristics if annotators.keys() & {*x.inputs}),
        )
        if not spare:
            return whole, knowledge
        return projected(whole, whole.rules, set(range(len(columns))) - spare), knowledge

    def _annotators(self, whole: Theory, spare: set[int]) -> dict[int, int]:
        expected = {at for each, _ in self._expected for at in each.inputs}
        return annotators_of(whole, [*map(self._guarded, self._heuristics)], spare - expected)

    def _drop_restated(self) -> None:
        """A soft rule that several statements give counts once, as the last of them has it."""
        soft = [each.rule for each in self._rules if each.rule.belief is not None]
        last = {rule.formula: rule.place for rule in soft}
        restated = {rule for rule in soft if rule.place != last[rule.formula]}
        self._rules = [each for each in self._rules if each.rule not in restated]
        self._heuristics = [each for each in self._heuristics if each.rule not in restated]

    def _declare(self, statement: Syntax) -> None:
        self._expressions.paths.read_tables(statement, self._read)
        while statement.data in ("repeated", "soft"):
            statement = statement.children[-1]
        if statement.data == "declaration":
            self._declared.declare(statement)
        elif statement.data == "allow":
            self._tables[id(statement)] = self._declared.allowed_rows(statement, self._read)

    def _unroll(self, rule: Syntax, place: Place, bindings: Bindings, soft: Syntax | None) -> None:
        """Ground a statement. `soft` is the `soft` statement around it, if any."""
        if rule.data == "repeated":
            loops, body = rule.children
            for iteration in self._expressions.iterations(loops, bindings):
                self._unroll(body, place, iteration, soft)
        elif soft is not None and rule.data in ("soft", "expect", "about", "otherwise"):
            problem = "the rule is already soft." if rule.data == "soft" else "this is no rule."
            at = rule.children[1] if rule.data == "soft" else None
            raise self._document.error(
                rule if at is None else at, f"{problem} Leave one `soft` out."
            )
        elif rule.data == "soft":
            self._belief(rule, bindings)
            self._unroll(rule.children[-1], place, bindings, rule)
        elif rule.data == "about":
            self._describe(rule, bindings)
        elif rule.data == "otherwise":
            self._add_catch_all(rule, bindings)
        elif rule.data == "expect":
            self._expect(rule, place, bindings)
        elif soft is not None and soft.children[1] is None:
            self._add_heuristic(self._instance(rule, place, bindings))
        else:
            self._add_rule(self._instance(rule, place, bindings), soft, bindings)

    def _add_rule(self, instance: _Instance, soft: Syntax | None, bindings: Bindings) -> None:
        if len(self._rules) == limits.RULES:
            raise instance.rule.place.error(
                f"this is more than the limit of {limits.RULES:,} rules."
            )
        belief = None if soft is None else self._belief(soft, bindings)
        self._rules.append(replace(instance, rule=replace(instance.rule, belief=belief)))
        if (
            belief is not None
            and instance.inputs
            and len(self._heuristics) < limits.HEURISTICS
            and not self._derived(instance.rule)
            and 1 < self._combinations(instance.rule) <= limits.COMBINATIONS
        ):
            self._heuristics.append(self._rules[-1])

    def _add_heuristic(self, instance: _Instance) -> None:
        if len(self._heuristics) == limits.HEURISTICS:
            limit = f"{limits.HEURISTICS:,} rules of thumb"
            raise instance.rule.place.error(f"this is more than the limit of {limit}.")
        if self._is_about_labels(instance.rule, "Give `soft` a number, or split the rule."):
            self._heuristics.append(instance)

    def _expect(self, statement: Syntax, place: Place, bindings: Bindings) -> None:
        number, sign, formula = statement.children
        if sign != "%" or float(number) > 100:
            raise self._document.error(number, "write a share from 0% to 100%, such as `13%`.")
        if len(self._expected) == limits.EXPECTATIONS:
            raise place.error(f"this is more than the limit of {limits.EXPECTATIONS:,} shares.")
        instance = self._instance(formula, place, bindings)
        if self._is_about_labels(instance.rule, "Give the shares of smaller parts."):
            self._expected.append((instance, float(number) / 100))

    def _describe(self, statement: Syntax, bindings: Bindings) -> None:
        label, value = self._expressions.subject(statement, bindings)
        if not (text := unquoted(statement.children[-1]).strip()):
            raise self._document.error(statement.children[-1], "the description is empty.")
        self._descriptions.append(Description(label.name, value, text))

    def _add_catch_all(self, statement: Syntax, bindings: Bindings) -> None:
        label, value = self._expressions.subject(statement, bindings)
        if (other := self._catch_alls.setdefault(label.name, value)) != value:
            problem = f"`{label.name}` has `{other}` for that already. Keep one."
            raise self._document.error(statement, problem)

    def _implied_catch_alls(self) -> dict[str, Value]:
        labels = (column for column in self._declared.columns if column.is_label)
        values = ((label.name, value) for label in labels for value in reversed(label.values))
        return {name: value for name, value in values if str(value).casefold() in _CATCH_ALLS}

    def _is_about_labels(self, rule: Rule, advice: str) -> bool:
        """Whether a hint mentions a label. Only an iteration of a loop is allowed not to."""
        for name in self._derived(rule):
            raise rule.place.error(
                f"a hint speaks of labels, and `{name}` is derived. Say it of the labels behind it."
            )
        combinations = self._combinations(rule)
        if combinations > limits.COMBINATIONS:
            limit = f"the limit of {limits.COMBINATIONS:,} combinations"
            raise rule.place.error(
                f"the labels that this mentions have more than {limit}. {advice}"
            )
        if combinations == 1 and not rule.bindings:
            raise rule.place.error("this says nothing of a label. Is `-> label = value` missing?")
        return combinations > 1

    def _derived(self, rule: Rule) -> list[str]:
        mentioned = sorted(self._expressions.formulas.columns_of(rule.formula))
        columns = (self._declared.columns[at] for at in mentioned)
        return [column.name for column in columns if column.is_derived]

    def _combinations(self, rule: Rule) -> int:
        mentioned = self._expressions.formulas.columns_of(rule.formula)
        columns = (self._declared.columns[at] for at in mentioned)
        return math.prod(column.states for column in columns if not column.is_input)

    def _belief(self, soft: Syntax, bindings: Bindings) -> float | None:
        if (chance := soft.children[1]) is None:
            return None
        belief = self._constants.number(chance, bindings)
        if not 0 < belief < 1:
            raise self._document.error(
                chance, "`soft` takes a probability between 0 and 1. For certainty, leave it out."
            )
        return belief

    def _instance(self, rule: Syntax, place: Place, bindings: Bindings) -> _Instance:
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
        iteration = ", ".join(f"{name} = {value}" for name, value in bindings.items())
        return _Instance(Rule(formula, place, iteration), sorted(expressions.mentioned))

    def _guarded(self, instance: _Instance) -> Rule:
        """The rule, made true wherever an input that it mentions is empty."""
        formulas, columns = self._expressions.formulas, self._declared.columns
        empty = [formulas.has(at, 1 << len(columns[at].values)) for at in instance.inputs]
        return replace(instance.rule, formula=formulas.any_of([*empty, instance.rule.formula]))
