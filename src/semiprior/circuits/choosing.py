"""Choosing a theory's compiled form: a list, a given or cached circuit, or a new one."""

import warnings

from semiprior.circuits import cache
from semiprior.circuits.budget import Budget
from semiprior.circuits.circuit import Circuit
from semiprior.circuits.compiled import Blocks, Compiled, Listing
from semiprior.circuits.compiler.attempts import Compiler
from semiprior.circuits.compiler.child import Child
from semiprior.circuits.compiler.smoothing import Bit, smooth_circuit
from semiprior.logic.core.source import Source
from semiprior.logic.core.theory import Theory
from semiprior.logic.core.truth import largest_table, list_valid
from semiprior.logic.formats.reading import sdd_of

# Past this many assignments a circuit is faster than a matrix product.
_FEW = 256


def precompiled(source: Source, theory: Theory, budget: Budget) -> Compiled | None:
    """The form that needs no compiler, if any: a list, a given circuit, or a cached one."""
    if source.format == "sdd":
        columns = range(len(theory.columns))
        diagram = sdd_of(source, source.attachments.__getitem__)
        bit_of = {column + 1: Bit(column, 0b10) for column in columns}
        return Circuit.of(smooth_circuit(diagram, [2] * len(columns), bit_of))
    valid = list_valid(theory)
    if valid is not None and len(valid) <= max(_FEW, len(largest_table(theory).rows)):
        return Listing(valid)
    cached = cache.fetch(cache.cache_key(theory, budget))
    # Time may have run out only because the machine was busy, so exactness gets another try.
    return None if budget.exact and isinstance(cached, Blocks) else cached


def compile_theory(theory: Theory, budget: Budget) -> Circuit | Blocks:
    """Compile, and cache the result unless a crash may have been what led to blocks."""
    with Child(budget) as child:
        compiled = Compiler(theory, budget, child).run()
    if isinstance(compiled, Circuit) or not child.has_died:
        cache.store(cache.cache_key(theory, budget), compiled)
    else:
        warnings.warn(
            "the rule compiler crashed or was ended from outside, perhaps for lack of memory, so "
            "the rules are in blocks and probabilities are approximate. Free some memory and load "
            "the rules again: they will be compiled afresh.",
            RuntimeWarning,
            stacklevel=2,
        )
    return compiled


def upper_count(theory: Theory, compiled: Compiled) -> int:
    """The model count, over assignments with no empty input. For blocks, an upper bound."""
    if isinstance(compiled, Listing):
        return len(compiled.filled)
    circuits = compiled.circuits if isinstance(compiled, Blocks) else [compiled]
    return min(circuit.counts(theory.columns)[-1] for circuit in circuits)
