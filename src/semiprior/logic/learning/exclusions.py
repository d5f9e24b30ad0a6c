"""Candidate rules about yes/no labels that exclude each other: groups, mostly."""

from collections.abc import Iterator
from itertools import combinations, islice

import numpy as np

from semiprior.logic.learning.mining import Candidate, Counts

_SEARCH_STEPS = 2000
_MOST_PARTITIONS = 50
_LEAST_SUPPORT = 10


def partitions(counts: Counts) -> Iterator[Candidate]:
    """Groups of which exactly one label holds: in every row, or in just those of a parent."""
    complete = counts.rows[counts.rows.sum(axis=1) == len(counts.columns)]
    rows_of = {
        state: int.from_bytes(np.packbits(complete[:, state] > 0, bitorder="little"), "little")
        for state in sorted(counts.yeses, key=lambda state: -counts.alone[state])
    }
    everyone = (1 << len(complete)) - 1
    varied = {state: rows for state, rows in rows_of.items() if 0 < rows < everyone}
    wholes = [("1", everyone, _MOST_PARTITIONS)]
    wholes += [(f"count({counts.says([state])})", rows, 1) for state, rows in varied.items()]
    found = []
    for total, whole, most in wholes:
        parts = {state: rows for state, rows in varied.items() if rows | whole == whole != rows}
        if whole.bit_count() >= _LEAST_SUPPORT:
            for group in islice(_exact_covers(counts, whole, parts), most):
                text = f"count({counts.names(sorted(group))}) = {total}"
                found.append((len(group), -whole.bit_count(), text))
    return (Candidate(text, -support) for _, support, text in sorted(found))


def _exact_covers(counts: Counts, whole: int, parts: dict[int, int]) -> Iterator[list[int]]:
    waiting = [(whole, list[int]())]
    for _ in range(_SEARCH_STEPS):
        if not waiting:
            return
        left, group = waiting.pop()
        if not left:
            yield group
        for state, rows in reversed(parts.items()):
            if rows & left & -left and counts.never[state, group].all():
                waiting.append((left ^ rows, [*group, state]))


def exclusions(counts: Counts) -> Iterator[Candidate]:
    """At-most-one groups, while they cover more pairs than one label's list of exclusions."""
    states = np.array(counts.yeses, int)
    never = counts.never[np.ix_(states, states)]
    left = never.copy()
    while left.any():
        centre = int(left.sum(axis=1).argmax())
        others, group = np.flatnonzero(left[centre]), _clique(centre, never, left)
        pairs = sum(left[pair] for pair in combinations(group, 2))
        if len(group) > 2 and (pairs >= len(others) or len(others) <= 2 * len(group)):
            members = states[sorted(group)].tolist()
            yield Candidate(
                f"count({counts.names(members)}) <= 1", int(counts.alone[members].sum())
            )
            left[np.ix_(group, group)] = False
        else:
            names = counts.names(states[others].tolist())
            barred = f"any({names})" if len(others) > 1 else names
            premise = int(states[centre])
            yield Candidate(f"{counts.says([premise])} -> not {barred}", int(counts.alone[premise]))
            left[centre] = left[:, centre] = False


def _clique(centre: int, never: np.ndarray, left: np.ndarray) -> list[int]:
    """Labels that all exclude each other, grown greedily over pairs that are not yet covered."""
    group, open_to = [centre], never[centre].copy()
    while True:
        gains = left[group].sum(axis=0) * open_to
        if not gains.any():
            return group
        prospects = (never & open_to).sum(axis=1)
        group.append(int(np.where(gains > 0, gains + prospects, -1).argmax()))
        open_to &= never[group[-1]]
