"""Rows that break the rules: finding them, naming the rule, and setting their labels aside."""

from typing import Any

import numpy as np
import pandas as pd

from semiprior.errors import DataError, counted, shortened, some_of
from semiprior.io.provenance import row_name, table_name
from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.encoding import NO_SUCH_VALUE, refuse_strange_values
from semiprior.logic.core.theory import Rule
from semiprior.logic.core.truth import NO, Assignments, truths
from semiprior.rules import Rules

_BLAME_SECONDS = 5.0
_SKIP = "Correct that, or go on without it: --skip-invalid, or skip_invalid=True in Python."


def without_labels(rules: Rules, known: Assignments) -> Assignments:
    is_input = np.array([column.is_input for column in rules.theory.declared])
    return np.where(is_input, known, UNKNOWN)


def culprits(rules: Rules, row: Assignments) -> list[Rule]:
    """A rule that the row breaks outright, or else rules that together leave it no valid label."""
    hard = rules.theory.hard
    broken = truths(rules.theory, [rule.formula for rule in hard], row[np.newaxis])[:, 0] == NO
    if broken.any():
        return [hard[int(broken.argmax())]]
    from semiprior.logic.solver.diagnosis import blame

    return blame(rules.theory, row, _BLAME_SECONDS)


def breach_error(rules: Rules, frame: pd.DataFrame, known: Assignments, rows: Any) -> DataError:
    """Says why the first of `rows` has no valid label, and which others have none."""
    row = known[rows[0]]
    inputs = without_labels(rules, row)
    if rules.allows(row[np.newaxis])[0]:
        return DataError(
            f"{table_name(frame)}, {row_name(frame, rows[0])}: the solver found no valid label in "
            f"its time. Give it more with --row-seconds, or a larger `Budget` in Python."
        )
    by_inputs = not rules.allows(inputs[np.newaxis])[0]
    guilty = culprits(rules, inputs if by_inputs else row)
    problem = "the inputs allow no valid label under" if by_inputs else "the labels break"
    lines = "".join(f"\n    {rule}" for rule in guilty[:10])
    involved = {at for rule in guilty for at in rules.theory.formulas.columns_of(rule.formula)}
    columns = [rules.theory.declared[at] for at in sorted(involved) if row[at] != UNKNOWN]
    sources = dict.fromkeys(column.source for column in columns)
    facts = [f"{name} = {shortened(frame[name].iloc[rows[0]])}" for name in sources]
    others = [row_name(frame, other) for other in rows[1:6]] + ["..."] * (len(rows) > 6)
    return DataError(
        f"{table_name(frame)}, {row_name(frame, rows[0])}: {problem} "
        f"{'this rule' if len(guilty) == 1 else 'these rules together'}:{lines}\n"
        + (f"The row has {some_of(facts)}.\n" if facts else "")
        + (
            f"Likewise {counted(len(rows) - 1, 'other row')}: {', '.join(others)}.\n"
            if others
            else ""
        )
        + _SKIP
    )


def valid_assignments(
    rules: Rules, frame: pd.DataFrame, *, skip: bool
) -> tuple[Assignments, np.ndarray, np.ndarray]:
    """The encoded rows, those that lost labels, and those whose inputs allow no label at all.

    Unless `skip` is set, any such row is an error.
    """
    known = rules.encode_leniently(frame)
    refuse_strange_values(
        rules.theory.declared, frame, without_labels(rules, known) if skip else known
    )
    strange = known == NO_SUCH_VALUE
    known[strange] = UNKNOWN
    broken = np.flatnonzero(~rules.allows(known, search_unlabelled=False))
    if len(broken) and not skip:
        raise breach_error(rules, frame, known, broken)
    known[broken] = without_labels(rules, known[broken])
    impossible = broken[~rules.allows(known[broken])]
    cleared = np.setdiff1d(np.union1d(broken, np.flatnonzero(strange.any(axis=1))), impossible)
    return known, cleared, impossible
