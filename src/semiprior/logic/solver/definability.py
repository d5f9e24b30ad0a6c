"""Checking that the labels and inputs define every derived column, by Padoa's method."""

import warnings
from collections.abc import Collection
from itertools import pairwise

from semiprior.errors import RulesError, some_of
from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.formulas import Formula, Formulas, Is, Or, Sum
from semiprior.logic.core.theory import Theory
from semiprior.logic.core.truth import Assignments
from semiprior.logic.solver.search import Solution, Solver


def check_derived(theory: Theory, file: str, seconds: float) -> None:
    """Refuse rules under which one row's labels and inputs allow a derived column two values."""
    constraints = theory.formulas.conjuncts(rule.formula for rule in theory.hard)
    scopes = {each: theory.formulas.columns_of(each) for each in constraints}
    doubtful = _beyond_equations(theory, scopes)
    if not doubtful:
        return
    # The rules that mention them nearly always suffice, and are far quicker to search.
    own = [each for each in constraints if scopes[each] & doubtful]
    for tried in (own, constraints):
        if (solution := _two_solutions(theory, tried, sorted(doubtful), seconds)).impossible:
            return
    if solution.assignment is not None:
        raise _left_free(theory, file, sorted(doubtful), solution.assignment)
    names = some_of([f"`{theory.declared[at].name}`" for at in sorted(doubtful)], 5)
    warnings.warn(
        f"{file}: {seconds:g} s were too few to show that the labels and inputs fix {names}. If "
        "they do not, labels that leave more freedom count as likelier.",
        RuntimeWarning,
        stacklevel=2,
    )


def _beyond_equations(theory: Theory, scopes: dict[Formula, frozenset[int]]) -> set[int]:
    """The derived columns that no equation plainly fixes. Search could not prove digits."""
    doubtful = {at for at, column in enumerate(theory.declared) if column.is_derived}
    mentions: dict[int, list[Formula]] = {at: [] for at in doubtful}
    for formula, scope in scopes.items():
        for at in scope & doubtful:
            mentions[at].append(formula)
    waiting = list(scopes)[::-1]
    while waiting:
        formula = waiting.pop()
        unfixed = scopes[formula] & doubtful
        if unfixed and _fixes(theory, _with_inputs_filled(theory, formula), unfixed):
            doubtful -= unfixed
            waiting += [other for at in unfixed for other in mentions[at]]
    return doubtful


def _with_inputs_filled(theory: Theory, formula: Formula) -> Formula:
    def is_empty(part: Formula) -> bool:
        node = theory.formulas.nodes[part]
        return isinstance(node, Is) and node.states >> len(theory.columns[node.column].values) > 0

    node = theory.formulas.nodes[formula]
    parts = [part for part in node.parts if not is_empty(part)] if isinstance(node, Or) else []
    return parts[0] if len(parts) == 1 else formula


def _fixes(theory: Theory, formula: Formula, unfixed: Collection[int]) -> bool:
    """Whether an equation fixes the columns: each one's least step exceeds all smaller spans."""
    node = theory.formulas.nodes[formula]
    if isinstance(node, Is):
        return node.states.bit_count() == 1
    if not isinstance(node, Sum) or [high - low for low, high in node.ranges] != [0]:
        return False
    steps = []
    for addend in node.addends:
        columns = theory.formulas.columns_of(*(case for case, _ in addend))
        if columns.isdisjoint(unfixed):
            continue
        amounts = sorted({amount for _, amount in addend})
        if len(columns) > 1 or len(amounts) < max(2, len(theory.columns[min(columns)].values)):
            return False
        least = min(high - low for low, high in pairwise(amounts))
        steps.append((least, amounts[-1] - amounts[0]))
    below = 0
    for least, span in sorted(steps):
        if least <= below:
            return False
        below += span
    return True


def _two_solutions(
    theory: Theory, constraints: list[Formula], doubtful: list[int], seconds: float
) -> Solution:
    """Search for two solutions that differ only in doubtful columns, whose copies come last."""
    count, formulas = len(theory.declared), Formulas(theory.formulas.nodes)
    twins = {at: count + place for place, at in enumerate(doubtful)}
    copies = formulas.include(formulas, constraints, {at: twins.get(at, at) for at in range(count)})
    differs = formulas.any_of(
        formulas.all_of(
            [formulas.has(at, 1 << state), formulas.negation(formulas.has(twin, 1 << state))]
        )
        for at, twin in twins.items()
        for state in range(theory.declared[at].states)
    )
    doubled = Theory([*theory.declared, *(theory.declared[at] for at in doubtful)], formulas, [])
    solver = Solver(doubled, [*constraints, *(copies[each] for each in constraints), differs])
    return solver.solve(solver.filled_inputs(), seconds)


def _left_free(theory: Theory, file: str, doubtful: list[int], found: Assignments) -> RulesError:
    others = zip(doubtful, found[len(theory.declared) :], strict=True)
    at, other = next((at, other) for at, other in others if found[at] != other)
    column = theory.declared[at]
    rules = [r for r in theory.hard if at in theory.formulas.columns_of(r.formula)]
    near = sorted(theory.formulas.columns_of(*(rule.formula for rule in rules)))
    facts = [
        f"{theory.declared[each].name} = {theory.declared[each].values[found[each]]}"
        for each in near
        if not theory.declared[each].is_derived and found[each] != UNKNOWN
    ]
    first, second = (column.values[state] for state in sorted([found[at], other]))
    return RulesError(
        f"{rules[0].place if rules else f'{file}:1:1'}: `{column.name}` is derived, but the rules "
        f"leave it free: {f'with {some_of(facts)} ' if facts else ''}it can be both {first} and "
        f"{second}. Add a rule that fixes it, or declare it as a label."
    )
