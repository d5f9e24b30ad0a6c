"""Mining candidate rules from labels: combinations that never occur, or almost never."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, combinations, islice

import numpy as np

from semiprior.logic.core.columns import Column
from semiprior.logic.core.truth import Assignments
from semiprior.logic.language.syntax import spell_name, spell_value

_TRIPLE_STATES = 200
_MOST_TRIPLES = 300
# A pattern expected this often is missed by chance less than once in 20,000 tries.
_SURPRISING = 10.0
_NEARLY = 0.05


_SEARCH_STEPS = 2000
_MOST_PARTITIONS = 50
_LEAST_SUPPORT = 10


@dataclass(frozen=True)
class Candidate:
    """A rule's text. `support` counts the rows to which it applies: those with its premise."""

    text: str
    support: int
    broken: int = 0


class Cooccurrences:
    """Co-occurrence counts of the labels' states.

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
        return ", ".join(self.condition([state]) for state in states)

    def condition(self, states: Sequence[int]) -> str:
        """The text of the condition that a column is in one of these states of its own."""
        column = self.columns[self.column_of[states[0]]]
        name = spell_name(column.name)
        if column.is_yes_no:
            return name if self.value_of[states[0]] else f"not {name}"
        values = [spell_value(column.values[self.value_of[state]]) for state in states]
        return f"{name} = {values[0]}" if len(values) == 1 else f"{name} in {{{', '.join(values)}}}"

    def negation(self, state: int) -> str:
        column = self.columns[self.column_of[state]]
        if column.is_yes_no:
            return self.condition([state + 1 - 2 * self.value_of[state]])
        return f"{spell_name(column.name)} != {spell_value(column.values[self.value_of[state]])}"

    def is_no(self, state: int) -> bool:
        return self.columns[self.column_of[state]].is_yes_no and not self.value_of[state]

    def forbids(self, states: Sequence[int]) -> Candidate:
        """The clause against this combination, as an implication where it can be one."""
        ordered = sorted(states, key=lambda state: (self.is_no(state), self.alone[state]))
        split = min(sum(not self.is_no(state) for state in ordered), len(ordered) - 1)
        premise = " and ".join(self.condition([state]) for state in ordered[:split])
        conclusion = " or ".join(map(self.negation, ordered[split:]))
        support = int(self.rows[:, ordered[:split]].all(axis=1).sum())
        broken = int(self.rows[:, ordered].all(axis=1).sum())
        return Candidate(f"{premise} -> {conclusion}" if premise else conclusion, support, broken)


def constants(counts: Cooccurrences) -> Iterator[Candidate]:
    """Rules against values that never occur."""
    for position, column in enumerate(counts.columns):
        states = counts.states_of(position)
        rows = int(counts.alone[states].sum())
        if len(states) < column.states and rows >= 2 * _SURPRISING:
            yield Candidate(counts.condition(states), rows)


def implications(counts: Cooccurrences) -> Iterator[Candidate]:
    """Equivalences and implications between two labels; for classes, that is a taxonomy."""
    linked = {tuple(sorted(pair)) for pair in counts.column_of[np.argwhere(counts.never)].tolist()}
    found = []
    for one, other in sorted(linked):
        ways = [list(_narrowings(counts, one, other)), list(_narrowings(counts, other, one))]
        found += min(ways, key=lambda way: (len(way), sum(c.text.count("not ") for c in way)))
    # The closest links come first, and those that follow from them are dropped later.
    return iter(sorted(found, key=lambda each: ("<->" not in each.text, -each.support)))


def _narrowings(counts: Cooccurrences, source: int, target: int) -> Iterator[Candidate]:
    sources, targets = counts.states_of(source), counts.states_of(target)
    by_allowed: dict[tuple[int, ...], list[int]] = {}
    for state in sources:
        allowed = tuple(other for other in targets if not counts.never[state, other])
        by_allowed.setdefault(allowed, []).append(state)
    sets = list(by_allowed.items())
    if len(sets) == 2 and sets[0][0] and sets[1][0] and not set(sets[0][0]) & set(sets[1][0]):
        allowed, states = sets[1]
        rows = int(counts.alone[sources].sum())
        yield Candidate(f"{counts.condition(states)} <-> {counts.condition(allowed)}", rows)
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
            yield Candidate(f"{counts.condition(states)} -> {counts.condition(allowed)}", support)


def triples(counts: Cooccurrences, threshold: float) -> Iterator[Candidate]:
    """Rules against three states that never co-occur, though any two of them often do."""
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


def soft_rules(counts: Cooccurrences) -> Iterator[Candidate]:
    """Soft rules against pairs that co-occur far less often than by chance, clearest first."""
    rarer = np.minimum(counts.with_label, counts.with_label.T)
    rare = counts.together <= np.minimum(_NEARLY * rarer, counts.expected / _SURPRISING)
    pairs = np.argwhere(np.triu(counts.apart & rare & (counts.together > 0))).tolist()
    for pair in sorted(pairs, key=lambda pair: -counts.expected[*pair]):
        yield counts.forbids(pair)


def partitions(counts: Cooccurrences) -> Iterator[Candidate]:
    """Exactly-one groups, found as exact covers: of all rows, or of those of a parent label."""
    complete = counts.rows[counts.rows.sum(axis=1) == len(counts.columns)]
    rows_of = {
        state: int.from_bytes(np.packbits(complete[:, state] > 0, bitorder="little"), "little")
        for state in sorted(counts.yeses, key=lambda state: -counts.alone[state])
    }
    everyone = (1 << len(complete)) - 1
    varied = {state: rows for state, rows in rows_of.items() if 0 < rows < everyone}
    wholes = [("1", everyone, _MOST_PARTITIONS)]
    wholes += [(f"count({counts.condition([state])})", rows, 1) for state, rows in varied.items()]
    found = []
    for total, whole, most in wholes:
        parts = {state: rows for state, rows in varied.items() if rows | whole == whole != rows}
        if whole.bit_count() >= _LEAST_SUPPORT:
            for group in islice(_exact_covers(counts, whole, parts), most):
                text = f"count({counts.names(sorted(group))}) = {total}"
                found.append((len(group), -whole.bit_count(), text))
    return (Candidate(text, -support) for _, support, text in sorted(found))


def _exact_covers(counts: Cooccurrences, whole: int, parts: dict[int, int]) -> Iterator[list[int]]:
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


def exclusions(counts: Cooccurrences) -> Iterator[Candidate]:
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
            yield Candidate(
                f"{counts.condition([premise])} -> not {barred}", int(counts.alone[premise])
            )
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
