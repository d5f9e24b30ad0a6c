"""Checking that the shares of `expect` are consistent: a linear program, by column generation."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linprog

from semiprior.logic.core.knowledge import Knowledge, projected
from semiprior.logic.core.theory import Theory
from semiprior.logic.core.truth import Assignments, list_valid

Floats = NDArray[np.float64]

# A share may be off by its rounding, and by this part of itself or of the rest.
_ROUNDING, _ROUGHNESS = 0.005, 0.05
_NOTHING = 1e-4
_MOST_ROUNDS = 500
_MOST_LINES = 12


def check_shares(knowledge: Knowledge, seconds: float) -> None:
    """Raise `RulesError` if no mix of valid rows has all the shares. Undecided, they pass."""
    expected = knowledge.expectations
    shares = np.array([each.share for each in expected])
    slack = _ROUNDING + _ROUGHNESS * np.minimum(shares, 1 - shares)
    patterns, better = _pricing(_with_indicators(knowledge), seconds)
    for _ in range(_MOST_ROUNDS):
        miss, duals = _nearest_mix(patterns, shares, slack)
        if miss < _NOTHING or (pattern := better(duals)) is None:
            return
        if pattern @ duals <= (patterns @ duals).max() + _NOTHING:
            break
        patterns = np.vstack([patterns, pattern])
    else:
        return
    conflicting = [expected[at].rule for at in np.flatnonzero(abs(duals) > _NOTHING**2)]
    under = " under the rules" if knowledge.theory.hard else ""
    if len(conflicting) == 1:
        raise conflicting[0].place.error(f"this share cannot hold{under}.")
    lines = [f"\n    {rule}" for rule in conflicting[:_MOST_LINES]]
    more = (
        f"\n    and {len(conflicting) - _MOST_LINES:,} more"
        if len(conflicting) > _MOST_LINES
        else ""
    )
    error = conflicting[-1].place.error(
        f"these shares cannot all hold{under}. Change or delete one."
    )
    raise type(error)(f"{error}\nThey are:{''.join(lines)}{more}")


def _with_indicators(knowledge: Knowledge) -> Theory:
    """The hard rules, with a column for each share that says whether its formula is broken."""
    whole = knowledge.theory
    rules = [*whole.hard, *(replace(each.rule, belief=0.5) for each in knowledge.expectations)]
    columns = whole.formulas.columns_of(*(rule.formula for rule in rules))
    return projected(whole, rules, columns)


def _pricing(theory: Theory, seconds: float) -> tuple[Floats, Callable[[Floats], Floats | None]]:
    """Initial patterns of which formulas hold, and a search for the best under given duals."""

    def holding(assignments: Assignments) -> Floats:
        return (assignments[..., len(theory.declared) :] == 0).astype(float)

    if (valid := list_valid(theory)) is not None:
        patterns = np.unique(holding(valid), axis=0)
        return patterns, lambda duals: patterns[(patterns @ duals).argmax()]

    from semiprior.logic.solver.search import Solver

    solver = Solver(theory, theory.constraints)
    states = [solver.states(column) for column in range(len(theory.columns))]
    holds = np.array([each[0] for each in states[len(theory.declared) :]])

    def best(duals: Floats) -> Floats | None:
        solution = solver.best(holds, duals, [], seconds)
        if solution.assignment is None or not solution.proven:
            return None
        return holding(solution.assignment)

    first = best(np.zeros(len(holds)))
    return np.empty((0, len(holds))) if first is None else first[np.newaxis], best


def _nearest_mix(patterns: Floats, shares: Floats, slack: Floats) -> tuple[float, Floats]:
    """By how much the best mix of the patterns misses a share, and the shares' dual values."""
    if not len(patterns):
        return 0.0, shares
    misses = -np.ones((len(shares), 1))
    best = linprog(
        np.r_[np.zeros(len(patterns)), 1],
        A_ub=np.block([[patterns.T, misses], [-patterns.T, misses]]),
        b_ub=np.r_[shares + slack, slack - shares],
        A_eq=np.r_[np.ones(len(patterns)), 0][np.newaxis],
        b_eq=[1],
    )
    too_many, too_few = np.split(best.ineqlin.marginals, 2)
    return float(best.fun), too_many - too_few
