"""Ground formulas as one hash-consed directed acyclic graph.

A formula is a position in a list of nodes, and children come before their parents. So every
pass is a loop, however deep the formula.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

Formula = int


@dataclass(frozen=True, slots=True)
class Is:
    """An atom: the column is in one of the states whose bits are set."""

    column: int
    states: int

    def __hash__(self) -> int:
        return hash((self.column, mask_key(self.states)))

    def __repr__(self) -> str:
        # Python refuses to write a very long number in decimal.
        return f"Is({self.column}, {self.states:#x})"


@dataclass(frozen=True, slots=True)
class Not:
    part: Formula


@dataclass(frozen=True, slots=True)
class And:
    parts: tuple[Formula, ...]


@dataclass(frozen=True, slots=True)
class Or:
    parts: tuple[Formula, ...]


# The cases of one addend, as (formula, amount). Exactly one of them holds.
Addend = tuple[tuple[Formula, int], ...]


@dataclass(frozen=True, slots=True)
class Sum:
    """A linear constraint: the addends' total lies in one of some disjoint, closed ranges."""

    addends: tuple[Addend, ...]
    ranges: tuple[tuple[int, int], ...]


@dataclass(frozen=True, slots=True)
class Table:
    """A table constraint: the columns' states are one of the rows."""

    columns: tuple[int, ...]
    rows: tuple[tuple[int, ...], ...]


class Edge(NamedTuple):
    """An edge of a `Path`, which is used where the formula `chosen` holds."""

    chosen: Formula
    tail: int
    head: int
    is_one_way: bool


HUB = 0


@dataclass(frozen=True, slots=True)
class Path:
    """A path constraint: the chosen edges form one simple cycle through `HUB`.

    One-way edges must all point the same way round. The hub is a virtual node, with an edge to each
    node where the path may start and from each where it may end, so ends need no special case.
    """

    edges: tuple[Edge, ...]

    def incident_edges(self) -> list[list[int]]:
        """For each node, the positions of its edges. A loop is listed twice."""
        nodes = 1 + max(max(edge.tail, edge.head) for edge in self.edges)
        incident: list[list[int]] = [[] for _ in range(nodes)]
        for position, edge in enumerate(self.edges):
            incident[edge.tail].append(position)
            incident[edge.head].append(position)
        return incident


Node = Is | Not | And | Or | Sum | Table | Path

TRUE, FALSE = 0, 1


def parts_of(node: Node) -> tuple[Formula, ...]:
    match node:
        case Not(part):
            return (part,)
        case And(parts) | Or(parts):
            return parts
        case Sum(addends):
            return tuple(case for addend in addends for case, _ in addend)
        case Path(edges):
            return tuple(edge.chosen for edge in edges)
    return ()


def renumbered(node: Node, formulas: Mapping[int, int], columns: Mapping[int, int]) -> Node:
    """The node with its children and its columns mapped to new numbers."""
    match node:
        case Is(column, states):
            return Is(columns[column], states)
        case Not(part):
            return Not(formulas[part])
        case And(parts) | Or(parts):
            return type(node)(tuple(formulas[part] for part in parts))
        case Sum(addends, ranges):
            moved = (tuple((formulas[case], amount) for case, amount in cases) for cases in addends)
            return Sum(tuple(moved), ranges)
        case Table(table_columns, rows):
            return Table(tuple(columns[column] for column in table_columns), rows)
        case Path(edges):
            return Path(tuple(edge._replace(chosen=formulas[edge.chosen]) for edge in edges))


def bits(mask: int) -> Iterator[int]:
    """The positions of the set bits, lowest first."""
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def mask_key(mask: int) -> int | bytes:
    """A dictionary key for a bit mask. Python gives all the powers of two just 61 hashes."""
    return mask if mask < 1 << 60 else mask.to_bytes(mask.bit_length() // 8 + 1)


class Formulas:
    """A graph of formulas. It folds constants and rewrites nothing else, as fuzzy logic needs."""

    def __init__(self, nodes: Iterable[Node] = (And(()), Or(()))) -> None:
        self.nodes: list[Node] = list(nodes)
        self._known = {node: formula for formula, node in enumerate(self.nodes)}

    def add(self, node: Node) -> Formula:
        formula = self._known.setdefault(node, len(self.nodes))
        if formula == len(self.nodes):
            self.nodes.append(node)
        return formula

    def has(self, column: int, states: int) -> Formula:
        """The atom which says that the column is in one of the states of a bit mask."""
        return self.add(Is(column, states)) if states else FALSE

    def literal(self, signed: int) -> Formula:
        """The yes/no column numbered from 1, negated if the number is negative."""
        yes = self.has(abs(signed) - 1, 0b10)
        return yes if signed > 0 else self.negation(yes)

    def negation(self, formula: Formula) -> Formula:
        if formula in (TRUE, FALSE):
            return TRUE if formula == FALSE else FALSE
        node = self.nodes[formula]
        return node.part if isinstance(node, Not) else self.add(Not(formula))

    def all_of(self, formulas: Iterable[Formula]) -> Formula:
        parts = tuple(part for part in formulas if part != TRUE)
        if FALSE in parts:
            return FALSE
        return parts[0] if len(parts) == 1 else self.add(And(parts))

    def any_of(self, formulas: Iterable[Formula]) -> Formula:
        parts = tuple(part for part in formulas if part != FALSE)
        if TRUE in parts:
            return TRUE
        return parts[0] if len(parts) == 1 else self.add(Or(parts))

    def implies(self, premise: Formula, conclusion: Formula) -> Formula:
        return self.any_of([self.negation(premise), conclusion])

    def iff(self, left: Formula, right: Formula) -> Formula:
        return self.all_of([self.implies(left, right), self.implies(right, left)])

    def below(self, roots: Iterable[Formula]) -> list[Formula]:
        """The roots and all their subformulas, in topological order."""
        found = set(roots)
        waiting = list(found)
        while waiting:
            for part in parts_of(self.nodes[waiting.pop()]):
                if part not in found:
                    found.add(part)
                    waiting.append(part)
        return sorted(found)

    def include(
        self, other: "Formulas", roots: Iterable[Formula], columns: Mapping[int, int]
    ) -> dict[Formula, Formula]:
        """Copy formulas in, with their columns renumbered. Returns the number of each copy."""
        copies: dict[Formula, Formula] = {}
        for formula in other.below(roots):
            copies[formula] = self.add(renumbered(other.nodes[formula], copies, columns))
        return copies

    def columns_of(self, *roots: Formula) -> frozenset[int]:
        """The scope of the formulas: the columns that they mention."""
        columns: set[int] = set()
        for formula in self.below(roots):
            match self.nodes[formula]:
                case Is(column):
                    columns.add(column)
                case Table(table_columns):
                    columns.update(table_columns)
        return frozenset(columns)

    def conjuncts(self, roots: Iterable[Formula]) -> list[Formula]:
        """The roots, with each conjunction taken apart."""
        found: dict[Formula, None] = {}
        waiting = list(roots)[::-1]
        while waiting:
            formula = waiting.pop()
            node = self.nodes[formula]
            if formula not in found and isinstance(node, And):
                waiting.extend(reversed(node.parts))
            found[formula] = None
        return [formula for formula in found if not isinstance(self.nodes[formula], And)]
