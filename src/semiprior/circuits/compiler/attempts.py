"""Compiling a theory component by component, into one circuit or, failing that, blocks."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from semiprior.circuits.budget import Budget
from semiprior.circuits.circuit import Circuit
from semiprior.circuits.compiled import Blocks
from semiprior.circuits.compiler import blocks
from semiprior.circuits.compiler.child import Child
from semiprior.circuits.compiler.jobs import cut_out
from semiprior.circuits.diagnostics import causes_among, refusal
from semiprior.circuits.gates import Gates, Subcircuit
from semiprior.logic.core.formulas import Formula
from semiprior.logic.core.groups import connected_components
from semiprior.logic.core.theory import Theory
from semiprior.progress import Progress

_QUIET_SECONDS = 1.0


@dataclass(frozen=True)
class _Group:
    constraints: Sequence[Formula]
    columns: Sequence[int]
    subcircuit: Subcircuit


class Compiler:
    """Splits a theory into jobs for the compiler's process, and assembles the results."""

    def __init__(self, theory: Theory, budget: Budget, child: Child) -> None:
        self._theory = theory
        self._seconds = budget.seconds
        self._must_be_exact = budget.exact
        self._child = child
        self._states = [column.states for column in theory.columns]
        self._scopes = {each: theory.formulas.columns_of(each) for each in theory.constraints}
        self._deadline = time.monotonic() + budget.seconds

    def run(self) -> Circuit | Blocks:
        constraints = self._theory.constraints
        with Progress("Compiling the rules", len(constraints), delay=_QUIET_SECONDS) as progress:
            whole = self._compile_groups(constraints, progress)
        hard = _without(constraints, whole)
        if hard and self._must_be_exact:
            raise refusal(self._theory, causes_among(self._theory, hard), self._child.has_died)
        return self.in_blocks(hard, whole) if hard else self._assemble(whole)

    def in_blocks(self, hard: Sequence[Formula], whole: list[_Group]) -> Blocks:
        """Spread the hard constraints over blocks, each of which also gets the `whole` groups."""
        self._deadline = time.monotonic() + self._seconds
        title = "The rules are too hard to compile whole: compiling them in blocks"
        with Progress(title, len(hard)) as progress:
            parts = self._parts(hard, progress)
            forests = blocks.cover_with_forests(self._units(hard, progress))
            progress.retotal(sum(map(len, forests)))
            compiled = [self._compile_groups(block, progress) for block in forests]
        useful = [groups for groups in compiled if groups] or [[]]
        circuits = tuple(self._assemble(whole + groups) for groups in useful)
        subcircuits = ((group.columns, group.subcircuit) for group in whole + parts)
        factors, causes = (
            blocks.factors_of(self._theory, subcircuits),
            causes_among(self._theory, hard),
        )
        in_blocks = [group for groups in compiled for group in groups]
        left_out = dict.fromkeys([*_without(hard, parts), *_without(hard, in_blocks)])
        return Blocks(circuits, tuple(left_out), factors, causes)

    def _parts(self, hard: Sequence[Formula], progress: Progress) -> list[_Group]:
        """The hard constraints by their labels, or one by one where those do not compile."""
        parts: list[_Group | None] = []
        for members in blocks.by_labels(self._theory, {each: self._scopes[each] for each in hard}):
            if part := self._compile(members, progress):
                parts.append(part)
            else:
                parts += [self._compile([each], progress) for each in members]
        return [part for part in parts if part]

    def _units(self, hard: Sequence[Formula], progress: Progress) -> list[blocks.Unit]:
        """The hard constraints in units that compile alone, as far as there are such."""
        units = []
        for unit in blocks.units_of({each: self._scopes[each] for each in hard}, self._states):
            if not unit.is_wide or self._compile(unit.constraints, progress):
                units.append(unit)
                continue
            parts = [replace(unit, constraints=(each,)) for each in unit.constraints]
            parts = parts[: blocks.MOST_BLOCKS]
            units += [part for part in parts if self._compile(part.constraints, progress)]
        return units

    def _compile_groups(self, constraints: Sequence[Formula], progress: Progress) -> list[_Group]:
        """Those independent groups of the constraints that compile."""
        groups = []
        for members in connected_components({each: self._scopes[each] for each in constraints}):
            if group := self._compile(members, progress):
                groups.append(group)
            progress.advance(len(members))
        return groups

    def _compile(self, constraints: Sequence[Formula], progress: Progress) -> _Group | None:
        columns = sorted({column for each in constraints for column in self._scopes[each]})
        if not columns:  # only `false` mentions no column
            return _Group(constraints, columns, Gates([]).finish(None))
        # No job takes all the time that is left, so that one hard group cannot starve the rest.
        deadline = min(self._deadline, time.monotonic() + self._seconds / 2)
        job = cut_out(self._theory.formulas, self._states, constraints, columns)
        subcircuit = self._child.compile(job, deadline, progress)
        return None if subcircuit is None else _Group(constraints, columns, subcircuit)

    def _assemble(self, groups: Sequence[_Group]) -> Circuit:
        gates = Gates(self._states)
        factors: list[int | None] = [
            gates.include(group.subcircuit, group.columns) for group in groups
        ]
        bound = {column for group in groups for column in group.columns}
        for column in range(len(self._states)):
            if column not in bound:
                # In a block that lacks a soft rule, that rule is never broken.
                is_indicator = column >= len(self._theory.declared)
                factors.append(gates.any_state(column, 0b01 if is_indicator else -1))
        return Circuit.of(gates.finish(gates.product(factors)))


def _without(constraints: Iterable[Formula], groups: Iterable[_Group]) -> list[Formula]:
    covered = {constraint for group in groups for constraint in group.constraints}
    return [constraint for constraint in constraints if constraint not in covered]
