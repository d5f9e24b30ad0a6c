"""The evaluator for each compiled form."""

from semiprior.circuits.budget import Budget
from semiprior.circuits.circuit import Circuit
from semiprior.circuits.compiled import Compiled, Listing
from semiprior.inference.evaluators.interface import Evaluator
from semiprior.logic.core.theory import Theory


def evaluator_for(theory: Theory, compiled: Compiled, budget: Budget) -> Evaluator:
    # Imported on demand: a list needs neither numba nor the solver, which are slow to load.
    if isinstance(compiled, Listing):
        from semiprior.inference.evaluators.listed import ListedEvaluator

        return ListedEvaluator(theory.columns, compiled.assignments)
    if isinstance(compiled, Circuit):
        from semiprior.inference.evaluators.circuit import CircuitEvaluator

        return CircuitEvaluator(theory.columns, compiled)
    from semiprior.inference.evaluators.blocks import BlocksEvaluator

    return BlocksEvaluator(theory, compiled, budget.row_seconds)
