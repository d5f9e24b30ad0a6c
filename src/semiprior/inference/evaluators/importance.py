"""Probabilities under rules that do not compile whole, by sequential importance sampling.

Labels are sampled one after another, among the values that break no rule so far, with the beliefs
of belief propagation as the proposal. Particles are kept without replacement, by priority sampling
(Duffield et al., 2007), so they reach what the beliefs miss. Where the effective sample size is too
small, a row's probabilities are NaN.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.formulas import Formula, Is, Table
from semiprior.logic.core.theory import Theory
from semiprior.logic.core.truth import NO, Assignments, truths

_PARTICLE_COUNTS = (512, 4096)
_LEAST_EFFECTIVE, _MOST_ERROR, _MOST_LOST, _LEAST_PEAK = 50, 0.02, 0.2, 0.95
_MATCHING_ROUNDS, _MOST_SCALE = 3, 3
_TINY = 1e-300
_FLATTENING = 0.75  # a power below 1 keeps more of the unlikely particles
_MOST_WORK = 2e9  # for a row: its particles, times the formulas that each one evaluates
_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class ImportanceEstimate:
    """For each row, the log of the valid labels' total θ, and each state's probability."""

    log_total: np.ndarray
    by_state: np.ndarray


class _Particles(NamedTuple):
    """Weighted samples, shaped (rows, particles, …).

    Attributes:
        inclusion: The chance that a particle had of being kept.
        lost: For each row, the share of the particles that were kept by chance, and met a dead end.
    """

    assignments: Assignments
    log_weights: np.ndarray
    inclusion: np.ndarray
    lost: np.ndarray


class _ConstraintGroup(NamedTuple):
    """Constraints that tell only these `states` of a column apart, and which stands for each."""

    constraints: list[Formula]
    states: np.ndarray
    stands_for: np.ndarray

    @classmethod
    def of(cls, constraints: list[Formula], masks: frozenset[int], size: int) -> "_ConstraintGroup":
        bits = [[mask >> state & 1 for mask in masks] for state in range(size)]
        return cls(
            constraints, *np.unique(bits, axis=0, return_index=True, return_inverse=True)[1:]
        )


class ImportanceSampler:
    """Estimates marginals, with the beliefs as its proposal. Arrays have a column per state."""

    def __init__(self, theory: Theory) -> None:
        self._theory = theory
        self._labels = [at for at, column in enumerate(theory.columns) if column.is_label]
        self._sizes = [theory.columns[at].states for at in self._labels]
        self._firsts = np.cumsum([0, *self._sizes])

    def __call__(
        self, log_theta: np.ndarray, beliefs: np.ndarray, known: Assignments
    ) -> ImportanceEstimate:
        proposal = beliefs.copy()
        found = ImportanceEstimate(np.full(len(known), np.nan), np.full(beliefs.shape, np.nan))
        waiting = np.arange(len(known))
        for count in (each for each in _PARTICLE_COUNTS if each * self._work <= _MOST_WORK):
            size = max(1, _CELLS_AT_ONCE // (count * max(*self._sizes, known.shape[1])))
            to_retry = [waiting[:0]]
            for rows in (waiting[at : at + size] for at in range(0, len(waiting), size)):
                particles = self._sample(log_theta[rows], proposal[rows], known[rows], count)
                own, effective = self._estimate(particles, beliefs[rows])
                spread = (own.by_state * (1 - own.by_state)).max(axis=1)
                needed = np.maximum(_LEAST_EFFECTIVE, spread / _MOST_ERROR**2)
                # Dead ends can wipe out a whole mode, and leave no trace in the weights.
                peak = np.exp(particles.log_weights.max(axis=1) - own.log_total.clip(min=-1e300))
                is_lost = (particles.lost > _MOST_LOST) & (peak < _LEAST_PEAK)
                is_sure = (effective >= needed) & ~is_lost
                found.log_total[rows[is_sure]] = own.log_total[is_sure]
                found.by_state[rows[is_sure]] = own.by_state[is_sure]
                proposal[rows] = (beliefs[rows] + own.by_state) / 2
                to_retry.append(rows[~is_sure & (effective > 0)])
            waiting = np.concatenate(to_retry)
        return found

    def _sample(
        self, log_theta: np.ndarray, proposal: np.ndarray, known: Assignments, count: int
    ) -> _Particles:
        random = np.random.default_rng(0)  # alike for every row, so none depends on the others
        rows, lost = np.arange(len(known))[:, np.newaxis], np.zeros(len(known))
        partial, mass = known[:, np.newaxis].copy(), np.ones((len(known), 1))
        log_weights, log_inclusion, has_strayed = np.zeros_like(mass), np.zeros_like(mass), mass < 0
        for column, first, size in zip(self._labels, self._firsts, self._sizes, strict=False):
            allowed = np.zeros((*mass.shape, size), bool)
            allowed[mass > 0] = self._allowed(partial[mass > 0], column, size)
            lost += ((mass > 0) & (log_inclusion < 0) & ~allowed.any(axis=2)).sum(axis=1) / count

            # Messages can settle on one mode of several. So no proposal is near 0, and a particle
            # that has left that mode goes by θ as well.
            own, theta = (
                proposal[:, first : first + size],
                np.exp(log_theta[:, first : first + size]),
            )
            floor = (theta / 2 + 1 / size) / len(self._labels)
            chances = np.where(
                has_strayed[..., np.newaxis],
                _normalised(allowed * (theta + own + floor)[:, np.newaxis]),
                _matched(allowed, mass, own + floor),
            )
            children = (mass[..., np.newaxis] * chances).reshape(len(known), -1)
            chosen, kept = _priority_sample(children**_FLATTENING, count, random)
            parents, states = divmod(chosen, size)
            mass, partial = _normalised(children[rows, chosen] / kept), partial[rows, parents]
            partial[..., column] = states
            has_strayed = has_strayed[rows, parents] | (own < floor / 4)[rows, states]
            log_inclusion = log_inclusion[rows, parents] + np.log(kept)
            log_weights = log_weights[rows, parents] + log_theta[rows, first + states]
        log_weights = np.where(mass > 0, log_weights - log_inclusion, -np.inf)
        return _Particles(partial, log_weights, np.exp(log_inclusion), lost)

    def _allowed(self, partial: Assignments, column: int, size: int) -> np.ndarray:
        given = partial[:, column, np.newaxis]
        allowed = (given == UNKNOWN) | (given == np.arange(size))
        for group in self._groups[column]:
            tried = partial.repeat(len(group.states), axis=0)
            tried[:, column] = np.tile(group.states, len(partial))
            holds = (truths(self._theory, group.constraints, tried) != NO).all(axis=0)
            allowed &= holds.reshape(len(partial), -1)[:, group.stands_for]
        return allowed

    def _estimate(
        self, particles: _Particles, beliefs: np.ndarray
    ) -> tuple[ImportanceEstimate, np.ndarray]:
        """With each row's effective sample size. A particle that was certain adds no error."""
        totals = scipy.special.logsumexp(particles.log_weights, axis=1, keepdims=True)
        weights = np.exp(particles.log_weights - totals.clip(min=-1e300))
        variances = (np.square(weights) * (1 - particles.inclusion)).sum(axis=1)
        effective = weights.sum(axis=1) / variances.clip(min=1e-9)
        shares, rows = np.zeros(beliefs.shape), np.arange(len(weights))[:, np.newaxis]
        for column, first in zip(self._labels, self._firsts, strict=False):
            np.add.at(shares, (rows, first + particles.assignments[..., column]), weights)
        # The beliefs count as one more particle, so that a value that none has stays possible.
        shares += (beliefs - shares) / (1 + effective[:, np.newaxis])
        return ImportanceEstimate(totals[:, 0], shares), effective

    @cached_property
    def _groups(self) -> dict[int, list[_ConstraintGroup]]:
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
            at: [
                _ConstraintGroup.of(constraints, masks, size)
                for masks, constraints in alike[at].items()
            ]
            for at, size in zip(self._labels, self._sizes, strict=True)
        }

    @cached_property
    def _work(self) -> int:
        groups = (group for each in self._groups.values() for group in each)
        return sum(len(c.states) * len(self._theory.formulas.below(c.constraints)) for c in groups)


def _matched(allowed: np.ndarray, mass: np.ndarray, proposal: np.ndarray) -> np.ndarray:
    """Each particle's chances of its allowed states, scaled to match the proposal together.

    A state that many are barred from is taken more often by the others.
    """
    wanted = _normalised(proposal)
    scales = wanted
    for _ in range(1 + _MATCHING_ROUNDS):
        chances = _normalised(allowed * scales[:, np.newaxis])
        reached = np.einsum("rd,rds->rs", mass, chances)
        # A proposal that cannot be met must not use up the particles that later labels need.
        scales = scales * wanted / (reached + _TINY)
        scales = scales.clip(wanted / _MOST_SCALE, wanted * _MOST_SCALE)
    return chances


def _priority_sample(
    sizes: np.ndarray, count: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """In each row, so many positions, and the chance that each had of being among them."""
    priorities = sizes / (1 - random.random(sizes.shape[1]))
    order = np.argsort(-priorities, axis=1)
    threshold = np.take_along_axis(priorities, order[:, count : count + 1], 1).sum(1, keepdims=True)
    own = np.take_along_axis(sizes, order[:, :count], 1)
    return order[:, :count], np.where(own > 0, own / np.maximum(own, threshold + _TINY), 1)


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=-1, keepdims=True).clip(min=_TINY)
