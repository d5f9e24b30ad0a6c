"""Whether some mix of valid rows has all the shares that `expect` gives."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linprog

from semiprior.logic.core.knowledge import Knowledge, projected
from semiprior.logic.core.listing import list_valid
from semiprior.logic.core.theory import Theory
from semiprior.logic.core.truth import Assignments

Floats = NDArray[np.float64]

# A share may be off by its rounding, and by this part of itself or of the rest.
_ROUNDING, _ROUGHNESS = 0.005, 0.05
_NOTHING = 1e-4
_MOST_ROUNDS = 500
_MOST_LINES = 12


def check_shares(knowledge: Knowledge, seconds: float) -> None:
    """Raises `RulesError`, with shares that cannot hold together. Undecided, they pass."""
    expected = knowledge.expectations
    shares = np.array([each.share for each in expected])
    play = _ROUNDING + _ROUGHNESS * np.minimum(shares, 1 - shares)
    kinds, better = _kinds_of_row(_with_indicators(knowledge), seconds)
    for _ in range(_MOST_ROUNDS):
        miss, slopes = _nearest_mix(kinds, shares, play)
        if miss < _NOTHING or (kind := better(slopes)) is None:
            return
        if kind @ slopes <= (kinds @ slopes).max() + _NOTHING:
            break
        kinds = np.vstack([kinds, kind])
    else:
        return
    guilty = [expected[at].rule for at in np.flatnonzero(abs(slopes) > _NOTHING**2)]
    under = " under the rules" if knowledge.theory.hard else ""
    if len(guilty) == 1:
        raise guilty[0].place.error(f"this share cannot hold{under}.")
    lines = [f"\n    {rule}" for rule in guilty[:_MOST_LINES]]
    more = f"\n    and {len(guilty) - _MOST_LINES:,} more" if len(guilty) > _MOST_LINES else ""
    error = guilty[-1].place.error(f"these shares cannot all hold{under}. Change or delete one.")
    raise type(error)(f"{error}\nThey are:{''.join(lines)}{more}")


def _with_indicators(knowledge: Knowledge) -> Theory:
    """The hard rules, with a column for each share that says whether its formula is broken."""
    whole = knowledge.theory
    rules = [*whole.hard, *(replace(each.rule, belief=0.5) for each in knowledge.expectations)]
    columns = {at for rule in rules for at in whole.formulas.columns_of(rule.formula)}
    return projected(whole, rules, columns)


def _kinds_of_row(
    theory: Theory, seconds: float
) -> tuple[Floats, Callable[[Floats], Floats | None]]:
    """Which formulas can hold together, and a search for the way that some slopes favour most."""

    def holding(assignments: Assignments) -> Floats:
        return (assignments[..., len(theory.declared) :] == 0).astype(float)

    if (valid := list_valid(theory)) is not None:
        kinds = np.unique(holding(valid), axis=0)
        return kinds, lambda slopes: kinds[(kinds @ slopes).argmax()]

    from semiprior.logic.solver.search import Solver

    solver = Solver(theory, theory.constraints)
    states = [solver.states(column) for column in range(len(theory.columns))]
    holds = np.array([each[0] for each in states[len(theory.declared) :]])

    def best(slopes: Floats) -> Floats | None:
        answer = solver.best(holds, slopes, [], seconds)
        if answer.assignment is None or not answer.proven:
            return None
        return holding(answer.assignment)

    first = best(np.zeros(len(holds)))
    return np.empty((0, len(holds))) if first is None else first[np.newaxis], best


def _nearest_mix(kinds: Floats, shares: Floats, play: Floats) -> tuple[float, Floats]:
    """By how much the best mix of the kinds misses a share, and which way each share pulls."""
    if not len(kinds):
        return 0.0, shares
    misses = -np.ones((len(shares), 1))
    best = linprog(
        np.r_[np.zeros(len(kinds)), 1],
        A_ub=np.block([[kinds.T, misses], [-kinds.T, misses]]),
        b_ub=np.r_[shares + play, play - shares],
        A_eq=np.r_[np.ones(len(kinds)), 0][np.newaxis],
        b_eq=[1],
    )
    too_many, too_few = np.split(best.ineqlin.marginals, 2)
    return float(best.fun), too_many - too_few
