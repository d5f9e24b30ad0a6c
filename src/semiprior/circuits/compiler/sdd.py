"""Bottom-up compilation to an SDD (Darwiche, 2011) with PySDD. Runs only in the worker."""

import math
import os
import time
from collections.abc import Iterable
from pathlib import Path

from pysdd import sdd

from semiprior.circuits.compiler import vtrees
from semiprior.circuits.compiler.jobs import Job
from semiprior.circuits.compiler.smoothing import Bit, smooth_circuit
from semiprior.circuits.gates import Subcircuit
from semiprior.logic.core.formulas import And, Formula, Formulas, Is, Not, Or, Sum, Table
from semiprior.logic.core.unfolding import TooLargeError, unfold_sum, unfold_table
from semiprior.logic.formats.sdd_files import Vtree, read_sdd, read_vtree

_CONJOIN, _DISJOIN = 0, 1
_SMALL = 20_000


class SddCompiler:
    """Compiles one job, with each column's state encoded in binary."""

    def __init__(self, job: Job, folder: Path) -> None:
        self._job, self._folder = job, folder
        formulas, columns = Formulas(job.nodes), len(job.states)
        self._scopes = [formulas.columns_of(constraint) for constraint in job.constraints]
        self._shapes = (vtrees.min_fill(columns, self._scopes), vtrees.balanced(range(columns)))

    def compile(self, size: int, deadline: float = math.inf) -> Subcircuit | None:
        """The smaller of the circuits under a min-fill and a balanced vtree, if any fits `size`."""
        subcircuits = []
        for shape in self._shapes:
            attempt = _Attempt(self._job, shape, size, deadline, self._folder)
            try:
                subcircuits.append(attempt.circuit(self._scopes))
            except TooLargeError:
                size //= 2
            else:
                size = min(size, attempt.size + _SMALL)
            del attempt
        return min(subcircuits, key=lambda subcircuit: subcircuit.terms, default=None)


class _Attempt:
    def __init__(
        self, job: Job, shape: vtrees.Shape, size: int, deadline: float, folder: Path
    ) -> None:
        self._job = job
        self._shape = shape
        self._most = size
        self._deadline = deadline
        self._file = folder / "attempt"
        self._formulas = Formulas(job.nodes)
        self._variables: dict[int, list[int]] = {}
        self._bit_of: dict[int, Bit] = {}
        self._file.write_text(self._vtree().text())
        self._manager = sdd.SddManager.from_vtree(sdd.Vtree.from_file(os.fsencode(self._file)))
        self._manager.auto_gc_and_minimize_off()
        self._rank = {column: rank for rank, column in enumerate(self._variables)}
        # Each formula's SDD, with the rank of its leftmost column.
        self._built: dict[Formula, tuple[int, sdd.SddNode]] = {}
        self._sets: dict[tuple[int, int], sdd.SddNode] = {}

    @property
    def size(self) -> int:
        return self._manager.size()

    def circuit(self, scopes: list[frozenset[int]]) -> Subcircuit:
        ranks = [[self._rank[column] for column in scope] or [0] for scope in scopes]
        by_first: dict[int, list[tuple[int, Formula]]] = {}
        for span, constraint in zip(ranks, self._job.constraints, strict=True):
            by_first.setdefault(min(span), []).append((max(span), constraint))
        root, _, _ = self._conjoin_below(self._shape, by_first)
        self._manager.vtree().save(os.fsencode(self._file))
        vtree = read_vtree("vtree", self._file.read_text())
        self._manager.save(os.fsencode(self._file), root)
        diagram = read_sdd("sdd", self._file.read_text(), vtree)
        return smooth_circuit(diagram, self._job.states, self._bit_of)

    def _vtree(self) -> Vtree:
        variables: dict[int, int] = {}
        branches: dict[int, tuple[int, int]] = {}

        def join(left: int, right: int) -> int:
            node = len(variables) + len(branches)
            branches[node] = (left, right)
            return node

        def encode(column: int, bit: int) -> int:
            node, variable = len(variables) + len(branches), len(variables) + 1
            variables[node] = variable
            states = range(self._job.states[column])
            self._bit_of[variable] = Bit(column, sum(1 << at for at in states if at >> bit & 1))
            self._variables.setdefault(column, []).insert(0, variable)
            return join(node, encode(column, bit - 1)) if bit else node

        def build(shape: vtrees.Shape) -> int:
            if isinstance(shape, tuple):
                return join(build(shape[0]), build(shape[1]))
            return encode(shape, max(0, (self._job.states[shape] - 1).bit_length() - 1))

        return Vtree(variables, branches, build(self._shape))

    def _conjoin_below(
        self, shape: vtrees.Shape, by_first: dict[int, list[tuple[int, Formula]]]
    ) -> tuple[sdd.SddNode, int, list[tuple[int, Formula]]]:
        """Conjoin each constraint as low in the tree as it fits, which keeps the steps small.

        Returns the result, the rank of the last column, and the constraints that reach past it.
        """
        if isinstance(shape, tuple):
            left, _, from_left = self._conjoin_below(shape[0], by_first)
            right, last, from_right = self._conjoin_below(shape[1], by_first)
            result, waiting = self._apply(left, right, _CONJOIN), from_right + from_left
        else:
            last = self._rank[shape]
            result, waiting = self._manager.true(), by_first.get(last, [])
        for end, constraint in waiting:
            if end <= last:
                result = self._apply(result, self._build(constraint)[1], _CONJOIN)
        return result, last, [entry for entry in waiting if entry[0] > last]

    def _build(self, formula: Formula) -> tuple[int, sdd.SddNode]:
        if formula not in self._built:
            self._built[formula] = self._build_anew(formula)
        return self._built[formula]

    def _build_anew(self, formula: Formula) -> tuple[int, sdd.SddNode]:
        formulas = self._formulas
        node = formulas.nodes[formula]
        match node:
            case Is(column, states):
                variables, count = self._variables[column], self._job.states[column]
                # Unused codes also stand for the last state.
                spare = (1 << (1 << len(variables))) - (1 << count) if states >> count - 1 else 0
                return self._rank[column], self._set_of(variables, states | spare)
            case Not(part):
                rank, built = self._build(part)
                return rank, self._manager.negate(built)
            case And(parts):
                return self._combine(parts, self._manager.true(), _CONJOIN)
            case Or(parts):
                return self._combine(parts, self._manager.false(), _DISJOIN)
            case Sum(addends, ranges):
                ordered = sorted(addends, key=lambda addend: self._build(addend[-1][0])[0])
                return self._build(unfold_sum(formulas, ordered, ranges, self._most // 4))
            case Table(columns, rows):
                return self._build(unfold_table(formulas, columns, rows, self._rank.__getitem__))
        raise AssertionError(f"only the frontier compiler takes {node}")

    def _set_of(self, variables: list[int], codes: int) -> sdd.SddNode:
        """The SDD which says that the variables, lowest bit first, encode one of the codes."""
        if codes == 0 or codes.bit_count() == 1 << len(variables):
            return self._manager.true() if codes else self._manager.false()
        *lower, highest = variables
        if (highest, codes) not in self._sets:
            upper_codes, lower_codes = divmod(codes, 1 << (1 << len(lower)))
            on = self._manager.literal(highest) & self._set_of(lower, upper_codes)
            off = self._manager.literal(-highest) & self._set_of(lower, lower_codes)
            self._sets[highest, codes] = self._apply(on, off, _DISJOIN)
        return self._sets[highest, codes]

    def _combine(
        self, parts: Iterable[Formula], result: sdd.SddNode, operation: int
    ) -> tuple[int, sdd.SddNode]:
        ranked = sorted([self._build(part) for part in parts], key=lambda entry: -entry[0])
        for _, built in ranked:
            result = self._apply(built, result, operation)
        return ranked[-1][0] if ranked else 0, result

    def _apply(self, left: sdd.SddNode, right: sdd.SddNode, operation: int) -> sdd.SddNode:
        result = self._manager.apply(left, right, operation)
        if self.size > self._most or time.monotonic() > self._deadline:
            raise TooLargeError
        return result
