"""Choosing the form in which a theory is evaluated."""

import warnings

from semiprior.circuits import cache
from semiprior.circuits.budget import Budget
from semiprior.circuits.circuit import Circuit
from semiprior.circuits.compiled import Blocks, Compiled, Listing
from semiprior.circuits.compiler.attempts import compile_theory
from semiprior.circuits.compiler.smoothing import Bit, smooth_circuit
from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.listing import largest_table, list_valid
from semiprior.logic.core.source import Source
from semiprior.logic.core.theory import Theory
from semiprior.logic.formats.reading import diagram_of

# Past this many assignments a circuit is faster than a matrix product.
_FEW = 256


def ready_form(source: Source, theory: Theory, budget: Budget) -> Compiled | None:
    """The form of a theory that needs no compiler: a list, a given circuit, or a cached one."""
    if source.format == "sdd":
        columns = range(len(theory.columns))
        diagram = diagram_of(source, source.attachments.__getitem__)
        bit_of = {column + 1: Bit(column, 0b10) for column in columns}
        return Circuit.of(smooth_circuit(diagram, [2] * len(columns), bit_of))
    valid = list_valid(theory)
    if valid is not None and len(valid) <= max(_FEW, len(largest_table(theory).rows)):
        return Listing(valid)
    cached = cache.fetch(cache.cache_key(theory, budget))
    # Time may have run out only because the machine was busy, so exactness gets another try.
    return None if budget.exact and isinstance(cached, Blocks) else cached


def compiled_form(theory: Theory, budget: Budget) -> Circuit | Blocks:
    outcome = compile_theory(theory, budget)
    if outcome.is_settled:
        cache.store(cache.cache_key(theory, budget), outcome.compiled)
    else:
        warnings.warn(
            "the rule compiler crashed or was ended from outside, perhaps for lack of memory, so "
            "the rules are in blocks and probabilities are approximate. Free some memory and load "
            "the rules again: they will be compiled afresh.",
            RuntimeWarning,
            stacklevel=2,
        )
    return outcome.compiled


def upper_count(theory: Theory, compiled: Compiled) -> int:
    """How many valid assignments have no empty input. For blocks, at most that many do."""
    if isinstance(compiled, Listing):
        return int((compiled.assignments != UNKNOWN).all(axis=1).sum())
    circuits = compiled.circuits if isinstance(compiled, Blocks) else [compiled]
    return min(circuit.counts(theory.columns)[-1] for circuit in circuits)
