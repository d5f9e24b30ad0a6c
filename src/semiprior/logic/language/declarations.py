"""The columns that a rules file declares, by name or through a table of allowed rows."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import product

from semiprior.errors import DataError, RulesError
from semiprior.io.cells import YES_NO, Value, values_found
from semiprior.io.delimited import split_cells
from semiprior.logic.core import limits
from semiprior.logic.core.columns import Column, numeric_input
from semiprior.logic.core.formulas import Table
from semiprior.logic.language.constants import ConstantEvaluator
from semiprior.logic.language.syntax import ParsedRules, Syntax, unquoted


def indexed_name(stem: str, indices: Sequence[Value]) -> str:
    return f"{stem}[{','.join(map(str, indices))}]" if indices else stem


class SymbolTable:
    """The columns that are declared so far, and their positions by name."""

    def __init__(self, document: ParsedRules, constants: ConstantEvaluator) -> None:
        self.columns: list[Column] = []
        self.positions: dict[str, int] = {}
        self.texts: dict[str, None] = {}
        self._error = document.error
        self._constants = constants
        self._values = 0

    def declare(self, statement: Syntax) -> None:
        role, *names, domain = statement.children
        is_input = role == "input"
        if isinstance(domain, str) and domain not in ("number", "text"):
            raise self._error(
                domain,
                f"unexpected `{domain}`. Put commas between names, and backticks around a name "
                "with spaces.",
            )
        if domain == "number" and not is_input:
            raise self._error(domain, "a derived column cannot be a number. Give it a range: 0..9.")
        if domain == "text" and not is_input:
            raise self._error(domain, "only an input can be text. List a label's values: {a, b}.")
        values = YES_NO if domain is None or isinstance(domain, str) else self._domain(statement)
        for declared in names:
            for name in self.names_of(declared):
                if domain == "text":
                    self._check_new(declared, name)
                    self.texts[name] = None
                elif domain == "number":
                    self.add(declared, numeric_input(name, ()))
                else:
                    self.add(declared, Column(name, values, is_input, is_derived=role == "derived"))

    def allowed_rows(self, statement: Syntax, read: Callable[[str], str]) -> Table:
        """Read the table of an `allow rows of`, and declare the columns that are new."""
        *words, quoted_path = statement.children
        if words != ["rows", "of"]:
            raise self._error(statement, 'write `allow rows of "file.csv"`.')
        path = unquoted(quoted_path)
        try:
            cells = split_cells(read(path), path)
        except (RulesError, DataError) as error:
            raise self._error(quoted_path, str(error)) from error
        if not cells.rows:
            raise self._error(quoted_path, f"{path} has a header and no rows, so allows nothing.")
        states = []
        for name, texts in zip(cells.header, zip(*cells.rows, strict=True), strict=True):
            if "" in texts:
                line = cells.lines[texts.index("")]
                raise self._error(quoted_path, f"{path}:{line}: `{name}` is empty. Fill it in.")
            if name not in self.positions:
                self.add(quoted_path, Column(name, values_found(set(texts))))
            column = self.columns[self.positions[name]]
            if column.cuts is not None:
                raise self._error(quoted_path, f"`{name}` is a number, so it cannot be listed.")
            by_text = {text: column.position(text) for text in dict.fromkeys(texts)}
            for text, position in by_text.items():
                if position is None:
                    line = cells.lines[texts.index(text)]
                    raise self._error(quoted_path, f"{path}:{line}: {column.no_such_value(text)}")
            states.append([by_text[text] for text in texts])
        columns = tuple(self.positions[name] for name in cells.header)
        return Table(columns, tuple(dict.fromkeys(zip(*states, strict=True))))

    def _domain(self, statement: Syntax) -> tuple[Value, ...]:
        role, *_, declared, domain = statement.children
        values = self._constants.values(domain, {})
        if not values:
            raise self._error(domain, "this holds no value. A range runs from low to high.")
        advice = _in_digits(role, declared.children[0], values) if isinstance(values, range) else ""
        self._check_values(domain, len(values), advice)
        for text, times in Counter(map(str, values)).items():
            if times > 1:
                raise self._error(domain, f"`{text}` is listed twice.")
            if not text or text != text.strip():
                raise self._error(domain, "a value cannot be empty, or start or end with a space.")
        return tuple(values)

    def names_of(self, declared: Syntax) -> list[str]:
        stem, *indices = declared.children
        axes = [
            self._constants.values(index, {})
            if index.data == "range"
            else [self._constants.whole(index, {})]
            for index in indices
        ]
        size = math.prod(map(len, axes))
        if not size:
            raise self._error(declared, "this declares no column. A range runs from low to high.")
        self._check_columns(declared, size)
        self._constants.spend(declared, size * len(axes))
        return [indexed_name(unquoted(stem), point) for point in product(*axes)]

    def add(self, syntax: Syntax, column: Column) -> None:
        self._check_new(syntax, column.name)
        self._check_values(syntax, len(column.values))
        self._values += len(column.values)
        if self._values > limits.TOTAL_VALUES:
            limit = f"{limits.TOTAL_VALUES:,} values"
            raise self._error(syntax, f"the columns together have more than the limit of {limit}.")
        self.positions[column.name] = len(self.columns)
        self.columns.append(column)

    def _check_new(self, syntax: Syntax, name: str) -> None:
        if name in self.positions or name in self.texts:
            raise self._error(syntax, f"`{name}` is already declared.")
        self._check_columns(syntax, 1)

    def _check_columns(self, syntax: Syntax, more: int) -> None:
        if len(self.columns) + len(self.texts) + more > limits.COLUMNS:
            raise self._error(syntax, f"this is more than the limit of {limits.COLUMNS:,} columns.")

    def _check_values(self, syntax: Syntax, values: int, advice: str = "") -> None:
        if values > limits.VALUES:
            limit = f"{limits.VALUES:,} values"
            raise self._error(
                syntax, f"a column cannot have more than the limit of {limit}.{advice}"
            )


def _in_digits(role: str, name: str, values: range) -> str:
    """How to write a number that is too large for one column."""
    last = len(str(len(values) - 1)) - 1
    offset = f"{values.start} + " if values.start else ""
    return (
        f" Give each digit a column: declare `{role} {name}[0..{last}] in 0..9`, and write "
        f"`{offset}{name}[0] + 10*{name}[1] + ... + {10**last}*{name}[{last}]` for the number."
    )
