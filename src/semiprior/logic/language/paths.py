"""Grounding `path(…)`, with edges that are listed or read from a table."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING
from unicodedata import normalize

from semiprior.errors import DataError, RulesError, did_you_mean
from semiprior.io.cells import GAPS, SHEET_ERRORS, number, without_point
from semiprior.io.delimited import split_cells
from semiprior.logic.core.columns import Column
from semiprior.logic.core.formulas import FALSE, HUB, TRUE, Edge, Formula, Path
from semiprior.logic.language.constants import Bindings, ConstantEvaluator
from semiprior.logic.language.declarations import SymbolTable, indexed_name
from semiprior.logic.language.syntax import PATH_FORM, ParsedRules, Syntax, unquoted

if TYPE_CHECKING:
    from semiprior.logic.language.expressions import FormulaBuilder

_TITLES = ("label", "from", "to")

# A node is known by its text.
Nodes = dict[str, int]


class EdgeLabels:
    """The labels of a table's edges. An edge that has none is called after its ends."""

    def __init__(self, *, is_directed: bool) -> None:
        self._is_directed = is_directed
        self._taken: set[str] = set()

    def add(self, given: str | None, tail: str, head: str) -> str:
        label, back = indexed_name("edge", [tail, head]), indexed_name("edge", [head, tail])
        if given in self._taken:
            raise RulesError(f"two edges have the label `{given}`.")
        if not given and (label in self._taken or (back in self._taken and not self._is_directed)):
            raise RulesError(
                f"the edge between `{tail}` and `{head}` is listed twice. List it once, make the "
                "graph directed, or tell the two apart in a column `label`."
            )
        self._taken.add(given or label)
        return given or label


class PathBuilder:
    """Builds the formulas of `path(…)`."""

    def __init__(
        self,
        document: ParsedRules,
        constants: ConstantEvaluator,
        declared: SymbolTable,
        expressions: FormulaBuilder,
    ) -> None:
        self._error = document.error
        self._constants = constants
        self._declared = declared
        self._expressions = expressions
        self._tables: dict[int, list[tuple[int, str, str]]] = {}

    def read_tables(self, statement: Syntax, read: Callable[[str], str]) -> None:
        """Read the tables of edges that a statement names, and declare the labels that are new."""
        tables = (tree for tree in statement.iter_subtrees_topdown() if tree.data == "edge_table")
        for table in tables:
            self._tables[id(table)] = list(self._rows(table, read))

    def formula(self, path: Syntax, bindings: Bindings) -> Formula:
        *groups, ends = path.children
        nodes: Nodes = {}
        edges = [
            Edge(chosen, _number(nodes, tail), _number(nodes, head), is_one_way)
            for group in groups
            for chosen, tail, head, is_one_way in self._edges(group, bindings)
        ]
        word, first, second = ends.children
        if word == "from" and second is not None:
            edges += [Edge(f, HUB, at, True) for f, at in self._marks(first, bindings, nodes)]
            edges += [Edge(f, at, HUB, True) for f, at in self._marks(second, bindings, nodes)]
        elif word == "between" and second is None and first.data == "members":
            edges += [Edge(f, HUB, at, False) for f, at in self._marks(first, bindings, nodes)]
        else:
            raise self._error(ends, "give the ends as `from a to b`, or `between {x: a, y: b}`.")
        usable = tuple(edge for edge in edges if edge.chosen != FALSE)
        if sum(HUB in (edge.tail, edge.head) for edge in usable) < 2:
            return FALSE
        return self._expressions.formulas.add(Path(usable))

    def _rows(self, table: Syntax, read: Callable[[str], str]) -> Iterator[tuple[int, str, str]]:
        direction, file = table.children
        name = unquoted(file)
        try:
            cells = split_cells(read(name), name)
        except (RulesError, DataError) as error:
            raise self._error(file, str(error)) from error
        places = {title.lower(): at for at, title in enumerate(cells.header)}
        if not {"from", "to"} <= set(places) or not cells.rows:
            raise self._error(
                file, f"{name} needs columns `from` and `to`, and a row for each edge."
            )
        edges = [{t: row[places[t]] for t in _TITLES if t in places} for row in cells.rows]
        is_numbered = 2 * sum(number(edge["from"]) is not None for edge in edges) > len(edges)
        labels = EdgeLabels(is_directed=direction == "directed")
        for line, edge in zip(cells.lines, edges, strict=True):
            for title in (title for title, text in edge.items() if not text):
                raise self._error(file, f"{name}:{line}: `{title}` is empty. Fill it in.")
            try:
                tail, head = (_node_name(edge[end], is_numbered) for end in ("from", "to"))
                label = labels.add(edge.get("label"), tail, head)
            except RulesError as error:
                raise self._error(file, f"{name}:{line}: {error}") from None
            if label not in self._declared.positions:
                self._declared.add(file, Column(label))
            if not self._declared.columns[column := self._declared.positions[label]].is_yes_no:
                raise self._error(file, f"{name}:{line}: `{label}` is not yes/no, as an edge is.")
            yield column, tail, head

    def _edges(self, group: Syntax, bindings: Bindings) -> Iterator[tuple[Formula, str, str, bool]]:
        if group.data == "edge_table":
            self._constants.spend(group, len(self._tables[id(group)]))
            for column, tail, head in self._tables[id(group)]:
                if self._declared.columns[column].is_input:
                    self._expressions.mentioned.add(column)
                chosen = self._expressions.formulas.has(column, 0b10)
                yield chosen, tail, head, group.children[0] == "directed"
            return
        for member, iteration in self._members(group, bindings):
            if member.data == "mark":
                raise self._error(member, f"an edge joins two nodes. {PATH_FORM}")
            chosen = self._condition(member.children[0], iteration)
            tail, head = (self._name(node, iteration) for node in member.children[1:])
            yield chosen, tail, head, member.data == "one_way"

    def _members(self, members: Syntax, bindings: Bindings) -> Iterator[tuple[Syntax, Bindings]]:
        first, last = members.children[0], members.children[-1]
        if last.data == "loops":
            return (
                (first, iteration) for iteration in self._expressions.iterations(last, bindings)
            )
        return ((member, bindings) for member in members.children)

    def _marks(self, end: Syntax, bindings: Bindings, nodes: Nodes) -> list[tuple[Formula, int]]:
        """The nodes where an end may lie, each with the formula which says that it does."""
        formulas = self._expressions.formulas
        if end.data == "members":
            marks: dict[int, Formula] = {}
            for member, iteration in self._members(end, bindings):
                if member.data != "mark":
                    raise self._error(member, "an end is one node. Write it as in `{at_a: a}`.")
                mark, node = member.children
                at = self._node(node, self._name(node, iteration), nodes)
                if at in marks:
                    raise self._error(node, "this node is listed twice. Give it one condition.")
                marks[at] = self._condition(mark, iteration)
            return [(mark, at) for at, mark in marks.items()]
        if (position := self._expressions.column(end, bindings)) is None:
            return [(TRUE, self._node(end, self._name(end, bindings), nodes))]
        column = self._declared.columns[position]
        if end.data == "word" and column.name in nodes:
            raise self._error(
                end,
                f"`{column.name}` is both a node and a column. Put it in double quotes for the "
                "node, or in backticks for the column.",
            )
        if column.is_yes_no or column.cuts is not None:
            raise self._error(end, f"`{column.name}` holds no nodes. Declare it with `in {{...}}`.")
        self._constants.spend(end, len(column.values))
        return [
            (formulas.has(position, 1 << state), self._node(end, str(value), nodes))
            for state, value in enumerate(column.values)
        ]

    def _condition(self, syntax: Syntax, bindings: Bindings) -> Formula:
        formula = self._expressions.formula(syntax, bindings)
        if len(self._expressions.formulas.columns_of(formula)) > 1:
            raise self._error(
                syntax,
                "one column chooses an edge or an end. Say the rest in a rule of its own, as in "
                "`used -> open`.",
            )
        return formula

    def _name(self, node: Syntax, bindings: Bindings) -> str:
        if node.data in ("quoted", "indexed"):
            raise self._error(node, "a node is a number, a word, or a text in double quotes.")
        value = self._constants.value(node, bindings)
        return str(int(value) if isinstance(value, float) and value.is_integer() else value)

    def _node(self, syntax: Syntax, name: str, nodes: Nodes) -> int:
        if name not in nodes:
            known = [*nodes, *self._declared.positions]
            hint = "" if name.isdecimal() else did_you_mean(name, known)
            raise self._error(syntax, f"no edge of the path touches a node `{name}`.{hint}")
        return nodes[name]


def _node_name(cell: str, is_numbered: bool) -> str:
    """A node's canonical name. A second spelling would be a new node, and silently cut paths."""
    if not is_numbered:
        return cell
    if cell.lower() in GAPS | SHEET_ERRORS:
        raise RulesError(f"`{cell}` is no node. Fill it in.")
    plain = normalize("NFKC", cell)
    return cell if number(plain) is None else without_point(plain)


def _number(nodes: Nodes, name: str) -> int:
    return nodes.setdefault(name, HUB + 1 + len(nodes))
