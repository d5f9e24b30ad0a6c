"""Orders of the columns in which little has to be remembered at any point."""

import heapq
import math
from collections.abc import Collection, Iterable, Sequence
from itertools import accumulate, count
from typing import Literal

import numpy as np

from semiprior.circuits.frontier.structure import Digit, Structure
from semiprior.logic.core.groups import Partition

# A link of more columns may be a rule about the whole, which says nothing of what is near what.
_LOCAL = 8
# A guess at what has to be remembered of a link that is half read.
_LINK_BITS = 1.5
# A band is at least this many times as long as it is wide.
_BAND = 10

# How the rules lie along an order. In a chain each is small or a sum, and its columns are next to
# each other. In a band, such as a grid, they are near each other.
Fit = Literal["chain", "band", "tangle"]


def promising_orders(structure: Structure) -> list[list[int]]:
    """Different orders, the one that seems narrowest first."""
    by_place = _by_place(structure)
    hanging = _hanging(structure.links, by_place[::-1])
    declared = sorted(column for column in by_place if column not in hanging)
    cores = dict.fromkeys(
        frozenset(c for c in link if c not in hanging) for link in structure.links
    )
    links = _local(cores)
    sweep = _grown(declared, links, is_greedy=False)
    candidates = [
        _grown(declared, links, is_greedy=True),
        declared,
        sweep,
        _grown(sweep[::-1], links, is_greedy=True),
        _grown(sweep[::-1], links, is_greedy=False),
        [column for column in by_place if column not in hanging],
    ]
    orders = [_with_hanging(core, hanging) for core in dict.fromkeys(map(tuple, candidates))]
    return sorted(orders, key=lambda order: round(log_cost(structure, order), 2))


def fit_of(structure: Structure, order: Sequence[int]) -> Fit:
    hanging = _hanging(structure.links, _by_place(structure)[::-1])
    place_of = {column: at for at, column in enumerate(c for c in order if c not in hanging)}
    links = [[place_of[c] for c in link if c in place_of] for link in structure.links]
    reaches = [(max(places) - min(places), len(places)) for places in links if places]
    if structure.widest <= _LOCAL and all(reach < size for reach, size in reaches):
        return "chain"
    return "band" if _BAND * max(reaches, default=(0, 0))[0] < len(place_of) else "tangle"


def log_cost(structure: Structure, order: Sequence[int]) -> float:
    """A guess at the states in all, in bits.

    It is enough to remember either the columns that are linked to unread ones, or the links.
    """
    place_of = {column: place for place, column in enumerate(order)}
    needed_until = dict(place_of)
    by_columns, by_links = [0.0] * len(order), [0.0] * len(order)
    for link in structure.links:
        places = [place_of[column] for column in link]
        first, last = min(places), max(places)
        by_links[first] += _LINK_BITS
        by_links[last] -= _LINK_BITS
        for column in link:
            needed_until[column] = max(needed_until[column], last)
    for column, last in needed_until.items():
        by_columns[place_of[column]] += math.log2(structure.states[column])
        by_columns[last] -= math.log2(structure.states[column])
    for digits in structure.sums:
        columns = sorted(digits, key=place_of.__getitem__)
        totals = _total_bits([digits[column] for column in columns])
        for column, before, after in zip(columns, [0, *totals], totals, strict=False):
            by_links[place_of[column]] += after - before
    least, most = np.sort(np.cumsum([by_columns, by_links], axis=1), axis=0)
    return float(np.logaddexp2.reduce(0.9 * least + 0.1 * most))


def _by_place(structure: Structure) -> list[int]:
    """The highest digits first. A column with many states, such as a total, comes late."""
    states = structure.states
    places = [0] * len(states)
    for digits in structure.sums:
        for column, digit in digits.items():
            places[column] = max(places[column], digit.place)
    return sorted(range(len(states)), key=lambda column: (-places[column], states[column]))


def _total_bits(digits: Sequence[Digit]) -> list[float]:
    """After each digit: the running totals that are both possible and undecided."""
    spans = list(accumulate(digit.span for digit in digits))
    steps = accumulate((digit.place for digit in digits), math.gcd)
    return [
        math.log2(1 + min(span, spans[-1] - span) / step)
        for span, step in zip(spans, steps, strict=True)
    ]


def _hanging(
    links: Sequence[frozenset[int]], preferred: Iterable[int]
) -> dict[int, frozenset[int]]:
    """Columns that belong to one small link alone, at most one for each, with that link.

    Read straight after the rest of its link, such a column adds no states. A soft rule's
    indicator is one, and so is the digit of a total.
    """
    touching = _touching(links)
    hanging: dict[int, frozenset[int]] = {}
    bearing: set[int] = set()
    for column in preferred:
        own = [links[at] for at in touching.get(column, ())]
        widest = max(own, key=len, default=frozenset[int]())
        is_alone = 1 < len(widest) <= _LOCAL and all(link <= widest for link in own)
        if is_alone and column not in bearing and not any(other in hanging for other in widest):
            hanging[column] = widest - {column}
            bearing |= widest
    return hanging


def _with_hanging(core: Sequence[int], hanging: dict[int, frozenset[int]]) -> list[int]:
    place_of = {column: place for place, column in enumerate(core)}
    groups = [[column] for column in core]
    for column in sorted(hanging):
        groups[max(place_of[other] for other in hanging[column])].append(column)
    return [column for group in groups for column in group]


def _local(links: Iterable[frozenset[int]]) -> list[frozenset[int]]:
    """The links, without large ones whose columns the smaller mostly join already."""
    parts, kept = Partition(), []
    for link in sorted(filter(None, links), key=len):
        if len(link) <= _LOCAL or 2 * len({parts.find(column) for column in link}) > len(link):
            parts.merge(link)
            kept.append(link)
    return kept


def _touching(links: Sequence[Collection[int]]) -> dict[int, list[int]]:
    touching: dict[int, list[int]] = {}
    for position, link in enumerate(links):
        for column in link:
            touching.setdefault(column, []).append(position)
    return touching


def _grown(seeds: Sequence[int], links: Sequence[frozenset[int]], *, is_greedy: bool) -> list[int]:
    """Outward from the first seed, breadth first: a sweep, which crosses a grid diagonally.

    Greed first takes the column that leaves fewest links half read, and so follows a long grid.
    """
    touching, rank = _touching(links), {column: at for at, column in enumerate(seeds)}
    unread = [set(link) for link in links]
    growth = {c: sum(len(links[at]) > 1 for at in touching.get(c, ())) for c in seeds}
    order: dict[int, None] = {}
    arrivals, clock = dict[int, int](), count()
    for seed in seeds:
        queue = [(0, 0, seed)]
        while queue:
            if (column := heapq.heappop(queue)[-1]) in order:
                continue
            order[column] = None
            for at in touching.get(column, ()):
                unread[at].remove(column)
                gain = (len(unread[at]) + 1 == len(links[at])) + (len(unread[at]) == 1)
                for other in sorted(unread[at], key=rank.__getitem__) if gain else ():
                    growth[other] -= gain
                    arrival = arrivals.setdefault(other, next(clock))
                    heapq.heappush(queue, (growth[other] * is_greedy, arrival, other))
    return list(order)
