"""Learning rules from a table of labels."""

from typing import Any

import pandas as pd

from semiprior.data import labels as label_forms
from semiprior.data.label_checks import as_marks, check_classes
from semiprior.data.taxonomy import with_ends
from semiprior.logic.learning.choosing import LearnedRules, learn


def learn_rules(
    labels: Any, *, max_rules: int = 100, tolerance: float | None = None, unknown: Any = None
) -> LearnedRules:
    """Write a short rules file that the labels obey. `Rules.parse(result.text)` reads it.

    It holds exactly-one and at-most-one groups, implications, taxonomies and clauses of three
    literals, with none that the others imply. Rules that nearly always hold are written `soft`.

    Args:
        labels: A column for each label, in which NaN, None or −1 is unknown.
        max_rules: The most hard rules to write.
        tolerance: The share of unseen rows that the rules may forbid. Weakly supported rules are
            left out until cross-validation meets it. By default it is 1%, rising to 10% as the
            rows fall from 1,000 to 100.
        unknown: A further mark, or several, that means "no label".
    """
    if max_rules < 1 or not 0 <= (tolerance or 0) <= 1:
        raise ValueError("`max_rules` must be at least 1, and `tolerance` from 0 to 1.")
    frame = label_forms.label_frame(labels, None, unknown=as_marks(unknown))
    check_classes(frame, is_told=unknown is not None)
    return rules_of(with_ends(frame, None), max_rules, tolerance)


def rules_of(
    frame: pd.DataFrame, max_rules: int = 100, tolerance: float | None = None
) -> LearnedRules:
    declared = label_forms.rules_without_constraints(frame)
    return learn(declared.theory.declared, declared.encode(frame), max_rules, tolerance)
