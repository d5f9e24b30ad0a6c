"""A lenient reader of DIMACS CNF."""

import re

from semiprior.logic.core import limits
from semiprior.logic.core.columns import Column
from semiprior.logic.core.formulas import Formulas
from semiprior.logic.core.source import Place, whole_line
from semiprior.logic.core.theory import Rule, Theory

_HEADER = re.compile(r"\s*p\s+cnf\s+([0-9]{1,12})\s+([0-9]{1,12})\s*", re.IGNORECASE)
_LITERAL = re.compile(r"[+-]?[0-9]{1,12}")


def numbered_labels(count: int) -> list[Column]:
    return [Column(f"x{number}") for number in range(1, count + 1)]


def read_dimacs(name: str, text: str) -> Theory:
    """Parse a CNF. Comments may stand anywhere, clauses may span or share lines; `%` ends it."""
    formulas = Formulas()
    rules: list[Rule] = []
    header: Place | None = None
    variables = promised = 0
    clause: list[int] = []
    start: Place | None = None
    for number, line in enumerate(text.removeprefix("\ufeff").splitlines(), start=1):
        if line.lstrip().startswith("%"):
            break
        if not line.strip() or line.lstrip().startswith(("c", "C")):
            continue
        if header is None:
            header = whole_line(name, number, line)
            variables, promised = _read_header(header)
            continue
        for word in re.finditer(r"\S+", line):
            if word[0] == "c":
                break
            place = Place(name, number, word.start() + 1, len(word[0]), line)
            start = start or place
            if literal := _read_literal(word[0], variables, place):
                clause.append(formulas.literal(literal))
                continue
            # Some generators close the file with a lone 0.
            if clause or len(rules) < promised:
                rules.append(Rule(formulas.any_of(clause), start))
            clause, start = [], None
            if len(rules) > limits.RULES:
                raise place.error(f"this is more than the limit of {limits.RULES:,} rules.")
    if header is None:
        raise whole_line(name, 1, "").error("the line `p cnf VARIABLES CLAUSES` is missing.")
    if start is not None:
        rules.append(Rule(formulas.any_of(clause), start))
    if len(rules) < promised:
        raise header.error(
            f"the header promises {promised:,} clauses, but there are {len(rules):,}. If the file "
            "is whole, correct the header."
        )
    return Theory(numbered_labels(variables), formulas, rules)


def _read_header(place: Place) -> tuple[int, int]:
    match = _HEADER.fullmatch(place.text)
    if not match:
        raise place.error("expected the line `p cnf VARIABLES CLAUSES` before any clause.")
    if not 0 < int(match[1]) <= limits.COLUMNS:
        raise place.error(f"there must be from 1 to the limit of {limits.COLUMNS:,} variables.")
    return int(match[1]), int(match[2])


def _read_literal(word: str, variables: int, place: Place) -> int:
    if not _LITERAL.fullmatch(word):
        raise place.error(f"expected a whole number, not `{word}`.")
    if abs(int(word)) > variables:
        raise place.error(f"the header declares only {variables:,} variables.")
    return int(word)
