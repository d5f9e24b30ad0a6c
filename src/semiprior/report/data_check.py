"""Which rules a table's rows break, how often, and where."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.encoding import NO_SUCH_VALUE
from semiprior.logic.core.theory import Rule
from semiprior.logic.core.truth import NO, truths
from semiprior.rules import Rules
from semiprior.tables.cells import text_of
from semiprior.tables.places import require_columns


@dataclass(frozen=True)
class Breach:
    """`rows` count from 1, below the header. `line` is None where no one rule is at fault."""

    line: int | None
    rule: str
    soft: bool
    count: int
    rows: list[int]


@dataclass(frozen=True)
class DataCheck:
    rows: int
    labelled_rows: int
    invalid_rows: int
    broken: list[Breach]


def check_data(rules: Rules, frame: pd.DataFrame) -> DataCheck:
    require_columns(frame, rules.labels, "the rules declare as a label")
    known = rules.encode_leniently(frame)
    is_label = [not column.is_input for column in rules.theory.declared]
    labelled = int((known[:, is_label] != UNKNOWN).any(axis=1).sum())
    strange = known == NO_SUCH_VALUE
    known[strange] = UNKNOWN

    broken = []
    for column, flags in zip(rules.theory.declared, strange.T, strict=True):
        texts = np.array([text_of(cell) for cell in frame[column.name][flags]], object)
        for text in dict.fromkeys(texts):
            rows = np.flatnonzero(flags)[texts == text]
            broken.append(_breach(None, column.no_such_value(text), False, rows))

    statements: dict[object, list[Rule]] = {}
    for rule in rules.theory.rules:
        statements.setdefault(rule.place, []).append(rule)
    explained = np.zeros(len(frame), bool)
    for first, *others in statements.values():
        formulas = [rule.formula for rule in (first, *others)]
        breaks = (truths(rules.theory, formulas, known) == NO).any(axis=0)
        soft = first.belief is not None
        explained |= breaks & (not soft)
        if breaks.any():
            broken.append(
                _breach(first.place.line, first.place.quote, soft, np.flatnonzero(breaks))
            )

    invalid = ~rules.allows(known)
    if (invalid & ~explained).any():
        reason = "Several rules together leave no way to fill in the empty labels."
        broken.append(_breach(None, reason, False, np.flatnonzero(invalid & ~explained)))
    broken.sort(key=lambda breach: (breach.soft, -breach.count))
    return DataCheck(len(frame), labelled, int((invalid | strange.any(axis=1)).sum()), broken)


def _breach(line: int | None, rule: str, soft: bool, rows: np.ndarray) -> Breach:
    return Breach(line, rule, soft, len(rows), (rows + 1).tolist())
