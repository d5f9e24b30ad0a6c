"""Variable ordering heuristics, which keep the frontier narrow."""

import heapq
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, count
from typing import Literal, NamedTuple

import numpy as np

from semiprior.circuits.compiler.jobs import Job
from semiprior.circuits.cycles import users_of
from semiprior.logic.core.formulas import Formulas, Is, Node, Path, Sum
from semiprior.logic.core.groups import UnionFind

# A link of more columns may be a rule about the whole, which says nothing of what is near what.
_LOCAL = 8
# A guess at what has to be remembered of a link that is half read.
_LINK_BITS = 1.5
# A band is at least this many times as long as it is wide.
_BAND = 10

# How the rules lie along an order. In a chain each is small or a sum, and its columns are next to
# each other. In a band, such as a grid, they are near each other.
Topology = Literal["chain", "band", "general"]


class Digit(NamedTuple):
    """A column in a sum: the step between the amounts that it adds, and their range."""

    place: int
    span: int


@dataclass(frozen=True)
class ConstraintGraph:
    """The hypergraph in which a job's constraints tie its columns together.

    Attributes:
        scopes: Each constraint's columns.
        links: The hyperedges: the scopes, and the columns of the edges at each node of a path.
        sums: The sums in which some column counts more than once, as their columns' digits.
        widest: The most columns in a constraint that is no sum.
    """

    states: Sequence[int]
    scopes: list[frozenset[int]]
    links: list[frozenset[int]]
    sums: list[dict[int, Digit]]
    widest: int

    @classmethod
    def of(cls, job: Job) -> "ConstraintGraph":
        formulas = Formulas(job.nodes)
        scopes = [formulas.columns_of(constraint) for constraint in job.constraints]
        links = list(scopes)
        for path in (node for node in job.nodes if isinstance(node, Path)):
            columns = [formulas.columns_of(edge.chosen) for edge in path.edges]
            links += [
                frozenset().union(*(columns[e] for e in edges))
                for edges in path.incident_edges()[1:]
            ]
        sums = (_digits(node, job.nodes) for node in job.nodes if isinstance(node, Sum))
        weighted = [digits for digits in sums if any(d.place > 1 for d in digits.values())]
        pairs = zip(job.constraints, scopes, strict=True)
        widest = max((len(s) for at, s in pairs if not isinstance(job.nodes[at], Sum)), default=0)
        return cls(job.states, scopes, list(dict.fromkeys(filter(None, links))), weighted, widest)


def _digits(total: Sum, nodes: Sequence[Node]) -> dict[int, Digit]:
    digits: dict[int, Digit] = {}
    for addend in total.addends:
        amounts = [amount for _, amount in addend]
        place = math.gcd(*(amount - amounts[0] for amount in amounts))
        if place and isinstance(last := nodes[addend[-1][0]], Is):
            known = digits.get(last.column, Digit(0, 0))
            span = known.span + max(amounts) - min(amounts)
            digits[last.column] = Digit(max(known.place, place), span)
    return digits


def candidate_orders(graph: ConstraintGraph) -> list[list[int]]:
    """Candidate variable orders, the one with the least estimated width first."""
    by_place = _by_place(graph)
    pendant = _pendant_columns(graph.links, by_place[::-1])
    declared = sorted(column for column in by_place if column not in pendant)
    cores = dict.fromkeys(frozenset(c for c in link if c not in pendant) for link in graph.links)
    links = _local(cores)
    sweep = _breadth_first(declared, links, is_greedy=False)
    candidates = [
        _breadth_first(declared, links, is_greedy=True),
        declared,
        sweep,
        _breadth_first(sweep[::-1], links, is_greedy=True),
        _breadth_first(sweep[::-1], links, is_greedy=False),
        [column for column in by_place if column not in pendant],
    ]
    orders = [_with_pendants(core, pendant) for core in dict.fromkeys(map(tuple, candidates))]
    return sorted(orders, key=lambda order: round(log_cost(graph, order), 2))


def topology_of(graph: ConstraintGraph, order: Sequence[int]) -> Topology:
    """Classify how the rules lie along the order."""
    pendant = _pendant_columns(graph.links, _by_place(graph)[::-1])
    place_of = {column: at for at, column in enumerate(c for c in order if c not in pendant)}
    links = [[place_of[c] for c in link if c in place_of] for link in graph.links]
    reaches = [(max(places) - min(places), len(places)) for places in links if places]
    if graph.widest <= _LOCAL and all(reach < size for reach, size in reaches):
        return "chain"
    return "band" if _BAND * max(reaches, default=(0, 0))[0] < len(place_of) else "general"


def log_cost(graph: ConstraintGraph, order: Sequence[int]) -> float:
    """An estimate of log2 of the number of states that the search will visit.

    It is enough to remember either the columns that are linked to unread ones, or the links.
    """
    place_of = {column: place for place, column in enumerate(order)}
    needed_until = dict(place_of)
    by_columns, by_links = [0.0] * len(order), [0.0] * len(order)
    for link in graph.links:
        places = [place_of[column] for column in link]
        first, last = min(places), max(places)
        by_links[first] += _LINK_BITS
        by_links[last] -= _LINK_BITS
        for column in link:
            needed_until[column] = max(needed_until[column], last)
    for column, last in needed_until.items():
        by_columns[place_of[column]] += math.log2(graph.states[column])
        by_columns[last] -= math.log2(graph.states[column])
    for digits in graph.sums:
        columns = sorted(digits, key=place_of.__getitem__)
        totals = _total_bits([digits[column] for column in columns])
        for column, before, after in zip(columns, [0, *totals], totals, strict=False):
            by_links[place_of[column]] += after - before
    least, most = np.sort(np.cumsum([by_columns, by_links], axis=1), axis=0)
    return float(np.logaddexp2.reduce(0.9 * least + 0.1 * most))


def _by_place(graph: ConstraintGraph) -> list[int]:
    """The highest digits first. A column with many states, such as a total, comes late."""
    states = graph.states
    places = [0] * len(states)
    for digits in graph.sums:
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


def _pendant_columns(
    links: Sequence[frozenset[int]], preferred: Iterable[int]
) -> dict[int, frozenset[int]]:
    """Pendant columns, which are in one small link alone: at most one for each, with that link.

    Read straight after the rest of its link, such a column adds no states. A soft rule's
    indicator is one, and so is the digit of a total.
    """
    touching = users_of(links)
    pendant: dict[int, frozenset[int]] = {}
    bearing: set[int] = set()
    for column in preferred:
        own = [links[at] for at in sorted(touching[column])]
        widest = max(own, key=len, default=frozenset[int]())
        is_alone = 1 < len(widest) <= _LOCAL and all(link <= widest for link in own)
        if is_alone and column not in bearing and not any(other in pendant for other in widest):
            pendant[column] = widest - {column}
            bearing |= widest
    return pendant


def _with_pendants(core: Sequence[int], pendant: dict[int, frozenset[int]]) -> list[int]:
    place_of = {column: place for place, column in enumerate(core)}
    groups = [[column] for column in core]
    for column in sorted(pendant):
        groups[max(place_of[other] for other in pendant[column])].append(column)
    return [column for group in groups for column in group]


def _local(links: Iterable[frozenset[int]]) -> list[frozenset[int]]:
    """The links, without large ones whose columns the smaller mostly join already."""
    parts, kept = UnionFind(), []
    for link in sorted(filter(None, links), key=len):
        if len(link) <= _LOCAL or 2 * len({parts.find(column) for column in link}) > len(link):
            parts.merge(link)
            kept.append(link)
    return kept


def _breadth_first(
    seeds: Sequence[int], links: Sequence[frozenset[int]], *, is_greedy: bool
) -> list[int]:
    """A breadth-first order from the first seed, which crosses a grid diagonally.

    If greedy, it first takes the column that leaves fewest links half read, so follows a long grid.
    """
    touching, rank = users_of(links), {column: at for at, column in enumerate(seeds)}
    unread = [set(link) for link in links]
    growth = {c: sum(len(links[at]) > 1 for at in touching[c]) for c in seeds}
    order: dict[int, None] = {}
    arrivals, clock = dict[int, int](), count()
    for seed in seeds:
        queue = [(0, 0, seed)]
        while queue:
            if (column := heapq.heappop(queue)[-1]) in order:
                continue
            order[column] = None
            for at in sorted(touching[column]):
                unread[at].remove(column)
                gain = (len(unread[at]) + 1 == len(links[at])) + (len(unread[at]) == 1)
                for other in sorted(unread[at], key=rank.__getitem__) if gain else ():
                    growth[other] -= gain
                    arrival = arrivals.setdefault(other, next(clock))
                    heapq.heappush(queue, (growth[other] * is_greedy, arrival, other))
    return list(order)
