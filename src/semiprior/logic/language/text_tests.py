"""Grounding the tests of text, `contains` and `matches`, into RE2 patterns."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace

from semiprior.errors import RulesError
from semiprior.logic.core.columns import Column, TextTest, caseless
from semiprior.logic.language.constants import Bindings, ConstantEvaluator
from semiprior.logic.language.declarations import SymbolTable
from semiprior.logic.language.syntax import ParsedRules, Syntax, spell_name, spell_value, unquoted

# RE2's own \b knows only ASCII.
_GAP = r"[^\pL\pM\pN_]"
# A word also ends at an emoji's variation selector, and at a script that writes no spaces.
_OTHER_SCRIPT = (
    r"[\x{fe00}-\x{fe0f}\x{20e3}\x{30fc}\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}"
    r"\p{Myanmar}]"
)
_APOSTROPHES = "'’"
_WITHOUT_SPACES = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")


def _whole_words(phrases: Iterable[str], *, knows_scripts: bool = True) -> str:
    """A pattern for any of the phrases, with any space between their words."""
    by_ends: dict[tuple[str, str], list[str]] = {}
    for phrase in map(str.strip, phrases):
        words = ("".join(map(_literal, word)) for word in phrase.split())
        ends = _edge(phrase[0], "^", knows_scripts), _edge(phrase[-1], "$", knows_scripts)
        by_ends.setdefault(ends, []).append(r"[\s\pZ]+".join(words))
    return "|".join(
        f"{before}(?:{'|'.join(patterns)}){after}" for (before, after), patterns in by_ends.items()
    )


def _literal(character: str) -> str:
    return f"[{_APOSTROPHES}]" if character in _APOSTROPHES else re.escape(character)


def _edge(character: str, end: str, knows_scripts: bool) -> str:
    """What must stand beside a phrase that starts or ends with this character."""
    if not _ends_word(character):
        return ""
    others = [_OTHER_SCRIPT] * knows_scripts
    # Korean joins its particles to a foreign word.
    others += [r"\p{Hangul}"] * (knows_scripts and character.isascii())
    return f"(?:{'|'.join([end, _GAP, *others])})"


def _ends_word(character: str) -> bool:
    """A sign such as £ needs no gap beside it, and nor does a script that writes none."""
    is_in_word = character == "_" or unicodedata.category(character)[0] in "LMN"
    return is_in_word and not unicodedata.name(character, "").startswith(_WITHOUT_SPACES)


class TextTestBuilder:
    """Declares a yes/no input for each distinct `contains` or `matches`."""

    def __init__(
        self, document: ParsedRules, constants: ConstantEvaluator, declared: SymbolTable
    ) -> None:
        self._document, self._constants, self._declared = document, constants, declared
        self._columns: dict[TextTest, int] = {}

    def column(self, source: str, syntax: Syntax, bindings: Bindings) -> int:
        """The position of the input that says whether the text passes."""
        _, verb, sought = syntax.children
        parts = sought.children if sought.data == "set" else [sought]
        if not parts or (verb == "matches" and sought.data == "set"):
            wanted = "one pattern" if verb == "matches" else "at least one word"
            raise self._document.error(sought, f"`{verb}` takes {wanted}, in double quotes.")
        self._constants.spend(sought, len(parts))
        texts = [str(self._constants.value(part, bindings)) for part in parts]
        for part, text in zip(parts, texts, strict=True):
            if not (text if verb == "matches" else text.strip()):
                raise self._document.error(part, "this is empty, so every text would pass.")
        if verb == "matches":
            test = TextTest(source, texts[0])
        elif self._document.version < 3:
            test = TextTest(source, _whole_words(texts, knows_scripts=False))
        else:
            test = TextTest(source, _whole_words(map(caseless, texts)), folds=True)
        if test not in self._columns:
            try:
                test.passes([""])
            except ValueError as error:
                raise self._pattern_error(sought, str(error)) from None
            listed = ", ".join(map(spell_value, texts))
            name = f"{spell_name(source)} {verb} {listed if len(texts) == 1 else f'{{{listed}}}'}"
            self._columns[test] = len(self._declared.columns)
            self._declared.add(syntax, Column(name, is_input=True, test=test))
        return self._columns[test]

    def _pattern_error(self, sought: Syntax, message: str) -> RulesError:
        """RE2 ends its message with the part that it refuses, which gets the carets."""
        problem, _, part = message.removeprefix("Invalid regular expression: ").partition(": ")
        place, written = self._document.place(sought), spell_value(part)[1:-1]
        if sought.data == "text" and part and part in unquoted(sought.children[0]):
            column = place.column + sought.children[0].index(written, 1)
            place = replace(place, column=column, length=len(written))
        is_perl = part.startswith("(?") or (part.startswith("\\") and part[1:2].isdigit())
        hint = " RE2 has no look-around and no back-references." if is_perl else ""
        return place.error(f"RE2 cannot read this pattern: {problem}.{hint}")
