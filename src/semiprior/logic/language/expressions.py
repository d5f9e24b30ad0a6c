"""Grounding one rule: from its syntax tree and the loop variables' bindings to a formula."""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import combinations

from semiprior.errors import RulesError, did_you_mean
from semiprior.io.cells import Value
from semiprior.logic.core import limits
from semiprior.logic.core.columns import Column
from semiprior.logic.core.formulas import FALSE, TRUE, Formula, Formulas
from semiprior.logic.language import arithmetic
from semiprior.logic.language.arithmetic import LinearSum, Thresholds
from semiprior.logic.language.constants import Bindings, ConstantEvaluator
from semiprior.logic.language.declarations import SymbolTable, indexed_name
from semiprior.logic.language.paths import PathBuilder
from semiprior.logic.language.syntax import ParsedRules, Syntax, unquoted
from semiprior.logic.language.text_tests import TextTestBuilder

_RELATIONS: dict[str, Callable[..., bool]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_MIRRORED = {"=": "=", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_FUNCTIONS = ("all", "any", "count", "distinct", "path")


class FormulaBuilder:
    """Grounds syntax trees into formulas, and notes in `mentioned` the inputs that they name."""

    def __init__(
        self, document: ParsedRules, constants: ConstantEvaluator, declared: SymbolTable
    ) -> None:
        self.formulas = Formulas()
        self.thresholds = Thresholds(self.formulas)
        self.mentioned: set[int] = set()
        self._error = document.error
        self._constants = constants
        self._columns = declared.columns
        self._positions = declared.positions
        self._texts = declared.texts
        self._tests = TextTestBuilder(document, constants, declared)
        self.paths = PathBuilder(document, constants, declared, self)
        self._repeats = 1

    def formula(self, syntax: Syntax, bindings: Bindings) -> Formula:
        self._constants.spend(syntax, 1)
        formulas = self.formulas
        match syntax.data:
            case "equivalence":
                return reduce(formulas.iff, self._parts(syntax, bindings))
            case "implication":
                *premises, conclusion = self._parts(syntax, bindings)
                return formulas.any_of([*map(formulas.negation, premises), conclusion])
            case "disjunction":
                return formulas.any_of(self._parts(syntax, bindings))
            case "conjunction":
                return formulas.all_of(self._parts(syntax, bindings))
            case "negation":
                return formulas.negation(self.formula(syntax.children[0], bindings))
            case "comparison":
                return self._comparison(syntax, bindings)
            case "membership":
                return self._membership(syntax, bindings)
            case "exclusion":
                return formulas.negation(self._membership(syntax, bindings))
            case "text_test":
                return self._text_test(syntax, bindings)
            case "path":
                return self.paths.formula(syntax, bindings)
            case "call" | "generator" if syntax.children[0] != "count":
                return self._call(syntax, bindings)
        return self._yes_no(syntax, bindings)

    def iterations(self, loops: Syntax, bindings: Bindings) -> Iterator[Bindings]:
        """The bindings for each iteration of the loops."""
        for loop in loops.children[:-1]:
            name = loop.children[0]
            if name in self._positions:
                raise self._error(name, f"`{name}` is a column. Give the loop another variable.")
        outer_repeats = self._repeats
        iterations = self._constants.unroll(loops, bindings, outer_repeats, self._condition)
        self._repeats *= len(iterations)
        yield from iterations
        self._repeats = outer_repeats

    def subject(self, about: Syntax, bindings: Bindings) -> tuple[Column, Value]:
        """The label that an `about` or `otherwise` speaks of, and which of its values."""
        name, relation, value, *_ = about.children
        column = self.column(name, bindings)
        if column is None and name.data == "word":
            raise self._unknown(name, name.children[0])
        if column is None or not (label := self._columns[column]).is_label:
            raise self._error(name, f"`{about.data}` describes a label, and this is none.")
        if relation is None and label.is_yes_no and about.data == "about":
            return label, True
        if relation != "=":
            example = f"{about.data} {label.name} = {label.values[0]}" + ": ..." * (
                about.data == "about"
            )
            raise self._error(relation or name, f"say which value is described: `{example}`.")
        if not (state := self._state(column, value, bindings)):
            raise self._error(
                value, label.no_such_value(str(self._constants.value(value, bindings)))
            )
        return label, label.values[state.bit_length() - 1]

    def _text_test(self, syntax: Syntax, bindings: Bindings) -> Formula:
        subject, verb, sought = syntax.children
        name = self._name(subject, bindings)
        if name not in self._texts:
            shown = name or "message"
            hint = did_you_mean(shown, self._texts) or f" Declare it with `input {shown} text`."
            raise self._error(subject, f"`{verb}` tests a column of text, and this is none.{hint}")
        if sought.data == "word" and sought.children[0] not in bindings:
            raise self._error(sought, "put this in double quotes.")
        column = self._tests.column(name, syntax, bindings)
        self.mentioned.add(column)
        return self.formulas.has(column, 0b10)

    def _condition(self, syntax: Syntax, bindings: Bindings) -> bool:
        formula = self.formula(syntax, bindings)
        if formula not in (TRUE, FALSE):
            raise self._error(syntax, "an `if` can only test loop variables. Use `and` or `->`.")
        return formula == TRUE

    def _parts(self, syntax: Syntax, bindings: Bindings) -> list[Formula]:
        return [self.formula(child, bindings) for child in syntax.children]

    def _arguments(self, call: Syntax, bindings: Bindings) -> Iterator[tuple[Syntax, Bindings]]:
        _, *arguments = call.children
        if call.data == "call":
            return ((argument, bindings) for argument in arguments)
        body, loops = arguments
        return ((body, iteration) for iteration in self.iterations(loops, bindings))

    def _call(self, call: Syntax, bindings: Bindings) -> Formula:
        name = call.children[0]
        if name not in _FUNCTIONS:
            hint = did_you_mean(name, _FUNCTIONS) or f" There are {', '.join(_FUNCTIONS)}."
            raise self._error(name, f"no function is called `{name}`.{hint}")
        if name == "distinct":
            return self._distinct(call, list(self._arguments(call, bindings)))
        parts = [self.formula(*argument) for argument in self._arguments(call, bindings)]
        return self.formulas.all_of(parts) if name == "all" else self.formulas.any_of(parts)

    def _yes_no(self, syntax: Syntax, bindings: Bindings) -> Formula:
        column = self.column(syntax, bindings)
        if column is not None:
            declared = self._columns[column]
            if declared.is_yes_no:
                return self.formulas.has(column, 0b10)
            example = "< 10" if declared.cuts is not None else f"= {declared.values[0]}"
            raise self._error(
                syntax, f"`{declared.name}` is not yes/no. Compare it: `{declared.name} {example}`."
            )
        if syntax.data == "word" and syntax.children[0] in ("true", "false"):
            return TRUE if syntax.children[0] == "true" else FALSE
        if syntax.data == "word" and syntax.children[0] not in bindings:
            raise self._unknown(syntax, syntax.children[0])
        raise self._error(syntax, "this is a value, not a condition. Compare it with something.")

    def _name(self, syntax: Syntax, bindings: Bindings) -> str | None:
        if syntax.data not in ("word", "quoted", "indexed"):
            return None
        stem, *indices = syntax.children
        return indexed_name(unquoted(stem), [self._constants.whole(at, bindings) for at in indices])

    def column(self, syntax: Syntax, bindings: Bindings) -> int | None:
        """The column that the syntax names, if it names one. A bare word need not."""
        if (name := self._name(syntax, bindings)) is None:
            return None
        column = self._positions.get(name)
        if column is None and syntax.data != "word":
            raise self._unknown(syntax, name)
        if column is not None and self._columns[column].is_input:
            self.mentioned.add(column)
        return column

    def _unknown(self, syntax: Syntax, name: str) -> RulesError:
        if name in self._texts:
            return self._error(syntax, f"`{name}` is text. Test it with `contains` or `matches`.")
        stem = name.partition("[")[0]
        grid = [known for known in self._positions if known.startswith(f"{stem}[")]
        owners = [column.name for column in self._columns if name in column.values]
        if grid:
            hint = f" `{stem}` runs from `{grid[0]}` to `{grid[-1]}`."
        elif owners:
            hint = f" Did you mean `{owners[0]} = {name}`?"
        else:
            hint = did_you_mean(name, self._positions) or f" Declare it with `label {name}`."
        return self._error(syntax, f"no label is called `{name}`.{hint}")

    def _comparison(self, syntax: Syntax, bindings: Bindings) -> Formula:
        left, relation, right = syntax.children
        left_column, right_column = self.column(left, bindings), self.column(right, bindings)
        if left_column is not None and right_column is not None:
            self._refuse_ambiguity(left_column, right)
            self._refuse_ambiguity(right_column, left)
            if relation in ("=", "!="):
                equal = self.formulas.any_of(self._agreements(left, right, bindings))
                return equal if relation == "=" else self.formulas.negation(equal)
        left_fixed = left_column is None and self._is_fixed(left, bindings)
        right_fixed = right_column is None and self._is_fixed(right, bindings)
        if left_fixed and right_fixed:
            return self._compare_constants(syntax, bindings)
        if left_fixed:
            left, right, relation = right, left, _MIRRORED[relation]
            left_column, right_fixed = right_column, True
        if right_fixed and left_column is not None:
            return self._compare_column(left_column, relation, right, bindings)
        if right_fixed and self._constants.is_number(right, bindings):
            linear, bound = self._linear(left, bindings), self._constants.number(right, bindings)
        else:
            sides = [self._linear(left, bindings), self._linear(right, bindings).times(-1)]
            linear, bound = arithmetic.total(sides), 0
        return arithmetic.within(self.formulas, linear, arithmetic.whole_ranges(relation, bound))

    def _is_fixed(self, syntax: Syntax, bindings: Bindings) -> bool:
        return syntax.data in ("word", "text") or self._constants.is_number(syntax, bindings)

    def _refuse_ambiguity(self, column: int, other: Syntax) -> None:
        declared = self._columns[column]
        if other.data == "word" and (word := str(other.children[0])) in declared.values:
            raise self._error(
                other,
                f"`{word}` is both a value of `{declared.name}` and a name. Put it in double "
                "quotes for the value, or in backticks for the column.",
            )

    def _compare_constants(self, syntax: Syntax, bindings: Bindings) -> Formula:
        left, relation, right = syntax.children
        words = [side.children[0] for side in (left, right) if side.data == "word"]
        if words and not any(word in bindings for word in words):
            raise self._unknown(words[0], words[0])
        values = [self._constants.value(side, bindings) for side in (left, right)]
        if isinstance(values[0], str) != isinstance(values[1], str):
            unbound = [word for word in words if word not in bindings]
            if unbound:
                raise self._unknown(unbound[0], unbound[0])
            raise self._error(syntax, "this compares a word with a number.")
        return TRUE if _RELATIONS[relation](*values) else FALSE

    def _compare_column(
        self, column: int, relation: str, other: Syntax, bindings: Bindings
    ) -> Formula:
        declared = self._columns[column]
        if declared.cuts is not None:
            bound = self._constants.number(other, bindings)
            return self._checked(column, other, self.thresholds.compare(column, relation, bound))
        if relation in ("=", "!="):
            equal = self.formulas.has(column, self._state(column, other, bindings))
            return equal if relation == "=" else self.formulas.negation(equal)
        bound = self._constants.number(other, bindings)
        return self._where(column, other, lambda value: _RELATIONS[relation](value, bound))

    def _state(self, column: int, syntax: Syntax, bindings: Bindings) -> int:
        """The bit of the value that the syntax gives. A computed number may miss the domain."""
        declared = self._columns[column]
        if syntax.data == "word" and syntax.children[0] in bindings:
            self._refuse_ambiguity(column, syntax)
        value = self._constants.value(syntax, bindings)
        position = declared.position(str(value))
        if position is not None:
            return 1 << position
        if not isinstance(value, str) and not self._constants.is_number(syntax, {}):
            return 0
        raise self._error(syntax, declared.no_such_value(str(value)))

    def _where(self, column: int, syntax: Syntax, test: Callable[[float], bool]) -> Formula:
        declared = self._columns[column]
        self._constants.spend(syntax, len(declared.values) // 8)
        states = 0
        for position, value in enumerate(declared.values):
            if isinstance(value, str):
                raise self._error(syntax, _no_numbers(declared))
            states |= test(value) << position
        return self.formulas.has(column, states)

    def _checked(self, column: int, syntax: Syntax, formula: Formula) -> Formula:
        if self.thresholds.cuts(column) >= limits.VALUES:
            raise self._error(syntax, f"this is past the limit of {limits.VALUES:,} thresholds.")
        return formula

    def _membership(self, syntax: Syntax, bindings: Bindings) -> Formula:
        subject, domain = syntax.children
        column = self.column(subject, bindings)
        numeric = column is not None and self._columns[column].cuts is not None
        if domain.data == "set":
            self._constants.spend(domain, len(domain.children))
            if column is not None and not numeric:
                states = (self._state(column, member, bindings) for member in domain.children)
                return self.formulas.has(column, reduce(operator.or_, states, 0))
            if subject.data == "word" and subject.children[0] in bindings:
                members = self._constants.values(domain, bindings)
                return TRUE if bindings[subject.children[0]] in members else FALSE
            if column is None:
                self._linear(subject, bindings)
            points = [self._constants.number(member, bindings) for member in domain.children]
            spans = [(point, point) for point in points]
        else:
            low, high = (self._constants.number(end, bindings) for end in domain.children)
            spans = [(low, high)]
            if column is not None and not numeric:
                return self._where(column, domain, lambda value: low <= value <= high)
        if column is not None:
            parts = [self.thresholds.between(column, *span) for span in spans]
            return self._checked(column, domain, self.formulas.any_of(parts))
        wholes = [(-(-low // 1), high // 1) for low, high in spans]
        return arithmetic.within(self.formulas, self._linear(subject, bindings), wholes)

    def _choice(self, syntax: Syntax, bindings: Bindings) -> dict[Value, Formula] | None:
        """Each value that an expression of one column can take, with the formula for that."""
        column = self.column(syntax, bindings)
        if column is not None and self._columns[column].cuts is None:
            values = self._columns[column].values
            self._constants.spend(syntax, len(values))
            return {value: self.formulas.has(column, 1 << at) for at, value in enumerate(values)}
        linear = self._linear(syntax, bindings)
        if not linear.addends:
            return {linear.constant: TRUE}
        choice: dict[Value, Formula] = {
            amount + linear.constant: case for case, amount in linear.addends[0]
        }
        return choice if [len(choice)] == [len(addend) for addend in linear.addends] else None

    def _agreements(self, left: Syntax, right: Syntax, bindings: Bindings) -> list[Formula]:
        ours, theirs = (self._choice(side, bindings) or {} for side in (left, right))
        shared = (value for value in ours if value in theirs)
        return [self.formulas.all_of([ours[value], theirs[value]]) for value in shared]

    def _distinct(self, call: Syntax, arguments: Sequence[tuple[Syntax, Bindings]]) -> Formula:
        choices = [self._choice(*argument) for argument in arguments]
        if None not in choices:
            return arithmetic.distinct(self.formulas, filter(None, choices))
        sums = [self._linear(*argument) for argument in arguments]
        cases = sum(len(addend) for linear in sums for addend in linear.addends)
        self._constants.spend(call, len(sums) * (cases + len(sums)))
        gaps = (arithmetic.total([one, other.times(-1)]) for one, other in combinations(sums, 2))
        unequal = arithmetic.whole_ranges("!=", 0)
        return self.formulas.all_of([arithmetic.within(self.formulas, g, unequal) for g in gaps])

    def _linear(self, syntax: Syntax, bindings: Bindings) -> LinearSum:
        if self._constants.is_number(syntax, bindings):
            return LinearSum(constant=self._constants.whole(syntax, bindings))
        match syntax.data:
            case "negative":
                return self._linear(syntax.children[1], bindings).times(-1)
            case "sum":
                signs = [1] + [1 if sign == "+" else -1 for sign in syntax.children[1::2]]
                parts = zip(syntax.children[::2], signs, strict=True)
                return arithmetic.total([self._linear(p, bindings).times(s) for p, s in parts])
            case "product":
                return self._product(syntax, bindings)
            case "call" | "generator" if syntax.children[0] == "count":
                counted = [
                    self.formula(*argument) for argument in self._arguments(syntax, bindings)
                ]
                return arithmetic.count(self.formulas, counted)
            case "call" | "generator":
                self._call(syntax, bindings)
        column = self.column(syntax, bindings)
        if column is None and syntax.data == "word":
            raise self._unknown(syntax, syntax.children[0])
        if column is None:
            raise self._error(syntax, "a number belongs here. To count conditions, use count(...).")
        declared = self._columns[column]
        if not declared.is_integer:
            raise self._error(syntax, _no_numbers(declared))
        self._constants.spend(syntax, len(declared.values))
        cases = enumerate(declared.values)
        return LinearSum((tuple((self.formulas.has(column, 1 << at), int(v)) for at, v in cases),))

    def _product(self, syntax: Syntax, bindings: Bindings) -> LinearSum:
        result = self._linear(syntax.children[0], bindings)
        for sign, operand in zip(syntax.children[1::2], syntax.children[2::2], strict=True):
            factor = self._linear(operand, bindings)
            if not result.addends and not factor.addends:
                constant = self._constants.apply(sign, result.constant, factor.constant)
                result = LinearSum(constant=int(constant))
            elif sign != "*" or (result.addends and factor.addends):
                raise self._error(sign, "sums are linear: multiply a column only by a constant.")
            else:
                varying, fixed = (result, factor) if result.addends else (factor, result)
                self._constants.spend(sign, sum(map(len, varying.addends)))
                result = varying.times(fixed.constant)
                amounts = (abs(amount) for addend in result.addends for _, amount in addend)
                self._constants.check_magnitude(sign, max(abs(result.constant), *amounts))
        return result


def _no_numbers(column: Column) -> str:
    if column.cuts is not None:
        return f"`{column.name}` is a numeric input, which can only be compared with a constant."
    return f"`{column.name}` does not hold whole numbers. Use `=`, `!=` or `in {{...}}` on it."
