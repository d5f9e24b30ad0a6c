"""The conjunction of two sets of rules as one text, with name capture avoided."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import count
from pathlib import PurePosixPath
from typing import Any

from lark import Token, Tree

from semiprior.errors import RulesError
from semiprior.logic.building.formatting import Declaration, declarations
from semiprior.logic.core.formulas import Formula, Is, Not, Or
from semiprior.logic.core.knowledge import Knowledge
from semiprior.logic.core.source import Source
from semiprior.logic.core.theory import Theory
from semiprior.logic.language.constants import ConstantEvaluator
from semiprior.logic.language.declarations import SymbolTable
from semiprior.logic.language.syntax import ParsedRules, Syntax, spell_value, unquoted

Side = tuple[Source, Knowledge]
Edits = Iterator[tuple[Token, str]]

_TRUTHS = {"true": "all()", "false": "any()"}
_HOLDING_VALUES = ("comparison", "set", "about", "otherwise")


def joined(first: Side, second: Side) -> Source:
    """A source with the first's statements, then those of the second that are new."""
    ours, theirs = _columns(first[1]), _columns(second[1])
    for name, column in ours.items():
        if theirs.get(name, column) != column:
            raise RulesError(
                f"the two sets of rules disagree on the column `{name}`:\n"
                f"    {first[0].name}: {column}\n    {second[0].name}: {theirs[name]}\n"
                "A shared column needs the same role, and the same values in the same order."
            )
    texts = _text(*first), _text(*second)
    tables = dict(first[0].attachments)
    files = {name: _attach(tables, name, table) for name, table in second[0].attachments.items()}
    # A longer run of underscores than any in use makes any name new.
    runs = re.findall("_+", " ".join([*texts, *ours, *theirs, *tables.values()]))
    suffix = max(runs, key=len, default="") + "_"
    upper = _Renaming(theirs.keys() - ours.keys(), suffix, {}).applied(texts[0])
    lower = _Renaming(ours.keys() - theirs.keys(), suffix, files).applied(texts[1])
    rest = _without(lower, set(_document(upper).statements), ours)
    return Source("<joined>", f"{upper.rstrip()}\n\n{rest.strip()}\n", attachments=tables)


class _Renaming:
    """Keeps a bare word from being taken for a column that only the other rules have."""

    def __init__(self, taken: Collection[str], suffix: str, files: Mapping[str, str]) -> None:
        self._taken, self._suffix, self._files = taken, suffix, files

    def applied(self, text: str) -> str:
        document = _document(text)
        lines = document.lines
        edits: list[Syntax] = []
        for statement in document.statements:
            edits += self._edits(statement, frozenset(), is_value=False)
        for token, new in sorted(edits, key=lambda edit: -edit[0].column):
            line = lines[token.line - 1]
            lines[token.line - 1] = line[: token.column - 1] + new + line[token.end_column - 1 :]
        return "\n".join(lines)

    def _edits(self, tree: Syntax, variables: frozenset[str], *, is_value: bool) -> Edits:
        last: Any = tree.children[-1] if tree.children else None
        if tree.data == "word" and last in self._taken:
            if last in variables:
                yield last, last + self._suffix
            else:
                yield last, _TRUTHS[last] if last in _TRUTHS and not is_value else spell_value(last)
        is_quoted = isinstance(last, Token) and last.type == "STRING"
        if is_quoted and tree.data not in ("text", "about") and unquoted(last) in self._files:
            yield last, spell_value(self._files[unquoted(last)])
        parts = [child for child in tree.children if isinstance(child, Tree)]
        for loops in [part for part in parts if part.data == "loops"]:
            ranges: list[Any]
            *ranges, test = loops.children
            for name, domain in (loop.children for loop in ranges):
                yield from self._edits(domain, variables, is_value=True)
                variables |= {str(name)}
                if name in self._taken:
                    yield name, name + self._suffix
            parts = [part for part in [*parts, test] if part is not loops and part is not None]
        for part in parts:
            yield from self._edits(part, variables, is_value=tree.data in _HOLDING_VALUES)


def _without(text: str, said: Collection[Syntax], columns: Collection[str]) -> str:
    """The text, less these statements and the declarations of these columns."""
    document = _document(text)
    lines = list(document.lines)
    for statement in reversed(document.statements):
        # These include any brackets around the whole statement.
        span = slice(statement.meta.container_line - 1, statement.meta.container_end_line)
        if statement.data == "declaration":
            found = SymbolTable(document, ConstantEvaluator(document))
            found.declare(statement)
            own = [*map(Declaration.of, found.columns), *_texts(found.texts)]
            if any(column.name in columns for column in own):
                lines[span] = declarations(column for column in own if column.name not in columns)
        elif statement in said:
            del lines[span]
    return "\n".join(lines)


def _columns(knowledge: Knowledge) -> dict[str, Declaration]:
    own = (Declaration.of(column) for column in knowledge.theory.declared if not column.test)
    return {column.name: column for column in [*own, *_texts(knowledge.texts)]}


def _texts(names: Iterable[str]) -> list[Declaration]:
    return [Declaration("input", name, " text") for name in names]


def _attach(tables: dict[str, str], name: str, table: str) -> str:
    """Add a table under its name, or under a new one if another table has that."""
    path = PurePosixPath(name)
    for number in count(2):
        if tables.setdefault(name, table) == table:
            break
        name = str(path.with_stem(f"{path.stem}-{number}"))
    return name


def _text(source: Source, knowledge: Knowledge) -> str:
    if source.format == "sdd":
        raise RulesError(
            f"{source.name}: a compiled circuit has no text, so it cannot be joined with other "
            "rules. Load the rules or the .cnf that it was made from."
        )
    if source.format == "rules":
        return source.text
    theory = knowledge.theory
    clauses = (_clause(theory, rule.formula) for rule in theory.rules)
    return "\n".join([*declarations(map(Declaration.of, theory.declared)), *clauses])


def _clause(theory: Theory, formula: Formula) -> str:
    match theory.formulas.nodes[formula]:
        case Is(column):
            return theory.declared[column].name
        case Not(part):
            return f"not {_clause(theory, part)}"
        case Or(parts):
            return " or ".join(_clause(theory, part) for part in parts)
    raise AssertionError("a DIMACS file holds only clauses")


def _document(text: str) -> ParsedRules:
    return ParsedRules("<joined>", text)
