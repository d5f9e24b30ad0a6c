"""Constrained MAP decoding and satisfiability checks for many rows, on a pool of threads."""

import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import joblib
import numpy as np
from numpy.typing import NDArray

from semiprior.errors import counted
from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.theory import Theory
from semiprior.logic.core.truth import Assignments
from semiprior.logic.solver.search import Solution, Solver
from semiprior.progress import Progress

# A row without any valid solution yet gets this many times its limit, to find just one.
PATIENCE = 10

Result = TypeVar("Result")


class UnfinishedSearchWarning(RuntimeWarning):
    """The solver ran out of time on some rows."""


def best_valid(
    theory: Theory, log_theta: NDArray[np.float64], known: Assignments, count: int, seconds: float
) -> Assignments:
    """Each row's `count` best assignments, shaped (count, rows, columns); −1s where none is found.

    `log_theta` scores each state of each label.
    """
    best = np.full((count, *known.shape), UNKNOWN)
    if not len(known):
        return best
    solver = Solver(theory, theory.constraints)
    labels = [at for at, column in enumerate(theory.columns) if not column.is_input]
    states = [solver.states(column) for column in range(len(theory.columns))]
    literals = np.concatenate([states[column] for column in labels])

    def search(row: int) -> list[Solution]:
        solutions: list[Solution] = []
        facts, others = solver.agreeing(known[row]), list[list[int]]()
        while len(solutions) < count and not np.isnan(log_theta[row]).any():
            solution = solver.best(literals, log_theta[row], facts, seconds, others)
            if solution.assignment is None and not solution.proven:
                anything = solver.solve(facts, PATIENCE * seconds, others)
                solution = Solution(anything.assignment, proven=anything.impossible)
            solutions.append(solution)
            if solution.assignment is None:
                break
            best[len(solutions) - 1, row] = solution.assignment
            others.append([~states[column][solution.assignment[column]] for column in labels])
        return solutions

    searches = _each_row(solver, search, len(known), "Solving for valid labels")
    unfinished = sum(not all(solution.proven for solution in solutions) for solutions in searches)
    if unfinished:
        warnings.warn(
            f"the solver reached its limit of {seconds:g} s on {counted(unfinished, 'row')}. What "
            "it gives for them obeys the rules, but may not be the most probable.",
            UnfinishedSearchWarning,
            stacklevel=2,
        )
    return best


def satisfiable(theory: Theory, known: Assignments, seconds: float) -> list[bool]:
    """Whether each row can be completed. One that is not decided in time counts as yes."""
    solver = Solver(theory, [rule.formula for rule in theory.hard])
    facts = [solver.agreeing(row) for row in known]

    def search(row: int) -> bool:
        return not solver.solve(facts[row], seconds).impossible

    return _each_row(solver, search, len(known), "Checking rows against the rules")


def _each_row(
    solver: Solver, search: Callable[[int], Result], rows: int, title: str
) -> list[Result]:
    results = []
    # A search has a time limit, so it needs a core. This count heeds a container's quota.
    pool = ThreadPoolExecutor(joblib.cpu_count())
    try:
        with Progress(title, rows, delay=2.0) as progress:
            for result in pool.map(search, range(rows)):
                results.append(result)
                progress.advance()
    except BaseException:
        solver.abandon()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
    return results
