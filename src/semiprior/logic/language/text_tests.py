"""`contains` and `matches`. Each distinct test becomes a yes/no input of its own."""

from dataclasses import replace

from semiprior.errors import RulesError
from semiprior.logic.core.columns import Column
from semiprior.logic.core.texts import TextTest, caseless, whole_words
from semiprior.logic.language.constants import Bindings, Constants
from semiprior.logic.language.declarations import Declarations
from semiprior.logic.language.syntax import Document, Syntax, spell_name, spell_value, unquoted


class TextTests:
    def __init__(self, document: Document, constants: Constants, declared: Declarations) -> None:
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
            test = TextTest(source, whole_words(texts, knows_scripts=False))
        else:
            test = TextTest(source, whole_words(map(caseless, texts)), folds=True)
        if test not in self._columns:
            try:
                test.passes([""])
            except ValueError as error:
                raise self._refusal(sought, str(error)) from None
            spelt = ", ".join(map(spell_value, texts))
            name = f"{spell_name(source)} {verb} {spelt if len(texts) == 1 else f'{{{spelt}}}'}"
            self._columns[test] = len(self._declared.columns)
            self._declared.add(syntax, Column(name, is_input=True, test=test))
        return self._columns[test]

    def _refusal(self, sought: Syntax, message: str) -> RulesError:
        """RE2 ends its message with the part that it refuses, which gets the carets."""
        problem, _, part = message.removeprefix("Invalid regular expression: ").partition(": ")
        place, written = self._document.place(sought), spell_value(part)[1:-1]
        if sought.data == "text" and part and part in unquoted(sought.children[0]):
            column = place.column + sought.children[0].index(written, 1)
            place = replace(place, column=column, length=len(written))
        is_perl = part.startswith("(?") or (part.startswith("\\") and part[1:2].isdigit())
        hint = " RE2 has no look-around and no back-references." if is_perl else ""
        return place.error(f"RE2 cannot read this pattern: {problem}.{hint}")
