"""Checking a table against the rules: which its rows break, how often, and where."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from semiprior.io.cells import text_of
from semiprior.io.provenance import require_columns
from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.encoding import NO_SUCH_VALUE, encode
from semiprior.logic.core.source import Place
from semiprior.logic.core.theory import Rule
from semiprior.logic.core.truth import NO, truths
from semiprior.rules import Rules


@dataclass(frozen=True)
class Breach:
    """A rule and the `rows` that break it, from 1. `line` is None if no one rule is at fault."""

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
    if not rules.knowledge.heuristics and not rules.knowledge.texts:
        require_columns(frame, rules.needed_among(frame), "the rules declare as a label")
    known = rules.encode_leniently(frame)
    is_label = [not column.is_input for column in rules.theory.declared]
    labelled = int((known[:, is_label] != UNKNOWN).any(axis=1).sum())
    strange = known == NO_SUCH_VALUE
    known[strange] = UNKNOWN

    broken = []
    for column, flags in zip(rules.theory.declared, strange.T, strict=True):
        cells = frame[column.source][flags] if flags.any() else []
        texts = np.array([text_of(cell) for cell in cells], object)
        for text in dict.fromkeys(texts):
            rows = np.flatnonzero(flags)[texts == text]
            broken.append(_breach(None, column.no_such_value(text), False, rows))

    statements: dict[Place, list[Rule]] = {}
    for rule in rules.theory.rules:
        statements.setdefault(rule.place, []).append(rule)
    explained = np.zeros(len(frame), bool)
    for place, instances in statements.items():
        formulas = [rule.formula for rule in instances]
        breaks = (truths(rules.theory, formulas, known) == NO).any(axis=0)
        soft = instances[0].belief is not None
        explained |= breaks & (not soft)
        if breaks.any():
            broken.append(_breach(place.line, place.quote, soft, np.flatnonzero(breaks)))

    broken += _rules_of_thumb(rules, frame)
    invalid = ~rules.allows(known)
    if (invalid & ~explained).any():
        reason = "Several rules together leave no way to fill in the empty labels."
        broken.append(_breach(None, reason, False, np.flatnonzero(invalid & ~explained)))
    broken.sort(key=lambda breach: (breach.soft, -breach.count))
    return DataCheck(len(frame), labelled, int((invalid | strange.any(axis=1)).sum()), broken)


def _rules_of_thumb(rules: Rules, frame: pd.DataFrame) -> list[Breach]:
    theory = rules.knowledge.theory
    learnt = [rule for rule in rules.knowledge.heuristics if rule.belief is None]
    if not learnt:
        return []
    require_columns(frame, rules.inputs, "the rules take as input")
    known = encode(theory.declared, frame).clip(min=UNKNOWN)
    are_broken = truths(theory, [rule.formula for rule in learnt], known) == NO
    by_line: dict[Place, np.ndarray] = {}
    for rule, is_broken in zip(learnt, are_broken, strict=True):
        by_line[rule.place] = by_line.get(rule.place, False) | is_broken
    found = ((place, np.flatnonzero(rows)) for place, rows in by_line.items() if rows.any())
    return [_breach(place.line, place.quote, True, rows) for place, rows in found]


def _breach(line: int | None, rule: str, soft: bool, rows: np.ndarray) -> Breach:
    return Breach(line, rule, soft, len(rows), (rows + 1).tolist())
