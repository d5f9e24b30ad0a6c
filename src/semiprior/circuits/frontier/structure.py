"""What matters of a job for the order of its columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from semiprior.circuits.compiler.jobs import Job
from semiprior.logic.core.formulas import Formulas, Is, Node, Path, Sum
from semiprior.logic.core.paths import edges_at


class Digit(NamedTuple):
    """A column in a sum: the step between the amounts that it adds, and their range."""

    place: int
    span: int


@dataclass(frozen=True)
class Structure:
    """How the constraints tie the columns together.

    Attributes:
        scopes: Each constraint's columns.
        links: Sets of columns that bear on each other: the scopes, and the edges at a path's nodes.
        sums: The sums in which some column counts more than once, as their columns' digits.
        widest: The most columns in a constraint that is no sum.
    """

    states: Sequence[int]
    scopes: list[frozenset[int]]
    links: list[frozenset[int]]
    sums: list[dict[int, Digit]]
    widest: int

    @classmethod
    def of(cls, job: Job) -> "Structure":
        formulas = Formulas(job.nodes)
        scopes = [formulas.columns_of(constraint) for constraint in job.constraints]
        links = list(scopes)
        for path in (node for node in job.nodes if isinstance(node, Path)):
            columns = [formulas.columns_of(edge.chosen) for edge in path.edges]
            links += [
                frozenset().union(*(columns[e] for e in edges)) for edges in edges_at(path)[1:]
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
