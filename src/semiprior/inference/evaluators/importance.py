"""Probabilities under rules that do not compile whole, by sequential importance sampling.

Labels are drawn one after another from the beliefs of message passing, among the values that break
no rule so far (Beichl and Sullivan, 1999). The weights undo the beliefs' errors. Where too few
draws count, a row's probabilities are NaN.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.formulas import Formula, Is, Table
from semiprior.logic.core.theory import Theory
from semiprior.logic.core.truth import NO, Assignments, truths

_DRAWS = (256, 2048)
_LEAST_EFFECTIVE, _MOST_ERROR = 50, 0.03
_MOST_WORK = 2e9  # for a row: its distinct draws, times the formulas that each one evaluates
_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Estimate:
    """For each row, the log of the valid labels' total θ, and each state's probability."""

    log_total: np.ndarray
    by_state: np.ndarray


class _Check(NamedTuple):
    """Constraints that tell only these `states` of a column apart, and which stands for each."""

    constraints: list[Formula]
    states: np.ndarray
    stands_for: np.ndarray

    @classmethod
    def of(cls, constraints: list[Formula], masks: frozenset[int], size: int) -> "_Check":
        bits = [[mask >> state & 1 for mask in masks] for state in range(size)]
        return cls(
            constraints, *np.unique(bits, axis=0, return_index=True, return_inverse=True)[1:]
        )


class ImportanceSampler:
    """Its arrays have a column for each state of each of the theory's labels."""

    def __init__(self, theory: Theory) -> None:
        self._theory = theory
        self._labels = [at for at, column in enumerate(theory.columns) if column.is_label]
        self._sizes = [theory.columns[at].states for at in self._labels]
        self._firsts = np.cumsum([0, *self._sizes])

    def __call__(self, log_theta: np.ndarray, beliefs: np.ndarray, known: Assignments) -> Estimate:
        # A little of θ lets the draws reach what the beliefs wrongly rule out.
        proposal = beliefs + np.exp(log_theta) / (2 * len(self._labels)) + 1e-300
        found = Estimate(np.full(len(known), np.nan), np.full(beliefs.shape, np.nan))
        likeliest = np.maximum.reduceat(beliefs, self._firsts[:-1], axis=1).prod(axis=1)
        waiting = np.arange(len(known))
        for count in _DRAWS:
            distinct = 1 + count * (1 - likeliest[waiting] / 2)
            waiting, hopeful = waiting[distinct * self._work <= _MOST_WORK], [waiting[:0]]
            size = max(1, _CELLS_AT_ONCE // (count * max(*self._sizes, known.shape[1])))
            for start in range(0, len(waiting), size):
                rows = waiting[start : start + size]
                draws, log_weights = self._draws(
                    log_theta[rows], proposal[rows], known[rows], count
                )
                own, effective = self._estimate(draws, log_weights, beliefs[rows])
                errors = np.sqrt(
                    (own.by_state * (1 - own.by_state)).max(1).clip(0) / (effective + 1)
                )
                is_sure = (effective >= _LEAST_EFFECTIVE) & (errors <= _MOST_ERROR)
                found.log_total[rows[is_sure]] = own.log_total[is_sure]
                found.by_state[rows[is_sure]] = own.by_state[is_sure]
                hopeful.append(rows[~is_sure & (effective * _DRAWS[-1] / count > _LEAST_EFFECTIVE)])
            waiting = np.concatenate(hopeful)
        return found

    def _draws(
        self, log_theta: np.ndarray, proposal: np.ndarray, known: Assignments, count: int
    ) -> tuple[Assignments, np.ndarray]:
        """Shaped (rows, count, columns) and (rows, count). Equal partial draws share their work."""
        random = np.random.default_rng(0)  # alike for every row, so none depends on the others
        partial, owners, log_weights = known.copy(), np.arange(len(known)), np.zeros(len(known))
        which = owners.repeat(count).reshape(-1, count)
        for column, first, size in zip(self._labels, self._firsts, self._sizes, strict=False):
            chances = proposal[owners, first : first + size] * self._allowed(partial, column, size)
            chances[log_weights == -np.inf] = 0
            totals = chances.sum(axis=1, keepdims=True)
            is_dead = totals[:, 0] == 0
            chances[is_dead, 0], totals[is_dead], log_weights[is_dead] = 1, 1, -np.inf
            bounds = chances.cumsum(axis=1) / totals
            lots = (random.permutation(count) + random.random(count)) / count  # stratified
            states = (bounds[which] < lots[:, np.newaxis] * bounds[which, -1:]).sum(axis=2)
            taken, which = np.unique(which * size + states, return_inverse=True)
            (parents, states), which = np.divmod(taken, size), which.reshape(-1, count)
            partial, owners = partial[parents], owners[parents]
            partial[:, column] = states
            log_chances = np.log(chances[parents, states] / totals[parents, 0])
            log_weights = log_weights[parents] + log_theta[owners, first + states] - log_chances
        return partial[which], log_weights[which]

    def _allowed(self, partial: Assignments, column: int, size: int) -> np.ndarray:
        given = partial[:, column, np.newaxis]
        allowed = (given == UNKNOWN) | (given == np.arange(size))
        for check in self._checks[column]:
            tried = partial.repeat(len(check.states), axis=0)
            tried[:, column] = np.tile(check.states, len(partial))
            holds = (truths(self._theory, check.constraints, tried) != NO).all(axis=0)
            allowed &= holds.reshape(len(partial), -1)[:, check.stands_for]
        return allowed

    def _estimate(
        self, draws: Assignments, log_weights: np.ndarray, beliefs: np.ndarray
    ) -> tuple[Estimate, np.ndarray]:
        """And each row's effective number of draws."""
        totals = logsumexp(log_weights, axis=1, keepdims=True)
        weights = np.exp(log_weights - totals.clip(min=-1e300))
        effective = weights.sum(axis=1) / np.square(weights).sum(axis=1).clip(min=1e-300)
        shares, rows = np.zeros(beliefs.shape), np.arange(len(draws))[:, np.newaxis]
        for column, first in zip(self._labels, self._firsts, strict=False):
            np.add.at(shares, (rows, first + draws[:, :, column]), weights)
        # The beliefs count as one more draw, so that a value that was never drawn stays possible.
        shares += (beliefs - shares) / (1 + effective[:, np.newaxis])
        return Estimate(totals[:, 0] - np.log(draws.shape[1]), shares), effective

    @cached_property
    def _checks(self) -> dict[int, list[_Check]]:
        formulas = self._theory.formulas
        alike: dict[int, dict[frozenset[int], list[Formula]]] = {at: {} for at in self._labels}
        for constraint in self._theory.constraints:
            masks: dict[int, set[int]] = defaultdict(set)
            for node in (formulas.nodes[each] for each in formulas.below([constraint])):
                if isinstance(node, Is):
                    masks[node.column].add(node.states)
                for at in node.columns if isinstance(node, Table) else ():
                    masks[at] |= {1 << state for state in range(self._theory.columns[at].states)}
            for at in masks.keys() & alike.keys():
                alike[at].setdefault(frozenset(masks[at]), []).append(constraint)
        return {
            at: [_Check.of(constraints, masks, size) for masks, constraints in alike[at].items()]
            for at, size in zip(self._labels, self._sizes, strict=True)
        }

    @cached_property
    def _work(self) -> int:
        checks = (check for each in self._checks.values() for check in each)
        return sum(len(c.states) * len(self._theory.formulas.below(c.constraints)) for c in checks)
