"""Finding the inputs that are annotators' columns: rules of thumb only copy them to a label."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from semiprior.logic.core.knowledge import projected
from semiprior.logic.core.theory import Rule, Theory
from semiprior.logic.core.truth import YES, truths


def annotators_of(
    theory: Theory, heuristics: Sequence[Rule], spare: Collection[int]
) -> dict[int, int]:
    """The label of each such column among the `spare` ones, which nothing else reads."""
    scopes = [set(theory.formulas.columns_of(rule.formula)) for rule in heuristics]
    found = {}
    for at in sorted(spare):
        column = theory.declared[at]
        if column.cuts is not None or column.test:
            continue
        own = [rule for rule, scope in zip(heuristics, scopes, strict=True) if at in scope]
        others = set().union(*(scope for scope in scopes if at in scope)) - {at}
        if len(others) == 1 and _copy(theory, own, at, label := others.pop()):
            found[at] = label
    # A single yes/no column that goes with a yes/no label is likelier a feature.
    times = Counter(found.values())
    return {
        at: label
        for at, label in found.items()
        if times[label] > 1 or not theory.declared[at].is_yes_no
    }


def _copy(theory: Theory, rules: list[Rule], voter: int, label: int) -> bool:
    """Whether under each of the voter's values that the label has, the rules allow just that."""
    column, target = theory.declared[voter], theory.declared[label]
    meant = [target.position(str(value)) for value in column.values]
    if sum(state is not None for state in meant) < 2 or not target.is_label:
        return False
    pair, shape = projected(theory, rules, [voter, label]), (len(meant), target.states)
    assignments = np.indices(shape).reshape(2, -1).T[:, :: 1 if voter < label else -1]
    holds = truths(pair, [rule.formula for rule in pair.rules], np.ascontiguousarray(assignments))
    allowed = (holds == YES).all(0).reshape(shape)
    wanted = [[state in (None, each) for each in range(target.states)] for state in meant]
    return bool((allowed == wanted).all())
