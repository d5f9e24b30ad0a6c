"""Diagnosing rules: unsatisfiable cores, redundant statements and impossible values."""

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from semiprior.errors import RulesError
from semiprior.logic.core.groups import connected_components
from semiprior.logic.core.source import Place
from semiprior.logic.core.theory import Rule, Theory
from semiprior.logic.core.truth import Assignments
from semiprior.logic.solver.search import Solver
from semiprior.progress import Progress

Item = TypeVar("Item")


def is_unsatisfiable(
    theory: Theory, rules: Sequence[Rule], seconds: float, known: Assignments | None = None
) -> bool:
    """Whether the rules are refuted in time, given `known` or else that no input is empty."""
    if seconds <= 0:
        return False
    solver = Solver(theory, [rule.formula for rule in rules])
    facts = solver.filled_inputs() if known is None else solver.agreeing(known)
    return solver.solve(facts, seconds).impossible


def contradiction(theory: Theory, seconds: float) -> RulesError:
    """The error for rules that nothing satisfies, with a minimal set of conflicting lines."""
    deadline = time.monotonic() + seconds

    def conflict(places: Sequence[Place]) -> bool:
        rules = [rule for place in places for rule in theory.statements[place]]
        return is_unsatisfiable(theory, rules, deadline - time.monotonic())

    places = _quickxplain(list(theory.statements), [], conflict)
    if len(places) == 1:
        return places[0].error("nothing satisfies the rules, as this one can never hold.")
    advice = "These lines contradict each other, and without any one of them the others can hold:"
    if time.monotonic() >= deadline:
        advice = "The contradiction lies among these lines; time ran out narrowing it down:"
    lines = "".join(f"\n    {place.file}:{place.line}: {place.quote}" for place in places[:50])
    more = f"\n    and {len(places) - 50:,} more" if len(places) > 50 else ""
    return RulesError(f"{places[-1]}: nothing satisfies the rules. {advice}{lines}{more}")


def blame(theory: Theory, known: Assignments, seconds: float) -> list[Rule]:
    """A minimal set of rules that together leave the row no valid label."""
    deadline = time.monotonic() + seconds

    def conflict(rules: Sequence[Rule]) -> bool:
        return is_unsatisfiable(theory, rules, deadline - time.monotonic(), known)

    return _quickxplain(list(theory.hard), [], conflict)


def _quickxplain(
    suspects: list[Item], fixed: list[Item], conflict: Callable[[Sequence[Item]], bool]
) -> list[Item]:
    """A minimal subset of suspects that conflicts with `fixed`: QuickXplain (Junker, 2004)."""
    if len(suspects) <= 1:
        return suspects
    early, late = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
    late = [] if conflict(fixed + early) else _quickxplain(late, fixed + early, conflict)
    if late and conflict(fixed + late):
        return late
    return _quickxplain(early, fixed + late, conflict) + late


def implied(theory: Theory, seconds: float, progress: Progress) -> tuple[list[Place], int]:
    """Statements that the others imply, and how many time did not allow to check.

    All that are named can go together: of two equal ones, only the later is named. Inputs are
    taken to be filled in.
    """
    deadline = time.monotonic() + seconds
    formulas = {place: [r.formula for r in rules] for place, rules in theory.statements.items()}
    scopes = {place: theory.formulas.columns_of(*own) for place, own in formulas.items()}
    redundant: list[Place] = []
    unchecked = len(formulas)
    progress.retotal(unchecked)
    for group in connected_components(scopes):
        if time.monotonic() >= deadline:
            break
        solver = Solver(theory, [])
        holds = {place: [solver.literal(each) for each in formulas[place]] for place in group}
        for place in reversed(group):
            left = deadline - time.monotonic()
            if left <= 0:
                break
            own = holds.pop(place)
            facts = [literal for others in holds.values() for literal in others]
            broken = [~literal for literal in own]
            solution = solver.solve(
                facts + solver.filled_inputs(), min(left, seconds / 4), [broken]
            )
            unchecked -= solution.proven
            progress.advance()
            if solution.impossible:
                redundant.append(place)
            else:
                holds[place] = own
    return sorted(redundant, key=lambda place: (place.line, place.column)), unchecked


def possible_states(theory: Theory, seconds: float) -> list[set[int]] | None:
    """The states that each declared column can take, or None if time ran out."""
    deadline = time.monotonic() + seconds
    solver = Solver(theory, [rule.formula for rule in theory.hard])
    unseen = {
        (position, state): solver.states(position)[state]
        for position, column in enumerate(theory.declared)
        for state in range(len(column.values))
    }
    possible: list[set[int]] = [set() for _ in theory.declared]
    while unseen:
        wanted = list(unseen.values())
        solution = solver.solve(
            solver.filled_inputs(), deadline - time.monotonic(), [wanted], wanted
        )
        if solution.assignment is None:
            return possible if solution.proven else None
        for position, state in enumerate(solution.assignment[: len(possible)].tolist()):
            possible[position].add(state)
            unseen.pop((position, state), None)
    return possible
