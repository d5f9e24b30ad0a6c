"""Candidate rules from labels: combinations that never occur, or almost never."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from semiprior.logic.core.columns import Column
from semiprior.logic.core.truth import Assignments
from semiprior.logic.language.syntax import spell_name, spell_value

_TRIPLE_STATES = 200
_MOST_TRIPLES = 300
# A pattern expected this often is missed by chance less than once in 20,000 tries.
_SURPRISING = 10.0
_NEARLY = 0.05


@dataclass(frozen=True)
class Candidate:
    """`support` counts the rows to which the rule applies: for an implication, its premise."""

    text: str
    support: int
    broken: int = 0


class Counts:
    """How often each state of each label occurs, alone and with each other.

    `never[s, t]` says that two states never meet, though chance would have them meet at least
    `threshold` times.
    """

    def __init__(self, columns: Sequence[Column], known: Assignments, threshold: float) -> None:
        self.columns = columns
        self.firsts = list(accumulate((column.states for column in columns), initial=0))
        self.column_of = np.repeat(np.arange(len(columns)), np.diff(self.firsts))
        self.value_of = np.arange(self.firsts[-1]) - np.array(self.firsts)[self.column_of]
        self.rows = (known[:, self.column_of] == self.value_of).astype(np.float32)
        self.together = self.rows.T @ self.rows
        self.alone = self.together.diagonal().astype(int)
        is_known = (known[:, self.column_of] >= 0).astype(np.float32)
        self.with_label = self.rows.T @ is_known
        self.expected = self.with_label * self.with_label.T / np.maximum(is_known.T @ is_known, 1)
        self.apart = self.column_of[:, np.newaxis] != self.column_of
        self.never = self.apart & (self.together == 0) & (self.expected > threshold)
        self.yeses = [self.firsts[at] + 1 for at, column in enumerate(columns) if column.is_yes_no]

    def states_of(self, column: int) -> list[int]:
        """The column's states that occur."""
        return [s for s in range(self.firsts[column], self.firsts[column + 1]) if self.alone[s]]

    def names(self, states: Sequence[int]) -> str:
        return ", ".join(self.says([state]) for state in states)

    def says(self, states: Sequence[int]) -> str:
        """That a column is in one of these states of its own."""
        column = self.columns[self.column_of[states[0]]]
        name = spell_name(column.name)
        if column.is_yes_no:
            return name if self.value_of[states[0]] else f"not {name}"
        values = [spell_value(column.values[self.value_of[state]]) for state in states]
        return f"{name} = {values[0]}" if len(values) == 1 else f"{name} in {{{', '.join(values)}}}"

    def denies(self, state: int) -> str:
        column = self.columns[self.column_of[state]]
        if column.is_yes_no:
            return self.says([state + 1 - 2 * self.value_of[state]])
        return f"{spell_name(column.name)} != {spell_value(column.values[self.value_of[state]])}"

    def is_no(self, state: int) -> bool:
        return self.columns[self.column_of[state]].is_yes_no and not self.value_of[state]

    def forbids(self, states: Sequence[int]) -> Candidate:
        """The clause against this combination, as an implication where it can be one."""
        ordered = sorted(states, key=lambda state: (self.is_no(state), self.alone[state]))
        split = min(sum(not self.is_no(state) for state in ordered), len(ordered) - 1)
        premise = " and ".join(self.says([state]) for state in ordered[:split])
        conclusion = " or ".join(map(self.denies, ordered[split:]))
        support = int(self.rows[:, ordered[:split]].all(axis=1).sum())
        broken = int(self.rows[:, ordered].all(axis=1).sum())
        return Candidate(f"{premise} -> {conclusion}" if premise else conclusion, support, broken)


def constants(counts: Counts) -> Iterator[Candidate]:
    """Values that never occur."""
    for position, column in enumerate(counts.columns):
        states = counts.states_of(position)
        rows = int(counts.alone[states].sum())
        if len(states) < column.states and rows >= 2 * _SURPRISING:
            yield Candidate(counts.says(states), rows)


def implications(counts: Counts) -> Iterator[Candidate]:
    """Equivalences and implications between two labels; for classes, that is a taxonomy."""
    linked = {tuple(sorted(pair)) for pair in counts.column_of[np.argwhere(counts.never)].tolist()}
    found = []
    for one, other in sorted(linked):
        ways = [list(_narrowings(counts, one, other)), list(_narrowings(counts, other, one))]
        found += min(ways, key=lambda way: (len(way), sum(c.text.count("not ") for c in way)))
    # The closest links come first, and those that follow from them are dropped later.
    return iter(sorted(found, key=lambda each: ("<->" not in each.text, -each.support)))


def _narrowings(counts: Counts, source: int, target: int) -> Iterator[Candidate]:
    sources, targets = counts.states_of(source), counts.states_of(target)
    by_allowed: dict[tuple[int, ...], list[int]] = {}
    for state in sources:
        allowed = tuple(other for other in targets if not counts.never[state, other])
        by_allowed.setdefault(allowed, []).append(state)
    sets = list(by_allowed.items())
    if len(sets) == 2 and sets[0][0] and sets[1][0] and not set(sets[0][0]) & set(sets[1][0]):
        allowed, states = sets[1]
        rows = int(counts.alone[sources].sum())
        yield Candidate(f"{counts.says(states)} <-> {counts.says(allowed)}", rows)
        return
    for allowed, states in sets:
        if len(states) == len(sources) or not 0 < len(allowed) < len(targets):
            continue
        if counts.columns[source].is_yes_no and counts.columns[target].is_yes_no:
            (barred,) = set(targets).difference(allowed)
            if counts.is_no(states[0]) or counts.is_no(barred):  # the rest are exclusions
                yield counts.forbids([states[0], barred])
        else:
            support = int(counts.alone[states].sum())
            yield Candidate(f"{counts.says(states)} -> {counts.says(allowed)}", support)


def triples(counts: Counts, threshold: float) -> Iterator[Candidate]:
    """Three states that never meet, though any two of them often do."""
    states = np.sort(np.argsort(-counts.alone, kind="stable")[:_TRIPLE_STATES])
    states = states[counts.alone[states] > 0]
    rows = np.unique(counts.rows[:, states], axis=0)
    pairs, alone = counts.together[np.ix_(states, states)], counts.alone[states]
    found = []
    for first in range(len(states)):
        with_first = rows[rows[:, first] > 0]
        # The least of the three counts expected if, given one state, the others were independent.
        by_second = pairs[first][:, np.newaxis] * pairs / alone[:, np.newaxis]
        by_first = np.outer(pairs[first], pairs[first]) / alone[first]
        expected = np.minimum(by_first, np.minimum(by_second, by_second.T))
        absent = (with_first.T @ with_first == 0) & (expected >= _SURPRISING + threshold)
        found += [
            (-expected[second, third], first, second, third)
            for second, third in np.argwhere(np.triu(absent, 1)).tolist()
            if second > first
        ]
    for _, *positions in sorted(found)[:_MOST_TRIPLES]:
        yield counts.forbids(states[positions].tolist())


def near_rules(counts: Counts) -> Iterator[Candidate]:
    """Pairs of states that meet far less often than chance would have it, the clearest first."""
    rarer = np.minimum(counts.with_label, counts.with_label.T)
    rare = counts.together <= np.minimum(_NEARLY * rarer, counts.expected / _SURPRISING)
    pairs = np.argwhere(np.triu(counts.apart & rare & (counts.together > 0))).tolist()
    for pair in sorted(pairs, key=lambda pair: -counts.expected[*pair]):
        yield counts.forbids(pair)
