"""Encoding a theory for OR-Tools' CP-SAT, and querying it under a time limit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from ortools.sat.python import cp_model

from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.formulas import And, Formula, Is, Not, Or, Path, Sum, Table, bits
from semiprior.logic.core.theory import Theory
from semiprior.logic.core.truth import Assignments
from semiprior.logic.solver.paths import path_literal, require_path

# CP-SAT's own numbering: variable v is the literal v, and its negation is ~v.
Literal = int

_COST_RESOLUTION = 2.0**20
_COST_CEILING = 2.0**40


@dataclass(frozen=True)
class Solution:
    """The best assignment found, if any. `proven` says that the search ran to its end."""

    assignment: Assignments | None
    proven: bool

    @property
    def impossible(self) -> bool:
        return self.assignment is None and self.proven


class Solver:
    """A Tseitin encoding, with a literal for each state of each column, that many queries share."""

    def __init__(self, theory: Theory, constraints: Iterable[Formula]) -> None:
        self._theory = theory
        self._model = cp_model.CpModel()
        self._true = self._variable()
        self._clause([self._true])
        self._running: set[cp_model.CpSolver] = set()
        self._abandoned = False
        self._states: dict[int, list[Literal]] = {}
        self._literals: dict[Formula, Literal] = {}
        for constraint in theory.formulas.conjuncts(constraints):
            self._require(constraint)

    def states(self, column: int) -> list[Literal]:
        if column not in self._states:
            count = self._theory.columns[column].states
            if count == 2:
                variable = self._variable()
                self._states[column] = [~variable, variable]
            else:
                self._states[column] = [self._variable() for _ in range(count)]
                self._model.proto.constraints.add().exactly_one.literals.extend(
                    self._states[column]
                )
        return self._states[column]

    def literal(self, root: Formula) -> Literal:
        """A literal that is true exactly where the formula holds."""
        if root not in self._literals:
            for formula in self._theory.formulas.below([root]):
                if formula not in self._literals:
                    self._literals[formula] = self._define(formula)
        return self._literals[root]

    def filled_inputs(self) -> list[Literal]:
        """Literals which say that no input is empty."""
        columns = self._theory.columns
        return [~states[-1] for at, states in self._states.items() if columns[at].is_input]

    def agreeing(self, known: Assignments) -> list[Literal]:
        """Literals which say that a row has these inputs and these known labels."""
        columns = self._theory.columns
        return [
            self.states(column)[state] if state >= UNKNOWN else ~self._true
            for column, state in enumerate(known.tolist())
            if state != UNKNOWN or columns[column].is_input
        ]

    def solve(
        self,
        facts: Sequence[Literal],
        seconds: float,
        clauses: Iterable[Sequence[Literal]] = (),
        hints: Iterable[Literal] = (),
    ) -> Solution:
        """Any assignment under which the facts and the clauses hold, trying `hints` first."""
        model = self._query(facts, clauses)
        values = {max(hint, ~hint): int(hint >= 0) for hint in hints}
        model.proto.solution_hint.vars.extend(list(values))
        model.proto.solution_hint.values.extend(list(values.values()))
        return self._search(model, seconds, optimise=False)

    def best(
        self,
        literals: NDArray[np.int64],
        scores: NDArray[np.float64],
        facts: Sequence[Literal],
        seconds: float,
        clauses: Iterable[Sequence[Literal]] = (),
    ) -> Solution:
        """The assignment with the highest total score of its true literals."""
        barred = np.isneginf(scores)
        model = self._query([*facts, *(~literals[barred]).tolist()], clauses)
        scores = np.where(barred, 0, scores)
        scale = min(_COST_RESOLUTION, _COST_CEILING / max(1.0, np.abs(scores).max()))
        costs = np.zeros(len(model.proto.variables), np.int64)
        signs = np.where(literals < 0, 1, -1)
        np.add.at(
            costs, np.maximum(literals, ~literals), signs * np.rint(scores * scale).astype(int)
        )
        model.proto.objective.vars.extend(np.flatnonzero(costs).tolist())
        model.proto.objective.coeffs.extend(costs[costs != 0].tolist())
        return self._search(model, seconds, optimise=True)

    def abandon(self) -> None:
        """Stop the searches that other threads are running, and let no more begin."""
        self._abandoned = True
        for search in list(self._running):
            search.stop_search()

    def _query(
        self, facts: Sequence[Literal], clauses: Iterable[Sequence[Literal]]
    ) -> cp_model.CpModel:
        model = cp_model.CpModel()
        model.proto.copy_from(self._model.proto)
        model.proto.constraints.add().bool_and.literals.extend(facts)
        for clause in clauses:
            model.proto.constraints.add().bool_or.literals.extend([*clause, ~self._true])
        return model

    def _search(self, model: cp_model.CpModel, seconds: float, *, optimise: bool) -> Solution:
        solver = cp_model.CpSolver()
        solver.parameters.max_time_in_seconds = 0.0 if self._abandoned else max(seconds, 0.0)
        # One worker gives the same answer on every run; callers run rows side by side.
        solver.parameters.num_workers = 1
        solver.parameters.catch_sigint_signal = False
        # Presolving costs more than it saves on queries this small.
        solver.parameters.cp_model_presolve = False
        solver.parameters.cp_model_probing_level = 0
        solver.parameters.symmetry_level = 0
        solver.parameters.linearization_level = 2 if optimise else 1
        solver.parameters.add_lp_constraints_lazily = not optimise
        self._running.add(solver)
        status = solver.solve(model)
        self._running.discard(solver)
        if status == cp_model.MODEL_INVALID:
            raise RuntimeError(f"the solver refused its model: {model.validate()}")
        if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
            return Solution(None, proven=status == cp_model.INFEASIBLE)
        return Solution(
            self._read(list(solver.response_proto.solution)), status == cp_model.OPTIMAL
        )

    def _read(self, solution: list[int]) -> Assignments:
        assignment = np.full(len(self._theory.columns), UNKNOWN)
        for column, states in self._states.items():
            if len(states) == 2:
                state = solution[states[1]]
            else:
                state = solution.index(1, states[0]) - states[0]
            if state < len(self._theory.columns[column].values):
                assignment[column] = state
        return assignment

    def _require(self, formula: Formula) -> None:
        node = self._theory.formulas.nodes[formula]
        if isinstance(node, Or):
            self._clause([self.literal(part) for part in node.parts])
        elif isinstance(node, Sum):
            self._linear(node, node.ranges, [])
        elif isinstance(node, Path):
            require_path(self._model, node, [self.literal(edge.chosen) for edge in node.edges])
        else:
            self._clause([self.literal(formula)])

    def _define(self, formula: Formula) -> Literal:
        node = self._theory.formulas.nodes[formula]
        match node:
            case Is(column, states):
                return self._any([self.states(column)[state] for state in bits(states)])
            case Not(part):
                return ~self._literals[part]
            case And(parts):
                return ~self._any([~self._literals[part] for part in parts])
            case Or(parts):
                return self._any([self._literals[part] for part in parts])
            case Table(columns, rows):
                states_of = [self.states(column) for column in columns]
                misses = ([~of[at] for of, at in zip(states_of, row, strict=True)] for row in rows)
                return self._any([~self._any(miss) for miss in misses])
            case Sum(_, ranges):
                holds = self._variable()
                ends = [-(2**62), *(end for low, high in ranges for end in (low - 1, high + 1))]
                self._linear(node, ranges, [holds])
                self._linear(node, zip(ends[::2], [*ends[1::2], 2**62], strict=True), [~holds])
                return holds
            case Path(edges):
                return path_literal(self._model, node, [self._literals[e.chosen] for e in edges])

    def _linear(self, node: Sum, ranges: Iterable[tuple[int, int]], when: list[Literal]) -> None:
        weights: dict[int, int] = {}
        offset = 0
        for case, amount in (case for addend in node.addends for case in addend if case[1]):
            literal = self.literal(case)
            variable = max(literal, ~literal)
            weights[variable] = weights.get(variable, 0) + (amount if literal >= 0 else -amount)
            offset += amount if literal < 0 else 0
        constraint = self._model.proto.constraints.add()
        constraint.enforcement_literal.extend(when)
        constraint.linear.vars.extend(list(weights))
        constraint.linear.coeffs.extend(list(weights.values()))
        constraint.linear.domain.extend([end - offset for ends in ranges for end in ends])

    def _any(self, literals: list[Literal]) -> Literal:
        if len(literals) <= 1:
            return literals[0] if literals else ~self._true
        holds = self._variable()
        self._clause([~holds, *literals])
        constraint = self._model.proto.constraints.add()
        constraint.enforcement_literal.append(~holds)
        constraint.bool_and.literals.extend([~literal for literal in literals])
        return holds

    def _clause(self, literals: list[Literal]) -> None:
        self._model.proto.constraints.add().bool_or.literals.extend(literals or [~self._true])

    def _variable(self) -> Literal:
        self._model.proto.variables.add().domain.extend([0, 1])
        return len(self._model.proto.variables) - 1
