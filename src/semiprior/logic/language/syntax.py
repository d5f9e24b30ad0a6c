"""The parser, on Lark, with syntax errors that say what to do."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import accumulate
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken
from lark.lark import PostLex

from semiprior.errors import RulesError, did_you_mean
from semiprior.io.cells import Value, composed
from semiprior.logic.core import limits
from semiprior.logic.core.source import Place, Source

# Lark types a tree's children as trees or tokens; the grammar says which is where.
Syntax = Any

KEYWORDS = frozenset(["label", "input", "soft", "allow", "for", "if", "in", "not", "and", "or"])
_FUNCTIONS = frozenset(["count", "any", "all", "distinct"])
_NAMES, _SOUGHT = ("NAME", "QUOTED"), ("STRING", "LBRACE", "NAME")
_ENDS = (*_NAMES, "NUMBER", "STRING", "RPAR", "RSQB", "RBRACE")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_CHARACTER_HINTS = {
    "&": "Write `and`.",
    "|": "Write `or`.",
    "!": "Write `not`.",
    "~": "Write `not`.",
    "/": "Write `//` to divide indices.",
    ";": "Put each statement on a line of its own.",
    '"': "The double quote is never closed.",
    "`": "The backtick is never closed.",
    **dict.fromkeys("'‘’“”", "Put a value in straight double quotes."),
}


class _BracketError(Exception):
    pass


class _Tokens(PostLex):
    """Joins the lines inside brackets, and marks the keywords that depend on their place."""

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        # The whole stream is read first: a bracket left open explains any error after it.
        opened: list[Token] = []
        kept = []
        for token in stream:
            if token in _CLOSERS:
                opened.append(token)
                if len(opened) > limits.NESTING:
                    raise _BracketError(token, _TOO_DEEP)
            elif opened and token == _CLOSERS[opened[-1]]:
                opened.pop()
            if not (opened and token.type == "_NEWLINE"):
                kept.append(token)
        if opened:
            raise _BracketError(opened[-1], f"this `{opened[-1]}` is never closed.")
        return _with_keywords(list(_with_paths(kept)))


def _with_paths(tokens: list[Token]) -> Iterator[Token]:
    """Mark `path` as a keyword before a bracket, and its other words only in such a rule."""
    kinds = ["_NEWLINE", *(token.type for token in tokens), "_NEWLINE"]
    has_path = after_value = False
    for token, before, after in zip(tokens, kinds, kinds[2:], strict=False):
        has_path &= before != "_NEWLINE"
        kind = token.type
        if token == "path" and after == "LPAR":
            has_path, kind = True, "_PATH"
        elif has_path and token == "to" and after_value:
            kind = "_TO"
        elif has_path and token in ("directed", "undirected") and after == "STRING":
            kind = "DIRECTION"
        after_value = kind in _ENDS and (before, token) != ("COMMA", "from")
        yield token if kind == token.type else token.update(kind)


def _with_keywords(tokens: list[Token]) -> Iterator[Token]:
    """Mark contextual keywords where a name could not stand, so columns may have such names."""
    kinds = ["_NEWLINE", *(token.type for token in tokens), "_NEWLINE", "_NEWLINE"]
    for at, token in enumerate(tokens):
        before, _, after, later = kinds[at : at + 4]
        starts = before in ("_NEWLINE", "COLON")
        if token.type != "NAME":
            yield token
        elif token == "expect" and starts and after == "NUMBER":
            yield token.update("_EXPECT")
        elif token == "about" and starts and after in _NAMES and later not in _SOUGHT:
            yield token.update("_ABOUT")
        elif token == "otherwise" and starts and after in _NAMES and later not in _SOUGHT:
            yield token.update("_OTHERWISE")
        elif (
            token == "derived" and before == "_NEWLINE" and after in _NAMES and later not in _SOUGHT
        ):
            yield token.update("DERIVED")
        elif token in ("contains", "matches") and before in (*_NAMES, "RSQB") and after in _SOUGHT:
            yield token.update("TEST")
        else:
            yield token


_TOO_DEEP = f"the rule is nested deeper than the limit of {limits.NESTING}."


@cache
def _parser() -> Lark:
    return Lark.open_from_package(
        __package__,
        "grammar.lark",
        parser="lalr",
        lexer="basic",
        postlex=_Tokens(),
        propagate_positions=True,
    )


class ParsedRules:
    """A parsed rules file: its statements, and the location of any part of them."""

    def __init__(self, name: str, text: str, version: int = Source.version) -> None:
        self._name, self.version = name, version
        self.lines = re.split(r"\r\n|\r|\n", composed(text).removeprefix("\ufeff"))
        self.statements: list[Syntax] = self._parse()
        for statement in self.statements:
            self._check_depth(statement)

    def place(self, syntax: Syntax) -> Place:
        span: Syntax = syntax if isinstance(syntax, Token) else syntax.meta
        text = self.lines[span.line - 1]
        end = span.end_column if span.end_line == span.line else len(text) + 1
        return Place(self._name, span.line, span.column, end - span.column, text)

    def error(self, syntax: Syntax, message: str) -> RulesError:
        return self.place(syntax).error(message)

    def _parse(self) -> list[Syntax]:
        try:
            return _parser().parse("\n".join(self.lines) + "\n").children
        except _BracketError as error:
            raise self.error(*error.args) from None
        except UnexpectedToken as error:
            raise self._unexpected(error) from None
        except UnexpectedCharacters as error:
            place = Place(self._name, error.line, error.column, 1, self.lines[error.line - 1])
            hint = _CHARACTER_HINTS.get(error.char, _QUOTING)
            raise place.error(f"unexpected character {error.char!r}. {hint}") from None

    def _unexpected(self, error: UnexpectedToken) -> RulesError:
        token, place = error.token, self.place(error.token)
        before = place.text[: place.column - 1].split()
        if token.type in ("_NEWLINE", "$END"):
            wanted = "A `:` and a rule should follow." if "COLON" in error.expected else ""
            form = _FORMS.get(before[0]) if before else None
            hint = form or wanted or "To go on over several lines, open a bracket."
            return place.error(f"the statement ends too early. {hint}")
        if before and before[0] in _FORMS:
            hint = _FORMS[before[0]]
        elif self._is_in_path(token):
            hint = PATH_FORM
        elif token in ("contains", "matches"):
            hint = f'Write it as in `message {token} "free"`, with `not` before the column.'
        elif token in KEYWORDS and "NAME" in error.expected:
            hint = "A column of that name goes in backticks, and a value in double quotes."
        elif token.type == "RELATION" and before and before[-1].endswith("="):
            hint = "Write `=` to compare, `->` to imply and `<->` for both directions."
        elif len(before) == 1 and before[0] not in KEYWORDS:
            hint = did_you_mean(before[0], KEYWORDS).strip() or _QUOTING
        elif token.type in ("NAME", "NUMBER", "MINUS"):
            hint = did_you_mean(token, KEYWORDS).strip() or f"Is a comma missing? {_QUOTING}"
        else:
            hint = ""
        return place.error(f"unexpected `{token}`. {hint}".strip())

    def _is_in_path(self, token: Syntax) -> bool:
        before = [*self.lines[: token.line - 1], self.lines[token.line - 1][: token.column - 1]]
        *earlier, inside = re.split(r"\bpath\s*\(", re.sub("#.*", "", "\n".join(before)))
        depths = accumulate((sign == "(") - (sign == ")") for sign in inside)
        return bool(earlier) and min(depths, default=0) >= 0

    def _check_depth(self, statement: Syntax) -> None:
        level = [statement]
        for _ in range(limits.NESTING + 2):
            level = [child for tree in level for child in tree.children if isinstance(child, Tree)]
            if not level:
                return
        raise self.error(statement, _TOO_DEEP)


_FORMS = {
    "about": 'Write it as in `about kind = spam: "adverts and prize draws"`.',
    "otherwise": "Write it as in `otherwise topic = other`.",
    "expect": "Write it as in `expect 13%: kind = spam`.",
}
PATH_FORM = (
    'Write it as in `path(undirected "edges.csv", from a to c)`, or list the edges: '
    "`path({ab: a <-> b, bc: b -> c}, from a to c)`."
)
_QUOTING = "A name with spaces or signs goes in backticks, and such a value in double quotes."


def unquoted(token: Token) -> str:
    """A name or a value, without its quotes. Inside them, a doubled quote stands for one."""
    if token.type not in ("QUOTED", "STRING"):
        return str(token)
    return token[1:-1].replace(token[0] * 2, token[0])


def spell_name(name: str) -> str:
    """A column's name as a rules file writes it."""
    plain = re.fullmatch(r"([^\W\d]\w*)(\[(0|[1-9][0-9]{0,8})(,(0|[1-9][0-9]{0,8}))*\])?", name)
    if plain and plain[1] not in KEYWORDS | _FUNCTIONS:
        return name
    return "`" + name.replace("`", "``") + "`"


def spell_value(value: Value) -> str:
    """A value as a rules file writes it. Words are quoted, so none is taken for a column."""
    return '"' + value.replace('"', '""') + '"' if isinstance(value, str) else str(value)
